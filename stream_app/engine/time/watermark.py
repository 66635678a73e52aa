"""How far a timeline's windows may be mined.

1. The firm watermark is the newest followed event time minus `lateness`. Windows up to it are final.
2. An event is followed if it is no further ahead than the arrival time that has passed, plus the max skew.
   Any other has jumped. A jump is followed once `MOST_JUMPS` more wait with it, and is dismissed by an event
   that carries on from before it. So a few wrong dates hold up nothing.
3. Silence runs the watermark on provisionally, by arrival time, from the last jump that nothing has
   dismissed. A timeline that has shown that it uploads in bursts is not silent between them.
4. While partitions forward events, an event moves the watermark only when every partition has passed its
   arrival time. Until then it is unsettled.

No guess here can cost an event. One that is too old for this watermark goes to another timeline.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import msgspec

from stream_app.model.batch import EARLIEST
from stream_app.settings import Settings
from stream_app.settings.values import DAY, SECOND

MOST_JUMPS = 32

#: How long silence must last to run on from a jump. One that skips a window would fade all, so it waits more.
_SHORT_WAIT = SECOND
_LONG_WAIT = 5 * SECOND
#: A pause between uploads is expected again, up to this long, for this many times its length.
_LONGEST_PAUSE = DAY
_PAUSES_REMEMBERED = 4
_MOST_UNSETTLED = 512


@dataclass(frozen=True, slots=True)
class Timing:
    """The durations that rule all watermarks. `grace` is how far forwarding can reorder events."""

    window: int
    every: int
    lateness: int
    max_skew: int
    grace: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        # No longer than this, or one event could push the correct ones after it out of every open window.
        max_skew = settings.lateness + min(settings.every, settings.window - settings.every)
        return cls(settings.window, settings.every, settings.lateness, max_skew, settings.forward_grace)

    def end_after(self, time: int) -> int:
        """The first window end that is later than `time`."""
        return time - time % self.every + self.every


class Watermark(msgspec.Struct, array_like=True, gc=False):
    """`newest`, `jumps` (sorted) and the second of each `unsettled` pair are event times.

    The others are arrival times: `moved` of `newest`, `heard` of the last event, and `jumped` of the jump
    that has waited longest. `lone` says that only one event has been seen. Until `pause_until`, a silence
    shorter than `pause` is a wait for the next upload.
    """

    newest: int = EARLIEST
    moved: int = EARLIEST
    heard: int = EARLIEST
    lone: bool = False
    jumps: list[int] = []
    jumped: int = 0
    pause: int = 0
    pause_until: int = 0
    unsettled: list[tuple[int, int]] = []

    def observe(self, time: int, arrival: int, timing: Timing, grace: int = 0) -> bool:
        """Move by one event. Returns whether it dismissed a jump that is over a window ahead of it."""
        newest, jumps, skew = self.newest, self.jumps, timing.max_skew
        if newest == EARLIEST:
            self.newest, self.moved, self.heard, self.lone = time, arrival, arrival, True
            return False
        if (silence := arrival - self.heard) > 0:
            self.heard = arrival
            if silence > skew and time < (jumps[-1] if jumps else newest) + silence - skew:
                self._expect_pause(silence)
        if self.lone:
            self.lone = False
            if time < newest - skew:
                # The first event had nothing to be ahead of, so it is only now seen to be a jump.
                jumps.append(newest)
                newest, self.newest, self.jumped = time, time, self.moved
        far = False
        in_order = not grace or arrival >= self.jumped + grace
        if jumps and jumps[-1] > time + skew and time >= newest - timing.lateness and in_order:
            far = jumps[-1] > time + timing.window
            del jumps[bisect_right(jumps, time + skew) :]
        if time - skew > newest + max(0, arrival - self.moved):
            self._jump(time, arrival)
        elif time > newest:
            self.newest, self.moved = time, arrival
        while jumps and jumps[0] <= self.newest + skew:
            self.newest = max(self.newest, jumps.pop(0))
        return far

    def follow(self, times: list[int], arrivals: list[int], first: int, since: int, timing: Timing) -> int:
        """Move by the events from row `first` on, while each is near the newest and not before `since`.

        Nearly all events are such. For them this does what `observe` does, at a tenth of the cost, provided
        that there are no jumps. Returns the row at which it stopped.
        """
        newest, moved, heard, stop = self.newest, self.moved, self.heard, first if self.lone else len(times)
        behind, ahead = -timing.lateness, min(timing.max_skew, timing.window)
        for row in range(first, stop):
            time, arrival = times[row], arrivals[row]
            if not behind <= time - newest <= ahead or time < since or arrival - heard > ahead:
                stop = row
                break
            if arrival > heard:
                heard = arrival
            if time > newest:
                newest, moved = time, arrival
        self.newest, self.moved, self.heard = newest, moved, heard
        return stop

    def postpone(self, events: list[tuple[int, int]]) -> None:
        """Keep pairs of arrival and time for `settle`: the latest date, and enough others to follow it."""
        last = sorted(events, key=lambda event: event[0])[-MOST_JUMPS - 2 :]
        if (ahead := max(events, key=lambda event: event[1])) not in last:
            last.insert(0, ahead)
        self.unsettled += last
        self.unsettled.sort(key=lambda event: event[0])
        del self.unsettled[_MOST_UNSETTLED : -MOST_JUMPS - 2]

    def settle(self, now: int, timing: Timing) -> int | None:
        """Move by the events that arrived up to `now`. Returns the time of the last to dismiss a far jump."""
        count = bisect_right(self.unsettled, now, key=lambda event: event[0])
        events, self.unsettled = self.unsettled[:count], self.unsettled[count:]
        dismissing = None
        for arrival, time in events:
            if self.observe(time, arrival, timing, timing.grace):
                dismissing = time
        return dismissing

    def read(self, now: int, resumed: int, timing: Timing) -> int:
        """The provisional watermark at arrival time `now`. Silence counts from `resumed` at most."""
        time = self.newest
        if self.unsettled:
            return time - timing.lateness
        for jump, believed_at in self._believed(timing) if self.jumps else ():
            if believed_at > now:
                break
            time = jump
        silence = max(0, now - max(self.heard, resumed))
        if silence < self.pause and self.heard < self.pause_until:
            silence = min(silence, timing.lateness + timing.every)
        return time - timing.lateness + silence

    def reaches(self, target: int, resumed: int, timing: Timing) -> int:
        """The arrival time at which to look again, for `read` to be seen passing `target`."""
        if self.unsettled:
            return self.unsettled[0][0]
        wake = self._silent_for(target - self.newest, resumed, timing)
        for jump, believed_at in self._believed(timing) if self.jumps else ():
            if believed_at >= wake:
                break
            wake = min(wake, max(believed_at, self._silent_for(target - jump, resumed, timing)))
        return wake

    def _silent_for(self, distance: int, resumed: int, timing: Timing) -> int:
        """When silence will have carried the watermark `distance` past the event that it runs on from."""
        silence = distance + timing.lateness
        if silence <= 0:
            return self.heard
        if distance > timing.every and self.heard < self.pause_until:
            silence = max(silence, self.pause)
        return max(self.heard, resumed) + silence

    def _believed(self, timing: Timing) -> Iterator[tuple[int, int]]:
        """Each jump, with the arrival time from which silence may run on from it. That time never falls."""
        before, at = self.newest, self.heard + _SHORT_WAIT
        keeps_real_time = self.newest <= self.heard + timing.max_skew
        for jump in self.jumps:
            if jump - before > timing.window:
                at = max(at, self.heard + max(_LONG_WAIT, timing.lateness))
            if keeps_real_time:
                at = max(at, jump - timing.max_skew)
            yield jump, at
            before = jump

    def _jump(self, time: int, arrival: int) -> None:
        jumps = self.jumps
        if not jumps:
            self.jumped = arrival
        place = bisect_left(jumps, time)
        if place == len(jumps) or jumps[place] != time:
            jumps.insert(place, time)
        if len(jumps) > MOST_JUMPS:
            self.newest, self.moved, self.jumped = jumps.pop(0), arrival, arrival

    def _expect_pause(self, silence: int) -> None:
        """An event has come that was waiting all through a silence, which was therefore none."""
        pause = min(silence + silence // 4, _LONGEST_PAUSE)
        if pause >= self.pause or self.heard >= self.pause_until:
            self.pause = pause
        if 2 * pause >= self.pause:
            self.pause_until = self.heard + _PAUSES_REMEMBERED * self.pause
