"""The kernel that lists a window's *linked chains*: the frequent episodes that follow links.

A chain is extended only by a type that is linked from one of its last two steps. With the links A → B and
B → C, the chain A → B has the candidates A → B → B and A → B → C, and no other.

The chains form a prefix tree, in order of length. Its first rows are the types that lead a link. They are no
chains themselves, and are not examined.

A chain whose exact probability is costly seldom proves surprising. So it gets only a rough estimate, and is
listed as in doubt unless that rules it out.
"""

import math
from typing import NamedTuple

from pfse.arrays import Codes, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import extend, seek, trace
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import LIMIT, SPENT, Workspace
from pfse.episodes.probability.tail import Criteria, tail_probability
from pfse.episodes.sliding.certificates import by_bounds, with_margin
from pfse.episodes.sliding.tree import CODE, NONE, PARENT, spell
from pfse.jit import as_int64, borrowing_kernel, inlined, short_loops, tiny

#: The third column of a table of chains, after `PARENT` and `CODE`, and what it can say.
STATUS = 2
INFREQUENT, IN_DOUBT, FREQUENT = range(3)

#: In place of a number of rows, when the table is too small.
NO_ROOM = -1

#: A rough estimate comes from this many states and worlds. It is too low by more than the error once in a
#: million million times.
_ROUGH_STATES, _ROUGH_WORLDS = 12, 64
_ROUGH_ERROR = math.sqrt(math.log(1e12) / (2 * _ROUGH_WORLDS))


class LinkTable(NamedTuple):
    """Link i is `leaders[i]` → `followers[i]`. They are sorted by both."""

    leaders: Places
    followers: Places


@tiny
def _links_from(links: LinkTable, code: int) -> tuple[int, int]:
    first = seek(links.leaders, as_int64(0), len(links.leaders), code)
    return first, seek(links.leaders, first, len(links.leaders), code + 1)


@tiny
def _add_leaders(links: LinkTable, chains: Codes) -> int:
    """Fill the first rows, and return how many. A type that leads only to itself is chatter: it has none."""
    rows = as_int64(0)
    for link in range(len(links.leaders)):
        code = links.leaders[link]
        if code != links.followers[link] and (rows == 0 or chains[rows - 1, CODE] != code):
            chains[rows, PARENT], chains[rows, CODE] = NONE, code
            rows += 1
    return rows


@tiny
def _list_candidates(links: LinkTable, prefix: Places, codes: Places) -> int:
    """Write the types that may extend `prefix` to `codes`, each once. Returns how many."""
    first, last = _links_from(links, as_int64(prefix[-1]))
    count = last - first
    for link in range(first, last):
        codes[link - first] = links.followers[link]
    other_first, other_last = _links_from(links, as_int64(prefix[max(len(prefix) - 2, 0)]))
    for link in range(other_first, other_last):
        same = seek(links.followers, first, last, as_int64(links.followers[link]))
        if same == last or links.followers[same] != links.followers[link]:
            codes[count] = links.followers[link]
            count += 1
    return count


@inlined
def _screen(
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
        return FREQUENT if decision.frequent else INFREQUENT
    states = min(criteria.states, _ROUGH_STATES)
    rough = Criteria(criteria.target, criteria.threshold, criteria.enough, states, as_int64(_ROUGH_WORLDS))
    outcome = tail_probability(index, episode, space.ends, span, rough, space.scratch, meter)
    if outcome.error:
        return IN_DOUBT if outcome.probability + _ROUGH_ERROR >= criteria.threshold else INFREQUENT
    return FREQUENT if outcome.probability >= criteria.threshold and outcome.probability > 0 else INFREQUENT


@borrowing_kernel
def list_chains(
    index: EventIndex,
    links: LinkTable,
    max_length: int,
    asked: Criteria,
    chains: Codes,
    space: Workspace,
    meter: Ints,
) -> tuple[int, int, int]:
    """Fill `chains`, which must have a row for each link at least.

    Returns the number of rows, the number of candidates, and the length to which these are complete or `NONE`
    if the budget sufficed. Each chain is charged for its test of significance, whether or not it needs one.
    """
    short_loops()
    criteria, ends, codes, zero = with_margin(asked), space.ends, space.followers.event, as_int64(0)
    first, rows, candidates, length, out = zero, _add_leaders(links, chains), zero, 1, 2 * len(index.codes)
    while first < rows and length < max_length:
        last, finished, episode = rows, candidates, space.episode[: length + 1]
        for parent in range(first, last):
            spell(chains, parent, episode[:-1])
            own_first, own_last = trace(index, episode[:-1], zero, ends, zero, meter)
            count = _list_candidates(links, episode[:-1], codes)
            if rows + count > len(chains):
                return NO_ROOM, zero, NONE
            for code in codes[:count]:
                episode[-1], candidates = code, candidates + 1
                span = out, extend(index, ends, own_first, own_last, as_int64(code), out, meter)
                status = _screen(index, episode, span, criteria, space, meter)
                meter[SPENT] += cost.CHAIN
                if status != INFREQUENT:
                    chains[rows, PARENT], chains[rows, CODE], chains[rows, STATUS] = parent, code, status
                    rows += 1
                    meter[SPENT] += cost.WINDOW_RESULT
                    for step in episode:
                        meter[SPENT] += cost.TEST_EVENT * as_int64(
                            index.groups[step + 1] - index.groups[step]
                        )
                if meter[SPENT] > meter[LIMIT]:
                    return last, finished, length
        first, length = last, length + 1
    return rows, candidates, NONE
