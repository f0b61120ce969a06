"""What the columns of a staff list mean, from their headings in English or German."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ivr.text import spellings


class Field(StrEnum):
    NAME = "name"
    FIRST_NAME = "first_name"
    LAST_NAME = "last_name"
    EXTERNAL_ID = "external_id"
    NUMBER = "number"
    PHONE = "phone"
    EMAIL = "email"
    LANGUAGE = "language"
    GROUPS = "groups"
    ACTIVE = "active"
    DISABLED = "disabled"

    @property
    def label(self) -> str:
        return _LABELS.get(self.value, self.value.replace("_", " "))


_LABELS = {"external_id": "external ID", "number": "user number", "email": "e-mail"}

# Where several columns fit a field, one from an earlier line is used. All that name groups are.
_HEADINGS = {
    Field.NAME: (
        "full name, employee name, staff name, complete name, vollständiger name, voller name, mitarbeitername, "
        "vor- und nachname, vor- und zuname, name vorname, nachname vorname, vorname nachname, last name first name",
        "name, names",
        "display name, anzeigename, cn, common name",
        "employee, person, staff member, mitarbeiter, mitarbeiter/in, user, benutzer",
    ),
    Field.FIRST_NAME: ("first name, given name, given names, forename, forenames, first, vorname, vornamen, rufname",),
    Field.LAST_NAME: ("last name, surname, family name, last, sn, nachname, familienname, zuname",),
    Field.EXTERNAL_ID: (
        "external id, externe id",
        "employee id, employee number, employee no, emp id, emp no, staff id, staff number, staff no, personnel id, "
        "personnel number, personnel no, payroll number, customer id, customer number, customer no, member id, "
        "member number, personalnummer, personalnr, persnr, personal id, mitarbeiternummer, mitarbeiternr, "
        "mitarbeiter id, kundennummer, kundennr, mitgliedsnummer",
        "id, user id, badge number, badge id, ausweisnummer",
        "sam account name, uid, user name, login, benutzername, anmeldename",
    ),
    Field.NUMBER: ("user number, user no, voicelatch number, benutzernummer",),
    Field.PHONE: (
        "phone",
        "extension, ext, phone extension, ip phone, durchwahl, nebenstelle, caller id",
        "phone number, phone no, telephone, telephone number, telephone no, tel, tel no, work phone, office phone, "
        "business phone, desk phone, telefon, telefonnummer, telefonnr, telnr, rufnummer, festnetz",
        "mobile, mobile phone, mobile number, cell, cell phone, mobil, mobiltelefon, mobilnummer, handy, handynummer",
    ),
    Field.EMAIL: (
        "email, email address, mail, mail address, work email, business email, primary email, email adresse, "
        "mailadresse",
        "user principal name, upn",
    ),
    Field.LANGUAGE: ("language, preferred language, lang, locale, sprache, bevorzugte sprache",),
    Field.GROUPS: (
        "groups, group, member of, department, departments, dept, team, teams, gruppen, gruppe, mitglied von, "
        "abteilung, abteilungen",
    ),
    Field.ACTIVE: ("enabled, active, account enabled, is active, aktiv, aktiviert", "status, employment status"),
    Field.DISABLED: ("disabled, suspended, inactive, deaktiviert, gesperrt, inaktiv",),
}
_NAME_PARTS = (Field.FIRST_NAME, Field.LAST_NAME)
_SHORTEST_STEM = 5


def _key(heading: str) -> str:
    without_note = re.sub(r"(?<=\w)\s*[(\[][^()\[\]]*[)\]]", "", heading[:200])
    return re.sub(r"[^a-z0-9]", "", spellings(without_note.replace("#", " no"))[-1])


_MEANINGS = {
    _key(heading): (field, rank)
    for field, lines in _HEADINGS.items()
    for rank, line in enumerate(lines)
    for heading in line.split(", ")
}


@dataclass(frozen=True)
class Column:
    heading: str
    field: Field | None
    """None if it is not used."""


def is_heading(cell: str) -> bool:
    return _key(cell) in _MEANINGS


def understand(header: Sequence[str], chosen: Mapping[int, Field | None]) -> tuple[list[Column], list[str]]:
    """The columns, and what must be settled before they can be used. `chosen` is what somebody has said of some."""
    fields = dict(chosen)
    meanings = {at: _MEANINGS.get(_key(heading)) for at, heading in enumerate(header) if at not in chosen}
    for field in Field:
        ranks = {at: meaning[1] for at, meaning in meanings.items() if meaning and meaning[0] is field}
        if field is Field.GROUPS or field not in fields.values():
            fields |= {at: field for at, rank in ranks.items() if rank == min(ranks.values())}
    _settle_names(header, fields, chosen)
    columns = [Column(heading, fields.get(at)) for at, heading in enumerate(header)]

    questions = []
    for field in Field:
        fitting = [f'"{column.heading}"' for column in columns if column.field is field]
        if len(fitting) > 1 and field is not Field.GROUPS:
            questions.append(f"The columns {' and '.join(fitting)} could each be the {field.label}. Which is it?")
    for at in (at for at, meaning in meanings.items() if meaning is None):
        if (like := _resembling(header[at])) and like not in fields.values() and not _has_name(like, fields):
            questions.append(f'Is the column "{header[at]}" the {like.label}, or is it not to be used?')
    if not _has_name(Field.NAME, fields) and not {*_NAME_PARTS} & {*fields.values()}:
        questions.append("Which column has the names? If the first row is a person, add a row of headings above it.")
    return columns, questions


def _settle_names(header: Sequence[str], fields: dict[int, Field | None], chosen: Mapping[int, Field | None]) -> None:
    """Beside "Vorname", "Name" is the last name. Beside "Surname" it is the first."""
    missing = [part for part in _NAME_PARTS if part not in fields.values()]
    for at in [at for at, field in fields.items() if field is Field.NAME and at not in chosen]:
        if not missing:
            fields[at] = None
        elif len(missing) == 1 and _key(header[at]) == "name":
            fields[at] = missing[0]
    if Field.NAME in fields.values():
        fields |= {at: None for at, field in fields.items() if field in _NAME_PARTS and at not in chosen}


def _has_name(field: Field, fields: Mapping[int, Field | None]) -> bool:
    whole = Field.NAME in fields.values() or {*_NAME_PARTS} <= {*fields.values()}
    return whole and field in (Field.NAME, *_NAME_PARTS)


def _resembling(heading: str) -> Field | None:
    key = _key(heading)
    alike = [known for known in _MEANINGS if len(known) >= _SHORTEST_STEM and key.startswith(known)]
    telling = [known for known in alike if _MEANINGS[known][0] is not Field.NAME]
    best = difflib.get_close_matches(key, _MEANINGS, n=1, cutoff=0.85) or telling
    return _MEANINGS[best[0]][0] if best else None
