"""One source's readings as columns, and which of them are the same event.

A reading is what a sensor sent. Readings are one event when they share a type and a time, a type and an id
within `window`, or a type within `debounce` of the first of them. That first reading is the event's head:
it gives the time. Which readings are heads depends on earlier times alone, never on the order of arrival.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Bools, Codes, Floats, Hashes, Ints
from pfse.jit import kernel

#: Columns to sort by, the most significant last.
Keys = list[NDArray[np.integer]]


class Readings(NamedTuple):
    time: Ints
    type: Codes
    probability: Floats
    id: Hashes | None
    plan: Hashes | None

    def take(self, rows: Ints | Bools | slice) -> "Readings":
        return Readings._make(None if column is None else column[rows] for column in self)

    def followed_by(self, other: "Readings") -> "Readings":
        pairs = zip(self, other, strict=True)
        return Readings._make(None if a is None or b is None else np.concatenate((a, b)) for a, b in pairs)


def merge(old: Readings, new: Readings) -> tuple[Readings, Bools]:
    """Both in order, keeping the most probable of equal readings. Also says which rows `new` gave."""
    both = old.followed_by(new)
    fresh = np.arange(len(both.time)) >= len(old.time)
    keys: Keys = [key for key in (both.plan, both.id, both.type, both.time) if key is not None]
    order = np.lexsort((fresh, -both.probability, *keys))
    order = order[starts(keys, order)]
    return both.take(order), fresh[order]


def find_heads(readings: Readings, window: int, debounce: int, within_plans: bool = False) -> Ints:
    """For each reading, the row of its event's head. `within_plans` keeps different plans' readings apart."""
    rows = np.arange(len(readings.time))
    heads = rows.copy()
    keys: Keys = [readings.type]
    if within_plans and readings.plan is not None:
        keys.append(readings.plan)
    if readings.id is not None:
        _link(heads, rows[readings.id != 0], [*keys, readings.id], readings.time, window)
    _link(heads, rows[heads == rows], keys, readings.time, debounce)
    return heads[heads]


def _link(heads: Ints, rows: Ints, keys: Keys, times: Ints, reach: int) -> None:
    order = rows[np.lexsort([key[rows] for key in keys])]
    _follow(heads, order, starts(keys, order), times, reach)


def starts(keys: Keys, order: Ints) -> Bools:
    """Which rows of `order` differ in some key from the row before."""
    differs = np.zeros(len(order), np.bool_)
    differs[:1] = True
    for key in keys:
        column = key[order]
        differs[1:] |= column[1:] != column[:-1]
    return differs


@kernel
def _follow(heads: Ints, order: Ints, first: Bools, times: Ints, reach: int) -> None:
    head = 0
    for i in range(len(order)):
        row = order[i]
        if first[i] or times[row] > times[head] + reach:
            head = row
        heads[row] = head
