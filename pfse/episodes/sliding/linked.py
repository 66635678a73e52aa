"""Searches a window's *linked chains*: the frequent episodes that follow links, one length at a time.

A chain is extended only by a type that is linked from one of its last two steps. With the links A → B and
B → C, the chain A → B has the candidates A → B → B and A → B → C, and no other.

The chains of one length are kept in sorted order. One can therefore be found by bisection, and their
extensions come out sorted too.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pfse.arrays import Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex, encode, index_events, of_types
from pfse.episodes.core.workspace import LIMIT, SPENT, Workspace, make_meter, workspace
from pfse.episodes.probability.tail import PROBABILITY_ONLY, Criteria, make_criteria
from pfse.episodes.query import Query
from pfse.episodes.results import Episode
from pfse.episodes.sliding.screen import FREQUENT, IN_DOUBT, INFREQUENT, LISTS, ChainLevel, screen
from pfse.episodes.surprise.nulls import Tracks, by_type
from pfse.episodes.surprise.significance import LEVEL_SIGMAS, SignificanceTest, TimedEvents, first_null
from pfse.events import Events
from pfse.jit import as_int64, inner, kernel, short_loops


class LinkedChains(NamedTuple):
    """The chains that are followed or surprising: those known to be frequent, and those that may be."""

    frequent: list[Episode]
    in_doubt: list[Episode]
    candidates: int = 0
    pruned: int = 0
    work: int = 0
    complete_to_length: int | None = None


class Followed:
    """Episodes that are spared the tests of significance, with their steps as codes of `names`.

    They seldom change from one window to the next, so a miner keeps this until they or the names do.
    """

    __slots__ = ("bounds", "episodes", "names", "steps")

    def __init__(self, episodes: set[Episode], names: Sequence[Any]) -> None:
        self.episodes, self.names = episodes, names
        self.steps, self.bounds = encode(names, list(episodes))


class _FollowedStatuses(NamedTuple):
    """The followed episodes, and the status of each that the search has come to."""

    steps: Places
    bounds: Ints
    statuses: Ints


def follow_links(events: Events, query: Query, followed: Followed) -> LinkedChains:
    """A chain is extended if it is followed, or is no dead end."""
    test = SignificanceTest(events, query.max_span)
    links = test.links(query.least_mass)
    # A type that is linked only to itself is chatter, and is in no chain.
    linked = {code for link in links.tolist() if link[0] != link[1] for code in link}
    if not linked:
        return LinkedChains([], [])
    index = index_events(of_types(events, np.fromiter(linked, np.uint32)), query.max_span)
    criteria, meter = make_criteria(query, len(index.codes), PROBABILITY_ONLY), make_meter(query.work_budget)
    space = workspace(len(index.codes) * LISTS // 4, len(index.groups), criteria.states)
    noted = _FollowedStatuses(followed.steps, followed.bounds, np.zeros(len(followed.episodes), np.int64))
    longest = min(query.max_length or len(events), len(events))
    promising, candidates, pruned, cut = _search(
        index, links, noted, test.timed, int(longest), criteria, space, meter
    )
    found: dict[int, list[Episode]] = {INFREQUENT: [], IN_DOUBT: [], FREQUENT: []}
    for chain, status in zip(followed.episodes, noted.statuses.tolist(), strict=True):
        found[status].append(chain)
    for codes, status in promising:
        if test.is_surprising(chain := tuple(map(events.names.__getitem__, codes.tolist()))):
            found[status].append(chain)
    work = min(meter.item(SPENT), meter.item(LIMIT))
    return LinkedChains(found[FREQUENT], found[IN_DOUBT], candidates, pruned, work, cut or None)


@kernel
def _search(
    index: EventIndex,
    links: Places,
    followed: _FollowedStatuses,
    timed: TimedEvents,
    longest: int,
    criteria: Criteria,
    space: Workspace,
    meter: Ints,
) -> tuple[list[tuple[Places, int]], int, int, int]:
    """Returns the chains that are not followed and beat the first null, each with its status.

    After them come the numbers of candidates and of pruned ones, and the last length that is complete if the
    budget ran out, or else 0. `grows` marks the chains of `level` that the next one extends.
    """
    short_loops()
    starts, level, grows = _first_level(links, len(index.groups))
    tracks = Tracks(starts[:0], np.empty(0), np.empty(0))
    promising = [(level.chains[0], level.statuses[0])][:0]
    candidates = pruned = 0
    for length in range(1, longest):
        affordable = (meter[LIMIT] - meter[SPENT]) // cost.CHAIN
        before, level = level, _extensions(level.chains, grows, links, starts, affordable + 1)
        if not len(level.chains):
            break
        meter[SPENT] += cost.CHAIN * len(level.chains)
        _prune(level, before)
        screen(index, level, before, criteria, space, meter)
        if meter[SPENT] > meter[LIMIT]:
            return promising, candidates, pruned, length
        grows = _find_followed(level, followed)
        for row, status in enumerate(level.statuses):
            candidates, pruned = candidates + 1, pruned + (status == INFREQUENT)
            if status != INFREQUENT and not grows[row]:
                if not len(tracks.starts):
                    tracks = by_type(timed.events)
                sigmas = first_null(tracks, level.chains[row].view(np.int32), timed)
                grows[row] = sigmas > -math.inf
                if sigmas >= LEVEL_SIGMAS:
                    promising.append((level.chains[row], status))
    return promising, candidates, pruned, 0


@kernel
def _level_of(chains: Places, parents: Ints) -> ChainLevel:
    return ChainLevel(chains, parents, np.full(len(chains), IN_DOUBT), np.zeros((len(chains), 2), np.int64))


@kernel
def _first_level(links: Places, types: int) -> tuple[Ints, ChainLevel, Ints]:
    """Each type's first row in `links`, the level of all types, and which of those lead to another."""
    short_loops()
    starts, grows = np.zeros(types + 1, np.int64), np.zeros(types, np.int64)
    chains = np.empty((types, 1), np.uint32)
    for row in range(len(links)):
        starts[links[row, 0] + 1] += 1
        grows[links[row, 0]] |= links[row, 0] != links[row, 1]
    for code in range(types):
        starts[code + 1] += starts[code]
        chains[code, 0] = code
    return starts, _level_of(chains, np.zeros(types, np.int64)), grows


