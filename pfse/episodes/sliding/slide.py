"""The kernel that builds a window's tree from that of the window before, one length at a time.

For each node it does three things:

1. It copies the candidates' slack from the old tree.
2. It sweeps the window's new events, and takes what they add to each candidate from its slack.
3. It decides again on each candidate that is left without a certificate, and appends the frequent ones.

The old tree changes only how long this takes. The decisions are those of a fresh start (see `certificates`),
and so is the place where the budget runs out. A length is charged its price (see `price`) before it begins,
and then a fixed amount for each frequent episode. If that overdraws the budget, the length is left out of the
result. What was finished of it stays in the tree, so that the next window need not work it out again.
"""

from typing import NamedTuple

import numpy as np

from pfse.arrays import EARLIEST, LATEST, Codes, Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import any_before, begin, extend, follow, seek, trace
from pfse.episodes.core.index import EventIndex, fill_index
from pfse.episodes.core.workspace import SPENT, Ends, Workspace
from pfse.episodes.probability import frequency
from pfse.episodes.probability.tail import Criteria
from pfse.episodes.sliding.certificates import (
    CLOSE_FREQUENT,
    CLOSE_INFREQUENT,
    EXPIRED,
    NO_EVENT,
    Decision,
    by_bounds,
    by_outcome,
    slack_if_short,
    spend,
    with_margin,
)
from pfse.episodes.sliding.price import price_of_length
from pfse.episodes.sliding.tree import (
    CLOSE_FROM,
    CODE,
    FIRST,
    LAST,
    NEWEST,
    NONE,
    OLDEST,
    PARENT,
    ROOT,
    SLACK,
    SUFFIX,
    WAS,
    Tree,
    candidates_of,
    parts_are_frequent,
    skip_to,
    spell,
)
from pfse.jit import as_int64, borrowing_kernel, inlined, inner, short_loops, tiny

#: Places in the totals of a slide. `NODES` and `SLACKS` are the size of the new tree, and its first `SHOWN`
#: nodes are the result. `CUT` is the length to which that is complete, or `NONE` if the budget sufficed.
NODES, SLACKS, SHOWN, CANDIDATES, CHARGED, CUT = range(6)
#: `FRESH` is the first event that is not before `stable_before`, and `RESTS_FROM` the time of the earliest
#: that a decision rests on. `KEPT` says that the new tree has the old one's episodes, and was copied over it.
FRESH, RESTS_FROM, KEPT, EFFORT = range(6, 10)
TOTALS = 10

#: Rows of `Workspace.traced`, which note whose ends are at hand: a node's, and its parent's.
_OWN, _PARENTS = 0, 1


class WindowEvents(NamedTuple):
    """A window's events of that many `types`, with the `ticks` and `span` of `as_ticks`."""

    codes: Codes
    probabilities: Floats
    ticks: Ints
    span: int
    types: int
    #: Room for their index.
    places: Places


class WindowChange(NamedTuple):
    """The old tree, room for the new one, and what is new in the window."""

    old: Tree
    new: Tree
    totals: Ints
    times: Ints
    #: Events before this time are as they were.
    stable_before: int
    #: Whether every event of the old window was before `stable_before`.
    appended: bool
    max_length: int
    budget: int


@tiny
def _examined(change: WindowChange, node: int) -> bool:
    """Whether the old tree has the candidates of the new tree's `node`."""
    was = change.new.nodes[node, WAS]
    return bool(was != NONE and change.old.nodes[was, SLACK] != NONE)


