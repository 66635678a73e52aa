"""Hands each row of a batch to its source: repeats are set aside first, and the rest meet the limits."""

from collections.abc import Callable, Container, Iterator, Mapping
from functools import partial
from itertools import islice

import numpy as np

from pfse.arrays import Ints
from stream_app.engine.config import EngineConfig
from stream_app.engine.events.limits import limit_text
from stream_app.engine.events.repeats import RecentReports, fingerprints
from stream_app.engine.events.reports import by_source
from stream_app.engine.held import HeldEvent, HeldEvents, reports_of
from stream_app.engine.result import Admission, StepResult
from stream_app.engine.source import Source
from stream_app.engine.time.beginning import Beginning
from stream_app.engine.time.timers import TimerQueue
from stream_app.model.batch import EARLIEST, Batch
from stream_app.model.rejections import HARMLESS, LimitReason, Rejection

_SIBLINGS_ASKED = 32

#: From this many sources on, a source's events may wait in `HeldEvents` until its next window is due.
LARGE_FLEET = 500


class Router:
    """`sources` are the engine's, and those in `queued` wait for a turn.

    `recent` knows the reports that they have had, and `held` has those that they have yet to take.
    """

    def __init__(
        self, config: EngineConfig, sources: Mapping[str, Source], queued: Container[str], timers: TimerQueue
    ) -> None:
        self._settings, self._sources, self._queued = config.settings, sources, queued
        self.recent, self.held = RecentReports(), HeldEvents(timers)
        #: Whether partitions forward events. An event then moves no watermark until it is settled.
        self.postponed = False
        #: The arrival time up to which events were settled in the last round of turns.
        self.settled = EARLIEST

    def release(self, source: Source, step: StepResult) -> bool:
        """Hand a source its held events. Returns whether it had any."""
        if events := self.held.release(source.name):
            self.hand_over(source, events, step)
        return bool(events)

    def hand_over(self, source: Source, events: list[HeldEvent], step: StepResult) -> None:
        """Leave the source as it would be if it had had a turn with each of these events."""
        (reports, arrivals), timelines = reports_of(events, source), source.timelines
        timelines.admit(reports, arrivals, self.postponed, result := Admission(counted=True))
        if self.postponed:
            timelines.settle(self.settled, result)
        timelines.current.trim()
        step.add_timelines(source.name, result.timelines)
        if source.beginning:
            source.beginning.follow(
                reports.time, partial(self._beginnings, source.fleet), source.config.alerts
            )

    def admit(
        self,
        batch: Batch,
        arrival: Ints,
        step: StepResult,
        source_in: Callable[[str, str], Source | None],
    ) -> Iterator[Source]:
        """Yields each source that it has changed. `batch` must have no names that its rows do not use.

        `source_in` gives the source of that name in that fleet, or None if there is no room for a new one.
        """
        settings = self._settings
        prints = fingerprints(batch, settings)
        firsts = self.recent.first_rows(prints)
        fresh = firsts == np.arange(len(batch))
        rows, arrivals = np.flatnonzero(fresh), None
        refused: dict[int, LimitReason] = {}
        result, young, is_large = Admission(), [], len(self._sources) >= LARGE_FLEET
        for name, reports, part in by_source(batch, rows, settings):
            arrivals = arrivals or arrival[rows].tolist()
            source = known = self._sources.get(name)
            stays = known and batch.fleet is None and settings.fleet_field
            fleet = known.fleet if known and stays else batch.fleet_of(rows[part.stop - 1])
            may_wait = is_large and known and known.fleet == fleet and name not in self._queued
            if known and may_wait and self.held.hold(known, reports, arrivals[part]):
                result.accepted, step.held[name] = result.accepted + len(reports.time), reports.time[-1]
                continue
            if known:
                self.release(known, step)
            if known is None or known.fleet != fleet:
                source = source_in(name, fleet)
            if source is None:
                refused |= dict.fromkeys(rows[part].tolist(), "too_many_sources")
                continue
            if known is None:
                source.first_arrival = arrivals[part.start]
                source.beginning = Beginning(reports.time[0], reports.time[0])
            if source.beginning and not source.beginning.is_settled(source.config.alerts):
                young.append((source, source.beginning, reports.time))
            source.retired = False
            source.timelines.admit(reports, arrivals[part], self.postponed, result)
            if result.rejected or result.timelines:
                refused |= {int(rows[part.start + row]): reason for row, reason in result.rejected}
                step.add_timelines(name, result.timelines)
                result.rejected, result.timelines = [], 0
            yield source
        # This comes after the loop, so that the sources which begin in this batch know of each other.
        for source, beginning, times in young:
            beginning.follow(times, partial(self._beginnings, source.fleet), source.config.alerts)
        taken = np.ones(len(batch), np.bool_)
        if refused:
            # A repeat shares the fate of its first report.
            taken = ~np.isin(firsts, list(refused))
            self._reject(
                batch, {row: refused[int(firsts[row])] for row in np.flatnonzero(~taken).tolist()}, step
            )
        self.recent.add(prints[taken])
        for name, repeats, _ in by_source(
            batch, np.flatnonzero(taken & ~fresh & ~batch.is_reading()), settings
        ):
            if source := self._sources.get(name):
                had_held = self.release(source, step)
                if source.improve(repeats) or had_held:
                    yield source
        # A delayed report can regroup later ones into fewer events, or more. A counter must not fall.
        kept, step.counts.readings = int(taken.sum()), result.readings
        step.counts.accepted, step.counts.tied = (
            min(max(result.accepted, 0) + result.readings, kept),
            result.tied,
        )
        step.counts.merged = kept - step.counts.accepted

    def _beginnings(self, fleet: str) -> Iterator[Beginning]:
        """Those of the fleet's first few sources. The later ones cannot have begun much earlier."""
        first = islice((each for each in self._sources.values() if each.fleet == fleet), _SIBLINGS_ASKED)
        return (each.beginning for each in first if each.beginning)

    def _reject(self, batch: Batch, reasons: dict[int, LimitReason], step: StepResult) -> None:
        for row, reason in reasons.items():
            if reason not in HARMLESS:
                detail = limit_text(reason, self._settings.of_fleet(batch.fleet_of(row)))
                source = batch.sources[batch.source[row]]
                step.rejections.append(Rejection(row, 0, reason, detail, source=source))
        step.counts.rejected.update(reasons.values())
