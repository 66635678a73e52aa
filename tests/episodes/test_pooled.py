"""Pooled counts against enumeration of the worlds of all sources together."""

from collections import Counter
from datetime import timedelta
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pfse import Events, Query
from pfse.episodes.pooled import Pool, Spread
from pfse.episodes.surprise import LEVEL
from tests.support import worlds


def pooled_distribution(sources, episode, span):
    """Sources are independent, so a world of the fleet is one world of each."""
    chances = Counter()
    for world in product(*(worlds.distribution(rows, episode, span).items() for rows in sources)):
        chances[sum(count for count, _ in world)] += np.prod([chance for _, chance in world])
    return chances


@worlds.examples(60)
@given(st.lists(worlds.small_rows(most=7, last=5), min_size=1, max_size=4), worlds.spans, st.integers(1, 4))
def test_pooled_numbers_equal_enumeration(sources, span, min_count):
    pool = Pool(dict(enumerate(map(worlds.events_of, sources))), span)
    result = pool.search(Query(min_count=min_count, min_probability=0.2, max_length=3))
    episodes = [episode for length in (1, 2, 3) for episode in product("ABC", repeat=length)]
    chances = {episode: pooled_distribution(sources, episode, span) for episode in episodes}
    frequent = {e for e in episodes if worlds.tail(chances[e], min_count) >= 0.2 - 1e-12}
    assert {found.episode for found in result} == frequent
    for found, spread in zip(result, pool.spread([found.episode for found in result]), strict=True):
        assert found.probability == pytest.approx(worlds.tail(chances[found.episode], min_count), abs=1e-9)
        assert found.expected_count == pytest.approx(worlds.mean(chances[found.episode]), abs=1e-9)
        means = [worlds.mean(worlds.distribution(rows, found.episode, span)) for rows in sources]
        assert spread.sources == sum(mean > 0 for mean in means)
        assert spread.largest_share == pytest.approx(max(means) / sum(means))
        assert means[spread.largest_source] == pytest.approx(max(means))


@pytest.mark.parametrize("span", [10, None])
def test_an_occurrence_never_crosses_sources(span):
    pool = Pool({"pump": Events(["A"], [1]), "valve": Events(["B"], [2]), "idle": Events([], [])}, span)
    assert [found.episode for found in pool.search(Query(min_count=1))] == [("A",), ("B",)]
    assert pool.spread([("A", "B"), ("Z",)]) == [Spread(0, None, 0.0)] * 2


def test_sources_may_keep_time_in_different_units():
    moments = np.array(["2026-03-01T00:00:00", "2026-03-01T00:00:02", "2026-03-01T00:00:09"], "datetime64")
    sources = {unit: Events(list("ABC"), moments.astype(f"datetime64[{unit}]")) for unit in ("s", "ns")}
    result = Pool(sources, timedelta(seconds=3)).search(Query(min_count=2))
    assert [found.episode for found in result if len(found.episode) > 1] == [("A", "B")]


def test_a_chain_that_each_source_shows_once_is_surprising_and_busy_sources_are_not():
    random, sources = np.random.default_rng(1), {}
    for number in range(60):
        # Only a few sources have X and Y, but plenty of both: over the fleet they look linked.
        noise = random.choice(list("XY" if number < 5 else "ABCD"), 400 if number < 5 else 8).tolist()
        start = random.uniform(0, 3600)
        times = [*random.uniform(0, 3600, len(noise)), start, start + 1]
        sources[number] = Events([*noise, "A", "B"], times)
    chain, busy = Pool(sources, 10).surprise([("A", "B"), ("X", "Y")])
    assert chain.p_value <= LEVEL and chain.chance_count < 10
    assert busy.expected_count > 100 and busy.p_value > 0.001


def test_what_cannot_be_pooled_is_refused():
    with pytest.raises(TypeError, match="map each source"):
        Pool([Events(["A"], [1])])
    with pytest.raises(ValueError, match="one kind"):
        Pool({1: Events(["A"], [1]), 2: Events([7], [1])})
    with pytest.raises(ValueError, match="only the optimized"):
        Pool({}).search(Query(method="paper-exact"))
    assert not Pool({}).search(Query())
