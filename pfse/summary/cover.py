"""Covers a log with chains, greedily.

The link with the most hits is grown into a chain, which is cut at the length that takes the most events.
Those events leave the log, and the search starts again on the rest. So no event is in two chains, and every
chain is frequent, with significant links, among the events that the chains before it have left.

For example, A → B → C runs 100 times, and X → B 30 times on other B's. The link A → B grows into A → B → C,
which takes 300 events. B → C then has no events left, and X → B takes the last 60.

A link that two chains share grows into neither, since no further step is in most of its runs. So the best
link that leaves the chain is grown as well, and its chain goes first if it saves more.

The search ends, because each turn takes events or rules out a pair of types for good.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from pfse.arrays import Ints
from pfse.chains import (
    Chain,
    EventLog,
    Link,
    LinkCandidate,
    LinkGraph,
    are_timers,
    confirm,
    find_candidates,
    measure_chain,
    occurrence_table,
    time_scales,
)
from pfse.episodes.query import Query
from pfse.episodes.surprise import LEVEL
from pfse.events import Events
from pfse.steps import Pair, Steps


class Taken(NamedTuple):
    """A chain, the time of each step in each of its occurrences, and the expected number of their events."""

    chain: Chain
    times: Ints
    mass: float

    @property
    def saving(self) -> float:
        """How much shorter the log gets if each occurrence is written as one event."""
        return self.mass * (1 - 1 / len(self.chain.steps.episode))


def cover(log: EventLog, longest: int, query: Query) -> Iterator[Taken]:
    """The chains of `log` whose links take at most about `longest`, in the order in which they are found."""
    scales = time_scales(min(log.resolution, longest), longest)
    listed: list[Steps] = []
    ruled_out: set[Pair] = set()
    while len(log.times) and (taken := _next_chain(log, scales, query, listed, ruled_out)):
        yield taken
        listed.append(taken.chain.steps)
        rows = _rows(log, taken.chain, taken.times)
        rest = (np.delete(column, rows) for column in (log.codes, log.times, log.probabilities))
        log = EventLog(Events.from_columns(log.names, *rest), log.start, log.end)


def log_in_ticks(events: Events, ticks: Ints) -> EventLog:
    """The log of all `events`, with `ticks` in place of their times."""
    whole = Events.from_columns(events.names, events.codes, ticks, events.probabilities)
    return EventLog(whole, ticks.item(0), ticks.item(-1) + 1)


def within(chain: Chain, query: Query) -> Query:
    """`query` with the span that the chain's occurrences keep to."""
    return replace(query, max_span=sum(chain.max_gaps))


def _next_chain(
    log: EventLog, scales: Ints, query: Query, listed: list[Steps], ruled_out: set[Pair]
) -> Taken | None:
    """The chain of the first link that gives a new one. The links that give none are added to `ruled_out`."""
    candidates = find_candidates(log, scales, query.least_mass, log.start, log.start)
    candidates.sort(key=lambda each: -each.excess)

    @cache
    def link_of(candidate: LinkCandidate) -> Link | None:
        link = confirm(log, candidate, log.start)
        significant = link.evidence - link.allowance(len(scales)) >= -math.log(LEVEL)
        return link if significant and not _is_drift(log, link) else None

    graph = LinkGraph(log, candidates, -math.log(LEVEL))

    def grown(seed: Link) -> Taken | None:
        chains, joined = graph.grow(seed, log.start, len(log.times))
        # `link_of` is stricter than the graph, but seldom refuses a link. So it is asked only about those
        # that have joined, and the chain is grown again without any that it refuses.
        while refused := [each for each in joined if not link_of(each)]:
            graph.remove(refused)
            chains, joined = graph.grow(seed, log.start, len(log.times))
        taken = _largest(log, chains, query)
        if taken and not any(_is_variant(taken.chain.steps, steps) for steps in listed):
            return taken
        ruled_out.update([seed.pair], taken.chain.steps.pairs() if taken else ())
        return None

    def first_grown(seeds: Iterable[LinkCandidate]) -> Taken | None:
        links = filter(None, (link_of(each) for each in seeds if each.pair not in ruled_out))
        return next(filter(None, map(grown, links)), None)

    if not (taken := first_grown(candidates)):
        return None
    types = taken.chain.steps.types
    rival = first_grown(each for each in candidates if len(types.intersection(each.pair)) == 1)
    return rival if rival and rival.saving > taken.saving else taken


def _is_drift(log: EventLog, link: Link) -> bool:
    """Whether two timers were in step for a while. Those that mostly are make a cycle like any other."""
    ticks = min(len(log.rows(name, link.min_probability)) for name in link.pair)
    return 2 * len(link.rows) < ticks and are_timers(log, link.pair, None)


def _is_variant(steps: Steps, listed: Steps) -> bool:
    """Whether most pairs of a chain are in a listed one. The runs that broke that one leave many such."""
    return 2 * len(steps.pair_set() & listed.pair_set()) > len(steps.pair_set())


def _largest(log: EventLog, chains: list[Chain], query: Query) -> Taken | None:
    """Of the stages of one growth, the frequent one that takes the most events.

    A further step adds an event to each run that has it, but loses the runs that lack it.
    """
    stages = []
    for chain in chains:
        if len(times := occurrence_table(log, chain, log.start)[0]) >= query.min_count:
            stages.append(Taken(chain, times, float(log.probabilities[_rows(log, chain, times)].sum())))
    for stage in sorted(stages, key=lambda stage: -stage.mass):
        if (
            measure_chain(log, stage.chain, log.start, within(stage.chain, query)).probability
            >= query.threshold
        ):
            return stage
    return None


def _rows(log: EventLog, chain: Chain, times: Ints) -> Ints:
    """The positions in the log of the events of these occurrences."""
    own = ((log.rows(name), at) for step, at in zip(chain.steps, times.T, strict=True) for name in step)
    return np.concatenate([rows[log.times[rows].searchsorted(at)] for rows, at in own])
