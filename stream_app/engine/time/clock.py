"""A source's clock: how far its windows may be mined.

1. The firm clock is the newest believed event time minus `lateness`. It never goes back.
2. An event that leaps ahead is buffered like any other, but is believed only once others have leapt too.
   An event that is in step dismisses the leaps before it. So one wrong date moves nothing.
3. Silence runs a provisional clock on from there, by arrival time. It also lends belief to a leap that
   nothing has contradicted, unless that lies in the future, or is a lone long one in an old, steady feed.
4. While partitions forward events, an event moves the clock only when every partition has passed its
   arrival time. Until then it waits as a sighting.
"""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from pfse.arrays import Ints
from stream_app.model.batch import EARLIEST
from stream_app.settings.values import SECOND
from stream_app.settings.windows import WindowSettings

#: Leaps to this many different times make the earliest of them believed.
WITNESSES = 3
#: The same, when a source that kept real time leaps into the future.
FUTURE_WITNESSES = 10

_SHORT_WAIT = SECOND
_LONG_WAIT = 5 * SECOND
_MOST_SIGHTINGS = 64
#: How often one batch is tested for being wholly in step, which spares it the loop over its events.
_FAST_TRIES = 2


@dataclass(frozen=True, slots=True)
class Timing:
    """The durations that rule all clocks. `stride` is the furthest that an event can be ahead and in step."""

    window: int
    every: int
    lateness: int
    stride: int

    @classmethod
    def of(cls, settings: WindowSettings) -> Self:
        # No longer than this, or one wrong event could make the correct ones after it late.
        stride = settings.lateness + min(settings.every, settings.window - settings.every)
        return cls(settings.window, settings.every, settings.lateness, stride)

    def end_after(self, time: int) -> int:
        """The first window end that is later than `time`."""
        return time - time % self.every + self.every

    def oldest_usable(self, newest: Ints) -> Ints:
        """The start of the first window that the firm clock has not passed."""
        firm = newest - self.lateness
        return firm - firm % self.every + (self.every - self.window)


class Sighting(msgspec.Struct, array_like=True):
    """What some events would make of a new clock, and when the last of them arrived."""

    arrival: int
    newest: int | None
    leaps: list[int]


