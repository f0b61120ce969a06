"""Telling whether two phone numbers are the same. Each is stored as it was given, for that is how the PBX dials it."""

import re
from contextlib import suppress

_PUBLIC = re.compile(r"\+?[0-9]{7,}")
"""Anything else is an extension, which has no other spelling."""


def plain_phone(text: str) -> str:
    return re.sub(r"[\s()./-]", "", text)


def same_phone(one: str, other: str, country: str | None) -> bool:
    """Without a `country`, a national number is taken to be of the same country as the other one."""
    one, other = plain_phone(one), plain_phone(other)
    if one == other or not (_PUBLIC.fullmatch(one) and _PUBLIC.fullmatch(other)):
        return bool(one) and one == other
    import phonenumbers  # slow to load, and most commands compare no numbers

    codes = {code for text in (one, other) for code, _ in _readings(text, None)}
    countries = [country] if country else map(phonenumbers.region_code_for_country_code, codes)
    return any(_readings(one, each) & _readings(other, each) for each in countries)


def spellings_of(phone: str, country: str | None) -> set[str]:
    """The forms in which a PBX may give it as the caller ID, for a search that cannot compare every one."""
    forms = {phone, plain := plain_phone(phone.replace("(0)", ""))}
    for code, national in _readings(plain, country) if _PUBLIC.fullmatch(plain) else ():
        forms |= {start + national for start in ("", "0", f"{code}", f"+{code}", f"00{code}")}
    return forms


def _readings(phone: str, country: str | None) -> set[tuple[int, str]]:
    """Country code and national number: as dialled in that country, and as an international one without its plus."""
    import phonenumbers

    readings = set()
    for text in (phone, "+" + phone.removeprefix("+").removeprefix("00")):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(text, country)
            if phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE:
                readings.add((number.country_code or 0, phonenumbers.national_significant_number(number)))
    return readings
