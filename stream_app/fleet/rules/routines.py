"""Opens a problem for a routine that a source has had from the start, and that its siblings lack.

The source itself raises no alert, since it has learned the chain as normal. So it is part of the problem for
as long as its summaries show the routine running.
"""

from collections.abc import Iterator
from itertools import pairwise

from stream_app.engine.config import EngineConfig
from stream_app.fleet.evidence.history import FleetHistory
from stream_app.fleet.evidence.siblings import Siblings
from stream_app.fleet.forms import Form
from stream_app.fleet.problems.index import Problems
from stream_app.fleet.problems.problem import UNLIKE_SIBLINGS, Problem, ShownSource
from stream_app.model.summaries import ChainFigures, RoutineSummary


class RoutineRule:
    """The rule for summaries of routines."""

    def __init__(
        self, config: EngineConfig, problems: Problems, siblings: Siblings, history: FleetHistory
    ) -> None:
        self._config, self._settings = config, config.settings
        self._problems, self._siblings, self._history = problems, siblings, history

    def apply(self, summary: RoutineSummary) -> Iterator[Problem]:
        fleet, time = summary.fleet, summary.time
        running = [each for each in summary.from_warm_up if self._is_running(each)]
        for problem in self._problems.of_odd_source(fleet, summary.source):
            form = problem.members[summary.source].form
            finding = next((each for each in running if form.matches(Form.of(each))), None)
            if finding is None or self._config.accepted.covers(fleet, summary.source, finding.episode):
                problem.clear(summary.source, UNLIKE_SIBLINGS, time, "stopped")
            else:
                problem.report(summary.source, UNLIKE_SIBLINGS, finding, time)
            yield problem
        for source, finding in self._siblings.note(summary):
            if self._is_suspect(fleet, source, finding, time):
                self._siblings.mark_odd(fleet, source, finding.episode)
                problem = self._open_problem(fleet, Form.of(finding)) or self._problems.create(
                    fleet, UNLIKE_SIBLINGS, time, ShownSource(source, finding)
                )
                problem.report(source, UNLIKE_SIBLINGS, finding, time)
                self._problems.add_odd_source(problem, source)
                yield problem

    def drop_accepted(self, problem: Problem) -> None:
        """Clear the sources whose odd routine is accepted. It is odd again when the acceptance ends."""
        state = problem.state
        for source, member in list(problem.members.items()):
            if member.odd and self._config.accepted.covers(state.fleet, source, member.form.episode):
                problem.clear(source, UNLIKE_SIBLINGS, state.time, "accepted")
                self._siblings.mark_odd(state.fleet, source, member.form.episode, False)
                problem.forget_odd(source)

    def _open_problem(self, fleet: str, form: Form) -> Problem | None:
        return next((each for each in self._problems.matching(fleet, form) if not each.closed), None)

    def _is_suspect(self, fleet: str, source: str, routine: ChainFigures, time: int) -> bool:
        """Whether an odd routine runs often enough to alert, and siblings do not just have it more rarely."""
        accepted = self._config.accepted.covers(fleet, source, routine.episode)
        if accepted or routine.count < self._settings.alert_count:
            return False
        return not all(self._history.is_shared(fleet, link, time) for link in pairwise(routine.episode))

    def _is_running(self, routine: ChainFigures) -> bool:
        return 2 * routine.count >= self._settings.alert_count
