"""Lists a window's *linked chains*: the frequent episodes that follow links, one length at a time.

A chain is extended only by a type that is linked from one of its last two steps. With the links A → B and
B → C, the chain A → B has the candidates A → B → B and A → B → C, and no other.

A chain whose exact probability is costly seldom proves surprising. So it gets only a rough estimate, and is
listed as in doubt unless that rules it out.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pfse.arrays import Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import extend, trace
from pfse.episodes.core.index import EventIndex, index_events, of_types
from pfse.episodes.core.workspace import LIMIT, SPENT, Workspace, make_meter, workspace
from pfse.episodes.probability.tail import PROBABILITY_ONLY, Criteria, make_criteria, tail_probability
from pfse.episodes.query import Query
from pfse.episodes.results import Episode
from pfse.episodes.sliding.certificates import by_bounds, with_margin
from pfse.events import Events
from pfse.jit import as_int64, borrowing_kernel, inlined, short_loops, tiny

#: What is known of a candidate.
_INFREQUENT, _IN_DOUBT, _FREQUENT = range(3)

#: A rough estimate comes from this many states and worlds. It is too low by more than the error once in a
#: million million times.
_ROUGH_STATES, _ROUGH_WORLDS = 12, 64
_ROUGH_ERROR = math.sqrt(math.log(1e12) / (2 * _ROUGH_WORLDS))

_flatten = itertools.chain.from_iterable


class LinkedChains(NamedTuple):
    """`sure` has the chains that may be frequent, shortest first, each with whether it is known to be."""

    sure: dict[Episode, bool]
    candidates: int = 0
    work: int = 0
    complete_to_length: int | None = None


def follow_links(
    events: Events, links: Sequence[tuple[int, int]], query: Query, may_grow: Callable[[Episode], bool]
) -> LinkedChains:
    """`links` are pairs of codes. Only the chains that `may_grow` are extended."""
    names, followers = events.names, defaultdict[Any, set[Episode]](set)
    for leader, follower in links:
        followers[names[leader]].add((names[follower],))
    # A type that leads only to itself is chatter, and starts no chain.
    level: list[Episode] = [(name,) for name, others in followers.items() if others != {(name,)}]
    if not level:
        return LinkedChains({})
    screen = _Screen(events, {each for link in links if link[0] != link[1] for each in link}, query)
    sure: dict[Episode, bool] = {}
    infrequent: set[Episode] = set()
    candidates = 0
    while level and (length := len(level[0])) != query.max_length:
        longer = screen.pay_for(_extensions(filter(may_grow, level), followers))
        # An episode is no more frequent than what is left of it without one step.
        listed = screen([c for c in longer if infrequent.isdisjoint(itertools.combinations(c, length))])
        if screen.work > screen.budget:
            return LinkedChains(sure, candidates, screen.budget, length)
        sure |= listed
        level, infrequent, candidates = list(listed), set(longer).difference(listed), candidates + len(longer)
    return LinkedChains(sure, candidates, screen.work)


def _extensions(chains: Iterator[Episode], followers: Mapping[Any, set[Episode]]) -> Iterator[Episode]:
    """`followers` has, for each type, the steps that are linked from it."""
    return _flatten(map(each.__add__, followers[each[-1]] | followers[each[-2:][0]]) for each in chains)


class _Screen:
    """Rules out the chains of these `types` that are not frequent, within the query's budget."""

    def __init__(self, events: Events, types: set[int], query: Query) -> None:
        self._code = {events.names[code]: code for code in types}
        self._index = index_events(of_types(events, np.array([*types], np.uint32)), query.max_span)
        self._criteria = make_criteria(query, len(self._index.codes), PROBABILITY_ONLY)
        self._space = workspace(len(self._index.codes), len(self._index.groups), self._criteria.states)
        self._meter = make_meter(query.work_budget)
        self.budget: int = self._meter.item(LIMIT)

    @property
    def work(self) -> int:
        return int(self._meter.item(SPENT))

    def pay_for(self, candidates: Iterator[Episode]) -> list[Episode]:
        """The candidates, but only until they have overdrawn the budget."""
        taken = list(itertools.islice(candidates, (self.budget - self.work) // cost.CHAIN + 1))
        self._meter[SPENT] += cost.CHAIN * len(taken)
        return taken

    def __call__(self, chains: list[Episode]) -> dict[Episode, bool]:
        """Those that may be frequent, each with whether it is known to be. All must have the same length."""
        if not chains:
            return {}
        steps = np.fromiter(map(self._code.__getitem__, _flatten(chains)), np.uint32)
        steps, statuses = steps.reshape(len(chains), -1), np.zeros(len(chains), np.int64)
        _screen_all(self._index, steps, self._criteria, statuses, self._space, self._meter)
        found = zip(chains, statuses.tolist(), strict=True)
        return {chain: status == _FREQUENT for chain, status in found if status != _INFREQUENT}


@tiny
def _shares_prefix(chains: Places, row: int) -> bool:
    """Whether a chain differs from the one before it in its last step alone."""
    same = row > 0
    for step in range(chains.shape[1] - 1):
        same = same and chains[row, step] == chains[row - 1, step]
    return same


@inlined
def _status(
    index: EventIndex,
    episode: Places,
    span: tuple[int, int],
    criteria: Criteria,
    space: Workspace,
    meter: Ints,
) -> int:
    """The status of `episode`, whose ends are `span`."""
    decision = by_bounds(index.after, space.ends, span, criteria, space.scratch.needed, meter)
    if decision.made:
        return _FREQUENT if decision.frequent else _INFREQUENT
    states = min(criteria.states, _ROUGH_STATES)
    rough = Criteria(
        criteria.target, criteria.threshold, criteria.enough, states, as_int64(_ROUGH_WORLDS), False
    )
    outcome = tail_probability(index, episode, space.ends, span, rough, space.scratch, meter)
    if outcome.error:
        return _IN_DOUBT if outcome.probability + _ROUGH_ERROR >= criteria.threshold else _INFREQUENT
    return _FREQUENT if outcome.probability >= criteria.threshold and outcome.probability > 0 else _INFREQUENT


@borrowing_kernel
def _screen_all(
    index: EventIndex, chains: Places, asked: Criteria, statuses: Ints, space: Workspace, meter: Ints
) -> None:
    """Fill `statuses` for the rows of `chains`, until the budget runs out.

    A chain that may be frequent is charged for its test of significance, whether or not it needs one.
    """
    short_loops()
    criteria, ends, out = with_margin(asked, False), space.ends, 2 * len(index.codes)
    zero = first = last = as_int64(0)
    for row in range(len(chains)):
        if meter[SPENT] > meter[LIMIT]:
            break
        episode = chains[row]
        if not _shares_prefix(chains, row):
            first, last = trace(index, episode[:-1], zero, ends, zero, meter)
        span = out, extend(index, ends, first, last, as_int64(episode[-1]), out, meter)
        statuses[row] = _status(index, episode, span, criteria, space, meter)
        if statuses[row] != _INFREQUENT:
            meter[SPENT] += cost.WINDOW_RESULT
            for step in episode:
                meter[SPENT] += cost.TEST_EVENT * as_int64(index.groups[step + 1] - index.groups[step])
