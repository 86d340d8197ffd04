"""Excel workbooks, parsed by calamine."""

import io
import re
import zlib
from collections.abc import Iterator
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook

from nextsym_app.reading.options import ReadError, Remark, listed, shown
from nextsym_app.reading.source import Source, damaged
from nextsym_app.reading.table import Row, Table, as_cell

_ADDRESS = re.compile(rb"""\br\s*=\s*["']([A-Za-z]{1,9})(\d{1,18})["'][^<>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"""\bt\s*=\s*["']s["'][^<>]*>\s*<[\w:]*v>(\d{1,18})""")


def workbook_table(source: Source, name: str | None) -> Table:
    try:
        book = CalamineWorkbook.from_filelike(_unpacked(source))
        names = book.sheet_names
        if name is not None and name not in names:
            cause = f"It has no sheet named {shown(name)}."
            raise ReadError(cause, f"Choose one of {listed(names)}.", "sheet")
        sheets = (
            book.get_sheet_by_name(each, load_merged_cells=False)
            for each in ([name] if name else names)
        )
        sheet = next((each for each in sheets if each.height), None)
    except (BadZipFile, CalamineError, zlib.error, RuntimeError, EOFError, ValueError) as error:
        raise damaged("xlsx", error) from None
    if sheet is None:
        raise ReadError("It is empty.", "Choose a sheet that holds a table.")

    def rows() -> Iterator[Row]:
        for number, row in enumerate(sheet.iter_rows(), 1):
            yield number, [_cell(value) for value in row]

    table = Table(rows, place="Row")
    if name is None and len(names) > 1:
        fix = f"For another, choose among {listed(names)}."
        table.warnings.append(Remark(f"Only the sheet {shown(sheet.name)} was read.", fix, "sheet"))
    return table


def _cell(value: object) -> str:
    """A workbook has no integers, only numbers that happen to be whole."""
    return as_cell(value).removesuffix(".0") if isinstance(value, float) else as_cell(value)


def _unpacked(source: Source) -> io.BytesIO:
    """The workbook with nothing compressed, once it is known to fit."""
    plain = io.BytesIO()
    with ZipFile(io.BytesIO(source.start())) as packed, ZipFile(plain, "w") as copy:
        if "xl/workbook.xml" not in packed.namelist():
            raise ReadError("It is a zip file, and no xlsx workbook.", "Unzip it, or save as xlsx.")
        source.check_room(sum(part.file_size for part in packed.infolist()))
        parts = {
            part.filename: packed.open(part).read(part.file_size) for part in packed.infolist()
        }
        texts = b"".join(xml for name, xml in parts.items() if "sharedstrings" in name.lower())
        lengths = dict(enumerate(map(len, re.split(rb"<(?:\w+:)?si\b", texts)[1:])))
        for name, xml in parts.items():
            # calamine holds a sheet's whole rectangle, and a copy of a shared text for each use.
            size = sum(lengths.get(int(use[1]), 0) for use in _SHARED_TEXT.finditer(xml))
            source.check_room(size, _area(xml))
            copy.writestr(name, xml)
    plain.seek(0)
    return plain


def _area(xml: bytes) -> int:
    letters, height = set(), 0
    for address in _ADDRESS.finditer(xml):
        letters.add(address[1].upper())
        height = max(height, int(address[2]))
    widths = (sum((c - 64) * 26**i for i, c in enumerate(each[::-1])) for each in letters)
    return height * int(max(widths, default=0))
