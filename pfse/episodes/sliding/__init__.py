"""The frequent episodes of a window that slides, found without mining each window afresh.

What is reused changes only the speed. Every decision and every figure is the one that a miner with no past
would give for the same window. `tree` holds the episodes, `slide` is the kernel that carries them on,
`certificates` says how long a decision holds, and `price` is what the budget counts. `surprising` is
a second miner, for when only the surprising episodes are wanted.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pfse.arrays import EARLIEST, LATEST, Codes, plain
from pfse.episodes.core import cost
from pfse.episodes.core.index import as_ticks, code_of
from pfse.episodes.core.workspace import UNLIMITED, workspace
from pfse.episodes.mining import search
from pfse.episodes.probability.tail import PROBABILITY_ONLY, make_criteria
from pfse.episodes.query import Query, span_in_ticks
from pfse.episodes.results import Episode, Slide, in_order
from pfse.episodes.sliding.masses import summarise
from pfse.episodes.sliding.room import ROOM
from pfse.episodes.sliding.slide import WindowChange, WindowEvents, slide
from pfse.episodes.sliding.surprising import SurprisingMiner
from pfse.episodes.sliding.tree import (
    CODE,
    NONE,
    PARENT,
    WAS,
    Tree,
    make_tree,
)
from pfse.events import Events, possible
from pfse.jit import FixedTypes

__all__ = ["Slide", "SlidingMiner", "SurprisingMiner"]

_NO_TREE = make_tree(0, 0)

#: The kernel for each value of `Criteria.distinct`, which is all that the types of its arguments depend on.
_KERNELS = {distinct: FixedTypes(slide) for distinct in (None, True)}


class SlidingMiner:
    """Follows one sequence. `frequent` may start with the episodes that were frequent before a restart."""

    __slots__ = (
        "_criteria",
        "_deeper",
        "_episodes",
        "_least_mass",
        "_loose",
        "_names",
        "_newest",
        "_query",
        "_rests_from",
        "_tree",
        "frequent",
    )

    def __init__(self, query: Query, frequent: Iterable[Episode] = ()) -> None:
        self._query, self._least_mass = query, query.least_mass
        self._criteria = make_criteria(query, query.min_count, PROBABILITY_ONLY)
        self.frequent: set[Episode] = set(frequent)
        self._tree = _NO_TREE
        #: The episodes of the tree's first nodes, which were the last result. The root's is empty.
        self._episodes: Sequence[Episode] = ()
        #: The time of that window's last event.
        self._newest = EARLIEST
        #: The time of the earliest event that a decision of the tree rests on.
        self._rests_from = EARLIEST
        #: How many of that result's candidates had more than one step, or None if it cannot coast.
        self._deeper: int | None = None
        self._names: Sequence[Any] = ()
        #: The frequent episodes that are not among those nodes.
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
            settled = not found and result.complete_to_length is None
            figures = result.candidates, result.pruned, result.work, result.complete_to_length
            return self._settle(Slide(found, [], *figures, len(found), result.work, settled))
        count, types, common = summarise(
            events.codes, events.probabilities, len(events.names), self._least_mass
        )
        if not common or count < self._query.min_count:
            # Most windows of a sparse source end here, without the fixed costs of the search.
            if self._tree is not _NO_TREE or self.frequent:
                self._drop_tree()
            return self._settle(Slide([], [], types, types, 0, None, 0, 0, True))
        events = events if count == len(events.times) else possible(events)
        if stable_before is None or events.times.dtype.kind != "i":
            stable_before = EARLIEST
            self._drop_tree()
        self._rename(events.names)
        return self._slide(events, min(max(int(stable_before), EARLIEST), LATEST), types)

    def coast(self, events: Events) -> Slide | None:
        """`update` for a window that has only lost events, if it has lost none that a decision rests on.

        Then nothing is searched, and so no work is counted. Otherwise it returns None and changes nothing.
        """
        if self._deeper is None or len(self._episodes) < 2 or not len(events.times):
            return None
        if events.times.item(0) >= self._rests_from:
            return None
        count, types, _ = summarise(events.codes, events.probabilities, len(events.names), self._least_mass)
        if count < len(events.times):
            # The window's first event may be one that is in no world.
            return None
        candidates, frequent = self._deeper + types, len(self._episodes) - 1
        return Slide([], [], candidates, candidates - frequent, 0, None, frequent, 0)

    def _slide(self, events: Events, stable_before: int, types: int) -> Slide:
        times = events.times
        nodes, slacks, shown, candidates, charged, cut, _, self._rests_from, kept, effort = self._build(
            events, stable_before
        )
        born: list[Episode] = []
        if not (kept and shown == len(self._episodes)):
            new = ROOM.tree
            born = self._carry_over(new.nodes[:shown])
            self._tree = Tree(new.nodes[:nodes].copy(), new.times[:nodes].copy(), new.slack[:slacks].copy())
        is_whole = times.dtype.kind == "i"
        self._newest = times.item(-1) if is_whole else EARLIEST
        self._deeper = candidates - types if cut == NONE and is_whole else None
        frequent, length = shown - 1, None if cut == NONE else cut
        effort += cost.WINDOW_RESULT * len(born)
        settled = not frequent and length is None
        return self._settle(
            Slide(born, [], candidates, candidates - frequent, charged, length, frequent, effort, settled)
        )

    def _build(self, events: Events, stable_before: int) -> list[int]:
        """Build the window's tree in this thread's room. Returns the totals of the kernel."""
        query, criteria, count, types = self._query, self._criteria, len(events.codes), len(events.names)
        if count + types + 3 > len(ROOM.reach):
            ROOM.fit_index(2 * (count + types))
        ticks, span = as_ticks(events.times, span_in_ticks(events, query.max_span), ROOM.reach)
        columns = plain(events.codes, np.int32), plain(events.probabilities, np.float64)
        window, space = (
            WindowEvents(*columns, ticks, span, types, ROOM.places),
            workspace(count, types + 2, criteria.states),
        )
        limits = (
            int(min(query.max_length or count, count)),
            int(min(query.work_budget or UNLIMITED, UNLIMITED)),
        )
        kernel, totals, appended = _KERNELS[criteria.distinct], ROOM.totals, self._newest < stable_before
        while not kernel(
            window,
            WindowChange(self._tree, ROOM.tree, totals, ticks, stable_before, appended, *limits),
            criteria,
            space,
            ROOM.meter,
        ):
            ROOM.grow_tree()
        return totals.tolist()

    def _settle(self, raw: Slide) -> Slide:
        """Bring `frequent` up to date. `raw.entered` has those found that had no place in the old tree."""
        if not raw.entered and not self._loose:
            return raw
        entered = [episode for episode in raw.entered if episode not in self.frequent]
        missing, cut = set(self._loose).difference(raw.entered), raw.complete_to_length
        self._loose = [] if cut is None else [episode for episode in missing if len(episode) > cut]
        left = in_order(missing.difference(self._loose))
        self.frequent.difference_update(left)
        self.frequent.update(entered)
        if not self.frequent:
            # A set never gives back its table unless it is cleared.
            self.frequent.clear()
        return raw._replace(entered=entered, left=left)

    def _carry_over(self, nodes: Codes) -> list[Episode]:
        """Make these nodes the result. Returns its new episodes, and adds those that it lacks to `_loose`."""
        old, names, born = [*self._episodes, ()], self._names, []
        # A node that was not in the last result points past its end.
        was = np.minimum(nodes[:, WAS].view(np.uint32), len(old) - 1)
        episodes = self._episodes = [old[node] for node in was.tolist()]
        new = (was[1:] == len(old) - 1).nonzero()[0] + 1
        for node, (parent, code) in zip(new.tolist(), nodes[new, PARENT : CODE + 1].tolist(), strict=True):
            episodes[node] = episode = (*episodes[parent], names[code])
            born.append(episode)
        lost = np.bincount(was, minlength=len(old))[:-1] == 0
        self._loose += [old[node] for node in lost.nonzero()[0].tolist()]
        return born

    def _rename(self, names: Sequence[Any]) -> None:
        """Give the tree the codes of a new vocabulary. Both are sorted, so its order holds."""
        if names is not self._names and len(self._tree.nodes) > 1:
            codes = self._tree.nodes[1:, CODE]
            old = codes.tolist()
            renamed = {code: code_of(names, self._names[code]) for code in set(old)}
            if len(names) not in renamed.values():
                codes[:] = [renamed[code] for code in old]
            else:
                self._drop_tree()
        self._names = names

    def _drop_tree(self) -> None:
        self._tree, self._episodes, self._names, self._loose = _NO_TREE, (), (), list(self.frequent)
