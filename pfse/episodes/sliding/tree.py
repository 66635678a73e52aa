"""The frequent episodes of one window as a prefix tree, with what is known of their extensions.

A node is a frequent episode, and its parent is the episode without its last step. Its *suffix* is the episode
without its first step. An episode is no more frequent than its suffix, so the only extensions of a node that
can be frequent are those that its suffix has too. These are the node's *candidates*.

Example: the frequent episodes are A, B, A → B and B → A.

    node   episode   parent   suffix   children   candidates
    0      (empty)                     1, 2       every type that has an event
    1      A         0        0        3          A → A, A → B
    2      B         0        0        4          B → A, B → B
    3      A → B     1        2                   A → B → A, as B has only the child B → A
    4      B → A     2        1                   B → A → B

Invariants:

1. Nodes are in order of length, and then of their steps' codes. So a node's children are neighbours, sorted
   by code, and its parent and suffix come before it.
2. Each length is whole, but for the one at which the budget ran out.
3. A node that was examined has one slack for each candidate, in the candidates' order, and a child for each
   that is frequent. A node is left unexamined only at `max_length`, or when the budget has run out.
4. Each child has a proof or a slack that says why it is frequent, and each other candidate a slack that says
   why it is not. `certificates` describes both. `EXPIRED` says nothing, and is always allowed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Codes, Ints, Places
from pfse.jit import inner, short_loops, tiny

#: Columns of `Tree.nodes`. `CODE` is the last step, and the children are `FIRST:LAST`. The candidates' slack
#: starts at `SLACK`, which is `NONE` if the node was not examined. `WAS` is the node in the tree before.
PARENT, CODE, SUFFIX, FIRST, LAST, SLACK, WAS = range(7)
ROOT, NONE = 0, -1

#: Columns of `Tree.times`. The events from `OLDEST` to `NEWEST` prove the node frequent. The close calls
#: among its candidates rest on the events from `CLOSE_FROM` on.
OLDEST, NEWEST, CLOSE_FROM = range(3)


class Tree(NamedTuple):
    nodes: Codes
    times: Ints
    slack: NDArray[np.int16]


def make_tree(nodes: int, candidates: int) -> Tree:
    return Tree(
        np.empty((nodes, 7), np.int32), np.empty((nodes, 3), np.int64), np.empty(candidates, np.int16)
    )


@tiny
def spell(nodes: Codes, node: int, episode: Places) -> None:
    """Write the steps of `node` to `episode`, which has its length."""
    for step in range(len(episode) - 1, -1, -1):
        episode[step], node = nodes[node, CODE], nodes[node, PARENT]


@tiny
def candidates_of(nodes: Codes, node: int) -> tuple[int, int]:
    """The range of the nodes whose codes extend `node` to its candidates. Not for the root."""
    suffix = nodes[node, SUFFIX]
    return nodes[suffix, FIRST], nodes[suffix, LAST]


@tiny
def skip_to(nodes: Codes, first: int, last: int, code: int) -> int:
    """The first of the siblings `first:last` whose code is at least `code`, or `last`."""
    while first < last and nodes[first, CODE] < code:
        first += 1
    return first


@inner
def parts_are_frequent(nodes: Codes, episode: Places) -> bool:
    """Whether `episode` is in the tree with any one of its inner steps left out."""
    short_loops()
    for skipped in range(1, len(episode) - 1):
        if episode[skipped] == episode[skipped - 1]:
            continue
        node = ROOT
        for step in range(len(episode)):
            if step != skipped:
                node, size = nodes[node, FIRST], nodes[node, LAST] - nodes[node, FIRST]
                while size > 1:
                    node += (size // 2) * (nodes[node + size // 2, CODE] <= episode[step])
                    size -= size // 2
                if size == 0 or nodes[node, CODE] != episode[step]:
                    return False
    return True
