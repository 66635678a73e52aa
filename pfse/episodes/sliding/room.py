"""The memory in which each thread builds a window's index and its tree, beside its workspace."""

import threading

import numpy as np

from pfse.episodes.core.workspace import make_meter
from pfse.episodes.sliding.slide import TOTALS
from pfse.episodes.sliding.tree import make_tree


class _SlideRoom(threading.local):
    """It holds nothing from one window to the next. Pages that are never touched cost no memory."""

    def __init__(self) -> None:
        self.tree = make_tree(1 << 15, 1 << 20)
        self.totals, self.meter = np.empty(TOTALS, np.int64), make_meter(None)
        self.fit_index(1 << 14)

    def fit_index(self, size: int) -> None:
        """Make room for the index of that many events and types together."""
        #: A row each for an index's `after`, `reach`, `members` and `groups`.
        self.places = np.empty((4, size), np.uint32)
        self.reach = self.places[1]

    def grow_tree(self) -> None:
        self.tree = make_tree(8 * len(self.tree.nodes), 8 * len(self.tree.slack))


ROOM = _SlideRoom()
