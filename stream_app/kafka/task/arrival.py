"""A partition's arrival time, by which silence is measured. It never goes back.

1. It follows the timestamps that the broker sets.
2. Timestamps that producers set are capped at the wall clock, and count only as far as the next record
   agrees. So no single record can move it.
3. From one fetch that shows the partition's end to the next, it grows by the time between them. Time spent
   on a backlog, without a broker or without a worker does not count.
"""

import numpy as np
from numpy.typing import ArrayLike

from pfse.arrays import Ints

#: How long a fetch waits for input, and so how often an idle partition looks at its clocks, in seconds.
#: It waits longer if nothing is pending.
TICK, LONG_TICK = 1.0, 2.5

_MILLISECOND = 10**6

#: The wait between two looks must never pass for an outage, or silence would start again after each.
_LEAST_OUTAGE = int((LONG_TICK + TICK) * 1000) * _MILLISECOND


class ArrivalClock:
    """`time` is 0 until the first record. `last` is the newest timestamp, which awaits a second opinion."""

    def __init__(self, time: int = 0, last: int = 0) -> None:
        self.time, self.last = time, last
        self._behind_steady: int | None = None

    def stamp(self, timestamps: ArrayLike, broker_time: bool, wall: int) -> Ints:
        """Move by a partition's next records, whose timestamps are in milliseconds. Returns their arrival."""
        given = np.asarray(timestamps, np.int64)
        if not len(given):
            return given
        if broker_time:
            arrival = np.maximum.accumulate(np.maximum(given * _MILLISECOND, self.time))
            self.time = self.last = int(arrival[-1])
            return arrival
        stamps = np.where(
            given > 0, np.minimum(given, wall // _MILLISECOND) * _MILLISECOND, self.time or wall
        )
        agreed = np.minimum(np.concatenate(([self.last], stamps[:-1])), stamps)
        clock = np.maximum.accumulate(np.maximum(agreed, self.time))
        self.time, self.last = int(clock[-1] or stamps[-1]), int(stamps[-1])
        # A record arrives when the one after it agrees. The last has only its own word, which then
        # affects its own source alone.
        return np.append(clock[1:], max(self.time, self.last))

    def reach_end(self, steady: int, at_least: int) -> None:
        """A fetch showed the partition's end at the monotonic time `steady`."""
        if self._behind_steady is not None:
            self.time = max(self.time, steady - self._behind_steady)
        self.time = max(self.time, at_least)
        self._behind_steady = steady - self.time if self.time else None

    def lose_sight(self) -> None:
        """The partition's end is out of sight, so the time that passes says nothing about its sources."""
        self._behind_steady = None


class Outages:
    """Finds the stretches of arrival time in which no source could be heard. They are nobody's silence.

    One is a gap in arrival time that passed unwatched and has no record in it. Another is the time for which
    the broker was lost, since producers flush records that they stamped during it. `resumed` is the end of
    the last. Those shorter than a quarter of a window change no finding, and are let pass.
    """

    def __init__(self, window: int, now: int, resumed: int) -> None:
        self.resumed = resumed
        self._shortest = max(window // 4, _LEAST_OUTAGE)
        self._now, self._lost_until = now, 0
        self._steady: int | None = None

    def fetched(self, steady: int, after_outage: bool) -> None:
        """The broker answered at the monotonic time `steady`."""
        if after_outage and self._steady is not None and steady - self._steady > self._shortest:
            self._lost_until = self._now + steady - self._steady
        self._steady = steady

    def advance(self, arrival: Ints, now: int) -> None:
        """Arrival time has moved to `now`, past events that arrived at the times `arrival`."""
        if now - self._now > self._shortest:
            times = np.sort(np.clip(np.append(arrival, (self._now, now)), self._now, now))
            if len(ends := times[1:][np.diff(times) > self._shortest]):
                self.resumed = max(self.resumed, int(ends[-1]))
        if len(arrival) and self._now < self._lost_until:
            self.resumed = max(self.resumed, min(now, self._lost_until))
        self._now = now
