"""The chain detector: when it searches, and how it follows the chains that are firing.

Each window with new events gets a quick pass at the fast time scales. Each review searches the whole log of
recent events, at all time scales up to an eighth of a window. A quick pass that finds a suspect link starts
such a search at once, so every alert rests on the same evidence.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from operator import sub

from pfse.chains import EventLog, LinkCandidate, find_candidates
from pfse.steps import Pair, Steps
from stream_app.engine.analysers.alerts.detectors.base import Detector, Look, Teaching
from stream_app.engine.analysers.alerts.detectors.chains.anomaly import TESTS
from stream_app.engine.analysers.alerts.detectors.chains.evidence import describe_links
from stream_app.engine.analysers.alerts.detectors.chains.finding import ChainFinding, neighbours, of_chains
from stream_app.engine.analysers.alerts.detectors.chains.history import Baseline, LinkHistory
from stream_app.engine.analysers.alerts.detectors.chains.link_cache import LinkCache
from stream_app.engine.analysers.alerts.detectors.chains.parameters import ChainParameters
from stream_app.engine.analysers.alerts.detectors.chains.search import LinkSearch
from stream_app.engine.analysers.alerts.incidents import Incident
from stream_app.engine.analysers.alerts.records import count_text
from stream_app.engine.analysers.alerts.rescaling import Rescaling
from stream_app.model.findings import Finding, Miss
from stream_app.model.text import chain_text, usual_text
from stream_app.settings import Settings


class ChainDetector(Detector[ChainParameters, dict[Pair, Baseline]]):
    """Its reasons are `new` and `rate`. Its state is the history of the source's links."""

    __slots__ = ()

    name = "chains"
    state_type = dict[Pair, Baseline]
    finding_type = ChainFinding

    @classmethod
    def parameters_for(cls, settings: Settings) -> ChainParameters:
        return ChainParameters.of(settings)

    def detect(self, look: Look) -> Iterable[Finding | Miss]:
        if look.review:
            return self._search(look)
        if not (look.incidents.firing or self._may_have_new_hit(look)):
            return ()
        cache, window, new_from = self.cache(look), look.window, _last_entered(look)
        if len(cache.log.times) and cache.log.times.item(-1) >= new_from and not look.warming_up:
            cache.candidates = cache.quick_candidates(cache.log, new_from)
        if cache.candidates and LinkSearch(look, cache).has_suspect():
            return self._search(look)
        firing = of_chains(look.incidents.on(window.timeline)) if look.incidents.firing else None
        return self._follow(cache, firing, regrow=False) if firing else ()

    def check(self, look: Look, incident: Incident[ChainFinding]) -> bool:
        """It goes on while one of its links has half of `alert_count` in hits, beyond chance and routine."""
        cache, finding, parameters = self.cache(look), incident.finding, self.parameters
        start = finding.stretch_start(cache)
        for candidate in finding.links[: 1 if finding.reason == "rate" else parameters.followed_links]:
            link = cache.link(candidate, start)
            # A routine may have the same link, and its hits must not keep the incident open.
            routine_excess = cache.history.usual(link.pair)
            if (
                2 * len(link.rows) >= cache.config.query.min_count
                and link.evidence >= parameters.link_evidence
                and link.excess(cache.log, start)
                >= parameters.calm * (finding.usual_excess or routine_excess)
            ):
                return True
        return False

    def describe(self, look: Look, incident: Incident[ChainFinding]) -> str:
        finding = incident.finding
        name = chain_text(finding.steps, look.config.descriptions)
        if incident.recurred and incident.record is None:
            name += " is back: it"
        occurred = "occurred together" if len(finding.steps) == 1 else "occurred"
        figures = finding.figures
        assert figures
        usual = usual_text(figures.count, figures.chance, figures.usual, finding.p_value)
        return f"{name} {occurred} {count_text(look.window, finding)}, {usual}"

    def close(self, look: Look, incident: Incident[ChainFinding]) -> str:
        finding = incident.finding
        finding.end(self.cache(look))
        name = chain_text(finding.steps, look.config.descriptions)
        ending = "has died down" if finding.reason == "new" else "is back near its usual rate"
        return f"{name} {ending}: it occurred {count_text(look.window, finding)}"

    def work(self, look: Look) -> int:
        return self.cache(look).work

    def rescale(self, rescaling: Rescaling) -> None:
        for pair, baseline in self.state.items():
            factor = rescaling.of(pair)
            baseline.usual, baseline.peak = baseline.usual * factor, baseline.peak * factor

    def learn(self, past: dict[Pair, Baseline], teaching: Teaching) -> None:
        for pair in sorted(past.keys() - teaching.firing):
            taught = past[pair]
            own = self.state.setdefault(pair, Baseline(0.0, 0.0, taught.since, taught.seen + teaching.shift))
            own.usual, own.peak = max(own.usual, taught.usual), max(own.peak, taught.usual)
            own.unconfirmed_since = None

    def explain(self, steps: Steps, now: int) -> Miss | None:
        usual = min(map(LinkHistory(self.state, self.parameters, now).usual, neighbours(steps)), default=0)
        rise = self.parameters.rise
        why = f"its usual pace is {usual:,.1f} a window, and a routine alerts from {rise:g} times that"
        return Miss(steps, steps, TESTS[:-1], TESTS[-1], 0.0, why) if usual else None

    def evidence(self, log: EventLog, steps: Steps) -> Iterable[str]:
        return describe_links(log, steps, self.parameters) if len(steps.episode) > 1 else ()

    def cache(self, look: Look, log: EventLog | None = None) -> LinkCache:
        """The links of `log`. Without one, those of this look's search, or else of the window alone."""
        if log or self.name not in look.scratch:
            window = look.window
            born = min(window.born, window.end - 1)
            log = log or (window.log if born <= window.start else EventLog(window.events, born, window.end))
            config, warm_up = look.config.alerts, look.warm_up
            warm_up_end = warm_up.end(window.end - 1, config) or warm_up.end(window.start, config)
            history = LinkHistory(self.state, self.parameters, window.end, warm_up.age, warm_up_end)
            look.scratch[self.name] = LinkCache(look, history, log)
        cache: LinkCache = look.scratch[self.name]
        return cache

    def _may_have_new_hit(self, look: Look) -> bool:
        """Whether a new event has another just before it. In most windows of a sparse source none has.

        The last event of the window before counts as new too, since its hit may have been no evidence yet.
        """
        window, times = look.window, look.window.events.times
        if len(times) < max(2 * look.config.alerts.query.min_count, 4):
            return False
        latest = times[-4:].tolist()
        if window.previous_end is None or latest[1] >= window.previous_end:
            return True
        latest = latest if latest[2] >= window.previous_end else latest[1:]
        return bool(min(map(sub, latest[1:], latest)) <= self.parameters.longest_fast_gap)

    def _search(self, look: Look) -> Iterator[Finding | Miss]:
        """Search the log of recent events, at all time scales."""
        cache = self.cache(look, look.recent.log(look.window))
        cache.candidates = self._candidates(look, cache.log)
        older = of_chains(look.incidents.firing)
        if cache.candidates:
            yield from LinkSearch(look, cache).run()
        yield from self._follow(cache, [e for e in older if e.timeline == look.window.timeline], regrow=True)
        if look.review:
            cache.history.forget(cache.config.remember_for)

    def _candidates(self, look: Look, log: EventLog) -> list[LinkCandidate]:
        parameters, recent = self.parameters, look.window.start
        new_from, least = min(look.reviewed, recent), min(parameters.fewest_hits, parameters.least_hits)
        candidates = find_candidates(log, parameters.scales, least, new_from, recent)
        # Over gaps of minutes, faint noise of the same types can hide a link. So a review also looks at the
        # likely events alone.
        least = parameters.slow_count * parameters.least_hits
        if look.review and (above := log.above(parameters.likely)) is not log and len(above.times) >= least:
            likely = find_candidates(above, parameters.scales, least, new_from, recent)
            pairs = {each.pair for each in candidates}
            candidates += [each for each in likely if each.pair not in pairs]
        return candidates

    def _follow(
        self, cache: LinkCache, incidents: list[Incident[ChainFinding]], regrow: bool
    ) -> Iterator[Finding]:
        """Count the firing chains, broken routines included. Yields those that now have a fuller name."""
        every, window = cache.config.count_every, cache.window
        for incident in incidents:
            finding, going_on = incident.finding, incident.low_since is None
            if regrow or finding.counted // every != window.end // every:
                finding.recount(cache, going_on)
            # Without a search, the cache has only the window, which is too short for a slow chain.
            if (regrow or finding.stretch_start(cache) >= window.start) and finding.rename(
                cache, regrow, going_on
            ):
                yield finding


def _last_entered(look: Look) -> int:
    """The end of the last window before this one that an event entered, or else this window's start.

    A later window may have been mined only for episodes, and those must not decide when an alert comes.
    """
    window, times = look.window, look.window.events.times
    earlier = 0 if window.previous_end is None else bisect_left(times.data, window.previous_end)
    return look.config.timing.end_after(times.item(earlier - 1)) if earlier else window.start
