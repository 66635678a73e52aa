"""The distinct count against its definition: the most occurrences that share no event, in every world."""

from dataclasses import replace
from itertools import product

import numba
import numpy as np
import pytest

import pfse
from pfse import Events, Query
from pfse.episodes.counts import count_distribution, expected_counts
from pfse.episodes.mining import measure, search
from pfse.episodes.pooled import Pool
from pfse.episodes.sliding import SlidingMiner, SurprisingMiner
from pfse.episodes.surprise import LEVEL, surprise
from tests.support import worlds

DISTINCT = Query(frequency="distinct")


def seeds(count):
    return map(np.random.default_rng, range(max(count // 20, 1) if numba.config.DISABLE_JIT else count))


def enumerated(rows, episode, span):
    """The probability of each count. A world is a number with a bit for each real event."""
    rows = [row for row in worlds.merged(rows) if row[0] in episode]
    every, counts, chances = np.arange(1 << len(rows)), np.zeros(1 << len(rows), int), np.ones(1)
    for picked in worlds.occurrences(rows, episode, span):
        bits = sum(1 << place for place in picked)
        having = every[every & bits == bits]
        counts[having] = np.maximum(counts[having], counts[having ^ bits] + 1)
    for _, _, chance in rows:
        chances = np.r_[chances * (1 - chance), chances * chance]
    return np.bincount(counts, chances)


def mean(chances):
    return chances @ np.arange(len(chances))


def tails(chances, size):
    return np.array([chances[count:].sum() for count in range(size)])


def draw(random, kinds, size, chances=(0.05, 0.3, 0.5, 0.9, 1, 1)):
    """Rows, often with tied times, and a span."""
    last = int(random.choice([7, 12, 30]))
    columns = random.choice(list(kinds), size), random.integers(0, last, size), random.choice(chances, size)
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    return rows, [None, last // 4, last // 2, 2 * last // 3][random.integers(4)]


def draw_episode(random):
    return tuple(random.choice(list(random.choice(["AB", "AAB", "ABC"])), random.integers(2, 6)).tolist())


@pytest.mark.parametrize(
    ("episode", "expected"), [("AB", [0.12, 0.502, 0.378]), ("ABC", [0.12, 0.5398, 0.3402])]
)
def test_known_distributions(episode, expected):
    events = Events(list("AABBBCC"), [1, 2, 2, 3, 4, 5, 6], [0.6, 0.7, 0.8, 1, 0.5, 1, 0.9])
    chances, error = count_distribution(events, tuple(episode), None, "distinct")
    assert (chances.tolist(), error) == (pytest.approx(expected, abs=1e-12), 0)
    assert count_distribution(events, tuple(episode), None)[0].tolist() == pytest.approx([0.12, 0.88])


def test_a_faint_reading_hides_no_chain():
    events = Events(list("AAB"), [1, 2, 3], [0.05, 0.95, 0.95])
    found = pfse.mine(events, min_count=1, frequency="distinct")[-1]
    assert (found.episode, found.probability) == (("A", "B"), pytest.approx(0.904875, abs=1e-12))


def test_a_type_that_returns_is_not_counted_greedily():
    events, episode = Events(list("ABABAA"), [2, 3, 4, 7, 7, 12]), tuple("ABA")
    assert count_distribution(events, episode, None, "distinct")[0].tolist() == [0, 0, 1]
    found = {each.episode: each for each in pfse.mine(events, min_count=2, frequency="distinct")}[episode]
    assert (found.probability, found.expected_count, found.probability_error) == (1, 2, 0)
    # Without the automaton, the greedy bounds are 1 and 2.
    (rough,) = measure(events, [episode], replace(DISTINCT, min_count=2, state_budget=1))
    assert rough == pfse.Found(episode, 0.5, 1.5, 0.5, 0.5)


def test_numbers_of_any_episode_equal_enumeration():
    overlapping = 0
    for random in seeds(600):
        episode = draw_episode(random)
        rows, span = draw(random, episode, random.integers(11, 16))
        events, expected = worlds.events_of(rows), enumerated(rows, episode, span)
        chances, error = count_distribution(events, episode, span, "distinct")
        assert (tails(chances, 9), error) == (pytest.approx(tails(expected, 9), abs=1e-9), 0)
        least = int(random.integers(1, len(expected) + 1))
        (found,) = measure(events, [episode], replace(DISTINCT, min_count=least, max_span=span))
        assert found.probability == pytest.approx(expected[least:].sum(), abs=1e-9)
        assert found.expected_count == pytest.approx(mean(expected), abs=1e-9)
        assert found.probability_error == found.expected_count_error == 0
        overlapping += found.expected_count > expected_counts(events, [episode], span)[0] + 1e-9
    assert overlapping > len(list(seeds(600))) // 10


def test_pooled_and_single_mine_equals_enumeration():
    episodes = [episode for length in (1, 2, 3, 4) for episode in product("AB", repeat=length)]
    for random in seeds(60):
        chances = [1] if random.random() < 0.2 else [0.3, 0.9, 1]
        drawn = [draw(random, "AB", 11, chances) for _ in range(random.integers(1, 3))]
        sources, span = [rows for rows, _ in drawn], drawn[0][1]
        query = Query(
            int(random.integers(1, 5)), random.choice([0.02, 0.5, 0.9]), span, 4, frequency="distinct"
        )
        parts = {episode: [enumerated(rows, episode, span) for rows in sources] for episode in episodes}
        sums = {episode: np.convolve(*[*each, [1]][:2]) for episode, each in parts.items()}
        pool = Pool(dict(enumerate(map(worlds.events_of, sources))), span)
        result = pool.search(query) if len(sources) > 1 else search(worlds.events_of(sources[0]), query)
        frequent = [e for e in episodes if sums[e][query.min_count :].sum() >= query.threshold]
        assert [found.episode for found in result] == frequent
        for found, spread in zip(result, pool.spread(frequent, "distinct"), strict=True):
            expected, most = sums[found.episode], max(map(mean, parts[found.episode]))
            assert found.probability == pytest.approx(expected[query.min_count :].sum(), abs=1e-9)
            assert found.expected_count == pytest.approx(mean(expected), abs=1e-9)
            assert spread.largest_share == pytest.approx(most / mean(expected))


def test_the_bounds_of_one_world_hold_and_meet_unless_a_type_returns():
    for random in seeds(300):
        episode = draw_episode(random)
        rows, span = draw(random, episode, 14, [1])
        query = replace(DISTINCT, max_span=span, state_budget=1)
        (found,) = measure(worlds.events_of(rows), [episode], query)
        if len(set(episode)) > 1 and found.expected_count > 1:
            assert (
                abs(found.expected_count - mean(enumerated(rows, episode, span)))
                <= found.expected_count_error
            )
            assert not found.expected_count_error or sorted(episode, key=episode.index) != list(episode)


@pytest.mark.parametrize("episode", ["AB", "ABC", "AAB", "ABA", "ABCA"])
def test_an_estimate_is_within_its_error_of_the_exact_value(episode):
    random = np.random.default_rng(0)
    events = Events(random.choice(list("ABC"), 150), np.cumsum(random.poisson(1, 150)), random.random(150))
    least = round(expected_counts(events, [tuple(episode)], 12, "distinct")[0])
    (exact,), (estimate,) = (
        measure(
            events, [tuple(episode)], replace(DISTINCT, min_count=least, max_span=12, state_budget=states)
        )
        for states in (100_000, 2)
    )
    assert exact.probability_error == 0 < estimate.probability_error < 0.2
    assert abs(estimate.probability - exact.probability) <= estimate.probability_error
    assert abs(estimate.expected_count - exact.expected_count) <= estimate.expected_count_error


def test_more_closing_events_than_bits_are_estimated_better_with_a_larger_budget():
    events = Events(["A"] * 70 + ["B"] * 70, range(140), [0.5] * 70 + [1] * 70)
    chances, error = count_distribution(events, ("A", "B"), None, "distinct")
    (found,) = measure(events, [("A", "B")], replace(DISTINCT, min_count=36, state_budget=32_768))
    # The count is Binomial.
    assert abs(chances[36:].sum() - 0.452487) <= error == pytest.approx(0.0862, abs=1e-4)
    assert abs(found.probability - 0.452487) <= found.probability_error <= 0.022


def test_late_changes_and_slides_equal_a_fresh_search():
    for random in seeds(20):
        times = np.cumsum(random.poisson(np.repeat(random.choice([0.5, 1, 4], 10), 20)))
        types, chances = random.zipf(1.5, 200) % 4, random.choice([0.2, 0.6, 0.9, 1], 200)
        query = Query(int(random.integers(2, 8)), random.choice([0.05, 0.5, 0.9]), 4, 3, frequency="distinct")
        miner = SlidingMiner(query)
        for end in range(7, 250, 7):
            stable = end - random.choice([7, 7, 20])
            chances = np.where(times >= stable, random.permutation(chances), chances)
            rows = (end - 60 <= times) & (times < end)
            events = Events(types[rows], times[rows], chances[rows])
            miner.update(events, stable)
            assert miner.frequent == {found.episode for found in search(events, query)}


@pytest.mark.skipif(not numba.config.DISABLE_JIT, reason="test_compiling runs it, sparing a long compile")
def test_surprising_mine_equals_a_full_search():
    starts = np.cumsum(np.random.default_rng(0).uniform(100, 400, 14))
    events = Events(list("AABB") * 14, np.add.outer(starts, [0, 0.3, 1, 1.3]).ravel(), [0.9] * 56)
    query = replace(DISTINCT, min_count=20, max_span=5, max_length=3)
    found = [each.episode for each in search(events, query)]
    surprising = [
        e for e, test in zip(found, surprise(events, found, 5), strict=True) if test.p_value <= LEVEL
    ]
    assert SurprisingMiner(query).update(events).entered == surprising == [("A", "B")]
