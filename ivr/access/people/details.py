"""What an administrator may say about a person, checked and tidied."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from ivr.access.steps import NUMBER_DIGITS
from ivr.errors import InputError
from ivr.phones import plain_phone
from ivr.text import MOST_LETTERS, fold_name, plain, printable

MOST_GROUPS = 500

_GROUP_LETTERS = 40
_GROUP = re.compile(rf"[a-z0-9][a-z0-9_-]{{0,{_GROUP_LETTERS - 1}}}")
_COMMON_NAME = re.compile(
    r"(?:^|[;|\n]|(?<=[\w]) (?=cn=)|,?dc=[\w-]+,(?=\s*cn=))\s*cn=((?:\\.|[^,;|\n])+)", re.IGNORECASE
)
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
"""Copying from a web page or an address book brings these along."""
_PHONE = re.compile(r"\+?[0-9A-Za-z_*#]{1,32}")
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0$")
_TRUNK_PREFIX = re.compile(r"^((?:\+|00)\d{1,3})\s*\(0\)")
_SEVERAL_PHONES = re.compile(r"\d\s*[,;]\s*[+\d]|^(?:[1-9]\d*|.{9,})\s*/\s*[+\d(]")
"""A slash may follow an area code, as in 030/5550199."""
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


def user_number(text: str) -> str:
    if not is_user_number(text):
        raise InputError(f"A user number is {NUMBER_DIGITS} digits, of which the first is not 0.")
    return text


def _text(what: str, text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))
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
    given = _INVISIBLE.sub("", text or "").strip().removeprefix("tel:")
    given = _WHOLE_NUMBER.sub(r"\1", _TRUNK_PREFIX.sub(r"\1", given))
    if _SEVERAL_PHONES.search(given):
        raise InputError(f'"{printable(given)}" looks like several phone numbers. Give one.')
    phone = plain_phone(given)
    # A name, as a SIP account may have, is one word: "201 or 202" and "n/a" are not.
    if phone and not _PHONE.fullmatch(given if re.search("[A-Za-z]", phone) and re.search(r"[\s/]", given) else phone):
        raise InputError(f'"{printable(given)}" is not a phone number or an extension.')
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


def group_name(text: str) -> str:
    """In the form that an access point's `groups` takes: "Human Resources" is human-resources."""
    name = text.strip().lower()
    if name and not _GROUP.fullmatch(name):
        name = "-".join(re.findall(r"[a-z0-9_]+", plain(name.replace("+", " plus ").replace("#", " sharp "))))
        name = name.lstrip("_-")
        if not name:
            raise InputError(f'The group "{printable(text)}" has no letter or digit.')
        if len(name) > _GROUP_LETTERS:  # Cutting alone could make one group of two.
            name = f"{name[: _GROUP_LETTERS - 9]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return name


def split_groups(text: str) -> list[str]:
    """Directories write a group as CN=Staff,OU=Groups,DC=example."""
    if re.match(r"\s*cn=", text, re.IGNORECASE):
        return [name.replace("\\", "") for name in _COMMON_NAME.findall(text)]
    return re.split(r"[,;|\n]", text)


def _groups(names: Sequence[str]) -> list[str]:
    groups = sorted(set(map(group_name, names)) - {""})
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