class Clock(msgspec.Struct, omit_defaults=True):
    """`leaps` is sorted. `heard` is the arrival time of the last event that brought something new.

    `sparse` says that the source has been seen to skip more than a window.
    """

    newest: int | None = None
    leaps: list[int] = []
    heard: int = EARLIEST
    sightings: list[Sighting] = []
    sparse: bool = False

    @property
    def latest(self) -> int:
        """`newest`, or the earliest of all times while nothing is believed."""
        return EARLIEST if self.newest is None else self.newest

    def observe(self, times: Ints, arrival: Ints, timing: Timing) -> Ints:
        """Move by events in arrival order. Returns the newest believed time as each of them found it."""
        found = np.empty(len(times), np.int64)
        tries = _FAST_TRIES
        for row, (time, arrived) in enumerate(zip(times, arrival, strict=True)):
            if tries and self.newest is not None and not self.leaps:
                running = np.maximum.accumulate(np.concatenate(([self.newest], times[row:])))
                if (times[row:] <= running[:-1] + timing.stride).all():
                    found[row:], self.newest = running[:-1], int(running[-1])
                    break
                tries -= 1
            found[row] = self.latest
            self._see(int(time), int(arrived), timing)
        return found

    def postpone(self, times: Ints, arrival: Ints, timing: Timing) -> None:
        """Like `observe`, but the clock moves only when `release` reaches the events' arrival."""
        # In order of arrival, so that the events after a wrong date dismiss it whichever partition has them.
        order = np.argsort(arrival, kind="stable")
        trial = Clock()
        if len(self.sightings) >= _MOST_SIGHTINGS:
            trial._follow(earlier := self.sightings.pop(), timing)
            arrival = np.maximum(arrival, earlier.arrival)
        trial.observe(times[order], arrival[order], timing)
        self.sightings.append(Sighting(int(arrival.max()), trial.newest, trial.leaps))

    def release(self, now: int, timing: Timing) -> None:
        """Move by the sightings that arrived up to `now`."""
        if self.sightings:
            self.sightings.sort(key=lambda sighting: sighting.arrival)
            while self.sightings and self.sightings[0].arrival <= now:
                self._follow(self.sightings.pop(0), timing)

    def firm(self, timing: Timing) -> int:
        return EARLIEST if self.newest is None else self.newest - timing.lateness

    def read(self, now: int, timing: Timing) -> int:
        """The provisional clock at arrival time `now`."""
        if self.sightings:
            return self.firm(timing)
        silence = max(0, now - self.heard)
        times = [
            time for time, believed_at in self._anchors(timing) if believed_at <= now or time == self.newest
        ]
        return max(times) - timing.lateness + silence if times else EARLIEST

    def reaches(self, target: int, timing: Timing) -> int:
        """The arrival time at which to look again, for the clock to be seen passing `target`."""
        if self.sightings:
            return min(sighting.arrival for sighting in self.sightings)
        return min(
            max(believed_at, self.heard + target + timing.lateness - time)
            for time, believed_at in self._anchors(timing)
        )

    def believable(self, by: int, timing: Timing) -> int:
        """The newest event time that silence will lend belief to, if it lasts until arrival time `by`."""
        by = max(by, self.heard + _LONG_WAIT, self.heard + timing.lateness)
        return max((time for time, at in self._anchors(timing) if at <= by), default=EARLIEST)

    def _anchors(self, timing: Timing) -> list[tuple[int, int]]:
        """The event times that silence may run on from, each with the arrival time from which it may."""
        anchors = [] if self.newest is None else [(self.newest, self.heard)]
        believed_at = self.heard + _SHORT_WAIT
        sparse = self.sparse or self.newest is None
        for leap in self.leaps:
            # A short leap is cheap to be wrong about. A long one would fade all that the source has.
            if anchors and leap - anchors[-1][0] > timing.window:
                if not sparse and leap == self.leaps[-1] and leap < self.heard - timing.window:
                    break
                sparse = True
                believed_at = max(believed_at, self.heard + max(_LONG_WAIT, timing.lateness))
            if self._keeps_real_time(self.heard, timing):
                believed_at = max(believed_at, leap - timing.stride)
            anchors.append((leap, believed_at))
        return anchors

    def _keeps_real_time(self, arrival: int, timing: Timing) -> bool:
        return self.newest is not None and self.newest <= arrival + timing.stride

    def _in_future(self, time: int, arrival: int, timing: Timing) -> bool:
        return time > arrival + timing.stride and self._keeps_real_time(arrival, timing)

    def _follow(self, sighting: Sighting, timing: Timing) -> None:
        if (newest := sighting.newest) is not None:
            if newest > self.latest and not self._in_future(newest, sighting.arrival, timing):
                self._believe(newest, timing)
            self._see(newest, sighting.arrival, timing)
        for leap in sighting.leaps:
            self._see(leap, sighting.arrival, timing)

    def _believe(self, leap: int, timing: Timing) -> None:
        self.sparse |= self.newest is not None and leap - self.newest > timing.window
        self.newest = leap

    def _see(self, time: int, arrival: int, timing: Timing) -> None:
        if self.newest is not None and time <= self.newest + timing.stride:
            if self.leaps and time >= self.newest - timing.lateness:
                self.leaps = []
            if time > self.newest:
                self.newest = time
            return
        self.leaps = sorted({*self.leaps, time})
        in_future = self._in_future(self.leaps[0], arrival, timing)
        if len(self.leaps) >= (FUTURE_WITNESSES if in_future else WITNESSES):
            self._believe(self.leaps.pop(0), timing)
            while self.leaps and self.leaps[0] <= self.latest + timing.stride:
                self.newest = self.leaps.pop(0)
