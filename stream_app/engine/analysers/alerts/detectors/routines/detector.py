"""The routine detector. In each review it looks for broken routines, and then learns the routines anew."""

from collections.abc import Iterable, Iterator
from typing import cast

from pfse.chains import LinkCandidate, are_timers, occurrences
from stream_app.engine.analysers.alerts.detectors.base import Detector, Look
from stream_app.engine.analysers.alerts.detectors.chains.detector import ChainDetector
from stream_app.engine.analysers.alerts.detectors.chains.finding import ChainFinding, of_chains
from stream_app.engine.analysers.alerts.detectors.chains.link_cache import LinkCache
from stream_app.engine.analysers.alerts.detectors.routines.breaks import Break, find_breaks
from stream_app.engine.analysers.alerts.detectors.routines.learning import learn_routines, widened
from stream_app.engine.analysers.alerts.detectors.routines.parameters import RoutineParameters
from stream_app.engine.analysers.alerts.incidents import Incident
from stream_app.engine.analysers.alerts.routines import Routine
from stream_app.model.findings import Finding
from stream_app.model.records import make_id
from stream_app.model.text import chain_text, duration_text, type_text
from stream_app.settings import Settings


class RoutineDetector(Detector[RoutineParameters, None]):
    """Its reasons are `missing_step` and `slower`. It keeps the routines in `Look.routines`."""

    __slots__ = ()

    name = "routines"
    finding_type = ChainFinding
    after_checks = True

    @classmethod
    def parameters_for(cls, settings: Settings) -> RoutineParameters:
        return RoutineParameters()

    def detect(self, look: Look) -> Iterable[Finding]:
        return self._review(look, _cache(look)) if look.review else ()

    def check(self, look: Look, incident: Incident[ChainFinding]) -> bool:
        """It goes on while its routine has bad runs."""
        cache = _cache(look)
        own = (routine for routine in look.routines if routine.chain == incident.finding.fullest)
        return any(any(find_breaks(cache, routine, cache.log.start, self.parameters)) for routine in own)

    def describe(self, look: Look, incident: Incident[ChainFinding]) -> str:
        finding, names = incident.finding, look.config.descriptions
        routine, again = (
            f"the routine {chain_text(finding.whole, names)}",
            " again" if incident.recurred else "",
        )
        if finding.reason == "missing_step":
            [missing] = finding.whole.types - finding.steps.types
            return f"{routine} has lost its step {type_text(missing, names)}{again}"
        now, usual = duration_text(sum(finding.latest_gaps)), duration_text(sum(finding.usual_gaps))
        return f"{routine} has slowed down{again}: it takes about {now}, against {usual} usually"

    def close(self, look: Look, incident: Incident[ChainFinding]) -> str:
        finding = incident.finding
        finding.end(_cache(look))
        what = "lack a step" if finding.reason == "missing_step" else "run slow"
        return (
            f"the routine {chain_text(finding.whole, look.config.descriptions)} is no longer seen to {what}"
        )

    def _review(self, look: Look, cache: LinkCache) -> Iterator[Finding]:
        if look.routines and not look.warming_up:
            yield from filter(None, (self._broken(look, cache, routine) for routine in look.routines))
        if look.routines or cache.candidates:
            look.routines[:] = learn_routines(look, cache, self.parameters)

    def _broken(self, look: Look, cache: LinkCache, routine: Routine) -> ChainFinding | None:
        """The finding, if the routine has broken and no incident says so yet."""
        steps, key, firing = routine.chain.steps, make_id(routine.chain), of_chains(look.incidents.firing)
        # An incident on two of the routine's types is the same fault, such as the cycle running backwards.
        if look.is_muted(steps) or any(len(steps.types & e.finding.whole.types) > 1 for e in firing):
            return None
        earlier = next((each for each in of_chains(look.incidents.past) if each.finding.key == key), None)
        start = earlier and earlier.resumes_from(cache.window.end)
        for found in find_breaks(cache, routine, start or cache.log.start, self.parameters):
            if are_timers(cache.log, found.pair, found.bad.onset):
                # The routine was only ever timers that were in step, and they have now drifted apart.
                routine.slow, routine.miss_rates = None, {}
                return None
            if not (_is_another_chain(look, cache, routine, found) or look.is_muted(found.chain.steps)):
                longest = sum(widened(routine.chain, self.parameters).max_gaps)
                finding = ChainFinding.of(
                    *(self.name, found.reason, key, found.chain, routine.chain),
                    links=[LinkCandidate(*pair, longest) for pair in steps.pairs()],
                    routine=steps,
                    usual_gaps=routine.gaps,
                    first=found.bad.onset,
                    last=found.bad.onset,
                    evidence=found.bad.evidence,
                )
                finding.begin(cache, earlier, cache.window.start, found.bad.chance_share)
                return finding
        return None


def _cache(look: Look) -> LinkCache:
    return cast(ChainDetector, look.detectors[ChainDetector.name]).cache(look)


def _is_another_chain(look: Look, cache: LinkCache, routine: Routine, found: Break) -> bool:
    """Whether the bad runs are healthy runs of another chain, as they are after a change of recipe."""
    others = [each.chain for each in look.routines if each is not routine]
    others += [each.finding.fullest for each in of_chains(look.incidents.firing)]
    longer = (other for other in others if found.chain.steps.types <= other.steps.types)
    return any(
        2 * len(occurrences(cache.log, other, found.bad.onset)) >= len(found.bad.runs) for other in longer
    )