@tiny
def _inherit_slack(change: WindowChange, node: int) -> None:
    """Give each candidate of `node` its old slack, unless that is a close call which has lapsed."""
    old, new = change.old, change.new
    was = new.nodes[node, WAS]
    close_calls_hold = change.appended and old.times[was, CLOSE_FROM] > change.times[0]
    if close_calls_hold:
        new.times[node, CLOSE_FROM] = old.times[was, CLOSE_FROM]
    (first, last), (old_first, old_last) = candidates_of(new.nodes, node), candidates_of(old.nodes, was)
    earlier = old_first
    for candidate in range(first, last):
        code, slack = new.nodes[candidate, CODE], EXPIRED
        earlier = skip_to(old.nodes, as_int64(earlier), as_int64(old_last), as_int64(code))
        if earlier < old_last and old.nodes[earlier, CODE] == code:
            slack = old.slack[old.nodes[was, SLACK] + earlier - old_first]
        lapsed = not close_calls_hold and slack in (CLOSE_FREQUENT, CLOSE_INFREQUENT)
        new.slack[new.nodes[node, SLACK] + candidate - first] = EXPIRED if lapsed else slack


@inner
def _add_gains(index: EventIndex, episode: Places, fresh: int, space: Workspace, meter: Ints) -> int:
    """For each type, total the ends from `fresh` on of `episode` followed by it, in `space.gains`.

    Returns how many followers it listed. Only their types gained.
    """
    short_loops()
    ends, gains, followers = space.ends, space.gains, space.followers
    since = seek(index.reach, as_int64(0), fresh, fresh + 1)
    first, last = trace(index, episode, since, ends, 2 * len(index.codes), meter)
    count = follow(index, ends, first, last, followers)
    for place in range(count):
        event, nearest = as_int64(followers.event[place]), as_int64(followers.nearest[place])
        if event >= fresh:
            code = index.codes[event]
            upper = index.probabilities[event] * any_before(index.reach, ends, first, nearest, event)
            # The small term makes sure that even the faintest end is seen as a gain.
            gains[code, 0] += upper + 1e-12
            gains[code, 1] += upper * (1.0 - gains[code, 1])
    meter[SPENT] += cost.NODE_END * (last - first) + cost.NODE_FOLLOWER * count
    return count


@inlined
def _update_slack(
    index: EventIndex,
    change: WindowChange,
    node: int,
    episode: Places,
    criteria: Criteria,
    space: Workspace,
    meter: Ints,
) -> int:
    """Bring the slack of the candidates of `node`, which spells `episode`, up to date. Returns how many."""
    nodes, gains, reuse = change.new.nodes, space.gains, _examined(change, node)
    first, last = candidates_of(nodes, node)
    slack = change.new.slack[nodes[node, SLACK] :]
    if reuse:
        _inherit_slack(change, node)
    else:
        # A node without a past is swept whole, as if it had been examined in an empty window.
        untouched = slack_if_short(criteria, 0.0)
        for place in range(last - first):
            slack[place] = untouched
    fresh = change.totals[FRESH] if reuse else 0
    followers = _add_gains(index, episode, fresh, space, meter) if last > first else 0
    for place in range(last - first if followers else 0):
        code = nodes[first + place, CODE]
        if gains[code, 0] > 0:
            slack[place] = spend(criteria, as_int64(slack[place]), gains[code, 0], gains[code, 1])
    for place in range(followers):
        code = index.codes[space.followers.event[place]]
        gains[code, 0] = gains[code, 1] = 0.0
    return last - first


@inner
def _find_ends(
    index: EventIndex, episode: Places, node: int, parent: int, traced: Ints, ends: Ends, meter: Ints
) -> tuple[int, int]:
    """The ends of `episode`, a candidate of `node`.

    Of the four lists in `ends`, the first two keep those of the node's parent for its siblings, the third
    keeps the node's own for its other candidates, and the fourth gets the candidate's.
    """
    room, zero = len(index.codes), as_int64(0)
    if node == ROOT:
        return 3 * room, begin(index, as_int64(episode[0]), zero, ends, 3 * room)
    own, parents, step = traced[_OWN], traced[_PARENTS], as_int64(episode[-2])
    if own[0] != node:
        if parent != ROOT and parents[0] != parent:
            parents[0] = parent
            parents[1], parents[2] = trace(index, episode[:-2], zero, ends, zero, meter)
        own[0], own[1] = node, 2 * room
        if parent == ROOT:
            own[2] = begin(index, step, zero, ends, 2 * room)
        else:
            own[2] = extend(index, ends, parents[1], parents[2], step, 2 * room, meter)
    return 3 * room, extend(index, ends, own[1], own[2], as_int64(episode[-1]), 3 * room, meter)


