"""All the problems that a stage remembers, and the search for the one that a chain belongs to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pfse.steps import Pair, Steps
from stream_app.engine.saving import TrackedTable
from stream_app.fleet.problems.members import POOLED, UNLIKE_SIBLINGS, ProblemMember
from stream_app.fleet.problems.problem import Problem
from stream_app.fleet.problems.state import ProblemState, ShownSource, WatchedPair
from stream_app.model.findings import SILENCES, WHOLE_SOURCE
from stream_app.model.problems import TrendPoint
from stream_app.model.records import make_id

#: How many closed problems are remembered.
MOST_CLOSED = 200


class Problems:
    """`changed` has the ids of those whose status has yet to be taken. Call `store` after changing one."""

    def __init__(
        self, states: TrackedTable[str, ProblemState], members: TrackedTable[tuple[str, str], ProblemMember]
    ) -> None:
        self._states, self._members = states, members
        self.by_id = {key: Problem(state, members) for key, state in states.rows.items()}
        self.changed: set[str] = set()
        self._by_type: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._of_one_type: set[str] = set()
        #: The problem of each firing incident that has one.
        self.by_incident: dict[str, Problem] = {}
        self._by_source: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._watches: dict[tuple[str, Pair], tuple[Problem, WatchedPair]] = {}
        for (key, source), member in members.rows.items():
            self.by_id[key].adopt(source, member)
            self.by_incident |= dict.fromkeys(
                member.parts.keys() - {POOLED, UNLIKE_SIBLINGS}, self.by_id[key]
            )
            self._by_source[self.by_id[key].state.fleet, source].add(key)
        for problem in self.by_id.values():
            self._index(problem, problem.subjects())
            self.watch(problem, problem.state.watches)

    def of_source(self, fleet: str, source: str) -> list[Problem]:
        """The problems that a source has taken part in, open or closed."""
        return [self.by_id[key] for key in sorted(self._by_source.get((fleet, source), ()))]

    def watching(self, fleet: str, pair: Pair) -> tuple[Problem, WatchedPair] | None:
        return self._watches.get((fleet, pair))

    def watchers(self, fleet: str) -> list[Problem]:
        keys = {problem.state.id for (name, _), (problem, _) in self._watches.items() if name == fleet}
        return [self.by_id[key] for key in sorted(keys)]

    def watch(self, problem: Problem, watches: list[WatchedPair]) -> None:
        """Replace the pairs whose sightings go to `problem`."""
        state = problem.state
        for watch in state.watches:
            self._watches.pop((state.fleet, watch.pair), None)
        state.watches = watches
        self._watches |= {(state.fleet, watch.pair): (problem, watch) for watch in watches}

    def with_type(self, fleet: str, names: Iterable[str]) -> Iterator[Problem]:
        """The problems that have one of these types, open or closed, in any order and with repeats."""
        return (self.by_id[key] for name in names for key in self._by_type.get((fleet, name), ()))

    def near(self, fleet: str, names: Iterable[str], shared: int) -> list[Problem]:
        """Problems with one of these types, the oldest first. It has all that can share `shared` of them.

        A problem with two of the types has one that is not the commonest. So thousands of faults that all end
        in one type are not compared with each other. A problem of a single type needs to share only that.
        """
        sets = sorted((self._by_type.get((fleet, name), set()) for name in names), key=len)
        if shared > 1:
            sets[-1] = sets[-1] & self._of_one_type
        found = map(self.by_id.__getitem__, set[str]().union(*sets))
        return sorted(found, key=lambda problem: (problem.state.started, problem.state.id))

    def matching(self, fleet: str, form: Steps) -> list[Problem]:
        """The problems that have a form of this chain, open or closed, the oldest first."""
        found = self.near(fleet, form.types or [WHOLE_SOURCE], len(form.types))
        return [problem for problem in found if problem.matches(form)]

    def spells_of(self, fleet: str, form: Steps, reason: str) -> list[Problem]:
        """Those of `matching` that are the same fault. The stop of a routine is not its chain running."""
        found = self.matching(fleet, form)
        return [each for each in found if (each.state.reason in SILENCES) == (reason in SILENCES)]

    def create(self, fleet: str, reason: str, time: int, example: ShownSource) -> Problem:
        """A problem with no members yet. It is published when the stage next looks at it."""
        finding = example.finding
        name, tally = finding.steps, finding.tally_at(time)
        # A silence has no types, so only one on the same source is the same fault.
        earlier = [
            each for each in self.spells_of(fleet, name, reason) if name or example.source in each.members
        ]
        previous = earlier[-1].state.id if earlier else None
        state = ProblemState(
            id=make_id("problem", fleet, time, example.source, name.episode, previous),
            fleet=fleet,
            started=time,
            time=time,
            reason=reason,
            name=name,
            whole=name,
            example=example,
            first=tally.first,
            last=tally.last,
            peak=TrendPoint(time, 0.0),
            previous=previous,
            broken_routine=bool(finding.routine),
            rank=finding.rank,
            whole_source=finding.is_of_whole_source,
        )
        problem = self.by_id[state.id] = Problem(state, self._members)
        return problem

    def store(self, problem: Problem) -> None:
        self._states.put(problem.state.id, problem.state)
        self.changed.add(problem.state.id)
        self._index(problem, problem.subjects())
        while problem.joined:
            self._by_source[problem.state.fleet, problem.joined.pop()].add(problem.state.id)

    def forget_oldest(self, most_members: int) -> None:
        """Keep at most `MOST_CLOSED` closed problems, with at most `most_members` sources between them."""
        closed = [self.by_id[key] for key in reversed(self._states.rows) if self.by_id[key].closed]
        for kept, problem in enumerate(closed):
            most_members -= len(problem.members)
            if kept >= MOST_CLOSED or (kept and most_members < 0):
                self._forget(problem)

    def forget_cleared(self, problem: Problem, most: int) -> None:
        """Sources may come and go while a problem stays open. Past `most` clear ones, the older half goes."""
        if len(problem.members) - len(problem.active) > most:
            cleared = sorted((m.last, name) for name, m in problem.members.items() if not m.parts)
            for _, source in cleared[: len(cleared) // 2]:
                self._forget_member(problem, source)

    def _index(self, problem: Problem, subjects: set[str]) -> None:
        key, fleet = problem.state.id, problem.state.fleet
        for name in subjects - problem.indexed:
            self._by_type[fleet, name].add(key)
        for name in problem.indexed - subjects:
            self._by_type[fleet, name].remove(key)
            if not self._by_type[fleet, name]:
                del self._by_type[fleet, name]
        problem.indexed = subjects
        is_narrow = subjects and min(len(problem.state.name.types), len(problem.state.whole.types)) < 2
        (self._of_one_type.add if is_narrow else self._of_one_type.discard)(key)

    def _forget(self, problem: Problem) -> None:
        key = problem.state.id
        del self.by_id[key]
        self._states.remove(key)
        self.changed.add(key)
        for source in list(problem.members):
            self._forget_member(problem, source)
        self._index(problem, set())

    def _forget_member(self, problem: Problem, source: str) -> None:
        problem.drop_member(source)
        self._by_source[key := (problem.state.fleet, source)].discard(problem.state.id)
        if not self._by_source[key]:
            del self._by_source[key]
