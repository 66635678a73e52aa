"""The fleet stage that `serve`, `replay` and `demo` all drive: summaries and the time in, records out.

A *summary* is what a source tells the stage: of an incident, of its routines, of its types, or of the pairs
that it saw in one *period*, which is five minutes by default. `model/summaries.py` has all the kinds.

Like the engine it does no I/O and reads no clock. A step hands each summary to the rules, reviews the
problems that time alone can change, and then publishes sparingly:

- `problem.opened` once, as soon as a problem has a source;
- `problem.updated` when it has a fuller name, has twice the sources, or has stopped spreading;
- `problem.closed` once, when its last source is clear and `problems/damping.py` no longer holds it open.

A problem that has closed stays closed. If its fault returns, a new one opens.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple, fields

from stream_app.engine.config import EngineConfig
from stream_app.engine.saving import TrackedTable
from stream_app.fleet.clock import FleetClock, FleetClocks
from stream_app.fleet.evidence.activity import FleetRarity, ItemCount, Pulse, Pulses
from stream_app.fleet.evidence.history import FleetHistory, PairTally
from stream_app.fleet.evidence.siblings import Profile, Siblings
from stream_app.fleet.problems.damping import hold, last_spell, note_return
from stream_app.fleet.problems.index import Problems
from stream_app.fleet.problems.members import POOLED, UNLIKE_SIBLINGS, ProblemMember
from stream_app.fleet.problems.problem import Problem
from stream_app.fleet.problems.reporting import publish, severity_of, status_of
from stream_app.fleet.problems.state import ProblemState
from stream_app.fleet.rules.incidents import IncidentRule
from stream_app.fleet.rules.pairs import PairRule
from stream_app.fleet.rules.routines import RoutineRule
from stream_app.model.findings import SILENCES, Item
from stream_app.model.lessons import FleetLesson
from stream_app.model.packing import pack, unpack
from stream_app.model.problems import ProblemStatus
from stream_app.model.records import ProblemClosed, Record
from stream_app.model.severity import DEFAULT_SEVERITY
from stream_app.model.summaries import (
    GoneSummary,
    IncidentSummary,
    PairSummary,
    PulseSummary,
    RoutineSummary,
    Summary,
    TallySummary,
    TypeSummary,
)

#: A problem has stopped spreading when no source has joined for this many periods.
_SETTLED = 3


class SavedFleets(msgspec.Struct):
    """The rows of each table that have changed. None is a row that was removed."""

    problems: list[tuple[str, ProblemState | None]]
    members: list[tuple[tuple[str, str], ProblemMember | None]]
    profiles: list[tuple[tuple[str, str], Profile | None]]
    tallies: list[tuple[tuple[str, str, str], PairTally | None]]
    clocks: list[tuple[str, FleetClock | None]]
    items: list[tuple[tuple[str, Item], ItemCount | None]] = []
    pulses: list[tuple[tuple[str, str], Pulse | None]] = []


class _Rules(NamedTuple):
    """The rules under one config. Those of all configs share the stage's problems and tables."""

    incidents: IncidentRule
    routines: RoutineRule
    pairs: PairRule


