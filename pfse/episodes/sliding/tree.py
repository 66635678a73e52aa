"""The kernel that carries the tree of frequent episodes from one window to the next.

A node is a frequent episode. Node 0 is the empty one, and the rest follow by length and then by type. An
episode is no more frequent than its suffix, so a node's candidates are the children of its suffix's node.
Each candidate has one number: its slack, if it is infrequent (see `certificates`).

A slide builds the new tree from the old. For each node it sweeps only the window's new events, takes what
they add from each candidate's slack, and decides again only where a certificate has run out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Codes, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import any_before, begin, extend, follow, seek, trace
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import LIMIT, SPENT, Ends, Workspace
from pfse.episodes.probability.tail import Criteria, tail_probability
from pfse.episodes.sliding.certificates import EXPIRED, by_bounds, by_outcome, slack_of, spend
from pfse.jit import as_int64, borrowing_kernel, inlined, inner, short_loops

#: Columns of `Tree.links`. A node's children are `FIRST:LAST`, and its candidates' slack starts at `SLACK`,
#: which is -1 if they were not examined. `WAS` is the node in the tree before, or -1.
PARENT, CODE, SUFFIX, FIRST, LAST, SLACK, WAS = range(7)

#: Places in the totals of a slide. `CUT` is the length to which it is complete, or -1.
#: From `TRACED` on, it notes which node's ends are at hand, and their range.
NODES, CANDIDATES, PRUNED, SLACKS, CUT, TRACED = range(6)
TOTALS = TRACED + 3

_NEVER = -(2**63)


class Tree(NamedTuple):
    links: Codes
    #: For each node, the times of the first and last event that prove it frequent.
    proofs: Ints
    slack: NDArray[np.int16]


class Move(NamedTuple):
    """The old tree, room for the new one, and what is new in the window."""

    old: Tree
    new: Tree
    totals: Ints
    times: Ints
    #: Events before this time are as they were. `fresh` is the first that is not.
    stable_before: int
    fresh: int
    max_length: int


def make_tree(nodes: int, candidates: int) -> Tree:
    return Tree(
        np.empty((nodes, 7), np.int32), np.empty((nodes, 2), np.int64), np.empty(candidates, np.int16)
    )


@inner
def _parts_are_frequent(links: Codes, episode: Places) -> bool:
    """Whether `episode` is in the tree with any one of its inner steps left out."""
    short_loops()
    for skipped in range(1, len(episode) - 1):
        node = 0
        for step in range(len(episode) if episode[skipped] != episode[skipped - 1] else 0):
            if step != skipped:
                node, size = links[node, FIRST], links[node, LAST] - links[node, FIRST]
                while size > 1:
                    node += (size // 2) * (links[node + size // 2, CODE] <= episode[step])
                    size -= size // 2
                if size == 0 or links[node, CODE] != episode[step]:
                    return False
    return True


@inner
def _add_gains(index: EventIndex, episode: Places, fresh: int, space: Workspace, meter: Ints) -> int:
    """For each type, total the ends from `fresh` on of `episode` followed by it, in `space.gains`.

    Returns how many followers it listed. Only their types gained.
    """
    short_loops()
    ends, gains = space.ends, space.gains
    since = seek(index.reach, as_int64(0), fresh, fresh + 1)
    first, last = trace(index, episode, since, ends, 2 * len(index.codes), meter)
    followers = follow(index, ends, first, last, space.followers)
    for place in range(followers):
        event = as_int64(space.followers.event[place])
        if event >= fresh:
            code = index.codes[event]
            probability = index.probabilities[event] * any_before(
                index.reach, ends, first, as_int64(space.followers.nearest[place]), event
            )
            gains[code, 0] += probability + 1e-12
            gains[code, 1] += probability * (1.0 - gains[code, 1])
    meter[SPENT] += cost.NODE_END * (last - first) + cost.NODE_FOLLOWER * followers
    return followers


@inner
def _find_ends(
    index: EventIndex, episode: Places, parent: int, traced: Ints, ends: Ends, meter: Ints
) -> tuple[int, int]:
    """The ends of a node's episode. Those of its parent stay in the first two lists for its siblings."""
    out, code = 2 * len(index.codes), as_int64(episode[-1])
    if not parent:
        return out, begin(index, code, as_int64(0), ends, out)
    if traced[0] != parent:
        traced[0] = parent
        traced[1], traced[2] = trace(index, episode[:-1], as_int64(0), ends, as_int64(0), meter)
    return out, extend(index, ends, as_int64(traced[1]), as_int64(traced[2]), code, out, meter)


