"""The conversations: identifying, verifying and enrolling a caller."""