@inlined
def _decide(
    index: EventIndex,
    change: WindowChange,
    node: int,
    episode: Places,
    relaxed: bool,
    criteria: Criteria,
    space: Workspace,
    meter: Ints,
) -> tuple[Decision, int, int]:
    """Decide afresh on `episode`, a candidate of `node`. Also returns the times of any proof.

    With `relaxed`, a quick upper bound is tried first. That pays for a candidate that was not frequent.
    """
    parent, ends = as_int64(change.new.nodes[node, PARENT]), space.ends
    span = _find_ends(index, episode, node, parent, space.traced, ends, meter)
    decision = by_bounds(index.after, ends, span, criteria, space.scratch.needed, meter)
    while not decision.made:
        this_pass = with_margin(criteria, relaxed)
        outcome = frequency.outcome_of(index, episode, ends, span, this_pass, space.scratch, meter)
        decision, relaxed = by_outcome(outcome, criteria, space.scratch.needed), False
    oldest, newest, times = EARLIEST, EARLIEST, change.new.times
    if decision.frequent and decision.slack == EXPIRED:
        oldest, newest = change.times[decision.oldest], change.times[ends.event[span[1] - 1]]
    elif NO_EVENT < decision.oldest < len(change.times):
        times[node, CLOSE_FROM] = min(times[node, CLOSE_FROM], change.times[decision.oldest])
    return decision, oldest, newest


@tiny
def _append(
    change: WindowChange, parent: int, code: int, suffix: int, was: int, proof: tuple[int, int]
) -> None:
    """Add a node to the new tree, not yet examined."""
    nodes, times, node = change.new.nodes, change.new.times, change.totals[NODES]
    nodes[node, PARENT], nodes[node, CODE], nodes[node, SUFFIX] = parent, code, suffix
    nodes[node, WAS], nodes[node, SLACK] = was, NONE
    times[node, OLDEST], times[node, NEWEST], times[node, CLOSE_FROM] = proof[0], proof[1], LATEST
    change.totals[NODES] += 1


@inlined
def _expand(
    index: EventIndex,
    change: WindowChange,
    node: int,
    episode: Places,
    criteria: Criteria,
    space: Workspace,
    meter: Ints,
) -> None:
    """Append the frequent candidates of `node`. `episode` has its steps, and room for one more."""
    old, nodes, slacks = change.old, change.new.nodes, change.new.slack
    first, last = (0, len(index.groups) - 2) if node == ROOT else candidates_of(nodes, node)
    child = children = as_int64(0)
    if _examined(change, node):
        child, children = old.nodes[nodes[node, WAS], FIRST], old.nodes[nodes[node, WAS], LAST]
    for candidate in range(first, last):
        code = candidate if node == ROOT else as_int64(nodes[candidate, CODE])
        if node == ROOT and index.groups[code + 1] == index.groups[code]:
            continue
        change.totals[CANDIDATES] += 1
        place = nodes[node, SLACK] + candidate - first
        slack = EXPIRED if node == ROOT else slacks[place]
        if slack not in (EXPIRED, CLOSE_FREQUENT):
            continue
        child = skip_to(old.nodes, child, children, code)
        was = child if child < children and old.nodes[child, CODE] == code else NONE
        oldest = newest = EARLIEST
        if was != NONE:
            oldest, newest = old.times[was, OLDEST], old.times[was, NEWEST]
        frequent = oldest > change.times[0] and newest < change.stable_before
        episode[-1] = code
        if not frequent and parts_are_frequent(nodes, episode):
            frequent = slack == CLOSE_FREQUENT
            if not frequent:
                decision, oldest, newest = _decide(
                    index, change, node, episode, was == NONE, criteria, space, meter
                )
                frequent = decision.frequent
                if node != ROOT:
                    slacks[place] = decision.slack
        if frequent:
            _append(change, node, code, ROOT if node == ROOT else candidate, was, (oldest, newest))