@kernel
def _extensions(chains: Places, grows: Ints, links: Places, starts: Ints, most: int) -> ChainLevel:
    """The next level, of at most `most` chains. The followers of a chain's last two steps are merged."""
    short_loops()
    length, room, count = chains.shape[1], 0, 0
    last_two = length - 1, max(length - 2, 0)
    for row in range(len(chains)):
        for step in last_two:
            room += grows[row] * (starts[chains[row, step] + 1] - starts[chains[row, step]])
    longer, parents = np.empty((min(room, most), length + 1), np.uint32), np.empty(min(room, most), np.int64)
    for row in range(len(chains)):
        last, before = chains[row, last_two[0]], chains[row, last_two[1]]
        one, other = starts[last], starts[before]
        while grows[row] and count < most and (one < starts[last + 1] or other < starts[before + 1]):
            code = as_int64(links[one, 1]) if one < starts[last + 1] else len(starts)
            rival = as_int64(links[other, 1]) if other < starts[before + 1] else len(starts)
            for step in range(length):
                longer[count, step] = chains[row, step]
            longer[count, length], parents[count] = min(code, rival), row
            one, other, count = one + (code <= rival), other + (rival <= code), count + 1
    return _level_of(longer[:count], parents[:count])


@inner
def _prune(level: ChainLevel, before: ChainLevel) -> None:
    """A chain is no more frequent than what is left of it without one step."""
    short_loops()
    for row in range(len(level.chains)):
        for skipped in range(before.chains.shape[1]):
            part = _find(before.chains, level.chains[row], skipped)
            if part >= 0 and before.statuses[part] == INFREQUENT:
                level.statuses[row] = INFREQUENT


@kernel
def _find_followed(level: ChainLevel, followed: _FollowedStatuses) -> Ints:
    """Note the statuses of the followed chains in `level`. Returns 1 for each that may be frequent."""
    short_loops()
    found, length = np.zeros(len(level.chains), np.int64), level.chains.shape[1]
    for each in range(len(followed.statuses)):
        chain = followed.steps[followed.bounds[each] : followed.bounds[each + 1]]
        row = _find(level.chains, chain, length) if len(chain) == length else -1
        if row >= 0:
            followed.statuses[each], found[row] = level.statuses[row], level.statuses[row] != INFREQUENT
    return found


@inner
def _find(chains: Places, chain: Places, skipped: int) -> int:
    """The row that is `chain` without its step `skipped`, or -1."""
    short_loops()
    low, high = 0, len(chains)
    while low < high:
        middle, difference, step = (low + high) // 2, 0, 0
        while step < chains.shape[1] and not difference:
            difference = as_int64(chains[middle, step]) - as_int64(chain[step + (step >= skipped)])
            step += 1
        if not difference:
            return middle
        low, high = (middle + 1, high) if difference < 0 else (low, middle)
    return -1
