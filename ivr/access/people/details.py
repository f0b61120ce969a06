"""What an administrator may say about a person, checked and tidied."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from ivr.access.steps import NUMBER_DIGITS
from ivr.errors import InputError
from ivr.phones import plain_phone
from ivr.text import MOST_LETTERS, fold_name, printable

MOST_GROUPS = 50

_EMAIL = re.compile(r"[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*@[\w-]+(\.[\w-]+)*")
_LANGUAGES = {
    "en": "eng english englisch anglais inglés",
    "de": "deu ger german deutsch allemand alemán",
    "fr": "fra fre french französisch français francais francés",
    "es": "spa spanish spanisch espagnol español espanol",
    "it": "ita italian italienisch italien italiano",
    "nl": "nld dutch niederländisch nederlands",
    "pl": "pol polish polnisch polski",
    "pt": "por portuguese portugiesisch português",
    "tr": "tur turkish türkisch türkçe",
}
_LANGUAGE_CODES = {name: code for code, names in _LANGUAGES.items() for name in names.split()}


class Details(TypedDict, total=False):
    external_id: str | None
    """The site's own customer or staff number."""
    phone: str | None
    email: str | None
    language: str | None
    """A code or a name, such as "de", "de-CH" or "German". It is stored as the code."""
    groups: Sequence[str]
    admin: bool
    suspended: bool
    expert: bool
    pin_instead: bool
    """Whether they may pass by PIN without voice, where an access point offers that."""
    trial: bool
    """A user of the console's handset, which knows no others. No real call or API request finds them."""


class Changes(Details, total=False):
    name: str


def columns(details: Changes) -> dict[str, Any]:
    """The values for the user's row."""
    values = {key: _CHECKS[key](value) for key, value in details.items()}
    if "name" in values:
        values["folded_name"] = fold_name(values["name"])
    return values


def is_user_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) == NUMBER_DIGITS and not text.startswith("0")


def _text(what: str, text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(text) > MOST_LETTERS:
        raise InputError(f"{what} can have at most {MOST_LETTERS} characters.")
    if any(unicodedata.category(sign) in ("Cc", "Cs") for sign in text):
        raise InputError(f"{what} cannot hold control characters.")
    return text


def _name(text: str) -> str:
    if not (name := _text("A name", text)):
        raise InputError("A name cannot be empty.")
    return name


def _phone(text: str | None) -> str | None:
    phone = plain_phone(text or "")
    if phone and not re.fullmatch(r"\+?[0-9A-Za-z_*#]{1,32}", phone):
        raise InputError(f'"{printable(phone)}" is not a phone number or an extension.')
    return phone or None


def _email(text: str | None) -> str | None:
    address = _text("An e-mail address", text or "").removeprefix("mailto:")
    if address and not _EMAIL.fullmatch(address):
        raise InputError(f'"{address}" is not one e-mail address, such as name@example.org.')
    return address or None


def _language(text: str | None) -> str | None:
    given = _text("A language", text or "")
    first = re.split(r"[-_ ,;(]", given.lower())[0]
    code = _LANGUAGE_CODES.get(first, first)
    if given and not re.fullmatch(r"[a-z]{2}", code):
        raise InputError(f'"{given}" is not a language. Give its two-letter code, such as en, de, fr or es.')
    return code or None


def _groups(names: Sequence[str]) -> list[str]:
    groups = sorted({name.strip().lower() for name in names} - {""})
    for group in groups:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", group):
            raise InputError(
                f'The group "{printable(group)}" must be at most 40 letters, digits, hyphens and underscores.'
            )
    if len(groups) > MOST_GROUPS:
        raise InputError(f"A user can be in at most {MOST_GROUPS} groups.")
    return groups


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "name": _name,
    "external_id": lambda text: _text("An external ID", text or "") or None,
    "phone": _phone,
    "email": _email,
    "language": _language,
    "groups": _groups,
    "admin": bool,
    "suspended": bool,
    "expert": bool,
    "trial": bool,
    "pin_instead": bool,
}
