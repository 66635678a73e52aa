"""What a fleet's sources send and whether they go on. It stands in for the past that one source lacks.

It answers two questions. Are these types rare in the fleet too? And do this source's siblings go on?
"""

import math
from collections import Counter, defaultdict
from collections.abc import Container
from itertools import islice

import msgspec

from pfse.rarity import Rarity
from pfse.steps import Steps
from stream_app.engine.config import EngineConfig
from stream_app.engine.saving import TrackedTable
from stream_app.fleet.forms import is_same_fault
from stream_app.model.findings import Item
from stream_app.model.lessons import FleetLesson
from stream_app.model.summaries import IncidentSummary, PulseSummary, Run, TypeSummary

#: How many types and moves are remembered, and how many of the latest siblings are asked.
_MOST_ITEMS, _SAMPLE = 20_000, 32


class ItemCount(msgspec.Struct, array_like=True, gc=False):
    """About how many periods had an item, over all sources. `recent` of them were told from `since` on."""

    periods: float = 0.0
    recent: float = 0.0
    since: int = 0


class FleetRarity:
    """`table` is keyed by fleet and item."""

    def __init__(self, table: TrackedTable[tuple[str, Item], ItemCount], config: EngineConfig) -> None:
        self._table, self._config = table, config

    def add(self, summary: TypeSummary) -> None:
        window = self._config.of(summary.fleet).timing.window
        for item, periods in summary.periods:
            count = self._table.rows.get((summary.fleet, item)) or ItemCount()
            if abs(summary.time - count.since) > window:
                count.recent, count.since = 0.0, summary.time
            count.periods, count.recent = (
                count.periods + periods,
                count.recent + periods * (not summary.moved),
            )
            self._table.put((summary.fleet, item), count)
        while len(self._table.rows) > _MOST_ITEMS:
            self._table.remove(next(iter(self._table.rows)))

    def learn(self, lesson: FleetLesson) -> None:
        for item, periods in lesson.periods:
            count = self._table.rows.get((lesson.name, item)) or ItemCount()
            count.periods = max(count.periods, periods)
            self._table.put((lesson.name, item), count)

    def start_over(self, fleets: Container[str]) -> None:
        """Cut these fleets' counts down to 1. Beside the old counts, every renamed type would look rare."""
        for key, count in list(self._table.rows.items()):
            if key[0] in fleets:
                self._table.put(key, ItemCount(min(count.periods, 1.0)))

    def evidence(self, summary: IncidentSummary) -> float:
        """The evidence of a finding's rarest three items, by the fleet's past before it began.

        Two will do if its source has found them rare too. It allows for their being the rarest of several.
        """
        began, period = summary.finding.first, self._config.of(summary.fleet).timing.window // 12
        counts = {
            item: count.periods - count.recent * (count.since >= began - period)
            for (fleet, item), count in self._table.rows.items()
            if fleet == summary.fleet
        }
        rarity = Rarity(counts.values())
        arrivals = sorted((rarity.share(counts.get(item, 0.0)), p) for item, p in summary.finding.items)
        sizes = (3,) if summary.finding.pending else range(2, min(len(arrivals), 3) + 1)
        return max(
            rarity.evidence(arrivals[:size]) - math.log(math.comb(len(arrivals), size)) for size in sizes
        )


class Pulse(msgspec.Struct, array_like=True, gc=False):
    """A source's latest `PulseSummary.running`, and when it last stopped while its siblings went on."""

    running: list[Run]
    stopped_alone: int | None = None


class Pulses:
    """`table` is keyed by fleet and source. Past `max_sources`, the one that was heard longest ago goes."""

    def __init__(self, table: TrackedTable[tuple[str, str], Pulse], config: EngineConfig) -> None:
        self._table, self._settings = table, config.settings
        self._fleets: defaultdict[str, dict[str, Pulse]] = defaultdict(dict)
        self._stopped: Counter[str] = Counter()
        for (fleet, source), pulse in table.rows.items():
            self._fleets[fleet][source] = pulse
            self._stopped[fleet] += pulse.stopped_alone is not None

    def add(self, summary: PulseSummary) -> None:
        old = self._table.rows.get((summary.fleet, summary.source))
        stopped = old.stopped_alone if old else None
        is_recent = (
            stopped and abs(summary.time - stopped) <= self._settings.of_fleet(summary.fleet).forget_after
        )
        self._put(summary.fleet, summary.source, Pulse(summary.running, stopped if is_recent else None))
        if len(self._table.rows) > self._settings.max_sources:
            self._remove(*next(iter(self._table.rows)))

    def stops_alone(self, summary: IncidentSummary) -> bool:
        """Whether a source or its routine has stopped while siblings go on, in a fleet where that is unusual.

        It is usual if a third of the siblings have lately done the same, as sources do that come and go.
        """
        fleet, finding, pulses = summary.fleet, summary.finding, self._fleets.get(summary.fleet, {})
        stopped, later = finding.first, finding.first + self._settings.of_fleet(fleet).window // 2
        latest = list(islice((pulses[name] for name in reversed(pulses) if name != summary.source), _SAMPLE))
        alike = [[run for run in pulse.running if _is_alike(run.steps, finding.steps)] for pulse in latest]
        if finding.steps and not any(alike):
            # No sibling has this routine, so their own routines show whether it is a time for work.
            alike = [[run for run in pulse.running if run.steps] for pulse in latest]
        going_on = sum(any(run.since <= stopped and run.last >= later for run in runs) for runs in alike)
        own = pulses.get(summary.source)
        if own is None or going_on < min(max(sum(map(bool, alike)), 1), 2):
            return False
        # A few beats get lost on some sources of a fleet before they do on the others.
        pause, shorts = finding.last - finding.first, (run.short for runs in alike for run in runs)
        pace = max((run.short for run in own.running if run.steps == finding.steps), default=0)
        if any(pause < 2 * short <= 5 * pace for short in shorts):
            return False
        others_stopped = self._stopped[fleet] - (own.stopped_alone is not None)
        if own.stopped_alone != finding.first:
            self._put(fleet, summary.source, Pulse(own.running, finding.first))
        return 3 * others_stopped < len(pulses)

    def forget(self, fleet: str, source: str) -> None:
        if (fleet, source) in self._table.rows:
            self._remove(fleet, source)

    def _put(self, fleet: str, source: str, pulse: Pulse) -> None:
        self.forget(fleet, source)
        self._table.put((fleet, source), pulse)
        self._fleets[fleet][source] = pulse
        self._stopped[fleet] += pulse.stopped_alone is not None

    def _remove(self, fleet: str, source: str) -> None:
        self._table.remove((fleet, source))
        self._stopped[fleet] -= self._fleets[fleet].pop(source).stopped_alone is not None
        if not self._fleets[fleet]:
            del self._fleets[fleet], self._stopped[fleet]


def _is_alike(one: Steps, other: Steps) -> bool:
    """Whether both are a whole source, or forms of one routine."""
    return is_same_fault(one, other) if one and other else one == other
