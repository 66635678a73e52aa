"""Counts one chain on one source, window by window, for as long as it is a fault or a routine.

The count of a window is worked out anew when an event of the chain's last step enters, or one of its first
step leaves. At no other time can it change. The total grows by what the new events add to the count of the
events just before them. So nothing older than the log of recent events is needed, however long a fault lasts.

For example, A → B has been counted up to second 10, and the window now has A1 B2 A9 B11 A14 B15. Its count
is 3, and that of the events before second 10 is 1. So the total grows by 2.
"""

from bisect import bisect_left
from itertools import accumulate
from typing import Self

import msgspec
import numpy as np

from pfse import Events
from pfse.arrays import Codes, Ints
from pfse.chains import Chain, EventLog, Occurrence, as_episode, least_likely, measure_steps, occurrences
from pfse.jit import quick_kernel, short_loops
from pfse.steps import Steps
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.model.batch import EARLIEST, LATEST
from stream_app.model.tallies import Tally


class ChainEvents:
    """The events of a log that are steps of a tally's chain. With no steps, that is all of them."""

    def __init__(self, log: EventLog, tally: Tally, config: EngineConfig) -> None:
        self.log, self._config, self._span = log, config, tally.max_span
        self.chain = Chain(tally.steps, (tally.max_span or config.alerts.window,) * (len(tally.steps) - 1))
        if tally.steps:
            self.events, self._episode = as_episode(log, tally.steps)
        else:
            codes = np.zeros_like(log.codes)
            self.events, self._episode = (
                Events.from_columns(range(1), codes, log.times, log.probabilities),
                (0,),
            )

    def bounds(self, start: int, counted: int) -> tuple[int | None, int | None]:
        """The earliest time from `start` on at which an occurrence may begin, and the last that one may end.

        The second is None unless that is `counted` or later.
        """
        span, episode = self._span or LATEST, self._episode
        found = _bounds(self.events.codes, self.events.times, episode[0], episode[-1], span, start)
        return found[0] if found[0] >= start else None, found[1] if found[1] >= counted else None

    def count(self, start: int, end: int) -> float:
        if len(self._episode) == 1:
            return float(self.events.probabilities[self._rows(start, end)].sum())
        query = self._config.alerts.query_for(self._span)
        return measure_steps(self.events, self._episode, query, start, end).expected_count

    def occurrences(self, start: int) -> list[Occurrence]:
        if not len(times := self.events.times) or times.item(-1) < start:
            return []
        if self.chain.steps:
            return occurrences(self.log, self.chain, start, self._span)
        rows = self._rows(start, self.log.end)
        return list(map(Occurrence, zip(times[rows].tolist()), self.events.probabilities[rows].tolist()))

    def _rows(self, start: int, end: int) -> slice:
        times = self.events.times.data
        return slice(bisect_left(times, start), bisect_left(times, end))


@quick_kernel
def _bounds(codes: Codes, times: Ints, first: int, last: int, span: int, start: int) -> tuple[int, int]:
    """Pair each event of the `last` step with those of the `first` within `span` before it, or at its time.

    Returns the earliest first event from `start` on that has a partner, and the latest last event that has.
    Either is `EARLIEST` if there is none.
    """
    short_loops()
    begins, ends, latest, row = EARLIEST, EARLIEST, -1, 0
    for end in range(len(times)):
        latest = end if codes[end] == first else latest
        if codes[end] == last and latest >= 0 and times[end] - times[latest] <= span:
            ends = times[end]
            if begins == EARLIEST and times[latest] >= start:
                while codes[row] != first or times[row] < start or ends - times[row] > span:
                    row += 1
                begins = times[row]
    return begins, ends