@inlined
def _index(window: WindowEvents) -> EventIndex:
    codes, places, count = window.codes.view(np.uint32), window.places, len(window.codes)
    after, reach, members = places[0, :count], places[1, :count], places[2, :count]
    groups = places[3, : window.types + 3]
    certain = fill_index(
        codes, window.probabilities, after, reach, members, groups, window.ticks, window.span
    )
    return EventIndex(codes, window.probabilities, after, reach, members, groups[:-1], certain)


@inner
def _finish(change: WindowChange) -> None:
    """Fill in `RESTS_FROM` and `KEPT`. Most windows have the episodes of the one before."""
    short_loops()
    old, new, totals = change.old, change.new, change.totals
    kept = totals[SHOWN] == totals[NODES] == len(old.nodes) and totals[SLACKS] == len(old.slack)
    rests_from = LATEST
    for node in range(1, totals[NODES]):
        rests_from = min(rests_from, min(new.times[node, OLDEST], new.times[node, CLOSE_FROM]))
        kept &= new.nodes[node, WAS] == node
    totals[RESTS_FROM], totals[KEPT] = rests_from, kept
    if kept:
        for node in range(len(old.nodes)):
            for column in range(old.nodes.shape[1]):
                old.nodes[node, column] = new.nodes[node, column]
            for column in range(old.times.shape[1]):
                old.times[node, column] = new.times[node, column]
        for place in range(len(old.slack)):
            old.slack[place] = new.slack[place]


@borrowing_kernel
def slide(window: WindowEvents, change: WindowChange, asked: Criteria, space: Workspace, meter: Ints) -> bool:
    """Build `change.new` and fill `change.totals`. Returns False if the new tree needs more room.

    If the new tree has the episodes of the old one, it is also copied over that, and the totals say `KEPT`.
    `meter` has no limit. The work that it counts depends on the old tree, and is the `EFFORT` of the totals.
    """
    short_loops()
    index, criteria = _index(window), with_margin(asked, False)
    nodes, totals, meter[SPENT] = change.new.nodes, change.totals, 0
    totals[FRESH] = len(change.times)
    while totals[FRESH] and change.times[totals[FRESH] - 1] >= change.stable_before:
        totals[FRESH] -= 1
    first = length = totals[NODES] = totals[SLACKS] = totals[CANDIDATES] = totals[CHARGED] = as_int64(0)
    totals[CUT] = space.traced[_OWN, 0] = space.traced[_PARENTS, 0] = NONE
    _append(change, first, first, first, as_int64(ROOT if len(change.old.nodes) else NONE), (first, first))
    while first < totals[NODES] and length < change.max_length:
        last, candidates = totals[NODES], totals[CANDIDATES]
        episode, left = space.episode[: length + 1], change.budget - totals[CHARGED]
        price = price_of_length(index, nodes, (first, last), episode, criteria, left, space, meter)
        node, charge = first, price
        while node < last and charge <= left:
            if min(len(nodes) - totals[NODES], len(change.new.slack) - totals[SLACKS]) < len(index.groups):
                return False
            nodes[node, FIRST], nodes[node, SLACK] = totals[NODES], totals[SLACKS]
            if node != ROOT:
                spell(nodes, node, episode[:-1])
                totals[SLACKS] += _update_slack(index, change, node, episode[:-1], criteria, space, meter)
            _expand(index, change, node, episode, criteria, space, meter)
            nodes[node, LAST] = totals[NODES]
            node, charge = node + 1, price + cost.WINDOW_RESULT * (totals[NODES] - last)
        if charge > left:
            totals[SHOWN], totals[CANDIDATES] = last, candidates
            totals[CHARGED], totals[CUT] = change.budget, length
            break
        totals[CHARGED] += int(charge)
        first, length = last, length + 1
    if totals[CUT] == NONE:
        totals[SHOWN] = totals[NODES]
    totals[EFFORT] = meter[SPENT]
    _finish(change)
    return True
