"""What the paper's methods lose: against the defined probability, and to each approximation."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from benchmarks.paper.sweeps import MODELS
from pfse.arrays import Bools
from pfse.episodes.mining import measure, search
from pfse.episodes.query import Query
from pfse.events import Events
from pfse.synthetic.plant import Feed
from stream_app.model.batch import Batch

HOUR = 3600 * 10**9


def sequences(feed: Batch | Feed, hourly: bool) -> Iterator[Events]:
    """Each source's events, whole or cut into hours."""

    def events(rows: Bools) -> Events:
        return Events(np.array(feed.types)[feed.type[rows]], feed.time[rows], feed.probability[rows])

    part = feed.time // HOUR * hourly
    for source in np.unique(feed.source):
        for each in np.unique(part[feed.source == source]):
            yield events((feed.source == source) & (part == each))


def recall(all_events: Iterable[Events], query: Query) -> tuple[int, int, int, int]:
    """Episodes of two or more steps: the frequent ones, those `paper-exact` finds, and its false finds.

    Last come the frequent ones that are estimates within their error of the threshold.
    """
    frequent = found = false = doubtful = 0
    for events in all_events:
        defined, published = (
            {f.episode: f for f in search(events, replace(query, method=method)) if len(f.episode) > 1}
            for method in ("optimized", "paper-exact")
        )
        frequent += len(defined)
        found += len(defined.keys() & published)
        false += len(published.keys() - defined)
        doubtful += sum(f.probability - f.probability_error < query.threshold for f in defined.values())
    return frequent, found, false, doubtful


def model_errors(size: int, low: float, lists: int = 200) -> dict[str, float]:
    """Each model's largest error over all τ_freq, averaged over random lists of `size` occurrences.

    An occurrence's probability is the product of two that are uniform from `low` to 1.
    """
    chances = np.random.default_rng(0).uniform(low, 1, (2, lists * size)).prod(axis=0)
    events = Events(np.arange(lists * size) % lists, np.arange(lists * size), chances)
    episodes = [(name,) for name in events.names]

    def tails(options: dict[str, object]) -> np.ndarray:
        queries = (Query(min_count=least, **options) for least in range(1, size + 1))
        return np.array(
            [[each.probability for each in measure(events, episodes, query)] for query in queries]
        )

    exact = tails({"method": "paper-exact"})
    return {name: float(np.abs(tails(model) - exact).max(axis=0).mean()) for name, model in MODELS.items()}
