"""Rules out the linked chains that are not frequent, as cheaply as it can.

A chain whose exact probability is costly seldom proves surprising. So it gets only a rough estimate, and is
left in doubt unless that rules it out.
"""

import math

from pfse.arrays import Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import extend, trace
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import LIMIT, SPENT, Workspace
from pfse.episodes.probability.tail import Criteria, tail_probability
from pfse.episodes.sliding.certificates import by_bounds, with_margin
from pfse.jit import as_int64, inlined, inner, short_loops, tiny

#: What is known of a chain.
INFREQUENT, IN_DOUBT, FREQUENT = range(3)

#: A rough estimate comes from this many states and worlds. It is too low by more than the error once in a
#: million million times.
_ROUGH_STATES, _ROUGH_WORLDS = 12, 64
_ROUGH_ERROR = math.sqrt(math.log(1e12) / (2 * _ROUGH_WORLDS))


@inner
def screen(
    index: EventIndex, chains: Places, asked: Criteria, statuses: Ints, space: Workspace, meter: Ints
) -> None:
    """Update the `statuses` of the rows of `chains` that are in doubt, until the budget runs out.

    A chain that may be frequent is charged for its test of significance, whether or not it needs one.
    """
    short_loops()
    criteria, ends, out = with_margin(asked, False), space.ends, 2 * len(index.codes)
    zero = first = last = as_int64(0)
    traced = as_int64(-1)
    for row in range(len(chains)):
        if statuses[row] != IN_DOUBT or meter[SPENT] > meter[LIMIT]:
            continue
        episode = chains[row]
        if traced < 0 or not _same_prefix(chains, row, traced):
            (first, last), traced = trace(index, episode[:-1], zero, ends, zero, meter), row
        span = out, extend(index, ends, first, last, as_int64(episode[-1]), out, meter)
        statuses[row] = _status(index, episode, span, criteria, space, meter)
        if statuses[row] != INFREQUENT:
            meter[SPENT] += cost.WINDOW_RESULT
            for step in episode:
                meter[SPENT] += cost.TEST_EVENT * as_int64(index.groups[step + 1] - index.groups[step])


@tiny
def _same_prefix(chains: Places, row: int, other: int) -> bool:
    """Whether two chains differ in their last step alone."""
    same = True
    for step in range(chains.shape[1] - 1):
        same = same and chains[row, step] == chains[other, step]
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
        return FREQUENT if decision.frequent else INFREQUENT
    states = min(criteria.states, _ROUGH_STATES)
    rough = Criteria(
        criteria.target, criteria.threshold, criteria.enough, states, as_int64(_ROUGH_WORLDS), False
    )
    outcome = tail_probability(index, episode, space.ends, span, rough, space.scratch, meter)
    if outcome.error:
        return IN_DOUBT if outcome.probability + _ROUGH_ERROR >= criteria.threshold else INFREQUENT
    return FREQUENT if outcome.probability >= criteria.threshold and outcome.probability > 0 else INFREQUENT
