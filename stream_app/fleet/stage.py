"""The fleet stage that `serve`, `replay` and `demo` all drive: summaries and the time in, records out.

A *summary* is what a source tells the stage: of an incident, of its routines, or of the pairs that it saw in
one *period*, which is five minutes by default. `model/summaries.py` has all three.

Like the engine it does no I/O and reads no clock. A step hands each summary to the rules, reviews the
problems that time alone can change, and then publishes sparingly:

- `problem.opened` once, as soon as a problem has a source;
- `problem.updated` when it has a fuller name, has twice the sources, or has stopped spreading;
- `problem.closed` once, when its last source is clear. If it recurs after that, only its status says so.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from statistics import median_low

import msgspec

from stream_app.engine.config import EngineConfig
from stream_app.engine.playback import in_window_order
from stream_app.engine.result import StepResult
from stream_app.engine.saving import TrackedTable
from stream_app.fleet.clock import FleetClock
from stream_app.fleet.evidence.history import FleetHistory, Tally
from stream_app.fleet.evidence.siblings import Profile, Siblings
from stream_app.fleet.problems.index import Problems
from stream_app.fleet.problems.problem import Problem, ProblemMember, ProblemState
from stream_app.fleet.problems.reporting import publish, status_of
from stream_app.fleet.rules.incidents import IncidentRule
from stream_app.fleet.rules.pairs import PairRule
from stream_app.fleet.rules.routines import RoutineRule
from stream_app.model.packing import pack, unpack
from stream_app.model.problems import ProblemStatus
from stream_app.model.records import ProblemClosed, Record
from stream_app.model.summaries import IncidentSummary, PairSummary, Summary

#: A problem has stopped spreading when no source has joined for this many periods.
_SETTLED = 3


class SavedFleets(msgspec.Struct):
    """The rows of each table that have changed. None is a row that was removed."""

    problems: list[tuple[str, ProblemState | None]]
    members: list[tuple[tuple[str, str], ProblemMember | None]]
    profiles: list[tuple[tuple[str, str], Profile | None]]
    tallies: list[tuple[tuple[str, str, str], Tally | None]]
    clocks: list[tuple[str, FleetClock | None]]


class FleetStage:
    """The fleets of one partition. `saved` is all that `save` has returned since it last gave the whole."""

    def __init__(self, config: EngineConfig, saved: Sequence[bytes] = ()) -> None:
        settings = config.settings
        self._config, self._period = config, config.cadence.period
        self._tables = states, members, profiles, tallies, self._clocks = (
            TrackedTable[str, ProblemState](config.saved),
            TrackedTable[tuple[str, str], ProblemMember](config.saved),
            TrackedTable[tuple[str, str], Profile](config.saved),
            TrackedTable[tuple[str, str, str], Tally](config.saved),
            TrackedTable[str, FleetClock](config.saved),
        )
        for part in saved:
            changes: SavedFleets = unpack(part, SavedFleets)
            states.load(changes.problems)
            members.load(changes.members)
            profiles.load(changes.profiles)
            tallies.load(changes.tallies)
            self._clocks.load(changes.clocks)
        self.problems = Problems(states, members)
        siblings, history = Siblings(profiles, settings.max_sources), FleetHistory(tallies, settings)
        self._incidents = IncidentRule(config, self.problems, siblings)
        self._routines = RoutineRule(config, self.problems, siblings, history)
        self._pairs = PairRule(config, self.problems, siblings, history)
        everything = self.problems.by_id
        #: The problems that have a review or their closing ahead, and the open ones that page nobody yet.
        self._waiting = {key: each for key, each in everything.items() if self._waits(each)}
        self._unpaged = {key: e for key, e in everything.items() if not (e.closed or e.state.paging)}

    def step(self, summaries: Iterable[Summary], now: int, linger: int = 0) -> list[Record]:
        """Take summaries that arrived at `now`. Each source's must be in the order in which it wrote them.

        A problem closes once it has been clear for `linger` of arrival time. That lets partitions that are
        a little behind the others add their sources to it.
        """
        changed: dict[str, Problem] = {}
        for summary in summaries:
            for problem in self._apply(summary, now):
                if problem.state.cleared is not None and not problem.closed:
                    problem.state.cleared_arrival = now
                problem.note_count(self._period)
                self.problems.store(problem)
                changed[problem.state.id] = problem
        for problem in changed.values():
            self.problems.forget_cleared(problem, self._config.settings.max_sources)
        records = [record for problem in changed.values() for record in self._announce(problem)]
        for problem in list(self._waiting.values()):
            records += self._catch_up(problem, now, linger)
        if any(isinstance(record, ProblemClosed) for record in records):
            self.problems.forget_oldest(self._config.settings.max_sources)
        return records

    def follow(self, step: StepResult) -> StepResult:
        """Add problems to a step of an engine that has all the sources, taking event time as arrival time."""
        ordered = sorted(_in_source_order(step.summaries), key=lambda pair: pair[0])
        records = []
        for time, group in groupby(ordered, key=lambda pair: pair[0]):
            records += self.step((), time - 1) + self.step((summary for _, summary in group), time)
        if ends := [view.window_end for view in step.views.values() if view and view.window_end is not None]:
            records += self.step((), median_low(ends) - 1)
        if records:
            step.records = in_window_order(step.records + records)
        return step

    def apply_accepted(self) -> None:
        """The accepted chains have changed. What that clears is closed in the next step.

        Incidents are left to their sources, which resolve them.
        """
        for problem in list(self.problems.by_id.values()):
            before = len(problem.active), len(problem.state.watches)
            self._pairs.drop_accepted(problem)
            self._routines.drop_accepted(problem)
            if before != (len(problem.active), len(problem.state.watches)):
                problem.note_count(self._period)
                self.problems.store(problem)
                self._waiting[problem.state.id] = problem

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
        states, members, profiles, tallies, clocks = self._tables
        saved = SavedFleets(
            states.save(whole),
            members.save(whole),
            profiles.save(whole),
            tallies.save(whole),
            clocks.save(whole),
        )
        return pack(saved) if any(msgspec.structs.astuple(saved)) else None

    def _apply(self, summary: Summary, now: int) -> Iterable[Problem]:
        clock = self._clocks.rows.get(summary.fleet) or FleetClock(summary.time)
        clock.hear(summary.source, summary.time, now)
        self._clocks.put(summary.fleet, clock)
        if len(self._clocks.rows) > self._config.settings.max_sources:
            self._clocks.remove(next(iter(self._clocks.rows)))
        if isinstance(summary, IncidentSummary):
            return self._incidents.apply(summary)
        if isinstance(summary, PairSummary):
            clock.born = min(clock.born, summary.born)
            return self._pairs.apply(summary, clock.born)
        return self._routines.apply(summary)

    def _announce(self, problem: Problem, settled: bool = False) -> list[Record]:
        """Publish that the problem has opened or changed, if that is worth a record, and plan its review."""
        state, last, spread = problem.state, problem.state.record, len(problem.members)
        records: list[Record] = []
        if last is None:
            self._unpaged[state.id] = problem
            records.append(publish(problem, self._config))
        elif problem.active and not problem.closed:
            enough = last.source_count * (1.1 if settled else 2)
            if last.episode != state.name.episode or spread >= enough:
                records.append(publish(problem, self._config))
        spreading = state.record and not problem.closed and spread >= 1.1 * state.record.source_count
        if state.due is None and (state.watches or (spreading and problem.active)):
            state.due = (state.time // self._period + 1) * self._period
        if self._waits(problem):
            self._waiting[state.id] = problem
        return records

    def _catch_up(self, problem: Problem, now: int, linger: int) -> list[Record]:
        """Hold the reviews that the fleet's clock has passed, and close the problem if it is over."""
        state, records = problem.state, []
        clock = self._clocks.rows.get(state.fleet)
        while state.due is not None and (clock is None or state.due <= clock.read(now)):
            time, state.due, was_active = state.due, None, bool(problem.active)
            self._pairs.review(problem, time)
            if was_active and not problem.active:
                state.cleared_arrival = now
            problem.note_count(self._period)
            records += self._announce(problem, time >= state.last_joined + _SETTLED * self._period)
            if state.due is not None:
                state.due = max(state.due, time + self._period)
            self.problems.store(problem)
        over = not problem.active and not problem.closed
        if over and (state.cause == "accepted" or not linger or now - state.cleared_arrival >= linger):
            records.append(publish(problem, self._config, closing=True))
            self._unpaged.pop(state.id, None)
            self.problems.store(problem)
        if not self._waits(problem):
            del self._waiting[state.id]
        return records

    @staticmethod
    def _waits(problem: Problem) -> bool:
        return problem.state.due is not None or not (problem.active or problem.closed)


def _in_source_order(summaries: Iterable[Summary]) -> Iterable[tuple[int, Summary]]:
    """Each summary with a time to sort by, which does not go back where its source's clock did."""
    reached: dict[str, int] = {}
    for summary in summaries:
        reached[summary.source] = max(reached.get(summary.source, summary.time), summary.time)
        yield reached[summary.source], summary
