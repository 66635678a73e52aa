"""Which of a source's timelines each event belongs to.

A source usually has one timeline for ever. An event joins the nearest timeline that can take it, and starts
a new one if none can. Events that jumped over a window ahead move to a new timeline when the old one carries
on without them. Wrong dates, a clock that is set back, two clocks and a late backlog are all this one case.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from stream_app.engine.config import EngineConfig
from stream_app.engine.events.buffer import Buffer, BufferChange
from stream_app.engine.events.limits import MOST_CLOSED, past_limits
from stream_app.engine.events.reports import Reports
from stream_app.engine.result import Admission
from stream_app.engine.signals.inbox import Inbox, Readings, SavedInbox
from stream_app.engine.signals.signals import Signals
from stream_app.engine.time.timeline import Cursor, SavedTimeline, Timeline
from stream_app.engine.time.watermark import Watermark
from stream_app.model.batch import EARLIEST, LATEST

#: One more closes the timeline that has had the fewest events. It is then mined to its end at once.
MOST_OPEN = 8


class Timelines:
    """`revisions` counts the timelines and rewinds so far. `rewind` is told a number and a new end.

    The `signals` are those of all the timelines. There are none until the first reading.
    """

    __slots__ = ("_config", "_rewind", "closed", "open", "revisions", "signals")

    def __init__(self, config: EngineConfig, rewind: Callable[[int, int], None]) -> None:
        self._config, self._rewind = config, rewind
        self.open: list[Timeline] = []
        self.closed: deque[Timeline] | tuple[()] = ()
        self.revisions = 0
        self.signals: Signals | None = None

    def __iter__(self) -> Iterator[Timeline]:
        return iter((*self.closed, *self.open) if self.closed else self.open)

    @property
    def current(self) -> Timeline:
        """The one that had an event last."""
        return self.open[0] if len(self.open) == 1 else max(self.open, key=lambda each: each.cursor.heard)

    @property
    def unsettled(self) -> bool:
        """Whether some events wait for other partitions."""
        if len(self.open) == 1:
            return bool(self.open[0].watermark.unsettled)
        return any(timeline.watermark.unsettled for timeline in self.open)

    def admit(self, new: Reports, arrivals: list[int], postponed: bool, result: Admission) -> None:
        """Take reports that are no repeats, in order of arrival. With `postponed` they are unsettled."""
        timing = self._config.timing
        taken: dict[Timeline, list[int]] = {}
        if not postponed and self.unsettled:
            self.settle(LATEST, result)
        times, row = new.time, 0
        while row < len(times):
            time, arrival, first = times[row], arrivals[row], row
            row += 1
            if (timeline := self._choose(time, arrival, result)) is None:
                result.rejected.append((first, "future" if time > arrival else "late"))
                continue
            cursor, watermark = timeline.cursor, timeline.watermark
            splits = not postponed and watermark.observe(time, arrival, timing)
            if not (postponed or splits or watermark.jumps) and len(self.open) == 1:
                row = watermark.follow(times, arrivals, row, cursor.kept_from, timing)
                arrival = max(arrivals[first:row])
            cursor.last, cursor.taken = times[row - 1], cursor.taken + row - first
            if arrival > cursor.heard:
                cursor.heard = arrival
            taken.setdefault(timeline, []).extend(range(first, row))
            if splits:
                self._store(timeline, new, taken.pop(timeline), result)
                self._split(timeline, time, result)
        for timeline, rows in taken.items():
            self._store(timeline, new, rows, result)
            if postponed:
                timeline.watermark.postpone([(arrivals[row], new.time[row]) for row in rows])

    def settle(self, now: int, result: Admission) -> bool:
        """Move the watermarks by the events that every partition has passed. Says whether there were any."""
        ready = [
            each for each in self.open if each.watermark.unsettled and each.watermark.unsettled[0][0] <= now
        ]
        for timeline in ready:
            if (time := timeline.watermark.settle(now, self._config.timing)) is not None:
                self._split(timeline, time, result)
        return bool(ready)

    def read_signals(self, timeline: Timeline, before: int, fleet: str, source: str) -> None:
        """Give the signals a timeline's readings before that time, which are now in order."""
        if timeline.inbox is None or (readings := timeline.inbox.release(before)) is None:
            return
        assert self.signals
        if timeline.cursor.mined_to == EARLIEST:
            timeline.cursor.born = min(timeline.cursor.born, readings.time[0])
        if changes := self.signals.read(*readings, fleet, source):
            timeline.inbox.keep(changes)
            if changes[0].at < timeline.cursor.mined_to:
                self._reopen(timeline, changes[0].at)

    def begin(self, arrival: int) -> None:
        """Give a source that has had no event the timeline that its first will go to."""
        self._start(EARLIEST, arrival, Admission())

    def remove(self, timeline: Timeline) -> None:
        if self.closed and timeline.cursor.closed:
            self.closed.remove(timeline)
        else:
            self.open.remove(timeline)

    def restore(self, saved: Sequence[Sequence[SavedTimeline]], revisions: int) -> None:
        """Become the timelines of the last save, from all the saves since the last whole one."""
        changes: dict[int, list[BufferChange]] = {each.cursor.number: [] for each in saved[-1]}
        inboxes: defaultdict[int, list[SavedInbox]] = defaultdict(list)
        for part in saved:
            for each in part:
                changes.get(each.cursor.number, []).extend(each.changes)
                if each.inbox:
                    inboxes[each.cursor.number].append(each.inbox)
        for each in saved[-1]:
            buffer = Buffer(self._config.settings, changes[each.cursor.number])
            buffer.drop_before(each.cursor.kept_from)
            timeline = self._file(Timeline(self._config, each.cursor, each.watermark, buffer))
            if each.inbox:
                timeline.inbox = Inbox(self._config, inboxes[each.cursor.number])
        self.revisions = revisions

    def _choose(self, time: int, arrival: int, result: Admission) -> Timeline | None:
        if len(self.open) == 1 and self.open[0].can_take(time, arrival):
            return self.open[0]
        if able := [timeline for timeline in self.open if timeline.can_take(time, arrival)]:
            return min(able, key=lambda timeline: timeline.distance(time))
        return self._start(time, arrival, result) if len(self.closed) < MOST_CLOSED else None

    def _start(self, time: int, arrival: int, result: Admission) -> Timeline:
        if len(self.open) >= MOST_OPEN:
            least = min(self.open, key=lambda each: each.cursor.taken)
            self.remove(least)
            least.cursor.closed = True
            self._file(least)
        result.timelines += bool(self.open)
        cursor = Cursor(self.revisions, self.revisions, time, arrival)
        buffer = Buffer(self._config.settings, [] if self._config.saved else None)
        self.revisions += 1
        return self._file(Timeline(self._config, cursor, Watermark(), buffer))

    def _file(self, timeline: Timeline) -> Timeline:
        if timeline.cursor.closed:
            self.closed = self.closed or deque()
            self.closed.append(timeline)
        else:
            self.open.append(timeline)
        return timeline

    def _store(self, timeline: Timeline, new: Reports, rows: list[int], result: Admission) -> None:
        reports = new if len(rows) == len(new.time) else new.take(rows)
        if self.signals or (reports.value and reports.value.count(None) < len(rows)):
            if not (rows := self._store_readings(timeline, reports, rows, result)):
                return
            reports = new.take(rows)
        if not result.counted and (refused := past_limits(timeline.buffer, reports, self._config.settings)):
            result.rejected += [(rows[row], reason) for row, reason in refused.items()]
            reports = reports.take([row for row in range(len(rows)) if row not in refused])
        events, tied, changed_from = timeline.buffer.add(reports)
        result.accepted += events
        result.tied += tied
        if changed_from is not None and changed_from < timeline.cursor.mined_to:
            timeline.touch(changed_from)
            self._reopen(timeline, changed_from)

    def _store_readings(
        self, timeline: Timeline, new: Reports, rows: list[int], result: Admission
    ) -> list[int]:
        """Put the readings among `new` into the inbox. Returns those of its `rows` that are events.

        A row with no value is a gap in its signal, and no event, if the source has had that signal.
        """
        signals = self.signals = self.signals or Signals(self._config)
        values: list[Any] = new.value or [None] * len(rows)
        readings, events = Readings(new.time, new.type, values), []
        if None in values:
            places, known = [], set[str]()
            for place, (name, value) in enumerate(zip(new.type, values, strict=True)):
                if value is not None:
                    places.append(place)
                    known.add(name)
                elif name in known or name in signals.codes:
                    result.rejected.append((rows[place], "empty"))
                else:
                    events.append(rows[place])
            readings, rows = readings.take(places), [rows[place] for place in places]
        if rows:
            inbox = timeline.inbox = Inbox(self._config) if timeline.inbox is None else timeline.inbox
            unknown = signals.register(readings.signal, readings.time[0], self._waiting_signals)
            if refused := inbox.past_limits(readings, unknown):
                result.rejected += [(rows[place], reason) for place, reason in refused.items()]
                readings = readings.take(place for place in range(len(rows)) if place not in refused)
            inbox.add(readings)
            result.readings += len(readings.time)
        return events

    def _waiting_signals(self) -> set[str]:
        return {name for each in self if each.inbox is not None for name in each.inbox.waiting().signal}

    def _reopen(self, timeline: Timeline, time: int) -> None:
        if (end := timeline.reopen(time)) is not None:
            timeline.cursor.revision = self.revisions
            self.revisions += 1
            self._rewind(timeline.cursor.number, end)

    def _split(self, old: Timeline, time: int, result: Admission) -> None:
        """`old` carries on at `time`. Move the events beyond the next gap of a window to a new timeline."""
        timing = self._config.timing
        waiting = [] if old.inbox is None else old.inbox.waiting().time
        times = sorted(each for each in (*old.buffer.reports(time, LATEST).time, *waiting) if each >= time)
        gaps = (later for earlier, later in pairwise([time, *times]) if later - earlier > timing.window)
        if (first := next(gaps, None)) is None:
            return
        watermark, times = old.watermark, times[times.index(first) :]
        watermark.jumps = [jump for jump in watermark.jumps if jump < first]
        watermark.unsettled = [event for event in watermark.unsettled if event[1] < first]
        old.cursor.last = time
        new = self._start(times[-1], old.cursor.heard, result)
        new.buffer.add(old.buffer.cut_from(first))
        if old.inbox is not None:
            new.inbox = Inbox(self._config)
            new.inbox.add(old.inbox.cut_from(first))
        new.cursor.taken = len(times)
        for each in times:
            new.watermark.observe(each, old.cursor.heard, timing)
