"""The dimension table: what is known about each item that a step can name."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from pfse.frames import Frame, as_columns
from pfse.plans.columns import EMPTY, Column, PlanError, cut_column, encode, find_attribute


class Dimension:
    """Attributes of items, from a dict of columns or a data frame. The first column is the key.

    A key may be listed again with the same values, and is then named in `duplicates`. With other values it
    is an error, since either row could be the right one.
    """

    key: str
    attributes: dict[str, Column]
    duplicates: list[str]

    def __init__(self, table: Mapping[str, Iterable[Any]] | Frame) -> None:
        table = as_columns(table)
        names = list(table)
        if len(names) < 2:
            raise PlanError("a dimension table needs a key column and at least one attribute")
        self.key = str(names[0])
        keys, codes = encode(table[names[0]])
        columns = {str(name): Column.of(table[name]) for name in names[1:]}
        if any(len(column) != len(codes) for column in columns.values()):
            raise PlanError("the columns of the dimension table differ in length")
        if not len(codes):
            raise PlanError("the dimension table has no rows")
        if (codes == EMPTY).any():
            raise PlanError(f"{self.key} is empty", np.flatnonzero(codes == EMPTY)[:1])
        _, first, counts = np.unique(codes, return_index=True, return_counts=True)
        for name, column in columns.items():
            if len(differing := np.flatnonzero(column.codes != column.codes[first[codes]])):
                row = differing[0]
                raise PlanError(
                    f"duplicate key {keys[codes[row]]!r}, whose rows differ in {name}",
                    (first[codes[row]], row),
                )
        self.attributes = columns
        self.duplicates = [keys[code] for code in np.flatnonzero(counts > 1)]
        self._rows = dict(zip(keys, first.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, item: str) -> bool:
        return item in self._rows

    def descriptions(self) -> dict[str, str]:
        """What each item means, in words for people: the column `description`, where it is filled."""
        return self.filled("description")

    def filled(self, attribute: str) -> dict[str, str]:
        """The value of each item that has one in the column of that name, in any letter case."""
        names = [name for name in self.attributes if name.casefold() == attribute.casefold()]
        if not names:
            return {}
        column = self.look_up(names[0], self._rows)
        codes = zip(self._rows, column.codes.tolist(), strict=True)
        return {item: column.values[code] for item, code in codes if code != EMPTY}

    def cut(self, attribute: str, *scale: str | float) -> Self:
        """A copy with named classes in place of an attribute's numbers: `cut("seats", "S", 100, "L")`."""
        dimension = copy.copy(self)
        dimension.attributes = cut_column(self.attributes, attribute, scale)
        return dimension

    def look_up(self, attribute: str, items: Iterable[str]) -> Column:
        """The attribute's value for each item. It is empty for an item that the table lacks."""
        column = self.attributes[find_attribute(attribute, self.attributes)]
        rows = np.array([self._rows.get(item, EMPTY) for item in items], np.int64)
        return Column(column.values, np.where(rows == EMPTY, EMPTY, column.codes[rows]), column.order)
