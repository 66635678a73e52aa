"""The calls that find and measure frequent episodes, whatever the method."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from pfse.episodes.core.index import EventIndex, index_events
from pfse.episodes.counts import Expectations, tabulate
from pfse.episodes.query import Progress, Query
from pfse.episodes.results import Episode, Found, Result
from pfse.episodes.search.levels import LevelSearch
from pfse.events import Events


def search(events: Events, query: Query, threads: int = 1, progress: Progress | None = None) -> Result:
    """The frequent episodes. The caller must look at `complete_to_length`."""
    if query.method != "optimized":
        from pfse.episodes import paper

        return paper.search(events, query)
    return search_index(index_events(events, query.max_span), events, query, threads, progress)


def search_index(
    index: EventIndex, events: Events, query: Query, threads: int, progress: Progress | None
) -> Result:
    """`search` by the optimized method. What is within `max_span` of what is for `index` to say."""
    levels = LevelSearch(index, query).run(threads, progress)
    names = np.fromiter(events.names, object, len(events.names))
    later = Expectations(index, events, query)
    found: list[Found] = []
    for episodes, table in zip(levels.episodes, levels.tables, strict=True):
        probabilities, means, *errors = table.T.tolist()
        counts = [later if isnan(mean) else mean for mean in means]
        found.extend(
            map(Found, zip(*names[episodes.T].tolist(), strict=True), probabilities, counts, *errors)
        )
    return Result(found, levels.candidates, levels.pruned, levels.complete_to_length, levels.work)


def measure(events: Events, episodes: Sequence[Episode], query: Query) -> list[Found]:
    """The probability and expected count of each of `episodes`, frequent or not."""
    if not episodes:
        return []
    if query.method != "optimized":
        from pfse.episodes import paper

        return paper.measure(events, episodes, query)
    table = tabulate(index_events(events, query.max_span), events, episodes, query)
    return list(map(Found, map(tuple, episodes), *table.T.tolist()))
