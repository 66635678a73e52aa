"""Reads the dimension table, and holds the plumbing that the planbase reader shares with it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pfse.plans import Dimension, PlanError
from pfse.plans.columns import find_attribute, find_parts
from stream_app.errors import BadInput
from stream_app.ingest.tables import Table, read_table
from stream_app.settings import Settings
from stream_app.settings.plans import parse_cut


def load_dimension(settings: Settings) -> Dimension | None:
    """The table that the settings name, cut as they say. Every setting that names an attribute is checked."""
    dimension = read_dimension(settings)
    try:
        if dimension is not None and settings.level is not None:
            find_attribute(settings.level, dimension.attributes)
        if settings.plans:
            known = ["item"] if dimension is None else [dimension.key, *dimension.attributes]
            for attribute in settings.attribute:
                find_parts(attribute, known)
    except PlanError as error:
        raise BadInput(f"{settings.dimension or 'attribute'}: {error}") from None
    return dimension


def read_dimension(settings: Settings, other_cuts: Collection[str] = ()) -> Dimension | None:
    """The table with all cuts applied but `other_cuts`, which were meant for the plans' own attributes."""
    cuts = [parse_cut(cut) for cut in settings.cut if cut not in other_cuts]
    path = settings.dimension
    if path is None:
        if cuts:
            raise BadInput(f"cannot cut {cuts[0][0]}: there is no such attribute, and dimension is not set")
        return None
    with read_table(path, encoding=settings.encoding) as table:
        columns, lines = read_columns(table, path)
    with located(path, lines):
        dimension = Dimension(columns)
        for attribute, scale in cuts:
            dimension = dimension.cut(attribute, *scale)
    return dimension


def read_columns(table: Table, path: Path) -> tuple[dict[str, Sequence[str]], list[int]]:
    """The named columns, and the line of each row. An unnamed column may be empty or count the rows."""
    lines: list[int] = []
    cells: list[str] = []
    for line, row in table.rows:
        lines.append(line)
        cells += row
    columns: dict[str, Sequence[str]] = {}
    for position, name in enumerate(table.header):
        column = cells[position :: len(table.header)]
        if name in columns:
            raise BadInput(f"{path}: the header has {name!r} twice")
        if name:
            columns[name] = column
        elif any(column) and not _counts_rows(column):
            raise BadInput(f"{path}: column {position + 1} has no name in the header")
    return columns, lines


def _counts_rows(column: Sequence[str]) -> bool:
    """Whether this is the index that a data frame writes before its columns."""
    return all(map(str.isdecimal, column)) and len(set(column)) == len(column)


@contextmanager
def located(path: Path, lines: Sequence[int]) -> Iterator[None]:
    """Turn a fault in the rows that were read from `lines` into one that names the file and the lines."""
    try:
        yield
    except PlanError as error:
        numbers = " and ".join(str(line) for line in sorted(lines[row] for row in error.rows))
        where = f", line{'s' * (len(error.rows) > 1)} {numbers}" if numbers else ""
        raise BadInput(f"{path}{where}: {error}") from None
