"""The frequent episodes of a window that slides, found without mining each window afresh.

What is reused changes only the work. Every decision that is kept from an earlier window rests on a proof.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pfse.arrays import plain
from pfse.episodes.core.index import encode, index_events
from pfse.episodes.core.workspace import SPENT, make_meter, workspace
from pfse.episodes.mining import search
from pfse.episodes.probability.bounds import MARGIN
from pfse.episodes.probability.tail import PROBABILITY_ONLY, make_criteria
from pfse.episodes.query import Query
from pfse.episodes.results import Episode
from pfse.episodes.sliding.tree import CODE, PARENT, TOTALS, TRACED, WAS, Move, Tree, make_tree, slide
from pfse.events import Events, possible

_NO_TREE = make_tree(0, 0)
_EARLIEST = -(2**63)


class Slide(NamedTuple):
    """What one window changed. Both lists are shortest first and then by name."""

    entered: list[Episode]
    left: list[Episode]
    candidates: int
    pruned: int
    work: int
    complete_to_length: int | None


class SlidingMiner:
    """Follows one sequence. `frequent` may start with the episodes that were frequent before a restart."""

    __slots__ = ("_loose", "_names", "_query", "_tree", "frequent")

    def __init__(self, query: Query, frequent: Iterable[Episode] = ()) -> None:
        self._query = query
        self.frequent: set[Episode] = set(frequent)
        self._tree = _NO_TREE
        self._names: Sequence[Any] = ()
        #: The frequent episodes that are not in the tree.
        self._loose: list[Episode] = list(self.frequent)

    @property
    def nbytes(self) -> int:
        """The size of what is kept for reuse."""
        return sum(column.nbytes for column in self._tree)

    def update(self, events: Events, stable_before: int | None) -> Slide:
        """Move to the window that holds `events`.

        Those earlier than `stable_before` must be the last call's, less any that slid out at the front. None
        promises nothing. If the budget runs out, episodes that were too long to examine keep their status.
        """
        if self._query.method != "optimized":
            result = search(events, self._query)
            self._drop_tree()
            found = [each.episode for each in result]
            return self._settle(
                found, result.candidates, result.pruned, result.work, result.complete_to_length
            )
        events = possible(events)
        if len(events) < self._query.min_count:
            self._drop_tree()
            types = len(set(events.codes.tolist()))
            return self._settle([], types, types, 0, None)
        if stable_before is None or events.times.dtype.kind != "i":
            stable_before = _EARLIEST
            self._drop_tree()
        self._rename(events.names)
        return self._slide(events, stable_before)

    def _slide(self, events: Events, stable_before: int) -> Slide:
        query, old, count = self._query, self._tree, len(events)
        index = index_events(events, query.max_span)
        criteria = make_criteria(
            query, count, min(query.threshold + MARGIN, PROBABILITY_ONLY), repeatable=False
        )
        space = workspace(count, len(index.groups), criteria.states)
        times = plain(events.times, np.int64) if events.times.dtype.kind == "i" else np.zeros(count, np.int64)
        fresh = int(times.searchsorted(stable_before))
        totals = np.empty(TOTALS, np.int64)
        nodes = 2 * len(old.links) + len(index.groups) + count // 4 + 8
        slacks = 2 * len(old.slack) + len(index.groups) + 4 * count
        while True:
            new, meter = make_tree(nodes, slacks), make_meter(query.work_budget)
            move = Move(
                old, new, totals, times, int(stable_before), fresh, int(min(query.max_length or count, count))
            )
            if slide(index, move, criteria, space, meter):
                break
            nodes, slacks = 32 * nodes, 32 * slacks
        nodes, candidates, pruned, slacks, cut = totals[:TRACED].tolist()
        self._tree = Tree(new.links[:nodes].copy(), new.proofs[:nodes].copy(), new.slack[:slacks].copy())

        was = new.links[:nodes, WAS]
        gone = np.ones(len(old.links) + 1, np.bool_)
        gone[was] = False
        self._loose += self._spell(old, gone[:-1].nonzero()[0].tolist())
        born = self._spell(new, (was < 0).nonzero()[0].tolist())
        return self._settle(born, candidates, pruned, int(meter[SPENT]), cut if cut >= 0 else None)

    def _settle(
        self, found: list[Episode], candidates: int, pruned: int, work: int, cut: int | None
    ) -> Slide:
        """Bring `frequent` up to date, given the episodes that were found and had no place in the tree."""
        entered = [episode for episode in found if episode not in self.frequent]
        missing = set(self._loose).difference(found)
        self._loose = [] if cut is None else [episode for episode in missing if len(episode) > cut]
        left = sorted(missing.difference(self._loose), key=lambda episode: (len(episode), episode))
        self.frequent.difference_update(left)
        self.frequent.update(entered)
        if not self.frequent:
            # A set never gives back its table unless it is cleared.
            self.frequent.clear()
        return Slide(entered, left, candidates, pruned, work, cut)

    def _spell(self, tree: Tree, nodes: list[int]) -> list[Episode]:
        """The episodes of `nodes`, but for the root's."""
        read, names = tree.links.item, self._names
        episodes = []
        for node in filter(None, nodes):
            steps = []
            while node:
                steps.append(names[read(node, CODE)])
                node = read(node, PARENT)
            episodes.append(tuple(reversed(steps)))
        return episodes

    def _rename(self, names: Sequence[Any]) -> None:
        """Give the tree the codes of a new vocabulary. Both are sorted, so its order holds."""
        if names is not self._names and len(self._tree.links) > 1:
            codes = self._tree.links[1:, CODE]
            used, places = np.unique(codes, return_inverse=True)
            renamed, _ = encode(names, [[self._names[code] for code in used.tolist()]])
            if renamed.max() < len(names):
                codes[:] = renamed[places]
            else:
                self._drop_tree()
        self._names = names

    def _drop_tree(self) -> None:
        self._tree, self._names, self._loose = _NO_TREE, (), list(self.frequent)
