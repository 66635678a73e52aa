"""One source's events over a stretch of time, prepared for questions about chains."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from pfse.arrays import Codes, Floats, Ints, plain
from pfse.episodes.core.index import code_of
from pfse.events import Events
from pfse.jit import quick_kernel

_SECOND = 10**9

#: What loggers round times to, in nanoseconds, from a day down.
_CLOCK_UNITS = (
    *(seconds * _SECOND for seconds in (86_400, 3600, 900, 600, 300, 60)),
    *(10**power for power in range(9, -1, -1)),
)


class EventLog:
    """The events in [start, end).

    A log that was full has dropped the early events of its commonest types. For each such type,
    `complete_from` has the time from which the log has all its events.
    """

    def __init__(
        self, events: Events, start: int, end: int, complete_from: Mapping[str, int] | None = None
    ) -> None:
        self.events, self.names = events, events.names
        self.codes = plain(events.codes, np.int32)
        self.times = plain(events.times, np.int64)
        self.probabilities = plain(events.probabilities, np.float64)
        self.start, self.end = start, end
        self.complete_from = complete_from or {}
        self._rows: dict[tuple[str, float], Ints] = {}

    @cached_property
    def type_count(self) -> int:
        """How many types have an event."""
        return int(np.count_nonzero(np.bincount(self.codes)))

    @cached_property
    def resolution(self) -> int:
        """The unit that the times seem to be rounded to. Events closer than that can share a timestamp."""
        return _resolution(self.times[-256:])

    def rows(self, name: str, min_probability: float = 0.0) -> Ints:
        """The positions of a type's events that have at least `min_probability`."""
        if (rows := self._rows.get((name, min_probability))) is None:
            rows = rows_of(self.codes, self.probabilities, code_of(self.names, name), float(min_probability))
            self._rows[name, min_probability] = rows
        return rows

    def between(self, start: int, end: int) -> "EventLog":
        rows = slice(*self.times.searchsorted([start, end]))
        columns = self.codes[rows], self.times[rows], self.probabilities[rows]
        return EventLog(Events.from_columns(self.names, *columns), start, end)

    def above(self, min_probability: float) -> "EventLog":
        """The log without its events of a lower probability."""
        rows = self.probabilities >= min_probability
        events = Events.from_columns(self.names, self.codes[rows], self.times[rows], self.probabilities[rows])
        return EventLog(events, self.start, self.end, self.complete_from)

    def start_of(self, *names: str) -> int:
        """The time from which the log has every event of these types, or with none given of all."""
        if not self.complete_from:
            return self.start
        cuts = (self.complete_from.get(name, self.start) for name in names or self.complete_from)
        return max(self.start, *cuts)


@quick_kernel
def rows_of(codes: Codes, probabilities: Floats, code: int, min_probability: float) -> Ints:
    """The positions of the events of type `code` that have at least `min_probability`."""
    rows, count = np.empty(len(codes) + 1, np.int64), 0
    for row in range(len(codes)):
        if codes[row] == code and probabilities[row] >= min_probability:
            rows[count] = row
            count += 1
    return rows[:count].copy()


@quick_kernel
def _resolution(times: Ints) -> int:
    """The largest of the clock units that divides every gap."""
    for unit in _CLOCK_UNITS:
        row = 1
        while row < len(times) and (times[row] - times[row - 1]) % unit == 0:
            row += 1
        if row >= len(times):
            return unit
    return 1
