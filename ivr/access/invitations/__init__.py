"""Asking people to enrol: by mail, on paper or in a table."""
