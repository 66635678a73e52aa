"""Raises events from their types to the classes in one column of the dimension table.

Different types of a class at the same time are independent evidence for it, so their probabilities
combine as 1 − ∏(1 − p). A type without a class, because the table lacks it or its cell is empty, stays a
type of its own. It keeps its name, unless a class has that name.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pfse import Events
from pfse.arrays import Codes
from pfse.plans import EMPTY, Dimension


class Taxonomy:
    """One level of a dimension table. It is cheap to make, and threads may share it."""

    def __init__(self, dimension: Dimension, level: str) -> None:
        self._dimension, self._level = dimension, level
        self._last: tuple[Sequence[str], list[str], Codes] | None = None

    def class_of(self, name: str) -> str:
        """The name that one type is raised to."""
        return _classes(self._dimension, self._level, (name,))[0][0]

    def lift(self, events: Events) -> Events:
        """`events` by class. The result's `names` stay the same object while those of `events` do."""
        last = self._last
        if last is None or last[0] is not events.names:
            last = self._last = (events.names, *_classes(self._dimension, self._level, tuple(events.names)))
        _, names, table = last
        codes, times, probabilities = table[events.codes], events.times, events.probabilities
        tied = times[1:] == times[:-1]
        if tied.any():
            # The sort is stable, so a class's probabilities multiply in the order of its types' names.
            order = np.argsort(np.append(0, np.cumsum(~tied)) * len(names) + codes, kind="stable")
            codes, probabilities = codes[order], probabilities[order]
            first = np.flatnonzero(np.append(True, ~tied | (codes[1:] != codes[:-1])))
            alone = np.diff(first, append=len(codes)) == 1
            probabilities = np.where(
                alone, probabilities[first], 1 - np.multiply.reduceat(1 - probabilities, first)
            )
            codes, times = codes[first], times[first]
        return Events.from_columns(names, codes, times, probabilities)


@lru_cache(maxsize=256)
def _classes(dimension: Dimension, level: str, types: tuple[str, ...]) -> tuple[list[str], Codes]:
    """The sorted names that `types` are raised to, and the position of each type's among them."""
    column = dimension.look_up(level, types)
    classes, own = set(column.values), set(types)
    lifted = []
    for type_, code in zip(types, column.codes.tolist(), strict=True):
        name = type_
        while code == EMPTY and (name in classes or (name != type_ and name in own)):
            name += " (type)"
        lifted.append(name if code == EMPTY else column.values[code])
    positions = {name: position for position, name in enumerate(sorted(set(lifted)))}
    return list(positions), np.array([positions[name] for name in lifted], np.int32)
