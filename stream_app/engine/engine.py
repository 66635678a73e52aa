"""The engine that `serve`, `replay` and `demo` all drive: events and the time in, records out.

A step admits the events, then gives a turn to each source that has new events or whose clock has run on.
A step is bounded. Sources that need much work take turns, and what is left over waits for the next step,
which changes when records come but not what they say.
"""

from collections import OrderedDict
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np

from pfse.arrays import Ints
from pfse.plans import Dimension
from stream_app.engine.analysers.base import Output
from stream_app.engine.config import EngineConfig
from stream_app.engine.events.limits import MOST_HELD
from stream_app.engine.result import SourceView, StepResult
from stream_app.engine.source import Source
from stream_app.engine.time.timers import TimerQueue
from stream_app.model.batch import EARLIEST, LATEST, Batch
from stream_app.model.records import timestamp
from stream_app.model.rejections import LimitReason, Rejection
from stream_app.settings import Settings
from stream_app.settings.values import format_duration

_RECORDS_A_STEP = 50_000
_HEAVY_A_STEP = 2
_SOURCES_AT_ONCE = 64
#: Below this many buffered events a source's turn is mostly Python, which a thread cannot speed up.
_WORTH_A_THREAD = 500
_MOST_UNMINED = 2_000_000


@dataclass(slots=True)
class Changes:
    """What a changelog has yet to store: rows taken and names evicted, in order, and sources that changed."""

    log: list[Batch | str] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)


