"""The one reader of CSV and TSV files, as people save them.

- The separator is a tab, a semicolon, a comma or a bar: the one that fits the first rows best.
- Title rows above the header, empty rows and repeats of the header are skipped.
- Cells are text, stripped of the spaces around them. Nothing is taken for a number or a missing value.
"""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from stream_app.errors import BadInput
from stream_app.ingest.opening import open_bytes

SEPARATORS = "\t;,|"
MAX_COLUMNS = 10_000

#: The header is looked for among this many lines.
_SAMPLE = 100

#: How many cells of a row are names that the caller expects in the header.
Recogniser = Callable[[Sequence[str]], int]
#: Told the line and the fault of a row that cannot be split into the header's cells.
OnBadRow = Callable[[int, str], None]


@dataclass(frozen=True, slots=True)
class Table:
    """`rows` yields each row's line number and its cells, as many as `header` has if there is one."""

    separator: str
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]


@contextmanager
def read_table(
    path: Path, *, encoding: str = "utf-8", header: bool = True, recognise: Recogniser | None = None
) -> Iterator[Table]:
    """Open a table. Without `header`, rows may differ in length, and lose their trailing empty cells."""
    with open_bytes(path) as content:
        yield parse_table(content, path, encoding=encoding, header=header, recognise=recognise)


def parse_table(
    content: io.BufferedReader,
    path: Path,
    *,
    encoding: str,
    header: bool = True,
    recognise: Recogniser | None = None,
    on_bad_row: OnBadRow | None = None,
) -> Table:
    """The table in an open file. A bad row raises `BadInput`, unless `on_bad_row` takes it."""

    def stop(line: int, fault: str) -> None:
        raise BadInput(f"{path}, line {line}: {fault}")

    lines = _lines(content, path, encoding)
    sample = list(islice(lines, _SAMPLE))
    _, separator, start = max((_fit(sample, each, recognise) for each in SEPARATORS), key=lambda fit: fit[0])
    start = start if header else 0
    rows = _split(chain(sample[start:], lines), separator, start, path, on_bad_row or stop)
    if not header:
        return Table(separator, [], ((line, _trimmed(cells)) for line, cells in rows))
    names = _trimmed(next(rows, (0, []))[1])
    if len(names) > MAX_COLUMNS:
        raise BadInput(f"{path} has more than the limit of {MAX_COLUMNS:,} columns")
    return Table(separator, names, _squared(rows, names, on_bad_row or stop))


def _lines(content: io.BufferedReader, path: Path, encoding: str) -> Iterator[str]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        yield from io.TextIOWrapper(content, codec, newline="")
    except UnicodeError:
        raise BadInput(
            f"{path} is not {encoding} text; save it as UTF-8 CSV, or set encoding (such as cp1252 or utf-16)"
        ) from None


def _fit(sample: list[str], separator: str, recognise: Recogniser | None) -> tuple[tuple[int, int], str, int]:
    """How well `separator` fits, and the index of the line that is then the header."""
    rows = {index: cells for index, line in enumerate(sample) if any(cells := _cells(line, separator))}
    if not rows:
        return (0, 0), separator, len(sample)
    width, agreeing = _commonest(len(cells) for cells in rows.values())
    known = {index: recognise(cells) if recognise else 0 for index, cells in rows.items()}
    start = max(known, key=known.__getitem__)
    if not known[start]:
        # A title fills fewer cells than the rows below it. A header may leave an index column unnamed.
        filled = {index: sum(map(bool, cells)) for index, cells in rows.items()}
        usual, _ = _commonest(filled.values())
        start = next(index for index, count in filled.items() if count >= max(usual - 1, min(usual, 2)))
    split = sum(len(cells) > 1 for cells in rows.values())
    return (known[start], split + agreeing * (width > 1)), separator, start


def _commonest(counts: Iterable[int]) -> tuple[int, int]:
    return max(Counter(counts).items(), key=lambda item: item[::-1])


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _split(
    lines: Iterator[str], separator: str, skipped: int, path: Path, on_bad_row: OnBadRow
) -> Iterator[tuple[int, list[str]]]:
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


def _squared(
    rows: Iterator[tuple[int, list[str]]], header: list[str], on_bad_row: OnBadRow
) -> Iterator[tuple[int, list[str]]]:
    width = len(header)
    # Files that were joined end to end repeat their header, and with it any byte order mark.
    repeats = (header, ["\ufeff" + "".join(header[:1]), *header[1:]])
    for line, cells in rows:
        if len(cells) != width:
            if len(_trimmed(cells)) > width:
                fault = f"{len(cells)} cells under a header of {width}; quote cells that hold the separator"
                on_bad_row(line, fault)
                continue
            cells += [""] * (width - len(cells))
        if cells not in repeats:
            yield line, cells
