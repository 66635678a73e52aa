"""The values of one attribute.

A value is text, as it was written, so `007` is not `7` and `NA` is a value like any other. None, NaN and
blank text are empty. A column whose values all spell numbers can also be ordered, and cut into classes.
"""

import difflib
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self, SupportsInt

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Codes, Floats, Ints

#: The code of an empty value. As an index it finds a filler appended to a table.
EMPTY = -1


class PlanError(ValueError):
    """Plans, a dimension table or a question about them are wrong. `rows` are the input rows at fault."""

    def __init__(self, message: str, rows: Iterable[SupportsInt] = ()) -> None:
        super().__init__(message)
        self.rows = tuple(int(row) for row in rows)


@dataclass(frozen=True, slots=True)
class Column:
    """`codes[i]` is the position of row i's value in `values`, or EMPTY.

    `order` has a number for each of `values` if they can be ordered.
    """

    values: Sequence[str]
    codes: Codes
    order: Floats | None = None

    @classmethod
    def of(cls, cells: Iterable[object]) -> Self:
        """The column of `cells`. Its values are sorted, so no result depends on which came first."""
        seen, codes = encode(cells)
        values = sorted(seen)
        position = {value: code for code, value in enumerate(values)}
        codes = np.array([*map(position.__getitem__, seen), EMPTY], np.int32)[codes]
        numbers = np.fromiter(map(read_number, values), np.float64, len(values))
        return cls(values, codes, None if np.isnan(numbers).any() else numbers)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, codes=self.codes[rows])

    def used(self) -> Codes:
        """The codes that occur."""
        seen = np.zeros(len(self.values) + 1, np.bool_)
        seen[self.codes] = True
        return np.flatnonzero(seen[:-1]).astype(np.int32)

    def numbers(self, need: str) -> Floats:
        """`order`, or an error that starts with `need` and names a value that is no number."""
        if self.order is None:
            code = next(code for code, value in enumerate(self.values) if math.isnan(read_number(value)))
            raise PlanError(
                f"{need}, but {self.values[code]!r} is not a number such as 1200 or 0.5",
                np.flatnonzero(self.codes == code)[:1],
            )
        return self.order


class _CodeBook(dict[object, int]):
    """Gives each cell the code of its text, and looks at a cell's spelling only the first time."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}

    def __missing__(self, cell: object) -> int:
        # NaN differs from itself, and the comparison of pandas' NA with itself is not a bool at all.
        missing = cell is None or not (isinstance(same := cell == cell, bool | np.bool_) and same)
        text = "" if missing else str(cell).strip()
        code = self[cell] = self.texts.setdefault(text, len(self.texts)) if text else EMPTY
        return code


def encode(cells: Iterable[object]) -> tuple[list[str], Codes]:
    """The distinct values in order of appearance, and each cell's position among them."""
    numbering = _CodeBook()
    codes = np.fromiter(map(numbering.__getitem__, cells), np.int32)
    return list(numbering.texts), codes


def distinct_pairs(x: Codes, y: Codes, size: int) -> tuple[Codes, Codes, Codes]:
    """The distinct pairs of two columns of codes below `size`, and each row's position among them."""
    if size * size > len(x):
        pairs, inverse = np.unique(x * np.int64(size) + y, return_inverse=True)
        positions = inverse.astype(np.int32)
    else:
        keys = x * np.int32(size)
        keys += y
        seen = tally(keys, size * size) > 0
        pairs, positions = np.flatnonzero(seen), (np.cumsum(seen) - 1).astype(np.int32)[keys]
    return (pairs // size).astype(np.int32), (pairs % size).astype(np.int32), positions


def tally(codes: Codes, size: int) -> Ints:
    """How often each code below `size` occurs. Unlike `bincount`, it makes no wider copy of the codes."""
    counts = np.zeros(size, np.int64)
    np.add.at(counts, codes, 1)
    return counts


def read_number(text: str | float) -> float:
    """The finite number that `text` spells, or NaN."""
    try:
        value = float(text)
    except ValueError:
        return math.nan
    # Python reads 1_2 as twelve, but in a table it is a name.
    return value if math.isfinite(value) and "_" not in str(text) else math.nan


def read_scale(scale: Sequence[str | float]) -> tuple[list[str], list[float]]:
    """The classes and bounds of a scale such as `S, 100, M, 5000, L`."""
    classes = [str(name).strip() for name in scale[::2]]
    bounds = [read_number(bound) for bound in scale[1::2]]
    if len(scale) < 3 or len(scale) % 2 == 0 or not all(classes) or any(map(math.isnan, bounds)):
        raise PlanError("a cut lists classes with a number between each two, such as S,100,M,5000,L")
    if len(set(classes)) < len(classes) or any(low >= high for low, high in pairwise(bounds)):
        raise PlanError("a cut needs rising numbers and a different name for each class")
    return classes, bounds


def cut_column(columns: dict[str, Column], attribute: str, scale: Sequence[str | float]) -> dict[str, Column]:
    """`columns` with classes in place of one's numbers. A number on a bound is in the class above it."""
    name = find_attribute(attribute, columns)
    classes, bounds = read_scale(scale)
    numbers = columns[name].numbers(f"a cut needs numbers in {name}")
    table = np.append(np.searchsorted(bounds, numbers, side="right"), EMPTY).astype(np.int32)
    order = np.arange(len(classes), dtype=np.float64)
    return columns | {name: Column(classes, table[columns[name].codes], order)}


def find_attribute(name: str, known: Collection[str]) -> str:
    """The one of `known` that `name` means, whatever its letter case."""
    if name in known:
        return name
    folded = {other.casefold(): other for other in known}
    wanted = name.strip().casefold()
    if wanted in folded:
        return folded[wanted]
    close = difflib.get_close_matches(wanted, folded, n=1)
    hint = f" (did you mean {folded[close[0]]}?)" if close else ""
    raise PlanError(f"there is no attribute {name!r}{hint}; the choices are: {', '.join(known) or 'none'}")


def find_parts(attribute: str, known: Collection[str]) -> tuple[str, ...]:
    """Those of `known` that an attribute such as `size` or `size&region` names."""
    names = [attribute] if attribute in known else attribute.split("&")
    return tuple(dict.fromkeys(find_attribute(name, known) for name in names))