class Engine:
    """The sources of one partition. Not safe for two threads at once; `step` blocks while it mines."""

    def __init__(self, settings: Settings, dimension: Dimension | None = None, pool: Executor | None = None):
        self.config = EngineConfig.of(settings, dimension)
        self.sources: dict[str, Source] = {}
        self.capacity = settings.max_sources
        self.buffered = 0
        self.changes: Changes | None = None
        self._pool = pool
        self._timers = TimerQueue()
        self._queue: OrderedDict[str, None] = OrderedDict()
        self._idle: OrderedDict[str, None] = OrderedDict()
        self._unmined: dict[str, int] = {}

    def step(self, batch: Batch, arrival: Ints, now: int, settled: int | None = None) -> StepResult:
        """Take `batch`, whose rows arrived at the times `arrival`, and mine what is due at `now`.

        While partitions forward events, `settled` is the arrival time up to which all of them have been
        handed in. Clocks then move only that far.
        """
        step = StepResult()
        self._admit(batch, arrival, settled is not None, step)
        self._take_turns(step, now if settled is None else min(now, settled), None)
        return step

    def finish(self) -> StepResult:
        """At the end of the input, mine every source up to the first window end after the last event."""
        step = StepResult()
        for source in self.sources.values():
            source.clock.release(LATEST, self.config.timing)
        last = max((source.last_time() for source in self.sources.values()), default=EARLIEST)
        self._queue.update(dict.fromkeys(self.sources))
        while self._queue:
            self._take_turns(step, EARLIEST, self.config.timing.end_after(last), bounded=False)
        return step

    def views(self) -> dict[str, SourceView]:
        return {name: source.view() for name, source in self.sources.items()}

    @property
    def saturated(self) -> bool:
        """Whether so many events wait to be mined that the input should pause."""
        return sum(self._unmined.values()) > _MOST_UNMINED

    def adopt(self, source: Source) -> None:
        """Carry on with a source that was restored. Those that have been silent longest must come first."""
        if source.idle:
            self._idle[source.name] = None
        self.sources[source.name] = source
        self.buffered += len(source.buffer)
        self._queue[source.name] = None

    def _admit(self, batch: Batch, arrival: Ints, postponed: bool, step: StepResult) -> None:
        groups = list(batch.by_source())
        for name, _ in groups:
            self._idle.pop(name, None)
        for name, rows in groups:
            source = self.sources.get(name) or self._make_room(name, step)
            if source is None:
                self._refuse(name, "too_many_sources", rows, EARLIEST, step)
                continue
            self.buffered -= len(source.buffer)
            added, refused = source.admit(batch.take(rows), arrival[rows], postponed)
            self.buffered += len(source.buffer)
            for reason, chosen in refused:
                self._refuse(name, reason, rows[chosen], source.clock.latest, step)
            step.counts.accepted += added.events
            step.counts.tied += added.tied
            self._queue[name] = None
            self._note(source, step)
        step.rejections.sort()
        step.counts.merged = len(batch) - step.counts.accepted - len(step.rejections)
        if self.changes is not None and len(batch) > len(step.rejections):
            taken = np.ones(len(batch), np.bool_)
            taken[[each.position for each in step.rejections]] = False
            self.changes.log.append(batch.take(taken))

    def _make_room(self, name: str, step: StepResult) -> Source | None:
        while len(self.sources) >= self.capacity:
            if not self._idle:
                return None
            self._evict(next(iter(self._idle)), step)
        source = self.sources[name] = Source(name, self.config)
        return source

    def _refuse(self, name: str, reason: LimitReason, rows: Ints, newest: int, step: StepResult) -> None:
        settings = self.config.settings
        detail = {
            "late": f"too old for any {format_duration(settings.window)} window that is yet to be mined: "
            f"its source has reached {timestamp(newest)}",
            "future": f"dated far ahead, and its source already holds back {MOST_HELD:,} such events",
            "too_many_events": f"its window already has max_window_events ({settings.max_window_events:,})",
            "too_many_types": f"its window already has max_window_types ({settings.max_window_types:,})",
            "too_many_sources": f"none is idle of the max_sources ({settings.max_sources:,})",
        }[reason]
        step.rejections += [Rejection(row, 0, reason, detail, source=name) for row in rows.tolist()]
        step.counts.rejected[reason] += len(rows)

    def _take_turns(self, step: StepResult, now: int, until: int | None, bounded: bool = True) -> None:
        """Give each queued source one turn, up to `until` or else up to its own clock."""
        self._queue.update(dict.fromkeys(self._timers.take_due(now)))
        waiting = [self.sources[name] for name in self._queue]
        heavy = [source for source in waiting if source.heavy]
        turns = heavy[:_HEAVY_A_STEP] + [source for source in waiting if not source.heavy]
        for first in range(0, len(turns), _SOURCES_AT_ONCE):
            if bounded and len(step.records) >= _RECORDS_A_STEP:
                break
            self._mine(turns[first : first + _SOURCES_AT_ONCE], step, now, until)
        step.behind = bool(self._queue)

    def _mine(self, sources: list[Source], step: StepResult, now: int, until: int | None) -> None:
        timing = self.config.timing
        before = [(len(s.buffer), s.progress.mined_to, len(s.clock.sightings)) for s in sources]
        for source in sources:
            source.clock.release(now, timing)
        clocks = [source.clock.read(now, timing) if until is None else until for source in sources]
        for source, clock, outputs, was in zip(
            sources, clocks, self._run(sources, clocks), before, strict=True
        ):
            for output in outputs:
                step.records += output.records
                step.summaries += output.summaries
            self.buffered += len(source.buffer) - was[0]
            if was != (len(source.buffer), source.progress.mined_to, len(source.clock.sightings)):
                self._note(source, step)
            self._plan(source, clock, step)

    def _run(self, sources: list[Source], clocks: list[int]) -> list[list[Output]]:
        large = [
            (source, clock)
            for source, clock in zip(sources, clocks, strict=True)
            if len(source.buffer) >= _WORTH_A_THREAD and (source.next_end() or LATEST) <= clock
        ]
        futures = {s: self._pool.submit(s.mine, c) for s, c in large} if self._pool and len(large) > 1 else {}
        return [
            futures[s].result() if s in futures else s.mine(c) for s, c in zip(sources, clocks, strict=True)
        ]

    def _plan(self, source: Source, clock: int, step: StepResult) -> None:
        """After a source's turn: queue it again, evict it, or plan when its clock will call for the next."""
        name, end, expiry = source.name, source.next_end(), source.expiry()
        del self._queue[name]
        if end is not None and end <= clock:
            self._queue[name] = None
        elif expiry is not None and expiry <= clock:
            self._evict(name, step)
            return
        else:
            target = min((time for time in (end, expiry) if time is not None), default=clock)
            self._timers.plan(name, source.clock.reaches(target, self.config.timing))
        if source.idle:
            self._idle[name] = None
        if name in self._queue or source.clock.sightings:
            self._unmined[name] = source.unmined
        else:
            self._unmined.pop(name, None)

    def _note(self, source: Source, step: StepResult) -> None:
        step.views[source.name] = source.view()
        if self.changes is not None:
            self.changes.sources.add(source.name)

    def _evict(self, name: str, step: StepResult) -> None:
        self.buffered -= len(self.sources.pop(name).buffer)
        self._timers.cancel(name)
        for index in (self._queue, self._idle, self._unmined):
            index.pop(name, None)
        step.views[name] = None
        if self.changes is not None:
            self.changes.log.append(name)
            self.changes.sources.discard(name)
