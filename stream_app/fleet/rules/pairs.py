"""Opens a problem for a chain that is too rare on each source to alert, but is an anomaly in the fleet.

Such a problem *watches* the pairs that opened it. Each later sighting of one makes its source a part of
the problem. No source will say that it is over, so the stage has it reviewed once a period.
"""

from collections.abc import Iterator, Set

from pfse.steps import Steps
from stream_app.fleet.evidence import pooling
from stream_app.fleet.evidence.history import SLOTS, Anomaly
from stream_app.fleet.problems.members import POOLED
from stream_app.fleet.problems.problem import Problem
from stream_app.fleet.problems.state import ShownSource, WatchedPair
from stream_app.fleet.rules.base import FleetRule
from stream_app.model.findings import Finding
from stream_app.model.summaries import PairSummary, Sighting


class PairRule(FleetRule):
    """The rule for summaries of pairs."""

    def apply(self, summary: PairSummary, born: int | None) -> Iterator[Problem]:
        """`born` is when the fleet began, if that is known yet."""
        fleet, notable = summary.fleet, self.history.add(summary)
        for sighting in summary.sightings:
            pair = sighting.first, sighting.second
            if watcher := self.problems.watching(fleet, pair):
                yield from self._follow(summary, sighting, *watcher)
            elif born is not None and sighting in notable:
                routine = self.siblings.is_routine(fleet, None, Steps.of(pair))
                if not routine and (anomaly := self.history.judge(fleet, pair, summary.start, born)):
                    yield from self._pool(summary, anomaly)

    def review(self, problem: Problem, time: int) -> None:
        """Clear the sources whose sightings are too old, and all of them once no pair is widespread."""
        state = problem.state
        high = [w for w in state.watches if self.history.is_high(state.fleet, w.pair, time, w.usual)]
        self.problems.watch(problem, high)
        oldest = time - SLOTS * self.history.slot_length
        for source, member in list(problem.active.items()):
            if POOLED in member.parts and (not high or member.last < oldest):
                problem.clear(source, POOLED, "stopped")

    def drop_accepted(self, problem: Problem) -> None:
        """Stop watching the pairs that are accepted, and clear the sources that have only shown those."""
        state, covers = problem.state, self.config.mutes.accepts
        kept = [each for each in state.watches if not covers(state.fleet, None, Steps.of(each.pair))]
        self.problems.watch(problem, kept)
        for source, member in list(problem.active.items()):
            if covers(state.fleet, source, member.form):
                problem.clear(source, POOLED, "accepted")

    def _follow(
        self, summary: PairSummary, seed: Sighting, problem: Problem, watch: WatchedPair
    ) -> list[Problem]:
        """Count a sighting of a watched pair, if enough of the chain came with it."""
        steps = pooling.steps_in(seed)
        for other in summary.sightings:
            pooling.extend(steps, seed, other)
        finding = pooling.finding_of(watch.form, steps)
        return (
            [problem] if finding and problem.sight(summary.source, finding, summary.time, self.window) else []
        )

    def _pool(self, summary: PairSummary, anomaly: Anomaly) -> Iterator[Problem]:
        """A pair is an anomaly. Grow it into a chain, and give its sources to a problem."""
        fleet, time, history = summary.fleet, summary.time, self.history
        if self.config.mutes.accepts(fleet, None, Steps.of(anomaly.pair)):
            return
        last_sightings = history.last_sightings(fleet, anomaly.pair, summary.start)
        if self._is_side_effect(fleet, Steps.of(anomaly.pair), last_sightings.keys()):
            return
        most_steps = self.config.alerts.most_steps
        form, seen = pooling.grow(last_sightings, history.neighbours(fleet, anomaly.pair), most_steps)
        findings = {
            source: finding for source, steps in seen.items() if (finding := pooling.finding_of(form, steps))
        }
        if not findings:
            return
        problem = self._pooled_problem(fleet, form, findings, time)
        if problem is None:
            same = self.problems.matching(fleet, form)
            if any(each.has_told_of(findings, time, time, self.window) for each in same):
                return
            source = max(findings, key=lambda name: (len(findings[name].examples), findings[name].last))
            problem = self.problems.create(fleet, POOLED, time, ShownSource(source, findings[source]))
        if problem.state.reason == POOLED:
            problem.state.p_value = min(anomaly.p_value, problem.state.p_value or 1.0)
        self.problems.watch(problem, [*problem.state.watches, WatchedPair(anomaly.pair, form, anomaly.usual)])
        history.is_high(fleet, anomaly.pair, summary.start, anomaly.usual)
        for source in sorted(findings, key=lambda name: findings[name].first):
            problem.sight(source, findings[source], time, self.window)
        yield problem

    def _is_side_effect(self, fleet: str, pair: Steps, sources: Set[str]) -> bool:
        """Whether most of these sources have an incident with one of the pair's types, but not the pair."""
        for problem in self.problems.with_type(fleet, pair.episode):
            alerting = [name for name in sources if name in problem.active and problem.active[name].incident]
            if 2 * len(alerting) > len(sources) and not problem.matches(pair):
                return True
        return False

    def _pooled_problem(
        self, fleet: str, form: Steps, findings: dict[str, Finding], time: int
    ) -> Problem | None:
        """The problem that a pooled chain belongs to, if there is one.

        That is an open problem of the same chain. Failing that, it is a pooled problem that most of these
        sources showed at the same moments, as another piece of the chain.
        """
        if same := self.open_problem(fleet, form, time):
            return same
        for problem in self.problems.watchers(fleet):
            shared = findings.keys() & problem.active.keys()
            near = (
                abs(problem.active[s].last - findings[s].last) <= self.config.cadence.period // 5
                for s in shared
            )
            if 2 * sum(near) >= len(findings):
                return problem
        return None
