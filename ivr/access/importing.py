"""Adding many users from a CSV file."""

import re
from dataclasses import dataclass

from ivr.access.people.details import Changes, columns
from ivr.access.people.users import Person
from ivr.access.records import Records
from ivr.errors import InputError
from ivr.store.erasures import Erased
from ivr.store.queries.users import real_users
from ivr.tables import Row, parse_table

MOST_ROWS = 20_000
"""They are added in one transaction, which calls may have to wait for."""

_SCIENTIFIC = re.compile(r"\d[.,]\d+E\+\d+")


@dataclass(frozen=True)
class Imported:
    added: list[Person]
    already_here: int
    erased_lines: list[int]

    def __str__(self) -> str:
        left = f" {self.already_here:,} had been added before, and stay as they are." if self.already_here else ""
        if self.erased_lines:
            lines = ", ".join(map(str, self.erased_lines))
            left += f" Left out because they were erased: line {lines}. Add them one by one if they have come back."
        return f"Added {len(self.added):,} {'user' if len(self.added) == 1 else 'users'}.{left}"


def split_groups(text: str) -> list[str]:
    return re.split(r"[,;|]", text)


def import_people(records: Records, data: bytes, name: str, *, actor: str) -> Imported:
    """All the new ones or none. The same file can be imported again as it grows."""
    rows = parse_table(data, name, ["name"], ["external_id", "phone", "groups"])
    if not 0 < len(rows) <= MOST_ROWS:
        raise InputError(f"{name} has {len(rows):,} rows below its header; it must have 1 to {MOST_ROWS:,}")
    with records.database.reading() as session:
        known, erased = real_users(session), Erased(session, records.vault)
    name_of = {user.external_id: user.folded_name for user in known}
    without_id = {(user.folded_name, user.phone) for user in known if user.external_id is None}

    new: list[Changes] = []
    line_of: dict[str, int] = {}
    left_out: list[int] = []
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
        if external_id in name_of if external_id else (folded_name, tidy["phone"]) in without_id:
            continue
        if erased.matches(external_id, folded_name, tidy["phone"]):
            left_out.append(row.line)
        else:
            new.append(details)
    return Imported(records.people.add_all(new, actor=actor), len(rows) - len(new) - len(left_out), left_out)


def _details(row: Row) -> Changes:
    for column in ("external_id", "phone"):
        if _SCIENTIFIC.fullmatch(row[column]):
            raise row.error(f"the spreadsheet has rounded {column} to {row[column]}; format that column as text")
    groups = split_groups(row["groups"])
    return {"name": row["name"], "external_id": row["external_id"], "phone": row["phone"], "groups": groups}
