"""The events of all sources in one set of columns, with whole-number times, split into two parts."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Codes, Ints
from pfse.events import Events
from pfse.precursors.matching import Track
from pfse.ticks import TimeUnit

#: The share of the events on which rules are chosen.
EARLIER = 2 / 3

#: How many events back from each one the screen for pairs looks.
_NEIGHBOURS = 5


class NearPairs(NamedTuple):
    """Events of the earlier part that are close together: `row` is the later one, `pair` which kind it is.

    A kind is a row of `kinds`: the codes of the first and second type, and whether they share a timestamp.
    """

    row: NDArray[np.int32]
    pair: NDArray[np.int32]
    kinds: Ints


class History:
    """`events` has one row for each event, and `codes` gives its type as a position in `names`."""

    def __init__(self, sources: Sequence[Events]) -> None:
        """Every source must have an event."""
        self.names: list[str] = sorted({name for events in sources for name in events.names})
        self._code_of = {name: code for code, name in enumerate(self.names)}
        self.codes: Codes = np.concatenate(
            [np.array([self._code_of[name] for name in each.names], np.int32)[each.codes] for each in sources]
        )
        times = np.concatenate([events.times for events in sources])
        self.unit = TimeUnit(times)
        sizes = np.array([len(events) for events in sources])
        self.events = Track(
            np.repeat(np.arange(len(sources), dtype=np.int32), sizes),
            self.unit.ticks(times),
            np.concatenate([events.probabilities for events in sources]),
        )
        self._by_type = np.argsort(self.codes, kind="stable")
        self._starts = np.searchsorted(self.codes[self._by_type], np.arange(len(self.names) + 1))
        self._tracks: dict[str, Track] = {}
        time = self.events.time
        low, split, high = map(int, np.quantile(time, [0.01, EARLIER, 0.99], method="lower"))
        #: Where the later part begins, and the time of the last event.
        self.split, self.last = split, int(time.max())
        #: The time that the history covers. A stray date must not stretch it and make targets seem rare.
        self.start = max(int(time.min()), low - (high - low) // 10)
        self.end = min(self.last, high + (high - low) // 10)
        # A source was there before its first event and after its last: the fewer it has, the longer.
        margin, stops = (self.end - self.start) // sizes, np.cumsum(sizes)
        #: When each source is taken to have been running.
        self.lives = time[stops - sizes] - margin, time[stops - 1] + margin

    def track(self, name: str) -> Track:
        if name not in self._tracks:
            self._tracks[name] = self.events.take(self._rows(name))
        return self._tracks[name]

    def any_of(self, names: Sequence[str]) -> Track:
        return self.events.take(np.sort(np.concatenate([self._rows(name) for name in names])))

    def _rows(self, name: str) -> Ints:
        code = self._code_of[name]
        return self._by_type[self._starts[code] : self._starts[code + 1]]

    @cached_property
    def near_pairs(self) -> NearPairs:
        source, time, _ = self.events
        early = np.flatnonzero(time < self.split).astype(np.int32)
        rows, keys, size = [], [], len(self.names)
        for back in range(1, _NEIGHBOURS + 1):
            later = early[early >= back]
            later = later[source[later] == source[later - back]]
            types = self.codes[later - back].astype(np.int64) * size + self.codes[later]
            rows.append(later)
            keys.append(types * 2 + (time[later] == time[later - back]))
        kinds, pair = np.unique(np.concatenate(keys), return_inverse=True)
        columns = np.column_stack((kinds // 2 // size, kinds // 2 % size, kinds % 2))
        return NearPairs(np.concatenate(rows), pair.astype(np.int32), columns)
