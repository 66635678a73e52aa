"""Rules out the linked chains that are not frequent, as cheaply as it can.

A chain whose exact probability is costly seldom proves surprising. So it gets only a rough estimate, and is
left in doubt unless that rules it out.
"""

import math
from typing import NamedTuple

from pfse.arrays import Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import extend, trace
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import LIMIT, SPENT, Workspace
from pfse.episodes.probability import frequency
from pfse.episodes.probability.tail import Criteria
from pfse.episodes.sliding.certificates import by_bounds, with_margin
from pfse.jit import as_int64, inlined, inner, short_loops

#: What is known of a chain.
INFREQUENT, IN_DOUBT, FREQUENT = range(3)

#: A rough estimate comes from this many states and worlds. It is too low by more than the error once in a
#: million million times.
_ROUGH_STATES, _ROUGH_WORLDS = 12, 64
_ROUGH_ERROR = math.sqrt(math.log(1e12) / (2 * _ROUGH_WORLDS))

#: The workspace needs room for this many lists of ends: two to trace a chain, and the rest for two levels.
LISTS = 8
_LISTS_A_LEVEL = (LISTS - 2) // 2


class ChainLevel(NamedTuple):
    """The chains of one length, as rows of codes in sorted order.

    For each, `parents` has the row of its prefix in the level before. `spans` has the range of its ends in
    the workspace, which is empty unless there was room to keep them.
    """

    chains: Places
    parents: Ints
    statuses: Ints
    spans: Ints


@inner
def screen(
    index: EventIndex, level: ChainLevel, before: ChainLevel, asked: Criteria, space: Workspace, meter: Ints
) -> None:
    """Decide what can be decided of the chains of `level` that are in doubt, until the budget runs out.

    A chain that may be frequent is charged for its test of significance, whether or not it needs one.
    """
    short_loops()
    criteria, ends, room = with_margin(asked, False), space.ends, len(index.codes)
    out = room * (2 + _LISTS_A_LEVEL * (level.chains.shape[1] % 2))
    full = out + room * (_LISTS_A_LEVEL - 1)
    zero = first = last = as_int64(0)
    parent = as_int64(-1)
    for row in range(len(level.chains)):
        if level.statuses[row] != IN_DOUBT or meter[SPENT] > meter[LIMIT]:
            continue
        episode = level.chains[row]
        if level.parents[row] != parent:
            parent = level.parents[row]
            first, last = before.spans[parent, 0], before.spans[parent, 1]
            if first == last:
                first, last = trace(index, episode[:-1], zero, ends, zero, meter)
        stop = extend(index, ends, first, last, as_int64(episode[-1]), out, meter)
        level.statuses[row] = _status(index, episode, (out, stop), criteria, space, meter)
        if level.statuses[row] != INFREQUENT:
            meter[SPENT] += cost.WINDOW_RESULT
            for step in episode:
                meter[SPENT] += cost.TEST_EVENT * as_int64(index.groups[step + 1] - index.groups[step])
            if stop <= full:
                level.spans[row, 0], level.spans[row, 1], out = out, stop, stop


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
        criteria.target,
        criteria.threshold,
        criteria.enough,
        states,
        as_int64(_ROUGH_WORLDS),
        False,
        criteria.distinct,
    )
    outcome = frequency.outcome_of(index, episode, space.ends, span, rough, space.scratch, meter)
    if outcome.error:
        # The error of a distinct count also holds the gap between its bounds.
        error = _ROUGH_ERROR if criteria.distinct is None else _ROUGH_ERROR + outcome.error
        return IN_DOUBT if outcome.probability + error >= criteria.threshold else INFREQUENT
    return FREQUENT if outcome.probability >= criteria.threshold and outcome.probability > 0 else INFREQUENT
