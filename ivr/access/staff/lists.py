"""Reading a staff list: a CSV file or a workbook, as it was saved."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ivr.access.people.details import split_groups
from ivr.access.staff.entries import Entry, checked
from ivr.access.staff.headings import Column, Field, is_heading, understand
from ivr.errors import InputError
from ivr.tables import Grid, parse_grid
from ivr.text import plain, printable

MOST_ROWS = 20_000
"""They are saved in one transaction, which calls may have to wait for."""
MOST_COLUMNS = 250

_NOTHING = {"", "-", "--", "?", "n/a", "n.a.", "na", "#n/a", "#nv", "k.a.", "k. a.", "none", "null", "nan", "keine"}
_YES = {"true", "yes", "y", "1", "x", "wahr", "ja", "j"}
_NO = {"false", "no", "n", "0", "falsch", "nein"}
_ACTIVE = {"active", "enabled", "employed", "aktiv", "aktiviert"}
_GONE = {"inactive", "disabled", "suspended", "terminated", "left", "inaktiv", "deaktiviert", "gesperrt", "ausgetreten"}
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_IN_FULL = re.compile(r"([1-9])[.,]([0-9]+)E\+([0-9]{1,2})", re.IGNORECASE)
"""Such as 2.01E+02, where the exponent shows that no digit is lost."""
_FORCED_TEXT = re.compile(r"""^="(.*)"$|^'([+\d].*)$""")
_AS_DECIMAL = re.compile(r"^(\d+)[.,]0$")
_NOTE = re.compile(
    r"#(?!n/a|nv|ref|name|value)|//|(grand |sub)?(totals?|summe|gesamt|anzahl)\b|(sum|count)\W*\d*$|.*:(\s|$)"
    r"|(exported|generated|printed|erstellt|exportiert|end of)\s|(page|seite) \d|\(?\d+ (rows?|records?|zeilen)\b"
)
_CELL_ERROR = re.compile(r"#(n/a|nv|ref!|name\?|value!|wert!|bezug!)$")


@dataclass(frozen=True)
class StaffList:
    columns: list[Column]
    examples: list[str]
    """A value from each column."""
    questions: list[str]
    """About the columns. While there are any, no row is read."""
    entries: list[Entry]
    mistakes: list[str]
    remarks: list[str]


def read_list(data: bytes, name: str, chosen: Mapping[str, Field | None] | None = None) -> StaffList:
    """`chosen` says what some columns are, each by its heading or its number from 1."""
    grid = parse_grid(data, name, is_heading)
    if len(grid.header) > MOST_COLUMNS:
        raise InputError(f"{name} has {len(grid.header):,} columns; the limit is {MOST_COLUMNS}.")
    if not 0 < len(grid.rows) <= MOST_ROWS:
        raise InputError(f"{name} has {len(grid.rows):,} rows below its header; it must have 1 to {MOST_ROWS:,}.")
    header = [printable(heading) for heading in grid.header]
    columns, questions = understand(header, {_place(header, key): field for key, field in (chosen or {}).items()})
    examples = [
        printable(next((cells[at] for _, cells in grid.rows if cells[at:] and cells[at]), ""))
        for at in range(len(header))
    ]
    staff = StaffList(columns, examples, questions, [], [], grid.remarks)
    if not questions:
        _read_rows(staff, grid)
    return staff


def _place(header: Sequence[str], key: str) -> int:
    if key.isascii() and key.isdigit() and 0 < int(key[:9]) <= len(header):
        return int(key) - 1
    places = [at for at, heading in enumerate(header) if plain(heading) == plain(key.strip())]
    if len(places) != 1:
        listed = ", ".join(f'{at} "{heading}"' for at, heading in enumerate(header, 1))
        raise InputError(f'"{printable(key)}" does not name one column. Give one of these numbers: {listed}.')
    return places[0]


def _read_rows(staff: StaffList, grid: Grid) -> None:
    for line, cells in grid.rows:
        place = f"line {line}"
        found: dict[Field, str] = {}
        for column, cell in zip(staff.columns, cells, strict=False):
            if column.field:
                found[column.field] = "\n".join(filter(None, [found.get(column.field), _value(column.field, cell)]))
        if _is_note(cells):
            staff.remarks.append(f'Line {line} is not a person, and is not read: "{printable(" ".join(cells))}".')
        elif any(cells[len(staff.columns) :]):
            staff.mistakes.append(f"{place}: It has more cells than the header. Put quotes around a cell with a comma.")
        else:
            entry, problems = _entry(place, found)
            staff.mistakes.extend(f"{place}: {problem}" for problem in problems)
            staff.entries.extend([] if problems else [entry])


def _is_note(cells: Sequence[str]) -> bool:
    """Such as a total, or the date of the export."""
    first, *others = filter(None, cells)
    alone = not any(re.search(r"[^\W\d]", cell) for cell in others)
    return alone and bool(_NOTE.match(plain(first)))


def _value(field: Field, cell: str) -> str:
    if field in (Field.NAME, Field.FIRST_NAME, Field.LAST_NAME):
        return cell
    if plain(cell) in _NOTHING:
        return ""
    if field is Field.GROUPS:
        return "\n".join(split_groups(cell))
    if (whole := _IN_FULL.fullmatch(cell)) and len(whole[2]) == int(whole[3]):
        return whole[1] + whole[2]
    return _AS_DECIMAL.sub(r"\1", _FORCED_TEXT.sub(r"\1\2", cell))


def _entry(place: str, found: Mapping[Field, str]) -> tuple[Entry, list[str]]:
    texts: dict[str, str | list[str]] = {"name": (name := _name(found))}
    problems = []
    if "\n" in name:
        problems.append("A name runs over several lines. Is a closing quote missing?")
    elif name and (_CELL_ERROR.match(name.lower()) or not any(map(str.isalpha, name))):
        problems.append(f'"{printable(name)}" is not a name.')
    for field in (Field.EXTERNAL_ID, Field.NUMBER, Field.PHONE, Field.EMAIL, Field.LANGUAGE):
        if _ROUNDED.fullmatch(text := found.get(field, "")):
            problems.append(f"The spreadsheet has rounded the {field.label} to {text}. Format that column as text.")
        elif text:
            texts[field.value] = text
    if Field.GROUPS in found:
        texts["groups"] = found[Field.GROUPS].split("\n")
    states = []
    for field, active, gone in ((Field.ACTIVE, _YES, _NO), (Field.DISABLED, _NO, _YES)):
        if (word := plain(found.get(field, ""))) in active | gone | _ACTIVE | _GONE:
            states.append(word in active | _ACTIVE)
        elif word:
            problems.append(
                f'"{printable(found[field])}" does not say whether they are {field.label}. Write yes or no.'
            )
    values, refused = checked(texts)
    return Entry(place, values, all(states) if states else None), problems + refused


def _name(found: Mapping[Field, str]) -> str:
    first, last = found.get(Field.FIRST_NAME, ""), found.get(Field.LAST_NAME, "")
    if first and last and (last.startswith(f"{first} ") or first.endswith(f" {last}")):
        return max(first, last, key=len)  # "Name" had the whole name after all.
    return found.get(Field.NAME) or f"{first} {last}".strip()
