"""What a result keeps of the source that it was mined from, for questions that come after the search."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from pfse.episodes.query import Query
from pfse.episodes.results import Episode, Found
from pfse.episodes.surprise import Surprise
from pfse.episodes.surprise.significance import SignificanceTest
from pfse.events import Events

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class MinedSource:
    """One source's events and the query that was put to them. `zone` is the one that plots show times in."""

    def __init__(self, source: Any, events: Events, query: Query, zone: str | None) -> None:
        self.source, self._events, self._query, self._zone = source, events, query, zone
        self._surprises: dict[Episode, Surprise] = {}

    @cached_property
    def _test(self) -> SignificanceTest:
        return SignificanceTest(self._events, self._query.max_span)

    def surprise(self, found: Found) -> Surprise:
        if (episode := found.episode) not in self._surprises:
            self._surprises[episode] = Surprise.of(found.expected_count, self._test.explain(episode))
        return self._surprises[episode]

    def plot(self, found: Found) -> "Figure":
        from pfse.plots import plot_episode

        return plot_episode(found, self._events, self._query, self._zone)