class FleetStage:
    """The fleets of one partition. `saved` is all that `save` has returned since it last gave the whole."""

    def __init__(self, config: EngineConfig, saved: Sequence[bytes] = ()) -> None:
        self._config = config
        self._tables = [TrackedTable[Any, Any](config.saved) for _ in fields(SavedFleets)]
        for part in saved:
            for table, rows in zip(self._tables, astuple(unpack(part, SavedFleets)), strict=True):
                table.load(rows)
        states, members, profiles, tallies, clocks, items, pulses = self._tables
        self.problems, self._clocks = Problems(states, members), FleetClocks(clocks, config)
        self._rarity, self._pulses = FleetRarity(items, config), Pulses(pulses, config)
        siblings = self._siblings = Siblings(profiles, config.settings.max_sources)
        self._rules: dict[EngineConfig, _Rules] = {}
        for own in config.all():
            known = (
                own,
                self.problems,
                siblings,
                FleetHistory(tallies, own.settings),
                self._rarity,
                self._pulses,
            )
            self._rules[own] = _Rules(IncidentRule(*known), RoutineRule(*known), PairRule(*known))
        if changed := self._clocks.rebase():
            renamed = {fleet for fleet, old in changed.items() if old.meaning != config.of(fleet).meaning}
            self._rarity.start_over(renamed)
            for key in [key for key in profiles.rows if key[0] in renamed]:
                siblings.forget(*key)
            for key in [key for key in tallies.rows if key[0] in changed]:
                self._rules[config.of(key[0])].pairs.history.rebase(key, changed[key[0]].slot_length)
        everything = self.problems.by_id
        #: The problems that have a review or their closing ahead, and the open ones that page nobody yet.
        self._waiting = {key: each for key, each in everything.items() if self._waits(each)}
        self._unpaged = {key: e for key, e in everything.items() if not (e.closed or e.state.paging)}

    def step(
        self, summaries: Iterable[Summary], now: int, linger: int = 0, played: bool = False
    ) -> list[Record]:
        """Take summaries that arrived at `now`. Each source's must be in the order in which it wrote them.

        A problem closes once it has been clear for `linger` of arrival time. That lets partitions that are
        a little behind the others add their sources to it. If the events were `played` in the order of their
        dates, each summary is taken to have arrived at its own.
        """
        records: list[Record] = []
        for time, group in groupby(sorted(_in_source_order(summaries), key=itemgetter(0)), key=itemgetter(0)):
            arrival = min(time, now) if played else now
            dated = [self._clocks.hear(summary, arrival, played) for _, summary in group]
            # In a file, a source that goes on after all the others have ended has only its own time.
            alone = {each.source: time for each in dated} if played and time > now else {}
            records += self._catch_up(arrival - 1, linger, alone) + self._apply(dated, arrival)
        return records + self._catch_up(now, linger, {})

    def apply_accepted(self) -> None:
        """The accepted chains have changed. What that clears is closed in the next step.

        Incidents are left to their sources, which resolve them.
        """
        for problem in (each for each in self.problems.by_id.values() if not each.closed):
            state, accepts = problem.state, self._config.mutes.accepts
            before = len(problem.active), len(state.watches), state.cause
            rules = self._rules[self._config_of(problem)]
            rules.pairs.drop_accepted(problem)
            rules.routines.drop_accepted(problem)
            if not problem.active and all(
                accepts(state.fleet, name, m.form)
                or (state.reason in SILENCES and self._config.mutes.pause(state.fleet, name, m.form))
                for name, m in problem.members.items()
            ):
                state.cause = "accepted"
            if before != (len(problem.active), len(state.watches), state.cause):
                self._moved(problem, state.time, state.cleared_arrival)
                self._note_count(problem)
                self._waiting[state.id] = problem

    def learn(self, lesson: FleetLesson) -> None:
        """Take in what a history has taught of a fleet, but for the pairs of its open problems."""
        fleet, history = lesson.name, self._rules[self._config.of(lesson.name)].pairs.history
        self._clocks.learn(fleet, lesson.length)
        self._rarity.learn(lesson)
        for pair, spread in lesson.spreads:
            if not self.problems.watching(fleet, pair):
                history.learn(fleet, pair, spread, lesson.last)

    def start_paging(self, is_current: Callable[[str], bool]) -> None:
        """An open problem pages from the moment that it has an active source outside a backlog."""
        for key, problem in list(self._unpaged.items()):
            if any(map(is_current, problem.active)):
                problem.state.paging = True
                self.problems.store(problem)
                del self._unpaged[key]

    def take_statuses(self) -> dict[str, ProblemStatus | None]:
        """Those that have changed since the last call, with None for a problem that is forgotten."""
        changed, self.problems.changed, known = self.problems.changed, set(), self.problems.by_id
        return {key: status_of(known[key]) if key in known else None for key in sorted(changed)}

    @property
    def dirty(self) -> bool:
        return any(table.dirty for table in self._tables)

    def save(self, whole: bool) -> bytes | None:
        """All its state, or with `whole` off what has changed since the last call, if anything."""
        rows = [table.save(whole) for table in self._tables]
        return pack(SavedFleets(*rows)) if any(rows) else None

    def _apply(self, summaries: list[Summary], arrival: int) -> list[Record]:
        """Hand summaries of one moment to their rules, and publish what that opens or changes."""
        changed: dict[str, Problem] = {}
        for summary in summaries:
            for problem in self._problems_of(summary):
                # A source that was ahead of the fleet must not keep the problem in the future.
                reached = min(problem.state.time, self._clocks.read(summary.fleet, arrival))
                self._moved(problem, max(reached, summary.time), arrival)
                changed[problem.state.id] = problem
        # Tallies come last, since any source's summary may have given a problem the chain that they count.
        for summary in summaries:
            if isinstance(summary, TallySummary):
                self._count_on(summary, changed)
        for problem in changed.values():
            # Only now are the counts of all its sources of the same window.
            self._note_count(problem)
            self.problems.forget_cleared(problem, self._config.settings.max_sources)
        return [record for problem in changed.values() for record in self._announce(problem, arrival)]

    def _count_on(self, summary: TallySummary, changed: dict[str, Problem]) -> None:
        """Add to the figures of a source's open problems. That neither ends one, nor keeps one open."""
        window = self._config.of(summary.fleet).timing.window
        for problem in self.problems.of_source(summary.fleet, summary.source):
            if not problem.closed and any(
                problem.count_on(summary.source, e, window) for e in summary.tallies
            ):
                if problem.active:
                    problem.state.time = max(problem.state.time, summary.time)
                    changed[problem.state.id] = problem
                self.problems.store(problem)

    def _problems_of(self, summary: Summary) -> Iterable[Problem]:
        rules = self._rules[self._config.of(summary.fleet)]
        if isinstance(summary, IncidentSummary):
            return rules.incidents.apply(summary)
        if isinstance(summary, PairSummary):
            return rules.pairs.apply(summary, self._clocks.born(summary.fleet))
        if isinstance(summary, GoneSummary):
            return self._forget(summary.fleet, summary.source)
        if isinstance(summary, TypeSummary):
            self._rarity.add(summary)
        elif isinstance(summary, PulseSummary):
            self._pulses.add(summary)
        return rules.routines.apply(summary) if isinstance(summary, RoutineSummary) else ()

    def _forget(self, fleet: str, source: str) -> Iterator[Problem]:
        """Its incidents have resolved already. A problem whose sources are all forgotten is not held open."""
        self._siblings.forget(fleet, source)
        self._pulses.forget(fleet, source)
        for problem in self.problems.of_source(fleet, source):
            if not problem.closed:
                problem.members[source].forgotten = True
                problem.forget_odd(source)
                for part in (POOLED, UNLIKE_SIBLINGS):
                    problem.clear(source, part, "forgotten")
                if all(each.forgotten for each in problem.members.values()):
                    problem.state.cause, problem.state.closes = "forgotten", None
                yield problem

    def _moved(self, problem: Problem, time: int, arrival: int) -> None:
        """The problem's sources have changed at `time`. Note whether it is clear, or has come back."""
        state = problem.state
        if problem.active and state.cleared is not None:
            note_return(state, state, time, self._config_of(problem))
            state.cleared = state.closes = None
        elif not problem.active:
            state.cleared, state.cleared_arrival = time if state.cleared is None else state.cleared, arrival
        state.time = time
        self.problems.store(problem)

    def _note_count(self, problem: Problem) -> None:
        config = self._config_of(problem)
        if problem.state.watches and problem.state.time != problem.recounted:
            problem.recount(config.timing.window)
        problem.note_count(config.cadence.period)

    def _announce(self, problem: Problem, arrival: int, settled: bool = False) -> list[Record]:
        """Publish that the problem has opened or changed, if that is worth a record, and plan its review."""
        state, last, spread = problem.state, problem.state.record, len(problem.members)
        config = self._config_of(problem)
        records: list[Record] = []
        if last is None:
            if earlier := last_spell(problem, self.problems.spells_of(state.fleet, state.name, state.reason)):
                note_return(state, earlier.state, state.started, config)
            self._unpaged[state.id] = problem
            records.append(publish(problem, config))
        elif problem.active:
            enough = last.source_count * (1.1 if settled else 2)
            is_renamed = last.episode != state.name.episode or last.reason not in (state.reason, POOLED)
            is_worse = severity_of(problem, config) != (last.severity or DEFAULT_SEVERITY)
            if is_renamed or is_worse or spread >= enough:
                records.append(publish(problem, config))
        spreading = state.record and spread >= 1.1 * state.record.source_count
        if state.due is None and (state.watches or (spreading and problem.active)):
            now, period = min(state.time, self._clocks.read(state.fleet, arrival)), config.cadence.period
            state.due = (now // period + 1) * period
        if self._waits(problem):
            self._waiting[state.id] = problem
        return records

    def _catch_up(self, arrival: int, linger: int, alone: dict[str, int]) -> list[Record]:
        """Hold the reviews that are due, and close the problems that are over.

        A problem goes by its fleet's time, unless its only source has a time of its own in `alone`.
        """
        records: list[Record] = []
        for problem in list(self._waiting.values()):
            state, now = problem.state, self._clocks.read(problem.state.fleet, arrival)
            if alone and len(problem.members) == 1:
                now = alone.get(next(iter(problem.members)), now)
            while state.due is not None and state.due <= now:
                records += self._review(problem, state.due, arrival)
            has_lingered = not linger or abs(arrival - state.cleared_arrival) >= linger
            if state.cleared is not None and (has_lingered or state.cause == "accepted"):
                records += self._close_if_over(problem, state.cleared, now)
            if not self._waits(problem):
                del self._waiting[state.id]
        if any(isinstance(record, ProblemClosed) for record in records):
            self.problems.forget_oldest(self._config.settings.max_sources)
        return records

    def _review(self, problem: Problem, time: int, arrival: int) -> list[Record]:
        state, was_active = problem.state, bool(problem.active)
        config, state.due = self._config_of(problem), None
        self._rules[config].pairs.review(problem, time)
        if was_active:
            self._moved(problem, max(min(state.time, self._clocks.read(state.fleet, arrival)), time), arrival)
            self._note_count(problem)
        period = config.cadence.period
        records = self._announce(problem, arrival, time >= state.last_joined + _SETTLED * period)
        if state.due is not None:
            state.due = time + period
        self.problems.store(problem)
        return records

    def _close_if_over(self, problem: Problem, cleared: int, now: int) -> list[Record]:
        """The problem has been clear since `cleared`, and the fleet's time is `now`."""
        state, held = problem.state, hold(problem.state, self._config_of(problem))
        if state.closes is None:
            if cleared > now and len(problem.members) > 1 and state.started <= now:
                # The last source to be clear is ahead of the others, so the problem does not go by its date.
                cleared = state.cleared = now
            state.closes = min(cleared, now) + held
            self.problems.store(problem)
        if held and now < state.closes:
            return []
        state.time, state.closes, state.due = cleared + held, min(state.closes, now), None
        self.problems.watch(problem, [])
        self._unpaged.pop(state.id, None)
        record = publish(problem, self._config_of(problem), closing=True)
        self.problems.store(problem)
        return [record]

    def _config_of(self, problem: Problem) -> EngineConfig:
        return self._config.of(problem.state.fleet)

    @staticmethod
    def _waits(problem: Problem) -> bool:
        return not problem.closed and (problem.state.due is not None or not problem.active)


def _in_source_order(summaries: Iterable[Summary]) -> Iterable[tuple[int, Summary]]:
    """Each summary with a time to sort by, which does not go back where its source's clock did."""
    reached: dict[str, int] = {}
    for summary in summaries:
        reached[summary.source] = max(reached.get(summary.source, summary.time), summary.time)
        yield reached[summary.source], summary
