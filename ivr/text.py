"""Text that comes from users and from the PBX."""

import unicodedata

MOST_LETTERS = 100


def fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def printable(text: str) -> str:
    """Text from outside, fit for the log and for a query."""
    return "".join(sign if sign.isprintable() else " " for sign in text[:MOST_LETTERS]).strip()
