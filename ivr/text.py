"""Text that comes from users and from the PBX."""

import json
import re
import unicodedata

from anyascii import anyascii

MOST_LETTERS = 100


def fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def plain(text: str) -> str:
    """In lower case and without accents, as somebody might type it."""
    return anyascii(unicodedata.normalize("NFC", text)).lower()


def spellings(text: str) -> list[str]:
    """For Müller, muller and mueller."""
    written_out = re.sub("[äöü]", r"\g<0>e", fold_name(text))
    return list(dict.fromkeys([plain(text), plain(written_out)]))


def searchable(*details: str | None) -> str:
    return " ".join(spelling for detail in details if detail for spelling in spellings(detail))


def id_key(external_id: str) -> str:
    """The same after a spreadsheet has dropped its leading zeros."""
    return external_id.lstrip("0").casefold() or "0"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str, most: int = MOST_LETTERS) -> str:
    """Text from outside, fit for the log and for a query."""
    return "".join(sign if sign.isprintable() else " " for sign in text[:most]).strip()


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=lambda moment: moment.isoformat(timespec="seconds"))
