"""What a reader hands on: the text of each event's fields, as columns.

A cell is bytes: a table's text in UTF-8, or one JSON value as written. An absent field's is empty. A column
is one buffer, so that a kernel can scan it and nothing is allocated for a cell.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pfse.arrays import Bools, Ints
from stream_app.ingest.fields import Role
from stream_app.ingest.times.spellings import DateOrder
from stream_app.ingest.unreadable import Unreadable

#: A column is its cells, each ended by a NUL, which no cell holds.
CellColumn = bytes


class Dialect(NamedTuple):
    """How cells are written. `text` gives a cell's text, empty if it has none, or raises `Unreadable`."""

    text: Callable[[bytes, Role], str]
    json: bool = False
    decimal_marks: str = "."
    date_order: DateOrder | None = None


class Cells(NamedTuple):
    """`names` says what each role's field is called, and `errors` which rows are already known to be bad."""

    columns: Mapping[Role, CellColumn]
    names: Mapping[Role, str]
    dialect: Dialect
    errors: Mapping[int, Unreadable]

    def blank(self, role: Role) -> Bools:
        """Which rows have no value for `role`."""
        return blank_cells(self.columns[role], self.dialect.json)


def join_cells(cells: Sequence[bytes]) -> CellColumn:
    """A column of `cells`, which may be any buffers."""
    return b"\0".join(cells) + b"\0" if cells else b""


def extents(column: CellColumn) -> tuple[Ints, Ints]:
    """Where each cell starts, and its length."""
    ends = np.flatnonzero(np.frombuffer(column, np.uint8) == 0)
    lengths = np.diff(ends, prepend=-1) - 1
    return ends - lengths, lengths


def blank_cells(column: CellColumn, json: bool) -> Bools:
    """Which cells are empty or, in JSON, null or the empty string."""
    starts, lengths = extents(column)
    blank: Bools = lengths == 0
    if json:
        first = np.frombuffer(column, np.uint8)[starts]
        blank |= (first == ord("n")) | ((first == ord('"')) & (lengths == 2))
    return blank


def text_column(cells: Sequence[str]) -> CellColumn:
    """A column of a table's cells."""
    text = "\0".join([*cells, ""])
    if text.count("\0") == len(cells):
        return text.encode()
    # A NUL would end its cell, so it travels as a byte that UTF-8 never uses.
    return b"".join(cell.encode().replace(b"\0", b"\xff") + b"\0" for cell in cells)


#: The dialect of `text_column`.
TEXT = Dialect(lambda cell, _: cell.replace(b"\xff", b"\0").decode())
