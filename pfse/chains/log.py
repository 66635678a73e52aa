"""One source's events over a stretch of time, prepared for questions about chains."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pfse.arrays import Codes, Floats, Ints, plain
from pfse.episodes.core.index import code_of
from pfse.events import Events, take
from pfse.jit import as_index, inner, quick_kernel
from pfse.steps import Steps

_SECOND = 10**9

#: What loggers round times to, in nanoseconds, from a day down.
_CLOCK_UNITS = (
    *(seconds * _SECOND for seconds in (86_400, 3600, 900, 600, 300, 60)),
    *(10**power for power in range(9, -1, -1)),
)


class LogIndex(NamedTuple):
    """A log as kernels read it. The events of type c are at `members[groups[c]:groups[c + 1]]`, in order.

    `before[k, c]` is the number of events of type c among the first k × `stride`. `whole_from` has each
    type's `EventLog.start_of`. The last type stands for any name that the log lacks, and has no events.
    """

    codes: Codes
    times: Ints
    probabilities: Floats
    members: Ints
    groups: Ints
    before: Ints
    stride: int
    whole_from: Ints


class EventLog:
    """The events in [start, end).

    A log that was full has dropped the early events of its commonest types. For each such type,
    `complete_from` has the time from which the log has all its events.
    """

    __slots__ = (
        "_index",
        "_lowest",
        "_resolution",
        "_type_count",
        "codes",
        "complete_from",
        "end",
        "episodes",
        "events",
        "names",
        "probabilities",
        "start",
        "times",
    )

    def __init__(
        self, events: Events, start: int, end: int, complete_from: Mapping[str, int] | None = None
    ) -> None:
        self.events, self.names = events, events.names
        self.codes = plain(events.codes, np.int32)
        self.times = plain(events.times, np.int64)
        self.probabilities = plain(events.probabilities, np.float64)
        self.start, self.end = start, end
        self.complete_from = complete_from or {}
        self._index: LogIndex | None = None
        self._lowest: float | None = None
        self._resolution = self._type_count = 0
        #: What `as_episode` has made of the log, by its arguments.
        self.episodes: dict[tuple[Steps, float], tuple[Events, tuple[int, ...]]] = {}

    @property
    def index(self) -> LogIndex:
        if self._index is None:
            # With this stride, the table of counts is no larger than the log.
            stride, columns = len(self.names) + 1, (self.codes, self.times, self.probabilities)
            self._index = LogIndex(*columns, *_group(self.codes, stride), stride, self.whole_from)
        return self._index

    @property
    def whole_from(self) -> Ints:
        """`start_of` for each type's code, and for one more."""
        starts = np.empty(len(self.names) + 1, np.int64)
        starts.fill(self.start)
        for name, start in self.complete_from.items():
            starts[self.code(name)] = max(start, self.start)
        return starts

    @property
    def type_count(self) -> int:
        """How many types have an event."""
        self._type_count = self._type_count or int(np.count_nonzero(self.index.before[-1]))
        return self._type_count

    @property
    def lowest(self) -> float:
        """The lowest probability of an event, or 1 if there is none."""
        if self._lowest is None:
            self._lowest = self.probabilities.item(self.probabilities.argmin()) if len(self.times) else 1.0
        return self._lowest

    @property
    def resolution(self) -> int:
        """The unit that the times seem to be rounded to. Events closer than that can share a timestamp."""
        if not self._resolution:
            times = self.times[-256:]
            step = int(np.gcd.reduce(times[1:] - times[:-1]))
            self._resolution = next(unit for unit in _CLOCK_UNITS if not step % unit)
        return self._resolution

    def code(self, name: str) -> int:
        """A type's position in `names`, or else the code of the type that has no events."""
        return code_of(self.names, name)

    def rows(self, name: str, min_probability: float = 0.0) -> Ints:
        """The positions of a type's events that have at least `min_probability`."""
        index, code = self.index, self.code(name)
        rows = index.members[index.groups[code] : index.groups[code + 1]]
        if self.lowest >= min_probability:
            return rows
        return rows.compress(self.probabilities.take(rows) >= min_probability)

    def between(self, start: int, end: int) -> "EventLog":
        return EventLog(take(self.events, slice(*self.times.searchsorted([start, end]))), start, end)

    def above(self, min_probability: float) -> "EventLog":
        """The log without its events of a lower probability. If it has none, that is the log itself."""
        if self.lowest >= min_probability:
            return self
        events = take(self.events, self.probabilities >= min_probability)
        return EventLog(events, self.start, self.end, self.complete_from)

    def start_of(self, *names: str) -> int:
        """The time from which the log has every event of these types, or with none given of all."""
        if not self.complete_from:
            return self.start
        cuts = (self.complete_from.get(name, self.start) for name in names or self.complete_from)
        return max(self.start, *cuts)


@quick_kernel
def _group(codes: Codes, types: int) -> tuple[Ints, Ints, Ints]:
    """`members`, `groups` and `before` of a `LogIndex` whose stride is its number of types."""
    before, groups = np.zeros((len(codes) // types + 2, types), np.int64), np.zeros(types + 2, np.int64)
    for block in range(1, len(before)):
        for code in range(types):
            before[block, code] = before[block - 1, code]
        for code in codes[(block - 1) * types : block * types]:
            before[block, code] += 1
    for code in range(types):
        groups[code + 2] = groups[code + 1] + before[-1, code]
    members = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        members[groups[codes[row] + 1]] = row
        groups[codes[row] + 1] += 1
    return members, groups, before


@inner
def first_from(times: Ints, time: int) -> int:
    """The position of the first of the sorted `times` that is not earlier than `time`."""
    low, high = 0, len(times)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if times[middle] < time else (low, middle)
    return low


@inner
def count_between(index: LogIndex, start: int, end: int, counts: Ints) -> None:
    """Fill `counts` with each type's number of events in [start, end), without a pass over them all."""
    first, stop, stride = first_from(index.times, start), first_from(index.times, end), index.stride
    for code in range(len(counts)):
        counts[code] = index.before[stop // stride, code] - index.before[first // stride, code]
    for row in range(first // stride * stride, first):
        counts[as_index(index.codes[as_index(row)])] -= 1
    for row in range(stop // stride * stride, stop):
        counts[as_index(index.codes[as_index(row)])] += 1
