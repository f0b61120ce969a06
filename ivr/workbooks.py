"""Excel workbooks (.xlsx), as rows of text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ivr.errors import InputError

MAX_UNPACKED_BYTES = 64 * 2**20
MAX_SHEET_CELLS = 2_000_000
"""In the rectangle that holds a sheet's values, for each of which the reader takes memory."""

_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^<>]*(?<!/)>""")


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_OFFICE))


def sheets(data: bytes, name: str) -> Iterator[tuple[str, list[list[str]]]]:
    """The title and rows of each sheet that is not hidden."""
    try:
        _check_size(data, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
                yield sheet.name, [[_text(cell) for cell in row] for row in rows]
    except (CalamineError, zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError) as error:
        raise InputError(
            f"{name} is damaged, has a password, or is not an Excel workbook. Save it as .xlsx or CSV."
        ) from error


def _check_size(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        archive.getinfo("xl/workbook.xml")
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MB")
        for part in archive.infolist():
            width, height = (0, b""), 0
            for cell in _FILLED_CELL.finditer(archive.read(part)):
                width, height = max(width, (len(cell[1]), cell[1].upper())), max(height, int(cell[2]))
            if height * sum((letter - 64) * 26**at for at, letter in enumerate(width[1][::-1])) > MAX_SHEET_CELLS:
                raise InputError(
                    f"{name} has values as far out as column {width[1].decode()} and row {height:,}, which is more "
                    f"than the limit of {MAX_SHEET_CELLS:,} cells"
                )


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
