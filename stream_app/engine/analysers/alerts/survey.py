"""One look at a source's events. Each link, chain and count is worked out when first asked for, and once."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from pfse import Found, Query
from pfse.chains import Chain, EventLog, Growth, Link, Nominee, confirm, grow, measure_chain, nominate
from stream_app.engine.analysers.alerts.ignore import has_ignored_type
from stream_app.engine.analysers.alerts.thresholds import LINKED, AlertThresholds
from stream_app.engine.analysers.window import Window

#: The quick sweep looks at this many times `alert_count` of each type's latest events.
_LATEST = 6


@dataclass
class Survey:
    """`log` ends with the window, and may begin well before it. `nominees` are those of the log."""

    window: Window
    log: EventLog
    nominees: list[Nominee]
    thresholds: AlertThresholds
    ignore: tuple[str, ...]
    routine_types: Set[str]
    _links: dict[tuple[str, str, int, int], Link] = field(default_factory=dict, init=False)
    _found: dict[tuple[Chain, int, int], Found] = field(default_factory=dict, init=False)

    def link(self, nominee: Nominee, start: int | None = None) -> Link:
        """The nominee, tested on the whole log or from `start` on."""
        start = self.log.start if start is None else max(start, self.log.start)
        key = nominee.first, nominee.second, nominee.scale, start
        if key not in self._links:
            self._links[key] = confirm(self.log, nominee, start)
        return self._links[key]

    def onset(self, link: Link) -> int:
        """The time of the link's first hit."""
        return int(self.log.times[link.rows[0, 0]])

    def grow(self, seed: Link, start: int | None = None) -> Growth:
        """The chain around a link. Ignored types stay out of it, and those of routines join last."""

        def links_of(name: str) -> Iterator[Link]:
            links = (self.link(nominee, start) for nominee in self._by_type.get(name, ()))
            return (link for link in links if link.evidence >= LINKED)

        return grow(self.log, seed, links_of, self.thresholds.most_steps, self.routine_types)

    def span(self, chain: Chain) -> int | None:
        """The `max_span` that the chain is counted with: the setting, unless it usually takes longer."""
        setting, needed = self.thresholds.query.max_span, sum(chain.reaches)
        if setting is None or needed <= 1.5 * setting:
            return None if setting is None else int(setting)
        unit: int = 10 ** max(len(str(needed)) - 2, 0)
        return -(-needed // unit) * unit

    def found(self, chain: Chain, start: int, multiple: int = 1) -> Found:
        """The exact numbers from `start` on. The probability is of `multiple` times `alert_count` or more."""
        key = chain, start, multiple
        if key not in self._found:
            query = _query(self.thresholds.query, multiple, self.span(chain))
            self._found[key] = measure_chain(self.log, chain, start, query)
        return self._found[key]

    def is_frequent(self, chain: Chain, start: int, multiple: int = 1) -> bool:
        probability = self.found(chain, start, multiple).probability
        return probability > 0 and probability >= self.thresholds.query.threshold

    @cached_property
    def _by_type(self) -> dict[str, list[Nominee]]:
        by_type: dict[str, list[Nominee]] = {}
        for nominee in (*self.nominees, *self._latest_nominees()):
            if not has_ignored_type(nominee.pair, self.ignore):
                for name in nominee.pair:
                    by_type.setdefault(name, []).append(nominee)
        return by_type

    def _latest_nominees(self) -> list[Nominee]:
        """The fast links of each type's latest events, which its earlier ones can drown.

        When a cycle reverses, all its new links must be known at once, or its two ends are two incidents.
        """
        window, thresholds = self.window, self.thresholds
        known = {nominee.pair for nominee in self.nominees if nominee.scale <= thresholds.fast_reach}
        latest = sweep(self.log.between(window.start, window.end), thresholds, window.start, window.start)
        return [nominee for nominee in latest if nominee.pair not in known]


def sweep(log: EventLog, thresholds: AlertThresholds, new_from: int, recent: int) -> list[Nominee]:
    """The quick look at a window: each type's latest events, at the fast scales."""
    latest = _LATEST * thresholds.query.min_count
    return nominate(log, thresholds.fast_scales, thresholds.least_hits, new_from, recent, latest)


@lru_cache(maxsize=256)
def _query(query: Query, multiple: int, span: int | None) -> Query:
    return replace(query, min_count=multiple * query.min_count, max_span=span, max_length=None)
