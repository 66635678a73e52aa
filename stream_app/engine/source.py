"""One source: its timelines, and the analysers that all of them share.

Its windows are mined earliest first, so a feed that is in order gives the analysers its windows in order,
however it was batched.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

import msgspec

from stream_app.engine.analysers.alerts import relearning
from stream_app.engine.analysers.alerts.analyser import Alerts, SavedAlerts
from stream_app.engine.analysers.base import Output
from stream_app.engine.analysers.registry import Analysers, SavedAnalysers
from stream_app.engine.config import EngineConfig
from stream_app.engine.events.limits import limit_text
from stream_app.engine.events.reports import Reports
from stream_app.engine.result import SourceView
from stream_app.engine.signals.signals import SavedSignals, Signals
from stream_app.engine.time.beginning import Beginning
from stream_app.engine.time.timeline import FromReadings, SavedTimeline, Timeline
from stream_app.engine.time.timelines import Timelines
from stream_app.model.batch import EARLIEST, LATEST
from stream_app.model.lessons import SourceLesson
from stream_app.model.packing import unpack
from stream_app.model.records import AlertRecord, Cause, EventRejected, OccurrenceEvent, timestamp
from stream_app.model.rejections import LimitReason, Rejection
from stream_app.model.summaries import IncidentSummary, RoutineSummary
from stream_app.settings.fleets import DEFAULT_FLEET

_WINDOWS_A_TURN = 2_000
AT_ONCE = EARLIEST
_NOTHING = FromReadings([], [], [], 0)


class SavedSource(msgspec.Struct, array_like=True, gc=False):
    """All its timelines, each with the changes to its buffer, and what its analysers have saved."""

    name: str
    timelines: list[SavedTimeline]
    analysers: SavedAnalysers
    revisions: int
    first_arrival: int | None = None
    fleet: str = DEFAULT_FLEET
    retired: bool = False
    beginning: Beginning | None = None
    signals: SavedSignals | None = None


class Room(NamedTuple):
    """Room for that many `events`, in order, later than `after` and earlier than `before`."""

    after: int
    before: int
    events: int


class Source:
    """`heavy` says that its last window took enough work to hold up other sources.

    A `retired` source has been silent for `forget_after`. It holds only what its analysers learned.
    `wake` is the arrival time at which its next window can be mined, as of its last turn: `AT_ONCE` if
    it is due already, and None if it has none.
    """

    __slots__ = (
        "analysers",
        "beginning",
        "config",
        "first_arrival",
        "fleet",
        "heavy",
        "name",
        "retired",
        "timelines",
        "wake",
    )

    def __init__(self, name: str, config: EngineConfig, saved: Sequence[SavedSource] = ()) -> None:
        """`config` is its fleet's. `saved` is all that `save` has returned since the last whole, in order."""
        self.name, self.config = name, config
        self.analysers = Analysers(config, [part.analysers for part in saved])
        self.timelines = Timelines(config, self.analysers.rewind)
        self.first_arrival: int | None = None
        self.beginning: Beginning | None = None
        self.wake: int | None = None
        self.fleet, self.retired, self.heavy = DEFAULT_FLEET, False, False
        if saved:
            last = saved[-1]
            self.timelines.restore([part.timelines for part in saved], last.revisions)
            self.first_arrival, self.fleet, self.retired = last.first_arrival, last.fleet, last.retired
            self.beginning = last.beginning
            if signals := next((part.signals for part in reversed(saved) if part.signals), None):
                self.timelines.signals = Signals(config, signals)

    @property
    def heard(self) -> int:
        """The arrival time of its last event. A repeat is none."""
        return self.timelines.current.cursor.heard

    @property
    def buffered(self) -> int:
        count = 0
        for timeline in self.timelines:
            count += (
                len(timeline.buffer) if timeline.inbox is None else len(timeline.buffer) + len(timeline.inbox)
            )
        return count

    @property
    def readings(self) -> int:
        """How many of those `buffered` are readings that wait."""
        return sum(len(each.inbox or ()) for each in self.timelines) if self.timelines.signals else 0

    @property
    def unmined(self) -> int:
        return sum(
            each.buffer.count_from(each.cursor.mined_to) + len(each.inbox or ()) for each in self.timelines
        )

    @property
    def finished(self) -> bool:
        """Whether it has no window to come without a new event, but to see if its silence goes on."""
        return not self.timelines.unsettled and all(
            each.next_entry() is None and self.analysers.can_go(each.cursor.number) for each in self.timelines
        )

    def is_due(self, now: int, resumed: int) -> bool:
        windows = ((self._next_window(each), each.horizon(now, resumed)) for each in self.timelines)
        return any(window and window[0] <= horizon for window, horizon in windows)

    def room(self) -> Room | None:
        """Which further events it would accept without having a window to mine.

        None if it has several timelines, readings, or events that wait or are merged. It is also None while
        it has an alert, because the page then shows each of its events.
        """
        timelines, settings = self.timelines, self.config.settings
        if len(timelines.open) != 1 or timelines.closed or timelines.signals or self.retired:
            return None
        [timeline] = timelines.open
        watermark, buffer = timeline.watermark, timeline.buffer
        if watermark.jumps or watermark.unsettled or buffer.folds or self.analysers.alerts.incidents.alerting:
            return None
        window = self._next_window(timeline)
        return Room(
            max(watermark.newest, timeline.cursor.mined_to - 1, buffer.last_time()),
            window[0] + settings.lateness if window else LATEST,
            min(settings.max_window_events - len(buffer), settings.max_window_types - len(buffer.names)),
        )

    def improve(self, repeats: Reports) -> bool:
        """Count repeats, and take their probabilities where those are higher. They move no watermark."""
        changed, window = False, self.config.timing.window
        for timeline in self.timelines.open:
            cursor = timeline.cursor
            for row, time in enumerate(repeats.time):
                changed |= timeline.count_repeat(repeats, row)
                if time >= cursor.kept_from and timeline.buffer.improve(repeats, row):
                    changed = True
                    if time >= self.config.timing.end_after(cursor.mined_to) - window:
                        timeline.touch(time)
        return changed

    def mine(self, now: int, resumed: int) -> list[Output]:
        """Mine the windows that are due at arrival time `now`, or a fair share of them, and set `wake`."""
        outputs: list[Output] = []
        timelines, share = self.timelines, self.config.settings.window_budget // 4
        horizons = [(timeline, timeline.horizon(now, resumed)) for timeline in timelines.open]
        if timelines.signals:
            every = self.config.timing.every
            for timeline in timelines:
                timelines.read_signals(
                    timeline, timeline.horizon(now, resumed) // every * every, self.fleet, self.name
                )
        work = 0
        while due := self._next_due(horizons, resumed):
            if len(outputs) == _WINDOWS_A_TURN or work > share or (outputs and self.heavy):
                self.wake = AT_ONCE
                break
            outputs.append(output := self._mine_window(*due))
            work += output.work
            # A window that is cut can be cheap to search, but it is a flood to the other analysers.
            self.heavy = output.work > share or output.complete_to_length is not None
        for timeline in timelines.open:
            timeline.trim()
        if len(timelines.open) > 1:
            self._drop_finished(now)
        return outputs

    def revisit(self, closing: Cause | None = None) -> Output:
        """Show the analysers the newest window again, or for the last time. No timeline moves."""
        mined = (each for each in self.timelines if each.cursor.mined_to != EARLIEST)
        timeline = max(mined, key=lambda each: each is self.timelines.current, default=None)
        if timeline is None:
            return Output()
        cursor, changed_from = timeline.cursor, timeline.cursor.changed_from
        window = timeline.advance(self.name, cursor.mined_to)
        window.fleet, cursor.changed_from = self.fleet, changed_from
        return self.analysers.revisit(window, closing)

    def learn(self, lesson: SourceLesson, now: int) -> None:
        """Merge in a lesson. It ends by `now` at the latest, so a wrong date cannot hide live events."""
        past = Alerts(self.config, [unpack(lesson.alerts, SavedAlerts)])
        relearning.learn(self.analysers.alerts, past, lesson.first, min(lesson.last, now))
        self.analysers.touch()
        if lesson.signals:
            signals = self.timelines.signals = self.timelines.signals or Signals(self.config)
            signals.learn(Signals(self.config, unpack(lesson.signals, SavedSignals)))

    def flush(self, until: int) -> None:
        """The input has ended. Each timeline is due to its last event, and the fullest one to `until`."""
        timing = self.config.timing
        for timeline in self.timelines.open:
            timeline.flush_to = timing.end_after(timeline.last_time())
        self._fullest.flush_to = max(self._fullest.flush_to, until)

    def watermark(self, now: int, resumed: int) -> int:
        """The event time up to which all its windows have been mined, as of its last turn."""
        timeline = self.timelines.current
        return (
            timeline.cursor.mined_to
            if self.wake == AT_ONCE
            else timeline.watermark.read(now, resumed, self.config.timing)
        )

    def last_time(self) -> int:
        """The time of the last event, leaving out those that were far from the others."""
        return self._fullest.last_time()

    def retire(self) -> None:
        self.retired = True
        for timeline in self.timelines.open:
            timeline.buffer.cut_from(EARLIEST)

    def listed_view(self) -> SourceView | None:
        """None once it has retired, unless it has a part in the running precision of a forecast rule."""
        view = self.view()
        return None if self.retired and not view.forecast_scores else view

    def view(self) -> SourceView:
        current = self.timelines.current
        cursor, newest = current.cursor, current.watermark.newest
        view = SourceView(
            self.name,
            self.buffered,
            cursor.last if newest == EARLIEST or current.watermark.jumps else newest,
            None if cursor.mined_to == EARLIEST else cursor.mined_to,
            fleet=self.fleet,
            timelines=len(self.timelines.open),
        )
        self.analysers.show(view)
        if view.incidents and view.newest is not None and view.newest >= cursor.mined_to:
            log = current.log_up_to(view.newest + 1)
            for analyser in self.analysers.members:
                analyser.look_ahead(view, log)
        if signals := self.timelines.signals:
            view.signals = signals.views
            for finding in view.findings.values():
                finding.examples = [[copy(event) for event in events] for events in finding.examples]
                signals.add_values(finding.examples)
        return view

    def save(self, whole: bool) -> SavedSource:
        """All its state, or with `whole` off only what has changed since the last call."""
        timelines = [timeline.save(whole) for timeline in self.timelines]
        analysers, revisions = self.analysers.save(whole), self.timelines.revisions
        return SavedSource(
            self.name,
            timelines,
            analysers,
            revisions,
            self.first_arrival,
            self.fleet,
            self.retired,
            self.beginning,
            self.timelines.signals.save(whole) if self.timelines.signals else None,
        )

    @property
    def _fullest(self) -> Timeline:
        return max(self.timelines.open, key=lambda timeline: timeline.cursor.taken)

    def _next_window(self, timeline: Timeline) -> tuple[int, bool] | None:
        """The end of the timeline's next window, and whether an event enters it."""
        entry, timing = timeline.next_entry(), self.config.timing
        mined_to = timeline.cursor.mined_to
        if entry is None or entry - timing.every > mined_to:
            due = self.analysers.due(timeline.cursor.number)
            if due is not None and (entry is None or due <= entry - timing.every):
                return timing.end_after(max(mined_to, due - 1)), False
        return None if entry is None else (entry, True)

    def _next_due(
        self, horizons: list[tuple[Timeline, int]], resumed: int
    ) -> tuple[Timeline, int, bool] | None:
        """The window to mine now. If there is none, `wake` is set to when there will be."""
        while closed := self.timelines.closed:
            if window := self._next_window(closed[0]):
                return closed[0], *window
            self._drop(closed[0])
        due, self.wake = None, None
        for timeline, horizon in horizons:
            watermark, window = timeline.watermark, self._next_window(timeline)
            if window and window[0] <= horizon:
                if due is None or window[0] < due[1]:
                    due = timeline, *window
            elif window or watermark.unsettled:
                wake = watermark.reaches(window[0] if window else 0, resumed, self.config.timing)
                self.wake = wake if self.wake is None else min(self.wake, wake)
        return due

    def _mine_window(self, timeline: Timeline, end: int, entered: bool) -> Output:
        cursor, beginning = timeline.cursor, self.beginning
        if (
            beginning
            and beginning.moved
            and cursor.newest < beginning.first < end
            and cursor.mined_to > EARLIEST
        ):
            cursor.born = beginning.first
        given = _NOTHING if timeline.inbox is None else timeline.take_changes(end)
        window, entered = timeline.advance(self.name, end, given.beats), entered or bool(given.beats)
        window.fleet, window.first_arrival = self.fleet, self.first_arrival
        window.changes, window.beats = given.changes, given.beats
        if not entered and timeline is self.timelines.current:
            window.silent_since = window.newest
        output = self.analysers.update(window, entered)
        if signals := self.timelines.signals:
            signals.note(given.changes)
            signals.add_values(_occurrences(output))
            output.records += [self._dead_letter(*each) for each in given.refused]
            output.from_readings = given.events
        return output

    def _dead_letter(self, event: Reports, reason: LimitReason) -> EventRejected:
        """An event that readings gave has no place in the input, so it is known by its type and time."""
        rejection = Rejection(0, 0, reason, limit_text(reason, self.config.settings), source=self.name)
        return rejection.dead_letter(source=self.name, type=event.type[0], time=timestamp(event.time[0]))

    def _drop_finished(self, now: int) -> None:
        """Drop the timelines that the source has left for a window's length, and that have nothing due."""
        current, left = self.timelines.current, now - self.config.timing.window
        for timeline in list(self.timelines.open):
            if timeline is not current and timeline.cursor.heard < left and not self._next_window(timeline):
                self._drop(timeline)

    def _drop(self, timeline: Timeline) -> None:
        self.timelines.remove(timeline)
        self.analysers.drop(timeline.cursor.number)


def _occurrences(output: Output) -> Iterator[list[OccurrenceEvent]]:
    """All the evidence in what the analysers have made of a window."""
    for record in output.records:
        if isinstance(record, AlertRecord):
            yield from record.occurrences
    for summary in output.summaries:
        if isinstance(summary, IncidentSummary):
            yield from summary.finding.examples
        elif isinstance(summary, RoutineSummary):
            yield from (events for routine in summary.from_warm_up for events in routine.examples)
