"""CSV files: read as people and spreadsheets save them, and written so that a spreadsheet runs nothing in them."""

import csv
import difflib
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ivr.errors import InputError

MAX_BYTES = 32 * 2**20
MAX_ROWS = 200_000
MAX_LINES, MAX_CELLS = 2**20, 10_000_000
"""Blank ones included: a spreadsheet may save all the lines that it has."""

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20  # lines: titles and notes may stand above it
# A spreadsheet that is set to another separator starts a new cell after each of these.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA = r"""(?=['"\s]*[=+\-@]|'*[\t\r])"""
_LIVE, _DEFUSED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")
_FILLED_LINE = re.compile(r"\w[^\r\n]*")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True, slots=True)
class Row:
    """One row below the header: `row["speaker"]` is a cell without its padding, empty if the column is absent."""

    name: str
    line: int
    cells: dict[str, str]
    separator: str

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.line}: {problem}")

    def number(self, column: str) -> float | None:
        """A cell's value, with a decimal point or a decimal comma; None if it is empty."""
        cell = self[column]
        if not cell:
            return None
        # Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
        if self.separator != ";" and _MAYBE_THOUSANDS.fullmatch(cell):
            readings = f"{cell.replace(',', '.')} or {cell.replace(',', '')}"
            raise self.error(f"{column} {cell!r} could be {readings}; write one of those")
        if not _NUMBER.fullmatch(pointed := cell.replace(",", ".")):
            raise self.error(f"{column} must be a plain number such as 1.25, not {cell[:40]!r}")
        return float(pointed)


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows of a CSV file; see `parse_table`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    return parse_table(data, str(path), required, optional)


def parse_table(data: bytes, name: str, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows below the first line that names all `required` columns. Blank rows and other columns are left out.

    Give column names in lower case with underscores: "external_id" also finds "External ID".
    """
    text = _decode(data, name)
    _check_size(text, name)
    separator, header_line = _find_header(text, name, required)
    records = _records(text, name, separator, header_line)
    header = [_column_name(cell) for cell in next(records)[1]]
    places = _places(header, name, required, optional)
    fewest = 1 + max(places[column] for column in required)
    width = 1 + max(place for place, column in enumerate(header) if column)

    rows: list[Row] = []
    for line, cells in records:
        row = Row(name, line, {column: cells[at] for column, at in places.items() if at < len(cells)}, separator)
        if _column_name(row[required[0]]) == required[0] and [*map(_column_name, cells)] == header:
            continue  # files joined end to end repeat their header
        if len(cells) < fewest:
            raise row.error(f"it has {len(cells)} of the header's {width} cells")
        if any(cells[width:]):
            raise row.error(f"it has more cells than the header; put quotes around a cell that contains {separator!r}")
        if any("\n" in cell for cell in row.cells.values()):
            raise row.error("a cell runs over several lines; is a closing quote missing?")
        if len(rows) == MAX_ROWS:
            raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows")
        rows.append(row)
    return rows


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV text. A cell that a spreadsheet would run as a formula gets an apostrophe, which `parse_table` takes off."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_defused(cell) for cell in row] for row in rows)
    return text.getvalue()


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    try:
        path.write_text(format_table(header, rows), encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error


def _decode(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MB for a table")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f'{name}, line {line}: this is not UTF-8 text; save the file as "CSV UTF-8"') from error


def _check_size(text: str, name: str) -> None:
    """By counting alone, since a parsed cell takes many times the memory of its text."""
    too_many_lines = max(text.count("\n"), text.count("\r")) > MAX_LINES
    if too_many_lines or any(islice(_FILLED_LINE.finditer(text), MAX_ROWS + _HEADER_WITHIN, None)):
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows")
    if max(map(text.count, _SEPARATORS)) > MAX_CELLS:
        raise InputError(f"{name} has more than the limit of {MAX_CELLS:,} cells")


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text, newline=None)


def _column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _find_header(text: str, name: str, required: Sequence[str]) -> tuple[str, int]:
    """The separator, and the header's line number."""
    missing = list(required)
    for number, line in enumerate(islice(_lines(text), _HEADER_WITHIN), 1):
        # The commonest first: with one required column, several separators may reveal it.
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            columns = {_column_name(cell) for cell in line[: csv.field_size_limit()].split(separator)}
            missing = min(missing, [column for column in required if column not in columns], key=len)
            if not missing:
                return separator, number
    raise InputError(f"{name} has no column {missing[0]!r}; its header row must name {', '.join(required)}")


def _records(text: str, name: str, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank, with the line on which it starts."""
    lines = list(islice(_lines(text), first_line - 1, None))
    # Only a quote that was never closed can draw the added blank line into a record.
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for record in reader:
            if record and reader.line_num > len(lines):
                raise csv.Error("the file ends inside a cell")
            if any(cells := [_restored(cell.strip()) for cell in record]):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}; is a closing quote missing?") from error


def _places(header: list[str], name: str, required: Sequence[str], optional: Sequence[str]) -> dict[str, int]:
    """Where each wanted column is. A misspelt optional one is refused, since ignoring it would change the result."""
    wanted = [*required, *optional]
    others = [column for column in header if column not in wanted]
    for column in wanted:
        if header.count(column) > 1:
            raise InputError(f"{name} has two columns named {column!r}")
        if column in header:
            continue
        if column in required:
            raise InputError(f"{name} has no column {column!r}; check the quotes in its header row")
        alike = [other for other in others if other.startswith(f"{column}_")]
        if alike := alike or difflib.get_close_matches(column, others, cutoff=0.8):
            raise InputError(f"{name} has a column {alike[0]!r}; name it {column!r}, or something unlike that")
    return {column: header.index(column) for column in wanted if column in header}


def _defused(cell: object) -> object:
    return _LIVE.sub("'", cell) if isinstance(cell, str) and not _NUMBER.fullmatch(cell) else cell


def _restored(cell: str) -> str:
    return _DEFUSED.sub("", cell) if "'" in cell else cell