@inlined
def _expand(
    index: EventIndex, move: Move, node: int, length: int, criteria: Criteria, space: Workspace, meter: Ints
) -> None:
    """Settle each candidate of `node`, which has `length` steps, and append the frequent ones."""
    old, links, totals, gains = move.old.links, move.new.links, move.totals, space.gains
    traced = totals[TRACED:]
    episode, ancestor = space.episode[: length + 1], node
    for step in range(length - 1, -1, -1):
        episode[step], ancestor = links[ancestor, CODE], links[ancestor, PARENT]

    # Three cursors keep pace with the candidates: the old children, the old candidates and their slack.
    was = links[node, WAS]
    examined = was >= 0 and old[was, SLACK] >= 0
    child = children = earlier = earliers = offset = 0
    if examined:
        child, children = old[was, FIRST], old[was, LAST]
    if examined and length:
        earlier, earliers = old[old[was, SUFFIX], FIRST], old[old[was, SUFFIX], LAST]
        offset = old[was, SLACK] - earlier
    start, stop = 0, len(index.groups) - 2
    if length:
        start, stop = links[links[node, SUFFIX], FIRST], links[links[node, SUFFIX], LAST]
    followers = 0
    if length and stop > start:
        # A node without a past is swept whole, as if it had been examined in an empty window.
        followers = _add_gains(index, episode[:length], move.fresh if examined else 0, space, meter)
    untouched = slack_of(criteria, 0.0, 0.0)

    links[node, FIRST], links[node, SLACK] = totals[NODES], totals[SLACKS]
    first = last = as_int64(-1)
    for candidate in range(start, stop):
        code = as_int64(links[candidate, CODE]) if length else candidate
        if not length and index.groups[code + 1] == index.groups[code]:
            continue
        while child < children and old[child, CODE] < code:
            child += 1
        while earlier < earliers and old[earlier, CODE] < code:
            earlier += 1
        before = child if child < children and old[child, CODE] == code else -1
        slack = as_int64(EXPIRED) if examined or not length else untouched
        if earlier < earliers and old[earlier, CODE] == code:
            slack = as_int64(move.old.slack[offset + earlier])
        if gains[code, 0] > 0:
            slack = spend(criteria, slack, gains[code, 0], gains[code, 1])
        oldest = newest = _NEVER
        if before >= 0:
            oldest, newest = move.old.proofs[before, 0], move.old.proofs[before, 1]
        frequent = before >= 0 and oldest > move.times[0] and newest < move.stable_before
        computed = False

        episode[length] = code
        if slack == EXPIRED and not frequent and (length < 2 or _parts_are_frequent(links, episode)):
            if length and first < 0:
                first, last = _find_ends(
                    index, episode[:length], as_int64(links[node, PARENT]), traced, space.ends, meter
                )
            out = 3 * len(index.codes)
            if length:
                end = extend(index, space.ends, first, last, code, out, meter)
            else:
                end = begin(index, code, as_int64(0), space.ends, out)
            decision = by_bounds(index.after, space.ends, (out, end), criteria, space.scratch.needed, meter)
            if not decision.made:
                outcome = tail_probability(
                    index, episode, space.ends, (out, end), criteria, space.scratch, meter
                )
                decision, computed = by_outcome(outcome, criteria), True
            frequent, certificate = decision.frequent, decision.certificate
            if frequent:
                oldest = move.times[certificate] if certificate >= 0 else _NEVER
                newest = move.times[space.ends.event[end - 1]]
            else:
                slack = certificate

        meter[SPENT] += cost.CANDIDATE
        totals[CANDIDATES] += 1
        totals[PRUNED] += not frequent and not computed
        if length:
            move.new.slack[totals[SLACKS]] = slack
            totals[SLACKS] += 1
        if frequent:
            born = totals[NODES]
            links[born, PARENT], links[born, CODE], links[born, WAS] = node, code, before
            links[born, SUFFIX], links[born, SLACK] = candidate if length else 0, -1
            move.new.proofs[born, 0], move.new.proofs[born, 1] = oldest, newest
            totals[NODES] += 1
            meter[SPENT] += cost.WINDOW_RESULT if before >= 0 else cost.WINDOW_NEW_RESULT
        if meter[SPENT] > meter[LIMIT]:
            break
    links[node, LAST] = totals[NODES]
    meter[SPENT] += cost.NODE
    for place in range(followers):
        code = as_int64(index.codes[space.followers.event[place]])
        gains[code, 0] = gains[code, 1] = 0.0


@borrowing_kernel
def slide(index: EventIndex, move: Move, criteria: Criteria, space: Workspace, meter: Ints) -> bool:
    """Build `move.new` and fill `move.totals`. Returns False if it needs more room."""
    short_loops()
    links, totals = move.new.links, move.totals
    links[0, WAS] = 0 if len(move.old.links) else -1
    totals[NODES], totals[CUT], totals[TRACED] = 1, -1, 0
    first = length = totals[CANDIDATES] = totals[PRUNED] = totals[SLACKS] = as_int64(0)
    while first < totals[NODES] and length < move.max_length:
        last, candidates, pruned, slacks = totals[NODES], totals[CANDIDATES], totals[PRUNED], totals[SLACKS]
        for node in range(first, last):
            if min(len(links) - totals[NODES], len(move.new.slack) - totals[SLACKS]) < len(index.groups):
                return False
            _expand(index, move, node, length, criteria, space, meter)
            if meter[SPENT] > meter[LIMIT]:
                for unfinished in range(first, last):
                    links[unfinished, SLACK] = -1
                totals[NODES], totals[CANDIDATES], totals[PRUNED] = last, candidates, pruned
                totals[SLACKS], totals[CUT] = slacks, length
                return True
        first, length = last, length + 1
    return True
