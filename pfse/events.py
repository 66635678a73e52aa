"""One sequence of uncertain events, as columns."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Bools, Codes, Floats
from pfse.columns import read_probabilities, read_times, read_types


class Events:
    """Events sorted by time and then by type, with no two of the same type and time.

    `names` is sorted, and `codes[i]` is the position in it of event i's type. A name may have no event.
    """

    __slots__ = ("codes", "names", "probabilities", "times")

    names: Sequence[Any]
    codes: Codes
    times: NDArray[Any]
    probabilities: Floats

    def __init__(self, types: Any, times: Any, probabilities: Any = None) -> None:
        """Take columns of equal length, in any order of rows. Without `probabilities` events are certain.

        Reports of the same type and time become one event with the highest of their probabilities.
        """
        self.names, codes = read_types(types)
        moments = read_times(times)
        checked = np.ones(len(codes)) if probabilities is None else read_probabilities(probabilities)
        for what, column in (("times", moments), ("probabilities", checked)):
            if len(column) != len(codes):
                raise ValueError(f"there are {len(codes)} types but {len(column)} {what}")
        if (moments[1:] > moments[:-1]).all():
            self.codes, self.times, self.probabilities = codes, moments.copy(), checked.copy()
            return
        order = np.lexsort((codes, moments))
        codes, moments = codes[order], moments[order]
        first = np.flatnonzero(np.r_[True, (codes[1:] != codes[:-1]) | (moments[1:] != moments[:-1])])
        self.codes, self.times = codes[first], moments[first]
        self.probabilities = np.maximum.reduceat(checked[order], first)

    @classmethod
    def from_columns(
        cls, names: Sequence[Any], codes: Codes, times: NDArray[Any], probabilities: Floats
    ) -> Self:
        """Wrap columns that already keep the rules above, without checking or copying them."""
        events = cls.__new__(cls)
        events.names, events.codes, events.times, events.probabilities = names, codes, times, probabilities
        return events

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        return f"<Events: {len(self):,} of {len(self.names):,} types>"


def possible(events: Events) -> Events:
    """`events` without those of probability 0, which are in no world."""
    if not len(events) or events.probabilities.item(events.probabilities.argmin()) > 0:
        return events
    return take(events, events.probabilities > 0)


def take(events: Events, rows: slice | Bools) -> Events:
    """Some of the events, with the same `names`. A slice shares their arrays."""
    return Events.from_columns(
        events.names, events.codes[rows], events.times[rows], events.probabilities[rows]
    )
