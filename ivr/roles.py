"""What an account or a token may do."""

from enum import StrEnum


class Role(StrEnum):
    ADMIN = "admin"
    VERIFIER = "verifier"
    """A viewer that may also have users verified through the API. For tokens alone."""
    AGENT = "agent"
    """Sees the help desk's page for one extension, and nothing else. For accounts alone."""
    VIEWER = "viewer"
    """Changes nothing, and hears no recording."""
