"""The engine that `serve`, `replay` and `demo` all drive: events and the time in, records out.

A step admits the events, then gives a turn to each source that has new events or whose timer has come. No
other source is looked at, and in a large fleet most new events are `held` until a window is due. A step is
bounded. Sources that need much work take turns, and what is left over waits for the next step, which changes
when records come but not what they say.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from functools import partial
from itertools import islice

from pfse.arrays import Ints
from pfse.plans import Dimension
from stream_app.engine.admission import Router
from stream_app.engine.analysers.base import Output
from stream_app.engine.config import EngineConfig
from stream_app.engine.events.repeats import RecentReports
from stream_app.engine.miners import Miners
from stream_app.engine.result import Admission, SourceView, StepResult
from stream_app.engine.source import AT_ONCE, SavedSource, Source
from stream_app.engine.stored import SavedEngine, SourceChanges, Stored
from stream_app.engine.time.input_clock import agreed_end
from stream_app.engine.time.timers import TimerQueue
from stream_app.model.batch import EARLIEST, LATEST, Batch
from stream_app.model.lessons import SourceLesson
from stream_app.model.packing import pack, unpack
from stream_app.model.records import Cause
from stream_app.model.summaries import VOTERS, GoneSummary, TimeSummary
from stream_app.settings import Settings

_RECORDS_A_STEP = 10_000
_HEAVY_A_STEP = 2
_SOURCES_AT_ONCE = 64
#: Mining waits for more of a backlog until this many events have come, and reading waits at this many.
_MOST_READ_AHEAD, _MOST_UNMINED = 200_000, 2_000_000
#: How many of the sources that became idle first are considered, to make room for a new one.
_EVICTION_CANDIDATES = 16


class Engine:
    """The sources of one partition. Not safe for two threads at once.

    `step` blocks while it mines, which it does in the threads of `miners`, or else in the caller's.
    """

    def __init__(self, settings: Settings, dimension: Dimension | None = None, miners: Miners | None = None):
        self.config = EngineConfig(settings, dimension)
        self.sources: dict[str, Source] = {}
        self.capacity = settings.max_sources
        self.buffered = 0
        self._miners = miners
        self._timers = TimerQueue()
        self._step, self._now, self._resumed = StepResult(), EARLIEST, EARLIEST
        #: The sources that get a turn, each with whether it has changed since its last.
        self._queue: dict[str, bool] = {}
        self._router = Router(self.config, self.sources, self._queue, self._timers)
        #: The sources with no window to come, longest first.
        self._idle: OrderedDict[str, None] = OrderedDict()
        self._sizes: dict[str, int] = {}
        self._unmined: dict[str, int] = {}
        self._read_ahead = 0
        #: How many sources of each fleet have told it their time in this round of turns.
        self._told: Counter[str] = Counter()
        self._changes = SourceChanges()

    def step(
        self,
        batch: Batch,
        arrival: Ints,
        now: int,
        settled: int | None = None,
        resumed: int = EARLIEST,
        more: bool = False,
    ) -> StepResult:
        """Take `batch`, whose rows arrived at the times `arrival`, and mine what is due at `now`.

        While partitions forward events, `settled` is the arrival time up to which all of them have been
        handed in. Watermarks then move only that far. `resumed` is the arrival time at which the last
        outage ended, when no source could be heard. Silence counts from then at the earliest.

        `more` says that another batch follows at once. Mining may then wait for it, since a turn costs a
        sparse source more than a few windows do.
        """
        step = self._step = StepResult()
        self._now, self._resumed = now if settled is None else min(now, settled), max(self._resumed, resumed)
        self._router.postponed = settled is not None
        if len(batch):
            admit = partial(self._admit, batch.compacted(), arrival)
            if self._miners is None:
                admit()
            else:
                self._miners.with_small(admit)
        self._read_ahead += len(batch)
        if not (more and len(batch)) or self._read_ahead >= _MOST_READ_AHEAD or self.saturated:
            self._read_ahead = 0
            self._take_turns(bounded=True)
        return step

    def finish(self, now: int = LATEST) -> StepResult:
        """The input has ended. Mine each source to its last event, and on to the end of the input.

        That end is never after `now`, so that an event dated in the future makes no source look silent.
        """
        step = self._step = StepResult()
        self.wake(self.sources)
        for source in self.sources.values():
            self._settle(source, LATEST)
        last = min(now, agreed_end(source.last_time() for source in self.sources.values()))
        for source in self.sources.values():
            source.flush(source.config.timing.end_after(last))
        while self._queue:
            self._take_turns(bounded=False)
        return step

    def revisit(self, names: Iterable[str]) -> StepResult:
        """Let these sources act at once on `config.mutes`, and tell the fleet stage of their incidents."""
        step = self._step = StepResult()
        for name in names:
            if source := self.sources.get(name):
                self.wake([name])
                output = source.revisit()
                step.records += output.records
                step.summaries += output.summaries
                self._note(source)
        return step

    def learn(self, lesson: SourceLesson, now: int) -> StepResult | None:
        """Take in what a history has taught of a source. Returns None if there is no room for that source.

        One that has yet to send an event starts out retired, so it is not listed and cannot fall silent.
        """
        step = self._step = StepResult()
        if (source := self.sources.get(lesson.name)) is None:
            if (source := self._source_in(lesson.name, lesson.fleet)) is None:
                return None
            source.timelines.begin(now)
            source.retired = True
        self.wake([source.name])
        source.learn(lesson, now)
        self._note(source)
        return step

    def forget(self, name: str) -> StepResult:
        """Drop all that is known of a source, and end what it has open. A further event begins it anew."""
        step = self._step = StepResult()
        if source := self.sources.get(name):
            time = max(each.cursor.mined_to for each in source.timelines)
            incidents = source.analysers.alerts.incidents
            fleets = dict.fromkeys([*(e.fleet for e in (*incidents.past, *incidents.firing)), source.fleet])
            self._evict(name, "forgotten")
            if time > EARLIEST:
                step.summaries += [GoneSummary(fleet, name, time) for fleet in fleets]
        return step

    def wake(self, names: Iterable[str]) -> None:
        """Hand these sources their held events, and give them a turn in the next step."""
        for name in names:
            if source := self.sources.get(name):
                if self._router.release(source, self._step):
                    self._queue[name] = True
                    self._track(source)
                self._queue.setdefault(name, False)
                self._idle.pop(name, None)

    def views(self) -> dict[str, SourceView]:
        return {name: view for name, source in self.sources.items() if (view := source.listed_view())}

    @property
    def waiting(self) -> int:
        """The events that were read ahead, or whose sources have windows due, and that no window has held."""
        if not self._queue:
            return 0
        return self._read_ahead + sum(count for name, count in self._unmined.items() if name in self._queue)

    @property
    def saturated(self) -> bool:
        """Whether so much waits to be mined that the input should pause.

        A source that waits cannot be evicted, so too many of them would leave no room for new ones.
        """
        return 2 * len(self._queue) > self.capacity or sum(self._unmined.values()) > _MOST_UNMINED

    @property
    def load(self) -> int:
        """About how many bytes its state takes when stored, but for what analysers save."""
        return (
            20 * self.buffered
            + 50 * self._router.held.count
            + 200 * len(self.sources)
            + 8 * len(self._router.recent)
        )

    def can_rest(self, duration: int) -> bool:
        """Whether no source needs a turn within that much arrival time."""
        return not self._queue and not self._timers.has_due(self._now + duration)

    def save(self, whole: bool) -> SavedEngine | None:
        """All its state, or with `whole` off what has changed since the last call, if anything."""
        evicted, sources = self._changes.save(self.sources, whole)
        prints, held = self._router.recent.save(whole), self._router.held.save(whole)
        return SavedEngine(evicted, sources, prints, held) if evicted or sources or prints or held else None

    def restore(self, saved: Iterable[SavedEngine], track: bool) -> None:
        """Fill a new engine from all that `save` has returned since the last whole.

        Without `track` it keeps no note of its changes, and can only be saved whole.
        """
        for config in self.config.all():
            config.saved = track
        parts, held, prints = Stored.of(saved)
        self._router.recent = RecentReports(prints, track)
        sources = [Source(name, self.config.of(each[-1].fleet), each) for name, each in parts.items()]
        for source in sorted(sources, key=lambda source: source.heard):
            self.sources[source.name] = source
            self._queue[source.name] = False
            self._measure(source)
            if source.finished and source.name not in held:
                self._idle[source.name] = None
        for name, events in held.items():
            self._router.hand_over(self.sources[name], events, self._step)
            self._track(self.sources[name])

    def _admit(self, batch: Batch, arrival: Ints) -> None:
        # They are not idle, so one of them is not evicted to make room for another.
        for name in batch.sources:
            self._idle.pop(name, None)
        for source in self._router.admit(batch, arrival, self._step, self._source_in):
            self._queue[source.name] = True
            self._track(source)
        self.wake([name for name in batch.sources if name not in self._router.held])

    def _source_in(self, name: str, fleet: str) -> Source | None:
        """A new source in that fleet, if there is room, or a known one that has moved there.

        Under other settings a source carries on as it does after a restart with those.
        """
        old, config = self.sources.get(name), self.config.of(fleet)
        if old is None and not self._make_room():
            return None
        source = old or Source(name, config)
        if source.config is not config:
            source = Source(name, config, [unpack(pack(source.save(whole=True)), SavedSource)])
            if self.config.saved:
                self._changes.move(name)
        self.sources[name], source.fleet = source, fleet
        return source

    def _make_room(self) -> bool:
        """A source is only evicted once its last event has left the window."""
        while len(self.sources) >= self.capacity:
            idle = (self.sources[each] for each in islice(self._idle, _EVICTION_CANDIDATES))
            gone = (each for each in idle if each.heard + each.config.timing.window <= self._now)
            if (oldest := min(gone, key=lambda source: source.heard, default=None)) is None:
                return False
            self._evict(oldest.name)
            self._step.evicted += not oldest.retired
        return True

    def _take_turns(self, bounded: bool) -> None:
        """Give each queued source one turn."""
        self.wake(self._timers.take_due(self._now))
        self._router.settled = self._now
        self._told.clear()
        waiting = [self.sources[name] for name in self._queue]
        turns = [source for source in waiting if source.heavy][:_HEAVY_A_STEP]
        turns += [source for source in waiting if not source.heavy]
        for first in range(0, len(turns), _SOURCES_AT_ONCE):
            if bounded and len(self._step.records) >= _RECORDS_A_STEP:
                break
            sources = turns[first : first + _SOURCES_AT_ONCE]
            for source in sources:
                self._settle(source, self._now)
            for source, outputs in zip(sources, self._mine(sources), strict=True):
                self._end_turn(source, outputs)
        for name in [name for name, changed in self._queue.items() if changed]:
            self._queue[name] = False
            self._note(self.sources[name])
            self._unmined[name] = self.sources[name].unmined
        self._step.behind = bool(self._queue)

    def _settle(self, source: Source, now: int) -> None:
        if source.timelines.unsettled:
            result = Admission()
            if source.timelines.settle(now, result):
                self._queue[source.name] = True
                self._step.add_timelines(source.name, result.timelines)

    def _mine(self, sources: list[Source]) -> list[list[Output]]:
        if self._miners is not None:
            return self._miners.mine(sources, self._now, self._resumed)
        return [source.mine(self._now, self._resumed) for source in sources]

    def _end_turn(self, source: Source, outputs: list[Output]) -> None:
        """Collect what it found. Then queue it again, or plan its next turn."""
        name, step = source.name, self._step
        for output in outputs:
            step.records += output.records
            step.summaries += output.summaries
            step.misses += output.misses
            step.counts.from_readings += output.from_readings
        if (
            self._told[source.fleet] < VOTERS
            and len(source.timelines.open) == 1
            and any(e.new_period for e in outputs)
        ):
            self._told[source.fleet] += 1
            step.summaries.append(TimeSummary(source.fleet, name, source.watermark(self._now, self._resumed)))
        if self._queue.pop(name) or outputs or source.buffered != self._sizes.get(name):
            self._note(source)
        if source.wake == AT_ONCE:
            self._queue[name] = False
        elif source.wake is not None:
            self._timers.plan(name, source.wake)
            if source.heard + source.config.timing.window // 2 <= self._now and source.finished:
                self._idle[name] = None
        else:
            self._rest(source)
        if source.wake == AT_ONCE or source.timelines.unsettled:
            self._unmined[name] = source.unmined
        else:
            self._unmined.pop(name, None)

    def _rest(self, source: Source) -> None:
        """A source with no window to come retires after `forget_after`, and goes when nothing needs it."""
        timing, name = source.config.timing, source.name
        self._idle[name] = None
        due = source.heard + max(source.config.settings.forget_after, timing.window + timing.max_skew)
        if due <= self._now:
            if not source.retired:
                source.retire()
                self._note(source)
            due = source.heard + source.analysers.retention()
        if due <= self._now:
            self._evict(name)
            if not self.sources:
                self._router.recent.clear()
        else:
            self._timers.plan(name, due)

    def _note(self, source: Source) -> None:
        """The source has changed."""
        self._step.views[source.name] = source.listed_view()
        self._track(source)

    def _track(self, source: Source) -> None:
        """Keep the size up to date, and have the source saved."""
        self._measure(source)
        if self.config.saved:
            self._changes.change(source.name)

    def _measure(self, source: Source) -> None:
        size = source.buffered
        self.buffered += size - self._sizes.get(source.name, 0)
        self._sizes[source.name] = size

    def _evict(self, name: str, cause: Cause = "silent") -> None:
        self._router.held.release(name)
        output = self.sources.pop(name).revisit(closing=cause)
        self._step.records += output.records
        self._step.summaries += output.summaries
        self.buffered -= self._sizes.pop(name, 0)
        self._timers.cancel(name)
        self._idle.pop(name, None)
        self._queue.pop(name, None)
        self._unmined.pop(name, None)
        self._step.views[name] = None
        if self.config.saved:
            self._changes.evict(name)
