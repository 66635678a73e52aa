"""Gives each incident to a problem.

A source reports each firing incident at least once a period. One that has no problem yet is judged again at
each report, so an incident can be made to wait without any timer. The rules, in order:

1. It gets none if its chain is accepted, or is what its siblings do as a routine.
2. It joins a problem of the same fault that goes on.
3. It waits if it may yet turn out to belong to an open problem, or to one that has just closed.
4. Otherwise it opens a problem.
"""

from collections.abc import Iterator

from pfse.steps import Steps
from stream_app.engine.analysers.alerts.incidents import RECURRENCE
from stream_app.engine.config import EngineConfig
from stream_app.fleet.evidence.siblings import Siblings
from stream_app.fleet.forms import is_same_fault
from stream_app.fleet.problems.index import Problems
from stream_app.fleet.problems.problem import POOLED, Problem, ShownSource
from stream_app.model.summaries import IncidentSummary

#: A problem on this many sources is widespread. When it returns, it is expected on other sources too.
_WIDESPREAD = 3


class IncidentRule:
    """The rule for summaries of incidents."""

    def __init__(self, config: EngineConfig, problems: Problems, siblings: Siblings) -> None:
        self._config, self._settings = config, config.settings
        self._problems, self._siblings = problems, siblings

    def apply(self, summary: IncidentSummary) -> Iterator[Problem]:
        problem = self._problems.of_incident(summary.incident)
        if problem is None and summary.cause is None and not summary.recurred:
            problem = self._problem_for(summary)
        if problem is None:
            return
        if summary.cause is not None:
            problem.state.last = max(problem.state.last, summary.finding.last)
            problem.clear(summary.source, summary.incident, summary.time, summary.cause)
        else:
            problem.report(summary.source, summary.incident, summary.finding, summary.time, summary.text)
            self._problems.add_incident(problem, summary.source, summary.incident)
            problem.add_form(_whole(summary))
            if problem.state.reason == POOLED:
                problem.state.reason, problem.state.broken_routine = (
                    summary.finding.reason,
                    bool(summary.finding.routine),
                )
        yield problem

    def _problem_for(self, summary: IncidentSummary) -> Problem | None:
        """The problem of an incident that has none yet. With None, it is judged again at its next summary."""
        if self._config.mutes.accepts(summary.fleet, summary.source, summary.finding.steps):
            return None
        if self._siblings.excuse(summary):
            return None
        related = [
            p
            for p in self._problems.with_type(summary.fleet, summary.finding.whole.types)
            if self._is_akin(summary, p)
        ]
        same = [problem for problem in related if self._has_same_chain(summary, problem)]
        for problem in sorted(same, key=lambda each: each.closed):
            if self._goes_on(summary, problem):
                return problem
        if any(self._may_grow_into(summary, problem) for problem in related):
            return None
        if any(self._may_be_told_already(summary, problem) for problem in same):
            return None
        example = ShownSource(summary.source, summary.finding, summary.text)
        return self._problems.create(summary.fleet, summary.finding.reason, summary.time, example)

    def _is_akin(self, summary: IncidentSummary, problem: Problem) -> bool:
        """Whether the incident is of a kind that can belong to the problem.

        A broken routine has the same types as other faults of that routine, but is a fault of its own. It is
        taken for the same fault only if both are spreading at the same time.
        """
        state = problem.state
        if summary.finding.reason == state.reason or not (summary.finding.routine or state.broken_routine):
            return True
        return abs(summary.started - state.last_joined) <= self._settings.window

    def _has_same_chain(self, summary: IncidentSummary, problem: Problem) -> bool:
        """Whether the incident's fullest form matches the problem.

        Its shorter name counts too once it is a period old. By then, a further step that has not become
        frequent was probably chance.
        """
        if is_same_fault(_whole(summary), problem.state.whole):
            return True
        is_young = summary.time < summary.started + self._config.cadence.period
        return not is_young and problem.matches(summary.finding.steps)

    def _goes_on(self, summary: IncidentSummary, problem: Problem) -> bool:
        """Whether the problem was going on when the incident began, or is coming back with it."""
        state = problem.state
        if not problem.closed:
            # A problem that is clear may stay open for a while in a backlog. It takes no incident that began
            # long after it was clear.
            return state.cleared is None or summary.started <= state.cleared + self._settings.window
        return bool(problem.active) and self._takes_newcomers(problem)

    def _takes_newcomers(self, problem: Problem) -> bool:
        """A widespread fault seldom returns on just the same sources. On twice as many it is a new one."""
        record = problem.state.record
        known = record.source_count if record and problem.state.cause != "accepted" else 0
        return known >= _WIDESPREAD and len(problem.members) + 1 < 2 * known

    def _may_grow_into(self, summary: IncidentSummary, problem: Problem) -> bool:
        """Whether a new incident should wait a period, to see if it is a form of an open problem.

        When A → B → C hits many sources, one may know only A → B at first, and another only B → C. And a
        source that takes A → B → X for the whole chain may have seen X by chance.
        """
        period = self._config.cadence.period
        if problem.closed or summary.time >= summary.started + period:
            return False
        as_new = abs(problem.state.started - summary.started) <= 2 * period
        return problem.matches(summary.finding.steps) or (as_new and len(_whole(summary).types) <= 2)

    def _may_be_told_already(self, summary: IncidentSummary, problem: Problem) -> bool:
        """Whether an incident should wait, because a closed problem may have told of it already."""
        state, window = problem.state, self._settings.window
        if not problem.closed or state.cause == "accepted":
            return False
        if state.started - window <= summary.started < state.time and state.cleared is not None:
            # A slow partition reports what has been published already. It opens a problem only if it lasts.
            return summary.time <= state.cleared + window
        lately = abs(summary.started - state.last) <= RECURRENCE
        return lately and self._takes_newcomers(problem) and summary.time < summary.started + window // 2


def _whole(summary: IncidentSummary) -> Steps:
    """The fullest chain that an incident may turn out to be, or what is left of a broken routine."""
    return summary.finding.steps if summary.finding.routine else summary.finding.whole
