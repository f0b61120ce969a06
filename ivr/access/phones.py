"""Telling whether two phone numbers are the same. Each is stored as it was given, for that is how the PBX dials it."""

import re
from contextlib import suppress

import phonenumbers
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import InstrumentedAttribute, Session

_PUBLIC = re.compile(r"\+?[0-9]{7,}")
"""Anything else is an extension, which has no other spelling."""
_LAST_DIGITS = 5
"""No prefix reaches these, so every spelling ends in them."""


def plain_phone(text: str) -> str:
    return re.sub(r"[\s()./-]", "", text)


def same_phone(one: str, other: str, country: str | None) -> bool:
    """Without a `country`, a national number is taken to be of the same country as the other one."""
    one, other = plain_phone(one), plain_phone(other)
    if one == other or not (_PUBLIC.fullmatch(one) and _PUBLIC.fullmatch(other)):
        return bool(one) and one == other
    codes = {code for text in (one, other) for code, _ in _readings(text, None)}
    countries = [country] if country else map(phonenumbers.region_code_for_country_code, codes)
    return any(_readings(one, each) & _readings(other, each) for each in countries)


def is_phone(
    session: Session,
    column: InstrumentedAttribute[str] | InstrumentedAttribute[str | None],
    phone: str,
    country: str | None,
) -> ColumnElement[bool]:
    """The condition that `column` holds this phone, in any spelling."""
    like = select(column).distinct().where(column.like("%" + "%".join(_likeable(plain_phone(phone))) + "%"))
    return column.in_([each for each in session.scalars(like) if each and same_phone(each, phone, country)])


def _likeable(phone: str) -> list[str]:
    """The last few signs, between which a caller ID may have spaces or dashes."""
    return re.findall(r"[0-9A-Za-z]", phone)[-_LAST_DIGITS:]


def _readings(phone: str, country: str | None) -> set[tuple[int, str]]:
    """Country code and national number: as dialled in that country, and as an international one without its plus."""
    readings = set()
    for text in (phone, "+" + phone.removeprefix("+").removeprefix("00")):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(text, country)
            if phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE:
                readings.add((number.country_code or 0, phonenumbers.national_significant_number(number)))
    return readings
