"""Opens a problem for a routine that a source has had from the start, and that its siblings lack.

The source itself raises no alert, since it has learned the chain as normal. So it is part of the problem for
as long as its summaries show the routine running.
"""

from collections.abc import Iterator
from itertools import pairwise

from stream_app.fleet.forms import is_same_fault
from stream_app.fleet.problems.damping import goes_on
from stream_app.fleet.problems.members import UNLIKE_SIBLINGS
from stream_app.fleet.problems.problem import Problem
from stream_app.fleet.problems.state import ShownSource
from stream_app.fleet.rules.base import FleetRule
from stream_app.model.findings import Finding
from stream_app.model.summaries import RoutineSummary


class RoutineRule(FleetRule):
    """The rule for summaries of routines."""

    def apply(self, summary: RoutineSummary) -> Iterator[Problem]:
        fleet, time = summary.fleet, summary.time
        running = [each for each in summary.from_warm_up if self._is_running(each)]
        for problem in self.problems.of_source(fleet, summary.source):
            if not problem.members[summary.source].odd:
                continue
            form = problem.members[summary.source].form
            finding = next((each for each in running if is_same_fault(form, each.steps)), None)
            if finding is None or self.config.mutes.accepts(fleet, summary.source, finding.steps):
                problem.clear(summary.source, UNLIKE_SIBLINGS, "stopped")
                yield from () if problem.closed else [problem]
            elif goes_on(problem, time, self.config):
                problem.report(summary.source, UNLIKE_SIBLINGS, finding, time, self.window)
                yield problem
            else:
                problem.forget_odd(summary.source)
                yield self._join(fleet, summary.source, finding, time)
        for source, finding in self.siblings.note(summary):
            if self._is_suspect(fleet, source, finding, time):
                self.siblings.mark_odd(fleet, source, finding.steps.episode)
                yield self._join(fleet, source, finding, time)

    def drop_accepted(self, problem: Problem) -> None:
        """Clear the sources whose odd routine is accepted. They are reported again if the acceptance ends."""
        state = problem.state
        for source, member in list(problem.members.items()):
            if member.odd and self.config.mutes.accepts(state.fleet, source, member.form):
                problem.clear(source, UNLIKE_SIBLINGS, "accepted")
                self.siblings.mark_odd(state.fleet, source, member.form.episode, False)
                problem.forget_odd(source)

    def _join(self, fleet: str, source: str, finding: Finding, time: int) -> Problem:
        """Make the source part of the open problem of that routine, or of a new one."""
        problem = self.open_problem(fleet, finding.steps, time)
        problem = problem or self.problems.create(fleet, UNLIKE_SIBLINGS, time, ShownSource(source, finding))
        problem.report(source, UNLIKE_SIBLINGS, finding, time, self.window)
        return problem

    def _is_suspect(self, fleet: str, source: str, routine: Finding, time: int) -> bool:
        """Whether an odd routine runs often enough to alert, and siblings do not just have it more rarely."""
        accepted = self.config.mutes.accepts(fleet, source, routine.steps)
        if accepted or routine.count < self.config.settings.alert_count:
            return False
        return not all(self.history.is_shared(fleet, pair, time) for pair in pairwise(routine.steps.episode))

    def _is_running(self, routine: Finding) -> bool:
        return 2 * routine.count >= self.config.settings.alert_count
