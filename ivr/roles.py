"""What an account or a token may do."""

from enum import StrEnum


class Role(StrEnum):
    ADMIN = "admin"
    VERIFIER = "verifier"
    """A viewer that may also have users verified through the API. For tokens alone."""
    VIEWER = "viewer"
    """Changes nothing, and hears no recording."""
