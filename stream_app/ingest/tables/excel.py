"""Excel and OpenDocument workbooks. A row's line is its number in the sheet."""

import io
import zipfile
from datetime import timedelta
from itertools import chain, islice

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from stream_app.errors import BadInput
from stream_app.ingest.fields import listed_names
from stream_app.ingest.opening import check_expansion
from stream_app.ingest.tables.table import (
    HEADER_LINES,
    NumberedRows,
    Table,
    TableRequest,
    find_header,
    make_table,
)


def read_excel(content: io.BufferedReader, request: TableRequest) -> Table:
    """The sheet that `request` names, or else the only one that has the expected columns."""
    path, stored = request.path, io.BytesIO(content.read())
    try:
        if zipfile.is_zipfile(stored):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(stored).infolist())
            check_expansion(path, len(stored.getbuffer()), unpacked)
        stored.seek(0)
        book = CalamineWorkbook.from_filelike(stored)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if request.sheet is not None and request.sheet not in names:
            raise BadInput(f"{path} has no sheet {request.sheet!r}, only {listed_names(names)}")
        sheets = {name: _from_header(book, name, request) for name in names if request.sheet in (None, name)}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise BadInput(f"cannot read {path} as a workbook: {error}") from None
    best = max((known for known, _ in sheets.values()), default=-1)
    fitting = [name for name, (known, _) in sheets.items() if known == best >= 0]
    if len(fitting) > 1:
        raise BadInput(
            f"{path} has several sheets that could be meant: {listed_names(fitting)}; "
            "choose with sheet, or save the one you want on its own"
        )
    return make_table(sheets[fitting[0]][1] if fitting else iter(()), request)


def _from_header(book: CalamineWorkbook, name: str, request: TableRequest) -> tuple[int, NumberedRows]:
    """How many expected names a sheet's header has, or -1 if the sheet is empty, and its rows from there."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.start is None:
        return -1, iter(())
    texts = ([_text(cell) for cell in row] for row in sheet.iter_rows())
    rows = ((line, cells) for line, cells in enumerate(texts, 1) if any(cells))
    first = dict(islice(rows, HEADER_LINES))
    if not first:
        return -1, rows
    start, known = find_header(first, request.recognise) if request.header else (0, 0)
    return known, chain(((line, cells) for line, cells in first.items() if line >= start), rows)


def _text(cell: object) -> str:
    """A cell as the sheet shows it. Excel holds the code 7 as the number 7.0."""
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return str(cell).lower() if isinstance(cell, bool) else str(cell).strip()
