"""CSV and TSV files.

The separator is a tab, a semicolon, a comma or a bar: the one that fits the first rows best.
"""

import codecs
import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from stream_app.errors import BadInput
from stream_app.ingest.opening import with_short_lines
from stream_app.ingest.tables.table import (
    HEADER_LINES,
    NumberedRows,
    OnBadRow,
    Recogniser,
    Table,
    TableRequest,
    commonest,
    find_header,
    make_table,
)

SEPARATORS = "\t;,|"


def read_delimited(content: io.BufferedReader, request: TableRequest) -> Table:
    """The table in an open text file."""
    lines = _lines(with_short_lines(request.path, content), request)
    sample = list(islice(lines, HEADER_LINES))
    if sample and "\0" in sample[0]:
        raise _not_text(request)
    fits = (_fit(sample, separator, request.recognise) for separator in SEPARATORS)
    _, separator, start = max(fits, key=lambda fit: fit[0])
    start = start if request.header else 0
    rows = _split(chain(sample[start:], lines), separator, start, request.path, request.bad_row)
    return make_table(rows, request, separator)


def _lines(content: io.BufferedReader, request: TableRequest) -> Iterator[str]:
    codec = "utf-8-sig" if codecs.lookup(request.encoding).name == "utf-8" else request.encoding
    try:
        yield from io.TextIOWrapper(content, codec, newline="")
    except UnicodeError:
        raise _not_text(request) from None


def _not_text(request: TableRequest) -> BadInput:
    return BadInput(
        f"{request.path} is not {request.encoding} text, but a binary file or in another encoding; "
        "save it as UTF-8 CSV, or set encoding (such as cp1252 or utf-16)"
    )


def _fit(sample: list[str], separator: str, recognise: Recogniser) -> tuple[tuple[int, int], str, int]:
    """How well `separator` fits, and the index of the line that is then the header."""
    rows = {index: cells for index, line in enumerate(sample) if any(cells := _cells(line, separator))}
    if not rows:
        return (0, 0), separator, len(sample)
    width, agreeing = commonest(len(cells) for cells in rows.values())
    start, known = find_header(rows, recognise)
    split = sum(len(cells) > 1 for cells in rows.values())
    return (known, split + agreeing * (width > 1)), separator, start


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def _split(
    lines: Iterator[str], separator: str, skipped: int, path: Path, on_bad_row: OnBadRow
) -> NumberedRows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    while True:
        try:
            for row in reader:
                cells = list(map(str.strip, row))
                if any(cells):
                    yield line, cells
                line = skipped + reader.line_num + 1
            return
        except csv.Error as error:
            fault = f"a quote is misplaced or a cell is too long ({error})"
            if skipped + reader.line_num > line:
                # The quote has swallowed later lines, so skipping this row would lose them uncounted.
                raise BadInput(f"{path}, line {line}: {fault}") from None
            on_bad_row(line, fault)
            line += 1
