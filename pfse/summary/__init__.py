"""The few chains, of any length, that account for most events. `cover.py` has the method."""

from pfse.chains import measure_chain
from pfse.episodes.query import STATE_BUDGET, Query
from pfse.events import Events, possible
from pfse.sources import ColumnNames, EventSources, read_sources
from pfse.summary.cover import cover, log_in_ticks, within
from pfse.summary.results import ChainRow, ChainSummary, SummaryChain
from pfse.ticks import Length, TimeUnit

__all__ = ["ChainRow", "ChainSummary", "SummaryChain", "summarise"]


def summarise(
    events: EventSources,
    *,
    max_gap: Length,
    min_count: int = 10,
    min_probability: float = 0.9,
    state_budget: int = STATE_BUDGET,
    columns: ColumnNames | None = None,
) -> ChainSummary:
    """Each source's few chains that account for most of its events, with each event counted for one chain.

    Every piece of a long cycle is frequent, so `mine` lists thousands of episodes where this gives the cycle.
    Each chain is frequent, and chance explains none of its links. `max_gap` is about the longest time between
    two linked steps: a number in the unit of the times, or a timedelta for datetimes. The other arguments are
    as in `mine`.
    """
    query = Query(min_count=min_count, min_probability=min_probability, state_budget=state_budget)
    given = read_sources(events, columns)
    chains = [
        chain
        for source, own in given.sources.items()
        for chain in _chains(source, possible(own), max_gap, query)
    ]
    return ChainSummary(chains, given.library)


def _chains(source: object, events: Events, max_gap: Length, query: Query) -> list[SummaryChain]:
    """One source's chains, the largest share first."""
    if not len(events):
        return []
    unit = TimeUnit(events.times)
    log = log_in_ticks(events, unit.ticks(events.times))
    chains = []
    for chain, times, mass in cover(log, unit.length_in_ticks("max_gap", max_gap), query):
        found = measure_chain(log, chain, log.start, within(chain, query))
        chains.append(
            SummaryChain(
                source,
                chain.steps,
                mass / float(log.probabilities.sum()),
                unit.time(times),
                unit.length(sum(chain.max_gaps)),
                *(found.probability, found.expected_count),
                *(found.probability_error, found.expected_count_error),
            )
        )
    return sorted(chains, key=lambda chain: -chain.share)
