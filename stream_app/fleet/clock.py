"""The one time of a fleet, which no single source can move.

Each summary says what time it is on its source. The fleet's time is the median over the last few sources to
report, and runs on with arrival time while none does. For example, if four pumps say 10:00 and a fifth says
next Tuesday, it is 10:00.

A source that is far from that time is either in a backlog, or has a wrong clock. A backlog's dates are right,
and are kept. A wrong clock gives itself away by being in the future, or by keeping pace with real time.
"""

from typing import NamedTuple, Self, TypeVar

import msgspec
from msgspec.structs import replace

from stream_app.engine.config import EngineConfig
from stream_app.engine.saving import TrackedTable
from stream_app.model.batch import EARLIEST, LATEST
from stream_app.model.summaries import VOTERS, IncidentSummary, PairSummary, Summary

V = TypeVar("V")

_MOST_SUSPECTS = 64


class Basis(NamedTuple):
    """The settings that a fleet's past was counted under."""

    slot_length: int
    max_gap: int
    meaning: str
    fleet_field: str | None

    @classmethod
    def of(cls, config: EngineConfig) -> Self:
        cadence, settings = config.cadence, config.settings
        return cls(cadence.slot(settings.window), cadence.max_gap, config.meaning, settings.fleet_field)


class FleetClock(msgspec.Struct, array_like=True, gc=False):
    """An *offset* is an event time less the arrival time at which it was heard. `offset` is the fleet's."""

    offset: int = 0
    #: Each of the last few sources to report has a *vote*: its offset, and the arrival time of its report.
    votes: dict[str, tuple[int, int]] = {}
    #: For each source that is far from the fleet's time, the vote with which it was first that far.
    suspects: dict[str, tuple[int, int]] = {}
    #: The two sources that began first, each with the time of its first event.
    beginnings: dict[str, int] = {}
    #: The event time of the last summary that told of a source's beginning.
    heard: int = 0
    #: The fleet has been followed under the settings `basis`, from the time `since` on or from its start.
    since: int = EARLIEST
    basis: Basis | None = None
    #: How much of a past a history has added.
    taught: int = 0

    def read(self, arrival: int) -> int:
        return arrival + self.offset

    def hear(self, source: str, time: int, arrival: int, config: EngineConfig) -> None:
        offset, window = min(max(time - arrival, -(2**63)), 2**63 - 1), config.timing.window
        _remember(self.votes, source, (offset, arrival), VOTERS)
        if offset != self.offset:
            # A vote from a backlog is only good for a while. One that agrees with real time stays good.
            offsets = sorted(
                each for each, at in self.votes.values() if min(abs(each), abs(arrival - at)) <= window
            )
            self.offset = min(offsets[(len(offsets) - 1) // 2], offsets[len(offsets) // 2], key=abs)

    def is_wrong(self, source: str, time: int, arrival: int, config: EngineConfig) -> bool:
        """Whether a source that says `time` at that arrival time has a wrong clock."""
        offset, period = time - arrival, config.cadence.period
        slack = config.timing.window + config.timing.max_skew
        if min(abs(offset), abs(offset - self.offset)) <= slack:
            return False
        if offset > max(self.offset, 0):
            return True
        before, since = self.suspects.get(source, (0, arrival))
        if 2 * abs(offset - before) <= max(arrival - since, period):
            return arrival - since >= period
        _remember(self.suspects, source, self.votes[source], _MOST_SUSPECTS)
        return False

    def note_beginning(self, source: str, born: int, time: int, arrival: int, config: EngineConfig) -> None:
        """A source that says `time` had its first event at `born`. It counts if it keeps the fleet's time."""
        now = self.read(arrival)
        if abs(time - now) <= config.alerts.horizon:
            if abs(now - self.heard) > config.alerts.remember_for:
                # The fleet's time has leapt, as it does when several sources have booted in 1970.
                self.beginnings = {}
            self.heard = time
            self.beginnings = dict(sorted((self.beginnings | {source: born}).items(), key=lambda e: e[1])[:2])


class FleetClocks:
    """The clock of each fleet, for as many fleets as there may be sources."""

    def __init__(self, table: TrackedTable[str, FleetClock], config: EngineConfig) -> None:
        self._table, self._config = table, config

    def read(self, fleet: str, arrival: int) -> int:
        return clock.read(arrival) if (clock := self._table.rows.get(fleet)) else arrival

    def born(self, fleet: str) -> int | None:
        """When the fleet's past begins: once two of its sources had begun, and the fleet was followed."""
        clock = self._table.rows.get(fleet)
        if clock is None or len(clock.beginnings) < 2:
            return None
        followed = clock.since - self._config.of(fleet).cadence.period
        return max(*clock.beginnings.values(), followed) - clock.taught

    def learn(self, fleet: str, length: int) -> None:
        clock = self._clock_of(fleet)
        clock.taught = max(clock.taught, length)
        self._table.put(fleet, clock)

    def rebase(self) -> dict[str, Basis]:
        """Follow anew the fleets whose settings have changed. Returns the old basis of each."""
        changed = {}
        for fleet, clock in list(self._table.rows.items()):
            if clock.basis != (basis := Basis.of(self._config.of(fleet))):
                if clock.basis:
                    changed[fleet], clock.since, clock.taught = clock.basis, LATEST, 0
                clock.basis = basis
                self._table.put(fleet, clock)
        return changed

    def hear(self, summary: Summary, arrival: int, played: bool) -> Summary:
        """Let a summary move its fleet's clock. Returns it with the fleet's time if its own is wrong."""
        source, time, config, table = (
            summary.source,
            summary.time,
            self._config.of(summary.fleet),
            self._table,
        )
        clock = self._clock_of(summary.fleet)
        clock.hear(source, time, arrival, config)
        clock.since = min(clock.since, clock.read(arrival))
        if isinstance(summary, PairSummary):
            clock.note_beginning(source, summary.born, time, arrival, config)
        table.put(summary.fleet, clock)
        if len(table.rows) > config.settings.max_sources:
            table.remove(next(iter(table.rows)))
        if played or not clock.is_wrong(source, time, arrival, config):
            return summary
        summary = replace(summary, time=clock.read(arrival) // config.timing.every * config.timing.every)
        if isinstance(summary, IncidentSummary):
            summary.fired = max(summary.time - abs(time - summary.fired), EARLIEST)
        return summary

    def _clock_of(self, fleet: str) -> FleetClock:
        return self._table.rows.get(fleet) or FleetClock(basis=Basis.of(self._config.of(fleet)))


def _remember(latest: dict[str, V], source: str, value: V, most: int) -> None:
    """Keep the value of the `most` sources that had one last."""
    latest.pop(source, None)
    latest[source] = value
    if len(latest) > most:
        del latest[next(iter(latest))]
