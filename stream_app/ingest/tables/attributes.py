"""Tables of attributes as columns, for the dimension table and for plans.

Keys and values are cleaned like the names of events. Values that are numbers with thousands marks or decimal
commas are respelled so that they can be ordered, and refused where they have two readings.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unicodedata import normalize

from pfse.plans import PlanError
from stream_app.errors import BadInput
from stream_app.ingest.fields import clean_name
from stream_app.ingest.tables.table import Table

#: A number with a decimal point, and one with a decimal comma.
_POINT = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([,'’\s]\d{3})+)(\.\d+)?")
_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([.'’\s]\d{3})+)(,\d+)?")


def read_columns(table: Table, path: Path, keys: Collection[str]) -> tuple[dict[str, list[str]], list[int]]:
    """The named columns, and the line of each row. The columns `keys` hold names, never numbers."""
    lines: list[int] = []
    cells: list[str] = []
    for line, row in table.rows:
        lines.append(line)
        cells += row
    columns: dict[str, list[str]] = {}
    for position, name in enumerate(table.header):
        column = cells[position :: len(table.header)]
        if name in columns:
            raise BadInput(f"{path}: the header has {name!r} twice")
        if name:
            with located(path, lines):
                columns[name] = (
                    _cleaned(column) if name in keys else _respelled(name, column, table.separator)
                )
        elif any(column) and not _counts_rows(column):
            raise BadInput(f"{path}: column {position + 1} has no name in the header")
    return columns, lines


def _counts_rows(column: Sequence[str]) -> bool:
    """Whether this is the index that a data frame writes before its columns."""
    return all(map(str.isdecimal, column)) and len(set(column)) == len(column)


def _cleaned(column: list[str]) -> list[str]:
    cleaned = {text: clean_name(text) for text in set(column)}
    return list(map(cleaned.__getitem__, column))


def _respelled(name: str, column: list[str], separator: str) -> list[str]:
    texts = [text for text in dict.fromkeys(column) if text]
    readings = [
        {text: re.sub(rf"[^-+\d{decimal}]", "", text).replace(decimal, ".") for text in texts}
        for spelling, decimal in ((_POINT, "."), (_COMMA, ","))
        if all(map(spelling.fullmatch, texts))
    ]
    if not readings:
        return _cleaned(column)
    # Semicolons separate cells where the comma is the decimal sign, so there either reading may be meant.
    if separator == ";" and (unclear := [text for text in texts if readings[0][text] != readings[-1][text]]):
        raise PlanError(
            f"{unclear[0]!r} in {name} may have decimals or thousands; write it without a thousands mark, "
            "or with more or fewer than three decimals",
            [column.index(unclear[0])],
        )
    return [readings[0].get(text, "") for text in column]


def look_alikes(values: Iterable[str]) -> list[str]:
    """Each pair of values that may be one, typed in two ways. Only their owner can tell: mV is not MV."""
    first: dict[str, str] = {}
    pairs = ((first.setdefault(normalize("NFKC", v).casefold().rstrip("."), v), v) for v in values)
    return [f"{one!r} and {other!r}" for one, other in pairs if one != other]


@contextmanager
def located(path: Path, lines: Sequence[int] | None) -> Iterator[None]:
    """Turn a fault in the rows that were read from `lines` into one that names the file and the lines."""
    try:
        yield
    except PlanError as error:
        numbers = sorted(lines[row] for row in error.rows) if lines else []
        word = "lines" if len(numbers) > 1 else "line"
        where = f", {word} {' and '.join(map(str, numbers))}" if numbers else ""
        raise BadInput(f"{path}{where}: {error}") from None
