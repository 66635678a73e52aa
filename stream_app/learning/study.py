"""Makes lessons of a history of events, so that the service knows from its first hour what is normal.

The history is played through an engine of its own, as one long warm-up. That alone would take every past
fault for routine. So each day is learned by itself, and a chain is routine only if it ran on `min_days`
days. Its usual count is the highest that it reached on that many. For example, with 3 days, a link whose
best days had 90, 20, 18 and 17 hits in a window is usually 18, and a fault of two days is not learned.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pfse.plans import Dimension
from pfse.steps import Pair, Steps
from stream_app.engine.analysers.alerts.detectors.chains.detector import ChainDetector
from stream_app.engine.analysers.alerts.detectors.chains.history import Baseline
from stream_app.engine.analysers.alerts.detectors.excursions import ExcursionDetector
from stream_app.engine.analysers.alerts.routines import Routine, types_of
from stream_app.engine.config import EngineConfig
from stream_app.engine.engine import Engine
from stream_app.engine.playback import play
from stream_app.engine.result import EventCounts, StepResult
from stream_app.engine.saving import TrackedTable
from stream_app.engine.source import Source
from stream_app.engine.time.input_clock import InputClock
from stream_app.fleet.evidence.history import FleetHistory
from stream_app.learning.signals import SignalDays
from stream_app.model.batch import Batch
from stream_app.model.findings import Item
from stream_app.model.lessons import FleetLesson, Lesson, SourceLesson
from stream_app.model.packing import pack
from stream_app.model.summaries import PairSummary
from stream_app.settings import Settings
from stream_app.settings.values import DAY, LONGEST, SECOND

_ROWS_A_LESSON = 500


class SeenChain(NamedTuple):
    """A chain that ran on so many `days` of a source, or of a whole fleet. It was `learned` as routine.

    With `is_link` it is a usual pair of a source that is in none of its routines.
    """

    steps: Steps
    place: str
    days: int
    learned: bool
    is_link: bool = False


@dataclass(slots=True)
class _Days:
    """What each day has shown of a source, which has had events on `count` of them."""

    count: int = 0
    links: defaultdict[Pair, list[Baseline]] = field(default_factory=lambda: defaultdict(list))
    routines: defaultdict[Steps, list[Routine]] = field(default_factory=lambda: defaultdict(list))
    signals: SignalDays = field(default_factory=SignalDays)


class Study:
    """`read` a history, and then take its `lessons`. No piece of the chains in `faults` is learned.

    `chains` has what was and was not taken for routine. A `day` has at least four windows, so it can be
    longer than a real one.
    """

    def __init__(
        self, settings: Settings, dimension: Dimension | None, min_days: int, faults: Sequence[Steps] = ()
    ) -> None:
        self.counts, self.chains = EventCounts(), list[SeenChain]()
        self._live, self._needed = EngineConfig(settings, dimension), min_days
        self._faulty = {pair for fault in faults for pair in fault.pair_set()}
        self._faulty_types = {name for fault in faults for name in fault.types}
        self._engine = Engine(_as_warm_up(self._live), dimension)
        self.day = max(DAY, *(4 * config.timing.window for config in self._live.all()))
        for config in self._engine.config.all():
            # A band is set as its warm-up ends, which must be within the day.
            config.signal_warm_up = self.day * 9 // 10
        self._sources = defaultdict[str, _Days](_Days)
        #: For each fleet and pair, its highest spread on each day on which that was beyond chance.
        self._spreads = defaultdict[str, defaultdict[Pair, list[float]]](lambda: defaultdict(list))
        self._times: dict[str, tuple[int, int]] = {}
        self._histories: dict[str, FleetHistory] = {}

    def read(self, batch: Batch, progress: Callable[[float], None] = lambda _: None) -> None:
        """`progress` is told how many events have been read."""
        batch, clock = batch.take(np.argsort(batch.time, kind="stable")), InputClock()
        for name, rows in batch.by_source():
            self._times[name] = int(batch.time[rows].min()), int(batch.time[rows].max())
        cuts = [0, *(np.flatnonzero(np.diff(batch.time // self.day)) + 1).tolist(), len(batch)]
        # A history that is too short for `min_days` would teach no routine at all.
        self._needed = max(min(self._needed, len(cuts) - 2), 1)
        for first, stop in pairwise(cuts):
            part = batch.take(slice(first, stop)).compacted()
            for step, _ in play(self._engine, part, clock):
                self._take(step)
                progress(self.counts.read)
            if stop == len(batch):
                self._take(self._engine.finish(clock.now))
            self._end_day(filter(None, map(self._engine.sources.get, part.sources)))

    def lessons(self) -> list[Lesson]:
        fleets = defaultdict[str, list[Source]](list)
        for source in self._engine.sources.values():
            fleets[source.fleet].append(source)
        lessons: list[Lesson] = [*map(self._source_lesson, self._engine.sources.values())]
        return lessons + [each for name in fleets for each in self._fleet_lessons(name, fleets[name])]

    def _take(self, step: StepResult) -> None:
        self.counts.add(step.counts)
        for summary in step.summaries:
            if isinstance(summary, PairSummary):
                if summary.fleet not in self._histories:
                    settings = self._live.of(summary.fleet).settings
                    self._histories[summary.fleet] = FleetHistory(TrackedTable(saved=False), settings)
                self._histories[summary.fleet].add(summary)

    def _end_day(self, sources: Iterable[Source]) -> None:
        """Note what these sources and their fleets have learned, and let the next day start without it."""
        for source in sources:
            alerts, days = source.analysers.alerts, self._sources[source.name]
            links: dict[Pair, Baseline] = alerts.detectors[ChainDetector.name].state
            days.count += 1
            for pair in (pair for pair in links if links[pair].usual):
                seen = days.links[pair]
                # One run around midnight shows on two days.
                if seen and links[pair].since - seen[-1].since < self.day // 2:
                    seen[-1].usual = max(seen[-1].usual, links[pair].usual)
                else:
                    seen.append(links[pair])
            for routine in alerts.routines:
                if any(pair in links and links[pair].usual for pair in routine.chain.steps.pair_set()):
                    days.routines[routine.chain.steps].append(routine)
            links.clear()
            if signals := source.timelines.signals:
                days.signals.end_day(signals, alerts.detectors[ExcursionDetector.name].state)
            alerts.drop_logs()
        for history in self._histories.values():
            for fleet, pair, spread in history.peaks():
                self._spreads[fleet][pair].append(spread)
        self._histories = {}

    def _keep_chains(self, source: Source) -> None:
        """Give the source the links and the routines that ran on enough days, and list them all."""
        alerts, days, config = source.analysers.alerts, self._sources[source.name], source.config.alerts
        oldest = alerts.warm_up.age - config.remember_for
        links: dict[Pair, Baseline] = alerts.detectors[ChainDetector.name].state
        for pair, seen in days.links.items():
            if len(seen) >= self._needed and seen[-1].seen >= oldest and pair not in self._faulty:
                usual = sorted(each.usual for each in seen)[-self._needed]
                links[pair] = Baseline(usual, usual, seen[-1].since, seen[-1].seen)
        alerts.routines.clear()
        listed = set[Pair]()
        for steps, runs in sorted(days.routines.items(), key=lambda each: -len(each[1])):
            if types_of(alerts.routines) >= steps.types or listed >= steps.pair_set():
                continue
            if is_usual := all(pair in links for pair in steps.pairs()):
                routine = max(runs[::-1], key=lambda each: each.runs)
                # People have seen the list, so the routine is not held against the source's siblings.
                routine.seen, routine.count, routine.from_warm_up = runs[-1].seen, 0.0, False
                alerts.routines.append(routine)
            count = min(len(days.links.get(pair, runs)) for pair in steps.pairs())
            self.chains.append(SeenChain(steps, source.name, count, is_usual))
            listed |= steps.pair_set()
        # A usual link that is in no routine may be a fault all the same.
        in_routines = {pair for each in alerts.routines for pair in each.chain.steps.pair_set()}
        for pair in sorted(links.keys() - in_routines):
            if links[pair].usual >= config.query.min_count:
                days_seen = len(days.links[pair])
                self.chains.append(SeenChain(Steps.of(pair), source.name, days_seen, True, is_link=True))

    def _source_lesson(self, source: Source) -> SourceLesson:
        alerts, days, config = source.analysers.alerts, self._sources[source.name], source.config.alerts
        needed = self._needed
        self._keep_chains(source)
        if signals := source.timelines.signals:
            days.signals.keep_bands(signals, needed, config.remember_for // self.day)
            departures = alerts.detectors[ExcursionDetector.name].state
            for name, count, learned in days.signals.keep_departures(departures, needed, self._faulty_types):
                self.chains.append(SeenChain(Steps.of([name]), source.name, count, learned))
        # With too few days it could learn no routine, so it still needs its warm-up.
        alerts.warm_up.taught = alerts.warm_up.age if days.count >= needed else 0
        alerts.drop_logs()
        saved = alerts.save(whole=True)
        assert saved
        del saved.parts["meaning"]
        packed = pack(signals.save(whole=True)) if signals else None
        return SourceLesson(source.name, source.fleet, *self._times[source.name], pack(saved), packed)

    def _fleet_lessons(self, fleet: str, sources: list[Source]) -> Iterator[FleetLesson]:
        periods, spreads = Counter[Item](), []
        for source in sources:
            rows = source.analysers.alerts.activity.items.rows
            periods.update({item: rows[item].periods for item in rows if item})
        needed = self._needed
        in_routines = {
            p for e in sources for r in e.analysers.alerts.routines for p in r.chain.steps.pair_set()
        }
        for pair, seen in self._spreads[fleet].items():
            if len(seen) >= needed and pair not in self._faulty:
                spreads.append((pair, spread := sorted(seen)[-needed]))
                if pair not in in_routines and spread >= self._live.of(fleet).settings.alert_count:
                    self.chains.append(SeenChain(Steps.of(pair), f"fleet {fleet}", len(seen), True))
        length = max(each.analysers.alerts.warm_up.age for each in sources)
        last = max(self._times[each.name][1] for each in sources)
        counts: list[tuple[Item, float]] = [*periods.items()]
        for start in range(0, max(len(counts), len(spreads), 1), _ROWS_A_LESSON):
            rows_now = slice(start, start + _ROWS_A_LESSON)
            yield FleetLesson(fleet, length, last, counts[rows_now], spreads[rows_now])


def _as_warm_up(live: EngineConfig) -> Settings:
    """The same settings with a warm-up that never ends, and without the work that teaches nothing."""

    def own(config: EngineConfig) -> dict[str, object]:
        return {"warm_up": LONGEST // SECOND, "min_count": 10**9, "every": config.cadence.period / SECOND}

    sections = {name: section | own(live.of(name)) for name, section in live.settings.fleet.items()}
    changes = {**own(live), "fleet": sections, "plans": False, "forecasts": None}
    return Settings.of(live.settings.model_dump() | changes)
