"""The library against enumeration of all possible worlds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pfse
from pfse.episodes.core.index import index_events
from pfse.episodes.counts import count_distribution, expected_counts
from pfse.episodes.mining import measure
from pfse.episodes.search.levels import LevelSearch
from tests.support import worlds

counts = st.integers(1, 3)
thresholds = st.sampled_from([0.01, 0.25, 0.5, 0.9, 1.0])
episodes = st.lists(st.sampled_from("AB"), min_size=1, max_size=4).map(tuple)


@worlds.examples(200)
@given(worlds.small_rows(), counts, thresholds, worlds.spans, st.booleans())
def test_mine_equals_enumeration(rows, count, threshold, span, certain):
    if certain:
        rows = [(kind, time, 1.0) for kind, time, _ in rows]
    truth = worlds.frequent(rows, count, threshold, span, 4)
    result = pfse.mine(
        worlds.events_of(rows), min_count=count, min_probability=threshold, max_span=span, max_length=4
    )
    assert [found.episode for found in result] == list(truth)
    for found in result:
        assert found.probability == pytest.approx(worlds.tail(truth[found.episode], count), abs=1e-9)
        assert found.expected_count == pytest.approx(worlds.mean(truth[found.episode]), abs=1e-9)
        assert found.probability_error == found.expected_count_error == 0


@worlds.examples(300)
@given(worlds.small_rows("AB", most=14, last=11), episodes, counts, worlds.spans)
def test_the_numbers_of_any_episode_equal_enumeration(rows, episode, count, span):
    events, truth = worlds.events_of(rows), worlds.distribution(rows, episode, span)
    chances, error = count_distribution(events, episode, span)
    assert error == 0
    assert chances.sum() == pytest.approx(1)
    assert chances == pytest.approx([truth[value] for value in range(len(chances))], abs=1e-9)
    assert expected_counts(events, [episode], span)[0] == pytest.approx(worlds.mean(truth), abs=1e-9)
    (found,) = measure(events, [episode], pfse.Query(min_count=count, max_span=span))
    assert found.probability == pytest.approx(worlds.tail(truth, count), abs=1e-9)
    assert found.expected_count == pytest.approx(worlds.mean(truth), abs=1e-9)


@worlds.examples(40)
@given(st.integers(0, 10**6), st.integers(1, 12), thresholds, worlds.spans, st.sampled_from([0, 0.5, 0.95]))
def test_pruning_changes_nothing(seed, count, threshold, span, least):
    random = np.random.default_rng(seed)
    events = pfse.Events(
        random.zipf(1.6, 120) % 4, random.integers(0, 130, 120), random.uniform(least, 1, 120)
    )
    query = pfse.Query(count, threshold, span, max_length=3)
    index = index_events(events, span)
    pruned, plain = (LevelSearch(index, query, prune).run(1, None) for prune in (True, False))
    assert plain.pruned == 0
    assert [level.tolist() for level in pruned.episodes if len(level)] == [
        level.tolist() for level in plain.episodes if len(level)
    ]
    for ours, theirs in zip(pruned.tables, plain.tables, strict=False):
        assert ours[:, 0] == pytest.approx(theirs[:, 0], abs=1e-12)