class ChainCounter(msgspec.Struct, array_like=True, gc=False):
    """A tally, and what it takes to keep it up to date on one timeline."""

    tally: Tally
    timeline: int
    #: The total has the occurrences that end before this time.
    counted: int
    #: The incident that the present spell is of, and the least probability of an occurrence that is shown.
    incident: str | None = None
    likely: float = 0.0
    #: The time at which the oldest event that can be part of an occurrence has left the window.
    expires: int | None = None
    #: The time from which the source counts as silent, if it sends nothing more.
    silent_at: int | None = None
    #: Reports that share a timestamp are one event, but each is part of a flood. `repeats` has the further
    #: reports that each step of the window has brought, with the time of the latest.
    is_flood: bool = False
    repeats: list[tuple[int, float]] = []

    @classmethod
    def of(cls, steps: Steps, span: int | None, timeline: int, origin: int) -> Self:
        """A counter that has yet to count anything from `origin` on."""
        return cls(
            Tally(steps, span, origin, origin, 0.0, origin, origin, 0.0, 0.0, origin, origin),
            timeline,
            origin,
        )

    def begin(self, events: ChainEvents, since: int, config: EngineConfig) -> None:
        """Start a spell at `since`, and count up to the log's end."""
        tally, end, found = self.tally, events.log.end, events.occurrences(since)
        # The count is worked out anew, without the repeats of an earlier spell.
        self.expires, self.repeats, self.is_flood = end, [], False
        self._count(events, config)
        whole, tally.total = tally.before + tally.total, events.count(since, end)
        self.likely = least_likely(found) if found else self.likely
        likely = [each for each in found if each.probability >= self.likely]
        tally.since, tally.before, tally.peak, tally.peak_time = since, whole - tally.total, tally.count, end
        tally.first, tally.last = (likely[0].times[0], likely[-1].times[-1]) if likely else (end, tally.last)
        self._note_peak(events, found, since, config)

    def advance(self, events: ChainEvents, config: EngineConfig) -> list[Occurrence]:
        """Count up to the log's end. If there is a new occurrence, returns the recent likely ones."""
        tally, counted, until = self.tally, self.counted, self.tally.until
        if not self._count(events, config):
            return []
        found = events.occurrences(min(counted, events.log.end) - config.alerts.window)
        if events.log.end - until > config.timing.every:
            self._note_peak(events, found, counted, config)
        if likely := [each for each in found if each.probability >= self.likely]:
            tally.last = max(tally.last, likely[-1].times[-1])
        return likely

    def begin_flood(self, repeats: float) -> None:
        """Make the spell that has just begun a flood's. `repeats` further reports came with its events."""
        tally, self.is_flood = self.tally, True
        if repeats > 0:
            self.repeats, tally.total = [(tally.last, repeats)], tally.total + repeats
            self._set_count(tally.count + repeats)

    def advance_flood(self, events: ChainEvents, rate: float, config: EngineConfig) -> list[Occurrence]:
        """Count a flood up to the log's end. Returns the events that have become part of it.

        Its types go on at their normal pace when it is over. So it ends where its events are furthest ahead
        of `rate`, which is the least pace of a flood, and its total stops there.
        """
        tally, end = self.tally, events.log.end
        start, new = end - config.alerts.window, events.occurrences(self.counted)
        reports = sorted(
            [(e.times[0], e.probability) for e in new] + [e for e in self.repeats if e[0] >= self.counted]
        )
        sums = zip([time for time, _ in reports], accumulate(count for _, count in reports), strict=True)
        tally.last, gain = max([(tally.last, 0.0), *sums], key=lambda e: e[1] - rate * (e[0] - tally.last))
        tally.total, tally.until, self.counted = tally.total + gain, end, max(self.counted, tally.last + 1)
        self.repeats, (begins, _) = [e for e in self.repeats if e[0] >= start], events.bounds(start, end)
        self.expires = None if begins is None else begins + config.alerts.window + 1
        self._set_count(events.count(start, end) + sum(count for _, count in self.repeats))
        return [each for each in new if each.times[0] <= tally.last]

    def is_stale(self, end: int) -> bool:
        """Whether the window that ends then may have another count, even if no event has entered it."""
        return end < self.tally.until or (self.expires is not None and self.expires <= end)

    def can_follow(self, window: Window) -> bool:
        """False if the source's clock has changed, so that the window does not follow what was counted."""
        return self.timeline == window.timeline and self.counted <= window.end

    def _count(self, events: ChainEvents, config: EngineConfig) -> bool:
        """Bring the count and the total up to date. Returns whether the total has grown."""
        tally, end, gain = self.tally, events.log.end, 0.0
        start, is_stale = end - config.alerts.window, self.is_stale(end)
        (begins, ends), tally.until = events.bounds(start, self.counted), end
        if ends is None and not is_stale:
            return False
        before, count = tally.count, 0.0 if begins is None else events.count(start, end)
        if ends is not None:
            context = max(min(start, self.counted - (tally.max_span or 0)), tally.origin)
            if is_stale or context != start:
                before = events.count(context, self.counted)
            gain = max((count if context == start else events.count(context, end)) - before, 0.0)
            tally.total, self.counted = tally.total + gain, ends + 1
        self.expires = begins + config.alerts.window + 1 if begins is not None and count else None
        self._set_count(count)
        return gain > 0

    def _set_count(self, count: float) -> None:
        tally = self.tally
        tally.count = count
        if count > tally.peak:
            tally.peak, tally.peak_time = count, tally.until

    def _note_peak(
        self, events: ChainEvents, found: list[Occurrence], since: int, config: EngineConfig
    ) -> None:
        """Of the windows after `since` that were not counted, count the one with the most of `found`."""
        tally, length = self.tally, config.alerts.window
        starts, sums = [each.times[0] for each in found], [0.0, *accumulate(e.probability for e in found)]
        ends = {
            config.timing.end_after(e.times[-1]): n for n, e in enumerate(found, 1) if e.times[-1] >= since
        }
        end = max(
            ends, key=lambda e: sums[ends[e]] - sums[bisect_left(starts, e - length)], default=tally.until
        )
        # A window that began before the spell would count what is no part of it.
        end = max(end, config.timing.end_after(tally.since + length - 1))
        if end < tally.until and (count := events.count(end - length, end)) > tally.peak:
            tally.peak, tally.peak_time = count, end
