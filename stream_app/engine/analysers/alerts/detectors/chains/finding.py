"""A finding that is a chain, with all that it takes to follow the chain from window to window."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Self

from msgspec import field

from pfse.chains import Chain, Link, LinkCandidate, least_likely, occurrences, typical_gaps
from pfse.steps import Pair, Steps
from stream_app.engine.analysers.alerts.detectors.chains.link_cache import LinkCache
from stream_app.engine.analysers.alerts.incidents import Incident
from stream_app.model.findings import Figures, Finding, gap_seconds
from stream_app.model.records import OccurrenceEvent, occurrence_events


class ChainFinding(Finding, kw_only=True):
    """One fault: the links that rest on the same events, named after their chain.

    `count` and `last` are kept up to date. `usual` and `score` are as in its last alert.
    """

    #: `steps` and `whole` with their limits. `chain` is the fullest form that has been frequent.
    chain: Chain
    fullest: Chain
    #: The links that belong to it, in the order in which they joined.
    links: list[LinkCandidate]
    #: The evidence on which it fired, and the median time between its occurrences then.
    evidence: float
    pace: int = 0
    #: For a routine that has become commoner, its usual count in a window and its first link's usual excess.
    usual_count: float | None = None
    usual_excess: float = 0.0
    #: For a routine that has broken, its gaps when it was healthy.
    usual_gaps: list[int] = field(default_factory=list)
    #: The end of the window that `count` is of, and the latest occurrences with their median gaps.
    counted: int = 0
    latest: list[list[OccurrenceEvent]] = field(default_factory=list)
    latest_gaps: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, detector: str, reason: str, key: str, chain: Chain, fullest: Chain, **fields: Any) -> Self:
        """A finding that has yet to be counted and measured."""
        fields |= {"steps": chain.steps, "fuller": fullest.steps, "chain": chain, "fullest": fullest}
        return cls(detector, reason, key, count=0.0, usual=0.0, score=None, **fields)

    def pairs(self) -> set[Pair]:
        return {pair for link in self.links for pair in link.orders}

    def covers(self, steps: Steps) -> bool:
        # An incident of a long cycle has hundreds of links, and nearly all of them are of other types.
        types = steps.types
        if not any(link.first in types and link.second in types for link in self.links):
            return False
        wanted = neighbours(steps)
        own = {pair for link in self.links if link.first in types for pair in link.orders}
        return not wanted.isdisjoint(own) and wanted <= own | self.whole.pair_set()

    def rescale(self, factor: float) -> None:
        self.usual_count = self.usual_count and self.usual_count * factor
        self.usual_excess *= factor

    def begin(
        self, cache: LinkCache, earlier: "Incident[ChainFinding] | None", start: int, share: float
    ) -> None:
        """Fill in the figures of the first alert, counted from `start` on.

        If the fault has come back, `earlier` is its resolved incident, whose key and links are taken over.
        """
        if earlier is not None:
            before, self.key = earlier.finding, earlier.finding.key
            # The links of an incident that was muted would bring the muted types back into the name.
            inherited = [] if earlier.muted else before.links
            self.links = list({link.pair: link for link in self.links + inherited}.values())
            if earlier.recurs_at(self.first) and self.whole.types < before.whole.types:
                self.fullest, self.fuller = before.fullest, before.fuller
        self._note_occurrences(cache, start)
        self.recount(cache, going_on=True)
        self._measure(cache, start, self.evidence, share)

    def end(self, cache: LinkCache) -> None:
        """Get ready for the last alert."""
        link = self._strongest(cache, cache.window.start)
        share = link.chance_share if len(link.rows) else 1.0
        self._measure(cache, cache.window.start, link.evidence - cache.allowance(link), share)
        self.latest = []

    def recount(self, cache: LinkCache, going_on: bool) -> None:
        """Bring the count up to date. Once the fault has died down, further occurrences are only chance."""
        self.count, self.counted = cache.count(self.chain), cache.window.end
        if going_on:
            self._note_occurrences(cache, cache.window.start)

    def tested_links(self, cache: LinkCache, start: int | None = None) -> list[Link]:
        """The first few of its links, tested on the whole log or from `start` on."""
        return cache.links(self.links[: cache.parameters.followed_links], start)

    def stretch_start(self, cache: LinkCache) -> int:
        """The start of the window or, for a chain that is too slow for one, of as many as it needs."""
        length, needed = cache.config.window, cache.parameters.missed_occurrences * self.pace
        return cache.window.end - length * max(-(-needed // length), 1)

    def rename(self, cache: LinkCache, regrow: bool, going_on: bool) -> bool:
        """Take the name of a fuller form of the chain, if one is now frequent. Returns whether it did.

        With `regrow` it looks for further steps. Otherwise it only tries the fullest form that it knows.
        """
        if self.routine is not None or (self.chain == self.fullest and not regrow):
            return False
        start, forms = max(self.stretch_start(cache), cache.log.start), [self.fullest]
        seeds, joined = list[Link](), list[LinkCandidate]()
        if regrow and (seed := self._strongest(cache, start)).evidence >= cache.parameters.link_evidence:
            seeds, (chains, joined) = [seed], cache.grow(seed, start)
            # The new form may lack a step of the old one, which was luck, but must not be another chain.
            forms = [each for each in chains[::-1] if each.steps.keeps_half_of(self.steps)]
            if forms and _fullness(forms[0]) >= _fullness(self.chain):
                self.fullest, self.fuller = forms[0], forms[0].steps
        fuller = (form for form in forms if _fullness(form) > _fullness(self.chain))
        if (chain := next((form for form in fuller if cache.is_frequent(form, start)), None)) is None:
            return False
        before = cache.count(self.chain)
        self.chain, self.steps, self.latest, self.latest_gaps = chain, chain.steps, [], []
        self._note_occurrences(cache, start)
        self.recount(cache, going_on)
        if self.usual_count is not None and before:
            self.usual_count *= self.count / before
        link = self._strongest(cache, start)
        share = chance_share([*seeds, *cache.links(joined, start), *self.tested_links(cache, start)], chain)
        self._measure(cache, start, max(link.evidence - cache.allowance(link), self.evidence), share)
        return True

    def _strongest(self, cache: LinkCache, start: int) -> Link:
        return max(self.tested_links(cache, start), key=lambda link: link.evidence)

    def _note_occurrences(self, cache: LinkCache, start: int) -> None:
        """Keep the last three likely ones, to show as examples."""
        found = occurrences(cache.log, self.chain, max(start, self.first))
        if found and (found[-1].times[-1] > self.last or not self.latest):
            least = least_likely(found)
            likely = [each for each in found if each.probability >= least]
            self.latest = [occurrence_events(each.events(cache.log, self.chain)) for each in likely[-3:]]
            self.latest_gaps = typical_gaps(likely)
            self.last = found[-1].times[-1]

    def _measure(self, cache: LinkCache, start: int, evidence: float, share: float) -> None:
        """Fill in what the next alert says, from `start` on."""
        found = cache.found(self.chain, start)
        chance = found.expected_count * share
        in_a_window = chance * min(cache.config.window / (cache.window.end - start), 1.0)
        self.score, self.usual = evidence, in_a_window if self.usual_count is None else self.usual_count
        self.examples, self.gaps = self.latest, gap_seconds(self.steps, self.latest_gaps)
        self.figures = Figures(
            *(start, found.probability, found.expected_count, chance, self.usual_count),
            *(cache.config.span(self.chain), found.probability_error, found.expected_count_error),
            None if self.routine is None else gap_seconds(self.routine, self.usual_gaps),
        )


def chance_share(links: Iterable[Link], chain: Chain) -> float:
    """The share of a chain's occurrences that chance accounts for.

    Each link that brings a further type must hit by chance too, so their shares multiply.
    """
    share, types, wanted = 1.0, set[str](), chain.steps.types
    for link in links:
        if len(link.rows) and wanted.issuperset(link.pair) and not types.issuperset(link.pair):
            share *= link.chance_share
            types.update(link.pair)
    return share


def of_chains(incidents: Iterable[Incident[Any]]) -> list[Incident[ChainFinding]]:
    """The incidents of the chain detector and of the routine detector."""
    return [each for each in incidents if isinstance(each.finding, ChainFinding)]


def links_of(incidents: Iterable[Incident[Any]]) -> set[Pair]:
    """The links of those incidents that are chains."""
    return {pair for each in of_chains(incidents) for pair in each.finding.pairs()}


def neighbours(steps: Steps) -> set[Pair]:
    """Each two neighbouring types of a chain that differ."""
    return {pair for pair in pairwise(steps.episode) if pair[0] != pair[1]}


def _fullness(chain: Chain) -> tuple[int, int]:
    return len(chain.steps.types), len(chain.steps.episode)
