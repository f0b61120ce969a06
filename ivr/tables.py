"""Tables: read as people and spreadsheets save them, and written so that a spreadsheet runs nothing in them."""

import csv
import difflib
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from math import inf
from pathlib import Path

from charset_normalizer import from_bytes

from ivr import workbooks
from ivr.errors import InputError

MAX_BYTES = 32 * 2**20
MAX_ROWS = 200_000
MAX_LINES, MAX_CELLS = 2**20, 10_000_000
"""Blank ones included: a spreadsheet may save all the lines that it has."""

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""What spreadsheets and PowerShell write. A short text does not tell the other code pages apart."""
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


@dataclass(frozen=True)
class Grid:
    """A table whose columns have yet to be understood."""

    header: list[str]
    rows: list[tuple[int, list[str]]]
    """Each with its line. None is blank."""
    remarks: list[str]
    """On what was passed over or assumed."""


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows of a CSV file; see `parse_table`."""
    return parse_table(read_bytes(path), str(path), required, optional)


def read_bytes(path: Path) -> bytes:
    """No more than it takes to see that a table is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error


def parse_grid(data: bytes, name: str, is_heading: Callable[[str], bool]) -> Grid:
    """From a CSV file or a workbook. The header is the row near the top with the most headings, or else the widest."""

    def merit(cells: Sequence[str]) -> tuple[int, int]:
        headings = sum(map(is_heading, cells))
        return headings, 0 if headings else sum(map(bool, cells))

    if workbooks.is_workbook(data):
        filled = {
            title: records
            for title, rows in workbooks.sheets(_within_limit(data, name), name)
            if (records := [(line, [*map(_restored, row)]) for line, row in enumerate(rows, 1) if any(row)])
        }
        tops = [(title, at) for title in filled for at in range(min(len(filled[title]), _HEADER_WITHIN))]
        title, above = max(tops, key=lambda top: merit(filled[top[0]][top[1]][1]), default=("", 0))
        records = filled.pop(title, [])[above:]
        remarks = [f'The sheet "{other}" is not read, only "{title}".' for other in filled]
    else:
        text, encoding = _decode(data, name)
        _check_size(text, name)
        top = list(islice(_lines(text), _HEADER_WITHIN))
        splits = [(mark, at) for at, line in enumerate(top) for mark in _likely_separators(line)]
        separator, above = max(splits, key=lambda split: merit(_cells(top[split[1]], split[0])), default=(",", 0))
        records = list(_records(text, name, separator, above + 1))
        assumed = 'The file is read as Western European (Windows-1252). If names look wrong, save it as "CSV UTF-8".'
        remarks = [assumed] if encoding == "cp1252" else []
    if not records:
        raise InputError(f"{name} is empty.")
    (line, header), *rows = records
    if above:
        remarks.append(f"The header is in line {line}. What stands above it is not read.")
    names = [*map(_column_name, header)]
    return Grid(header, [row for row in rows if not _repeats(row[1], names)], remarks)


def parse_table(data: bytes, name: str, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows below the first line that names all `required` columns. Blank rows and other columns are left out.

    Give column names in lower case with underscores: "external_id" also finds "External ID".
    """
    text, _ = _decode(data, name)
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
        if _repeats(cells, header):
            continue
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
    defused = cache(_defused)  # Long tables repeat most of their text.
    writer.writerows([defused(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    try:
        path.write_text(format_table(header, rows), encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error


def _within_limit(data: bytes, name: str) -> bytes:
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MB for a table")
    return data


def _decode(data: bytes, name: str) -> tuple[str, str]:
    """The text and its encoding."""
    readings = from_bytes(_within_limit(data, name), cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    # The library's own ranking can prefer garbled Windows-1252 to valid UTF-8.
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if best is None or "\0" in (text := str(best)):
        raise InputError(f'{name} is not text in a known encoding; save it as "CSV UTF-8"')
    return text, best.encoding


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


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Files joined end to end repeat their header."""
    return len(cells) == len(header) and all(map(str.__eq__, map(_column_name, cells), header, strict=True))


def _likely_separators(line: str) -> list[str]:
    """The commonest first: with one known column, several may reveal it."""
    return sorted(_SEPARATORS, key=line.count, reverse=True)


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in line[: csv.field_size_limit()].split(separator)]


def _find_header(text: str, name: str, required: Sequence[str]) -> tuple[str, int]:
    """The separator, and the header's line number."""
    missing = list(required)
    for number, line in enumerate(islice(_lines(text), _HEADER_WITHIN), 1):
        for separator in _likely_separators(line):
            columns = set(map(_column_name, _cells(line, separator)))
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


def _defused(cell: str) -> str:
    return cell if _NUMBER.fullmatch(cell) else _LIVE.sub("'", cell)


def _restored(cell: str) -> str:
    return _DEFUSED.sub("", cell) if "'" in cell else cell
