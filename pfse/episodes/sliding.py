"""The frequent episodes of a window that slides."""

from collections.abc import Iterable
from typing import NamedTuple

from pfse.episodes.mining import search
from pfse.episodes.query import Query
from pfse.episodes.results import Episode
from pfse.events import Events


class Slide(NamedTuple):
    """What one window changed. Both lists are shortest first and then by name."""

    entered: list[Episode]
    left: list[Episode]
    candidates: int
    pruned: int
    work: int
    complete_to_length: int | None


class SlidingMiner:
    def __init__(self, query: Query, frequent: Iterable[Episode] = ()) -> None:
        self._query = query
        self.frequent = set(frequent)

    def update(self, events: Events, stable_before: int | None) -> Slide:
        result = search(events, self._query)
        now, cut = {found.episode for found in result}, result.complete_to_length
        entered = [found.episode for found in result if found.episode not in self.frequent]
        left = [episode for episode in self.frequent - now if cut is None or len(episode) <= cut]
        left.sort(key=lambda episode: (len(episode), episode))
        self.frequent.difference_update(left)
        self.frequent.update(entered)
        return Slide(entered, left, result.candidates, result.pruned, result.work, cut)
