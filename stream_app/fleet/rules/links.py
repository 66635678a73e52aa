"""Opens a problem for a chain that is too rare on each source to alert, and is news in the fleet.

Such a problem *watches* the links that made it news. Each later sighting of one makes its source a part of
the problem. No source will say that it is over, so the stage has it reviewed once a period.
"""

from collections.abc import Iterator, Set

from stream_app.engine.analysers.alerts.thresholds import RECURRENCE
from stream_app.engine.config import EngineConfig
from stream_app.fleet.evidence import pooling
from stream_app.fleet.evidence.history import SLOTS, FleetHistory, News
from stream_app.fleet.evidence.siblings import Siblings
from stream_app.fleet.forms import Form
from stream_app.fleet.problems.index import Problems
from stream_app.fleet.problems.problem import POOLED, Problem, ShownSource, WatchedLink
from stream_app.model.summaries import ChainFigures, LinkSummary, Sighting


class LinkRule:
    """The rule for summaries of links."""

    def __init__(
        self, config: EngineConfig, problems: Problems, siblings: Siblings, history: FleetHistory
    ) -> None:
        self._config, self._settings = config, config.settings
        self._problems, self._siblings, self._history = problems, siblings, history

    def apply(self, summary: LinkSummary, born: int) -> Iterator[Problem]:
        """`born` is the time of the fleet's first event."""
        fleet, notable = summary.fleet, self._history.add(summary)
        for sighting in summary.sightings:
            link = sighting.first, sighting.second
            if watcher := self._problems.watching(fleet, link):
                yield from self._follow(summary, sighting, *watcher)
            elif sighting in notable and not self._siblings.is_routine(fleet, None, Form(link)):
                news = self._history.judge(fleet, link, summary.start, born)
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

    def drop_accepted(self, problem: Problem) -> None:
        """Stop watching the links that are accepted, and clear the sources that have only shown those."""
        state, covers = problem.state, self._config.accepted.covers
        self._problems.watch(problem, [w for w in state.watches if not covers(state.fleet, None, w.link)])
        for source, member in list(problem.active.items()):
            if covers(state.fleet, source, member.form.episode):
                problem.clear(source, POOLED, state.time, "accepted")

    def _follow(
        self, summary: LinkSummary, seed: Sighting, problem: Problem, watch: WatchedLink
    ) -> list[Problem]:
        """Count a sighting of a watched link, if enough of the chain came with it."""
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
        if self._is_side_effect(fleet, Form(news.link), witnesses.keys()):
            return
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
            problem = self._problems.create(fleet, POOLED, time, ShownSource(source, findings[source]))
        if problem.state.reason == POOLED:
            problem.state.p_value = min(news.p_value, problem.state.p_value or 1.0)
        self._problems.watch(problem, [*problem.state.watches, WatchedLink(news.link, form, news.usual)])
        history.is_high(fleet, news.link, summary.start, news.usual)
        for source in sorted(findings, key=lambda name: findings[name].first):
            problem.sight(source, findings[source], time)
        yield problem

    def _is_side_effect(self, fleet: str, link: Form, sources: Set[str]) -> bool:
        """Whether most of these sources have an incident with one of the link's types, but not the link."""
        for problem in self._problems.with_type(fleet, link.episode):
            alerting = [name for name in sources if name in problem.active and problem.active[name].incidents]
            if 2 * len(alerting) > len(sources) and not problem.matches(link):
                return True
        return False

    def _pooled_problem(
        self, fleet: str, form: Form, findings: dict[str, ChainFigures], time: int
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
                abs(problem.active[s].last - findings[s].last) <= self._config.cadence.period // 5
                for s in shared
            )
            if 2 * sum(near) >= len(findings):
                return problem
        return None
