"""Gives each incident to a problem.

A source reports each firing incident at least once a period. One that has no problem yet is judged again at
each report, so an incident can be made to wait without any timer. The rules, in order:

1. It gets none if it is accepted, or if its chain is what its siblings do as a routine.
2. It joins an open problem of the same fault that has just spread.
3. It gets none if its types are usual in the fleet, or if it is pending and the fleet does not bear it out.
4. It joins any open problem of the same fault. A stop also joins one that led up to it.
5. It waits if it may yet turn out to belong to an open problem, or is a late report of a closed one.
6. Otherwise it opens a problem. So does an incident that recurs after its problem has closed.
"""

from collections.abc import Iterator

from pfse.rarity import RARE_EVIDENCE
from pfse.steps import Steps
from stream_app.fleet.forms import is_same_fault
from stream_app.fleet.problems.damping import goes_on
from stream_app.fleet.problems.problem import Problem
from stream_app.fleet.problems.state import ShownSource
from stream_app.fleet.rules.base import FleetRule
from stream_app.model.findings import EXCURSION, RARE, SILENCES, WHOLE_SOURCE
from stream_app.model.summaries import IncidentSummary


class IncidentRule(FleetRule):
    """The rule for summaries of incidents."""

    def apply(self, summary: IncidentSummary) -> Iterator[Problem]:
        finding, by_incident = summary.finding, self.problems.by_incident
        if summary.cause is not None:
            if problem := by_incident.pop(summary.incident, None):
                problem.end(
                    summary.source, summary.incident, finding, summary.cause, summary.time, self.window
                )
                yield problem
            return
        if (problem := by_incident.get(summary.incident)) and self._is_another_chain(summary, problem):
            by_incident.pop(summary.incident).clear(summary.source, summary.incident, "stopped")
            yield problem
        if problem := by_incident.get(summary.incident) or self._problem_for(summary):
            by_incident[summary.incident] = problem
            problem.report(summary.source, summary.incident, finding, summary.time, self.window, summary.text)
            problem.add_form(_whole(summary), finding.rank)
            yield problem

    def _problem_for(self, summary: IncidentSummary) -> Problem | None:
        """The problem of an incident that has none yet. With None, it is judged again at its next summary."""
        finding, mutes = summary.finding, self.config.mutes
        if mutes.cause_of(summary.fleet, summary.source, finding) or self.siblings.excuse(summary):
            return None
        names = [WHOLE_SOURCE] if finding.is_of_whole_source else finding.whole.types
        shared = min(len(names), len(finding.steps.types), len(_whole(summary).types))
        related = [p for p in self.problems.near(summary.fleet, names, shared) if self._is_akin(summary, p)]
        same = [problem for problem in related if self._has_same_chain(summary, problem)]
        joined = next((each for each in same if goes_on(each, summary.fired, self.config)), None)
        if not (self._is_borne_out(summary) or (joined and self._is_spreading(summary, joined))):
            return None
        if joined is None and finding.reason in SILENCES:
            joined = self._lead_up(summary)
        if joined:
            return joined
        # A pair may grow into any chain that has one of its types.
        others = self.problems.with_type(summary.fleet, names) if len(_whole(summary).types) <= 2 else related
        if any(self._may_grow_into(summary, each) and self._is_akin(summary, each) for each in others):
            return None
        if any(each.has_told_of([summary.source], summary.fired, summary.time, self.window) for each in same):
            return None
        example = ShownSource(summary.source, summary.finding, summary.text)
        return self.problems.create(summary.fleet, summary.finding.reason, summary.time, example)

    def _is_another_chain(self, summary: IncidentSummary, problem: Problem) -> bool:
        """Whether an incident that joined as no chain has turned out to be another than its problem's.

        Two faults that begin together are one finding of rare types, until each has come often enough. And a
        chain with none of a problem's rare types only happened to begin with them.
        """
        state, finding = problem.state, summary.finding
        if finding.rank or summary.incident not in problem.members[summary.source].unnamed:
            return False
        if state.rank:
            return state.reason in (RARE, EXCURSION) and finding.whole.types.isdisjoint(problem.subjects())
        return not self._has_same_chain(summary, problem)

    def _is_borne_out(self, summary: IncidentSummary) -> bool:
        """Whether the fleet's past agrees. It takes more to confirm a pending finding than to excuse one."""
        finding = summary.finding
        if finding.reason == RARE:
            return self.rarity.evidence(summary) >= (RARE_EVIDENCE if finding.pending else 0.0)
        return not finding.pending or (finding.reason in SILENCES and self.pulses.stops_alone(summary))

    def _lead_up(self, summary: IncidentSummary) -> Problem | None:
        """The open problem of rare types or a flood that this source alone had just before it stopped."""
        stopped, near = summary.finding.first, self.window // 2
        own = (e for e in self.problems.by_incident.values() if e.members.keys() == {summary.source})
        before = (
            e for e in own if e.state.rank > summary.finding.rank and abs(stopped - e.state.last) <= near
        )
        return min(before, key=lambda each: each.state.id, default=None)

    def _is_spreading(self, summary: IncidentSummary, problem: Problem) -> bool:
        return abs(summary.fired - problem.state.last_joined) <= self.window

    def _is_akin(self, summary: IncidentSummary, problem: Problem) -> bool:
        """Whether the incident is of a kind that can belong to the problem.

        A broken routine has the same types as other faults of that routine, but is a fault of its own. It is
        taken for the same fault only if both are spreading at the same time. So are the silences or floods of
        whole sources, which have no types to go by.
        """
        state, finding = problem.state, summary.finding
        if finding.is_of_whole_source:
            is_same_time = summary.source in problem.members or self._is_spreading(summary, problem)
            return finding.reason == state.reason and is_same_time
        if finding.reason == state.reason or not (finding.routine or state.broken_routine):
            return True
        return self._is_spreading(summary, problem)

    def _has_same_chain(self, summary: IncidentSummary, problem: Problem) -> bool:
        """Whether the incident's fullest form matches the problem.

        Its shorter name counts too once it is a period old. By then, a further step that has not become
        frequent was probably chance.
        """
        if summary.finding.is_of_whole_source or is_same_fault(_whole(summary), problem.state.whole):
            return True
        is_young = abs(summary.time - summary.fired) < self.config.cadence.period
        return not is_young and problem.matches(summary.finding.steps)

    def _may_grow_into(self, summary: IncidentSummary, problem: Problem) -> bool:
        """Whether a new incident should wait a period, to see if it is a form of an open problem.

        When A → B → C hits many sources, one may know only A → B at first, and another only B → C. And a
        source that takes A → B → X for the whole chain may have seen X by chance.
        """
        period = self.config.cadence.period
        if problem.closed or abs(summary.time - summary.fired) >= period:
            return False
        as_new = abs(problem.state.started - summary.fired) <= 2 * period
        return problem.matches(summary.finding.steps) or (as_new and len(_whole(summary).types) <= 2)


def _whole(summary: IncidentSummary) -> Steps:
    """The fullest chain that an incident may turn out to be, or what is left of a broken routine."""
    return summary.finding.steps if summary.finding.routine else summary.finding.whole
