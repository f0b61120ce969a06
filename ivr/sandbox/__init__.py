"""A private Asterisk and simulated callers: for `voicelatch run`, the demo, the tests and load."""
