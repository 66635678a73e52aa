"""Which problem a summary belongs to, and when it opens one.

| Summary | It joins | Or else it opens a problem, unless |
| --- | --- | --- |
| An incident | The open problem that has a form of its chain | Siblings have the chain as a routine |
| A recurrence | The problem that its incident belonged to | It never opens one |
| An odd routine | The open problem that has a form of its chain | It is accepted |
| A sighting | The problem that watches its link | The link is no news, or has only come back |

Nothing here publishes. Each call returns the problems that it has changed.
"""

from collections.abc import Iterator

from stream_app.engine.analysers.alerts.thresholds import RECURRENCE
from stream_app.engine.config import EngineConfig
from stream_app.fleet import pooling
from stream_app.fleet.forms import Form
from stream_app.fleet.history import SLOTS, FleetHistory, News
from stream_app.fleet.problem import POOLED, UNLIKE_SIBLINGS, Example, Problem, Watch
from stream_app.fleet.problems import Problems
from stream_app.fleet.siblings import Siblings
from stream_app.model.summaries import (
    Finding,
    IncidentSummary,
    LinkSummary,
    RoutineSummary,
    Sighting,
)


class Rules:
    def __init__(self, config: EngineConfig, problems: Problems, siblings: Siblings, history: FleetHistory):
        self._config, self._settings, self._cadence = config, config.settings, config.cadence
        self._problems, self._siblings, self._history = problems, siblings, history

    def on_incident(self, summary: IncidentSummary) -> Iterator[Problem]:
        problem = self._problems.of_incident(summary.incident)
        if problem is None and summary.cause is None and not summary.recurred:
            problem = self._problem_for(summary)
        if problem is None:
            return
        if summary.cause is not None:
            problem.state.last = max(problem.state.last, summary.finding.last)
            problem.clear(summary.source, summary.incident, summary.time, summary.cause)
        else:
            self._problems.add_incident(problem, summary.incident)
            problem.report(summary.source, summary.incident, summary.finding, summary.time, summary.text)
            problem.add_form(Form(summary.whole, summary.finding.together))
            if problem.state.reason == POOLED:
                problem.state.reason = summary.reason
        yield problem

    def on_routines(self, summary: RoutineSummary) -> Iterator[Problem]:
        fleet, time = summary.fleet, summary.time
        running = [each for each in summary.from_warm_up if self._is_running(each)]
        for problem in self._problems.of_odd_source(fleet, summary.source):
            form = problem.members[summary.source].form
            finding = next((each for each in running if form.matches(_form(each))), None)
            if finding is None or self._config.accepted.covers(fleet, summary.source, finding.episode):
                problem.clear(summary.source, UNLIKE_SIBLINGS, time, "stopped")
            else:
                problem.report(summary.source, UNLIKE_SIBLINGS, finding, time)
            yield problem
        for source, finding in self._siblings.note(summary):
            if self._is_running(finding) and not self._config.accepted.covers(fleet, source, finding.episode):
                self._siblings.mark_odd(fleet, source, finding.episode)
                problem = self._open_problem(fleet, _form(finding)) or self._problems.create(
                    fleet, UNLIKE_SIBLINGS, time, Example(source, finding)
                )
                problem.report(source, UNLIKE_SIBLINGS, finding, time)
                self._problems.add_odd_source(problem, source)
                yield problem

    def on_links(self, summary: LinkSummary, born: int) -> Iterator[Problem]:
        fleet, notable = summary.fleet, self._history.add(summary)
        for sighting in summary.sightings:
            link = Form((sighting.first, sighting.second))
            if watcher := self._problems.watching(fleet, (sighting.first, sighting.second)):
                yield from self._follow(summary, sighting, *watcher)
            elif sighting in notable and not self._siblings.is_routine(fleet, None, link):
                news = self._history.judge(fleet, (sighting.first, sighting.second), summary.start, born)
                if news is not None:
                    yield from self._pool(summary, news)

    def review(self, problem: Problem, time: int) -> None:
        """Clear the sources whose sightings are too old, and all of them once no link is high any more."""
        state = problem.state
        high = [w for w in state.watches if self._history.is_high(state.fleet, w.link, time, w.usual)]
        self._problems.watch(problem, high)
        oldest = time - SLOTS * self._history.slot_length
        for source, member in list(problem.active.items()):
            if POOLED in member.parts and (not high or member.last < oldest):
                problem.clear(source, POOLED, time, "stopped")
            else:
                problem.recount(source, time - self._settings.window)
        if problem.active:
            state.time = max(state.time, time)

    def apply_accepted(self, problem: Problem) -> None:
        """Clear the accepted parts that are no incident. Their sources resolve those that are."""
        state, covers = problem.state, self._config.accepted.covers
        self._problems.watch(problem, [w for w in state.watches if not covers(state.fleet, None, w.link)])
        for source, member in list(problem.members.items()):
            if covers(state.fleet, source, member.form.episode):
                for part in (POOLED, UNLIKE_SIBLINGS):
                    problem.clear(source, part, state.time, "accepted")
                if member.odd:
                    # It is odd again when the acceptance ends.
                    self._siblings.mark_odd(state.fleet, source, member.form.episode, False)
                    problem.forget_odd(source)

    def _problem_for(self, summary: IncidentSummary) -> Problem | None:
        fleet, form, window = summary.fleet, _form(summary.finding), self._settings.window
        if self._config.accepted.covers(fleet, summary.source, form.episode):
            return None
        if summary.reason == "new" and self._siblings.is_routine(fleet, summary.source, form):
            return None
        for problem in self._problems.matching(fleet, form, Form(summary.whole, form.together)):
            state = problem.state
            if not problem.closed:
                # One that waits to close, as in a backlog, may have been over long before this began.
                if state.cleared is None or summary.started <= state.cleared + window:
                    return problem
            elif state.cause != "accepted" and state.started - window <= summary.started < state.time:
                # A slow partition reports what has been published already. It is news only if it lasts.
                lasts = state.cleared is None or summary.time > state.cleared + window
                if not lasts:
                    return None
        if self._may_be_a_piece(summary):
            return None
        example = Example(summary.source, summary.finding, summary.text)
        return self._problems.create(fleet, summary.reason, summary.time, example)

    def _may_be_a_piece(self, summary: IncidentSummary) -> bool:
        """Whether a new incident should wait a period, to see if it grows into a problem that is as new.

        When A → B → C hits many sources, one may know only A → B at first, and another only B → C.
        """
        period = self._cadence.period
        if summary.time >= summary.started + period or len(set(summary.whole)) > 2:
            return False
        related = self._problems.with_type(summary.fleet, summary.whole)
        return any(not p.closed and abs(p.state.started - summary.started) <= 2 * period for p in related)

    def _open_problem(self, fleet: str, form: Form) -> Problem | None:
        return next((each for each in self._problems.matching(fleet, form) if not each.closed), None)

    def _is_running(self, routine: Finding) -> bool:
        return 2 * routine.count >= self._settings.alert_count

    def _follow(self, summary: LinkSummary, seed: Sighting, problem: Problem, watch: Watch) -> list[Problem]:
        steps = pooling.steps_in(seed)
        for other in summary.sightings:
            pooling.extend(steps, seed, other)
        finding = pooling.finding_of(watch.form, steps, seed.count)
        return [problem] if finding and problem.sight(summary.source, finding, summary.time) else []

    def _pool(self, summary: LinkSummary, news: News) -> Iterator[Problem]:
        """A link is news. Give its chain and its witnesses to a problem."""
        fleet, time, history = summary.fleet, summary.time, self._history
        if self._config.accepted.covers(fleet, None, news.link):
            return
        witnesses = history.witnesses(fleet, news.link, summary.start)
        most_steps = self._config.alerts.most_steps
        form, seen = pooling.grow(witnesses, history.neighbours(fleet, news.link), most_steps)
        findings = {
            source: finding
            for source, steps in seen.items()
            if (finding := pooling.finding_of(form, steps, witnesses[source].sighting.count))
        }
        if not findings:
            return
        problem = self._pooled_problem(fleet, form, findings, time)
        if problem is None:
            source = max(findings, key=lambda name: (len(findings[name].occurrences), findings[name].last))
            problem = self._problems.create(fleet, POOLED, time, Example(source, findings[source]))
        if problem.state.reason == POOLED:
            problem.state.p_value = min(news.p_value, problem.state.p_value or 1.0)
        self._problems.watch(problem, [*problem.state.watches, Watch(news.link, form, news.usual)])
        history.is_high(fleet, news.link, summary.start, news.usual)
        for source in sorted(findings, key=lambda name: findings[name].first):
            problem.sight(source, findings[source], time)
        yield problem

    def _pooled_problem(
        self, fleet: str, form: Form, findings: dict[str, Finding], time: int
    ) -> Problem | None:
        """The problem of that chain, if open or lately as widespread, or else one of the same moments."""
        for problem in self._problems.matching(fleet, form)[::-1]:
            state, widespread = problem.state, len(problem.members) >= self._settings.alert_count
            lately = abs(time - state.last) <= RECURRENCE and state.cause != "accepted"
            if not problem.closed or (widespread and lately):
                return problem
        for problem in self._problems.watchers(fleet):
            shared = findings.keys() & problem.active.keys()
            near = (
                abs(problem.active[s].last - findings[s].last) <= self._cadence.period // 5 for s in shared
            )
            if 2 * sum(near) >= len(findings):
                return problem
        return None


def _form(finding: Finding) -> Form:
    return Form(finding.episode, finding.together)
