"""The one service behind calls, the API and the command line: enrol, identify, verify, lock out, keep house."""
