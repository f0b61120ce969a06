"""Adding many users from a CSV file."""

import re
from dataclasses import dataclass

from sqlalchemy import select

from ivr.access.details import Changes, columns
from ivr.access.people import Person
from ivr.access.records import Records
from ivr.errors import InputError
from ivr.store.tables import User
from ivr.tables import Row, parse_table

MOST_ROWS = 20_000
"""They are added in one transaction, which calls may have to wait for."""

_SCIENTIFIC = re.compile(r"\d[.,]\d+E\+\d+")


@dataclass(frozen=True)
class Imported:
    added: list[Person]
    already_here: int

    def __str__(self) -> str:
        left = f" {self.already_here:,} had been added before, and stay as they are." if self.already_here else ""
        return f"Added {len(self.added):,} {'user' if len(self.added) == 1 else 'users'}.{left}"


def split_groups(text: str) -> list[str]:
    return re.split(r"[,;|]", text)


def import_people(records: Records, data: bytes, name: str, *, actor: str) -> Imported:
    """All the new ones or none. The same file can be imported again as it grows."""
    rows = parse_table(data, name, ["name"], ["external_id", "phone", "groups"])
    if not 0 < len(rows) <= MOST_ROWS:
        raise InputError(f"{name} has {len(rows):,} rows below its header; it must have 1 to {MOST_ROWS:,}")
    with records.database.reading() as session:
        known = session.execute(select(User.external_id, User.folded_name, User.phone).where(~User.trial)).all()
    name_of = {external_id: folded_name for external_id, folded_name, _ in known}
    without_id = {(folded_name, phone) for external_id, folded_name, phone in known if external_id is None}

    new: list[Changes] = []
    line_of: dict[str, int] = {}
    for row in rows:
        details = _details(row)
        try:
            tidy = columns(details)
        except InputError as error:
            raise row.error(str(error)) from None
        external_id, folded_name = tidy["external_id"], tidy["folded_name"]
        if external_id and line_of.setdefault(external_id, row.line) != row.line:
            raise row.error(f'the external ID "{external_id}" is also in line {line_of[external_id]}')
        if external_id and name_of.get(external_id, folded_name) != folded_name:
            raise row.error(f'the external ID "{external_id}" belongs to a user with another name')
        if not (external_id in name_of if external_id else (folded_name, tidy["phone"]) in without_id):
            new.append(details)
    return Imported(records.people.add_all(new, actor=actor), len(rows) - len(new))


def _details(row: Row) -> Changes:
    for column in ("external_id", "phone"):
        if _SCIENTIFIC.fullmatch(row[column]):
            raise row.error(f"the spreadsheet has rounded {column} to {row[column]}; format that column as text")
    groups = split_groups(row["groups"])
    return {"name": row["name"], "external_id": row["external_id"], "phone": row["phone"], "groups": groups}
