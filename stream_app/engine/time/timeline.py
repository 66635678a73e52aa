"""A run of one source's events whose times belong together: its buffer, its watermark and its windows.

A window is mined only if an event has entered it or an analyser is due, so a gap costs nothing. If events
come for windows that only silence had closed, the timeline goes back and mines those again.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from pfse.chains import EventLog
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.events.buffer import Buffer, BufferChange
from stream_app.engine.events.limits import past_limits
from stream_app.engine.events.reports import Reports
from stream_app.engine.events.taxonomy import Taxonomy
from stream_app.engine.signals.changes import SignalChange
from stream_app.engine.signals.events import new_events, revise
from stream_app.engine.signals.inbox import Inbox, SavedInbox
from stream_app.engine.time.watermark import Watermark
from stream_app.model.batch import EARLIEST, LATEST
from stream_app.model.findings import Item
from stream_app.model.rejections import LimitReason


class Cursor(msgspec.Struct, array_like=True, gc=False):
    """Where a timeline stands.

    `revision` is new for each timeline and each time it goes back, which keeps record ids apart. `last` and
    `heard` are the time and the arrival of the event that it took last, and `taken` counts them all. `born`
    and `newest` are the times of the first and last events that were mined, and `mined_to` is the end of the
    last window. Events before `kept_from` are in no window that can still be mined. `changed_from` is the
    earliest time before `mined_to` whose events have changed since. A `closed` timeline takes no events.
    `repeats` counts the further reports of events that have yet to be mined, by their time and type.
    """

    number: int
    revision: int
    last: int
    heard: int
    taken: int = 0
    born: int = LATEST
    newest: int = EARLIEST
    mined_to: int = EARLIEST
    kept_from: int = EARLIEST
    changed_from: int = LATEST
    closed: bool = False
    repeats: dict[tuple[int, str], int] | None = None


class SavedTimeline(msgspec.Struct, array_like=True, gc=False):
    cursor: Cursor
    watermark: Watermark
    changes: list[BufferChange]
    inbox: SavedInbox | None = None


class FromReadings(NamedTuple):
    """What readings give one window. `events` counts the new ones, but for those that were `refused`."""

    changes: list[SignalChange]
    beats: list[tuple[int, int]]
    refused: list[tuple[Reports, LimitReason]]
    events: int


class Timeline:
    """`flush_to` is a window end up to which it is mined whatever its watermark says.

    It has an `inbox` once it has had a reading.
    """

    __slots__ = ("_config", "_taxonomy", "buffer", "cursor", "flush_to", "inbox", "watermark")

    def __init__(self, config: EngineConfig, cursor: Cursor, watermark: Watermark, buffer: Buffer) -> None:
        self._config = config
        self.cursor, self.watermark, self.buffer = cursor, watermark, buffer
        self.flush_to = EARLIEST
        self.inbox: Inbox | None = None
        level = config.settings.level
        self._taxonomy = Taxonomy(config.dimension, level) if config.dimension is not None and level else None

    def can_take(self, time: int, arrival: int) -> bool:
        """Whether an event is in some window that is not final, and is no leap from now to the future."""
        timing, cursor, newest = self._config.timing, self.cursor, self.watermark.newest
        if time < newest:
            return time >= max(timing.end_after(newest - timing.lateness) - timing.window, cursor.kept_from)
        if time - timing.window > arrival and time - timing.window > max(newest, cursor.last):
            return cursor.last > arrival + timing.max_skew
        return time >= cursor.kept_from

    def distance(self, time: int) -> int:
        return min(abs(time - self.cursor.last), abs(time - self.watermark.newest))

    def touch(self, time: int) -> None:
        """Events have changed from `time` on. If that is behind, the next window will show it."""
        cursor = self.cursor
        if time < cursor.mined_to:
            cursor.changed_from = min(cursor.changed_from, time)

    def count_repeat(self, repeats: Reports, row: int) -> bool:
        """Count a further report of an event that has yet to be mined. One with an id is the same report."""
        cursor, time = self.cursor, repeats.time[row]
        if time < cursor.mined_to or (repeats.id and repeats.id[row]) or self.buffer.first_from(time) != time:
            return False
        counts = cursor.repeats = cursor.repeats or {}
        counts[time, repeats.type[row]] = counts.get((time, repeats.type[row]), 0) + 1
        return True

    def reopen(self, time: int) -> int | None:
        """Go back for a new event at `time`, if silence closed its window. Returns the next window's end."""
        cursor, timing = self.cursor, self._config.timing
        end = timing.end_after(max(time, cursor.kept_from + timing.window - 1))
        if end > cursor.mined_to:
            return None
        cursor.mined_to, cursor.changed_from = end - timing.every, EARLIEST
        cursor.born = min(cursor.born, time)
        return end

    def next_entry(self) -> int | None:
        """The end of the next window that an event enters, or that readings need."""
        cursor = self.cursor
        time = cursor.mined_to if cursor.changed_from < LATEST else self.buffer.first_from(cursor.mined_to)
        entry = None if time is None else self._config.timing.end_after(time)
        if self.inbox is None or (other := self.inbox.next_entry(cursor.mined_to)) is None:
            return entry
        return other if entry is None else min(entry, other)

    def last_time(self) -> int:
        """The time of its latest event or reading."""
        last = self.buffer.last_time()
        return last if self.inbox is None else max(last, self.cursor.newest, self.inbox.last_time())

    def take_changes(self, end: int) -> FromReadings:
        """Put into the buffer what readings have brought about, for the window that ends at `end`."""
        assert self.inbox is not None
        (changes, beats), settings = self.inbox.hand_over(end), self._config.settings
        if not changes:
            return FromReadings(changes, beats, [], 0)
        start = end - settings.window
        revised, new = revise(self.buffer, changes, start), new_events(changes, start, settings)
        refused = past_limits(self.buffer, new, settings) if new.time else {}
        count, _, added = self.buffer.add(
            new.take([row for row in range(len(new.time)) if row not in refused])
        )
        for time in (revised, added):
            if time is not None:
                self.touch(time)
        return FromReadings(changes, beats, [(new.take([row]), why) for row, why in refused.items()], count)

    def horizon(self, now: int, resumed: int) -> int:
        """The time up to which windows may be mined."""
        if self.cursor.closed:
            return 2 * LATEST
        return max(self.flush_to, self.watermark.read(now, resumed, self._config.timing))

    def advance(self, source: str, end: int, beats: Sequence[tuple[int, int]] = ()) -> Window:
        """Move to the window that ends at `end`. `beats` are those that `take_changes` gave for it."""
        cursor, buffer, settings = self.cursor, self.buffer, self._config.settings
        start, previous = self._start_of(end), cursor.mined_to
        items = buffer.events(start, end)
        if previous == EARLIEST:
            first = buffer.first_from(EARLIEST)
            cursor.born = min(cursor.born, LATEST if first is None else first) if beats else first or 0
        if len(times := items.times):
            cursor.newest = times.item(-1) if self.inbox is None else max(times.item(-1), cursor.newest)
        if beats:
            cursor.newest = max(cursor.newest, beats[-1][0])
        stable = min(previous, cursor.changed_from)
        window = Window(
            source,
            start,
            end,
            self._taxonomy.lift(items) if self._taxonomy else items,
            items,
            None,
            cursor.born,
            cursor.revision,
            None if stable == EARLIEST else buffer.first_touched(stable, end),
            cursor.number,
            cursor.newest,
            None if previous == EARLIEST else previous,
        )
        if settings.plans and settings.plan_field:
            window.items, window.plans = buffer.steps(start, end)
        if cursor.repeats or settings.id_field or settings.plan_field:
            self._add_reports(window)
        cursor.mined_to, cursor.changed_from = end, LATEST
        return window

    def log_up_to(self, end: int) -> EventLog:
        """The events that a window would have if it ended then. The timeline does not move."""
        start = self._start_of(end)
        events = self.buffer.events(start, end)
        return EventLog(self._taxonomy.lift(events) if self._taxonomy else events, start, end)

    def _start_of(self, end: int) -> int:
        """A window that has been made longer starts at the oldest time that was kept, until it has filled."""
        start, kept_from = end - self._config.timing.window, self.cursor.kept_from
        return kept_from if start < kept_from < end else start

    def _add_reports(self, window: Window) -> None:
        """Tell the window of the reports that its new events stand for."""
        cursor, settings, repeats = self.cursor, self._config.settings, Counter[tuple[int, Item]]()
        lift = self._taxonomy.class_of if self._taxonomy else str
        for time, name in [key for key in cursor.repeats or () if key[0] < window.end]:
            repeats[time, lift(name)] += (cursor.repeats or {}).pop((time, name))
        if settings.id_field or settings.plan_field:
            reports = self.buffer.reports(window.stable_before or window.start, window.end)
            window.reports = reports = reports._replace(type=list(map(lift, reports.type)))
            keys = Counter(zip(reports.time, reports.type, strict=True))
            repeats.update({key: count - 1 for key, count in keys.items() if count > 1})
        window.repeats = repeats

    def trim(self) -> None:
        """Drop the events that only final windows hold."""
        cursor, timing = self.cursor, self._config.timing
        final = min(cursor.mined_to, self.watermark.newest - timing.lateness)
        if final > EARLIEST:
            cursor.kept_from = max(cursor.kept_from, timing.end_after(final) - timing.window)
            self.buffer.drop_before(cursor.kept_from)

    def save(self, whole: bool) -> SavedTimeline:
        inbox = None if self.inbox is None else self.inbox.save(whole)
        return SavedTimeline(self.cursor, self.watermark, self.buffer.save(whole), inbox)
