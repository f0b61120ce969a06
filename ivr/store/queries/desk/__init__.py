"""The help desk's queries."""
