"""Following links finds every episode that a full search finds frequent and `surprise` finds surprising."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pfse import Events, Query
from pfse.episodes.mining import search
from pfse.episodes.sliding import SurprisingMiner
from pfse.episodes.surprise import LEVEL, surprise
from tests.support import worlds
from tests.support.alerts import chatter, events_of, noise


def feed(seed):
    """Noise, a burst of it, and chains that may share or repeat types, skip steps and have tied times."""
    random = np.random.default_rng(seed)
    times = np.r_[random.uniform(0, 6000, random.integers(50, 600)), random.uniform(900, 1000, 60)]
    rows = [(f"t{random.zipf(1.3) % 14}", time, random.random()) for time in times]
    for _ in range(random.integers(1, 4)):
        types, least = random.integers(0, 18, random.integers(2, 6)), random.choice([0.5, 0.9, 1])
        gap = random.choice([0.7, 1.5, 3])
        for start in random.uniform(0, 6000, random.integers(8, 45)):
            moments = start + np.cumsum(random.uniform(0.2, gap, len(types)))
            steps = zip(types, moments, random.uniform(least, 1, len(types)), strict=True)
            rows += [(f"t{kind}", *rest) for kind, *rest in steps if random.random() < 0.95]
    types, times, probabilities = zip(*rows, strict=True)
    return Events(
        types, (np.array(times) * random.choice([1, 1.01])).round(random.choice([0, 3])), probabilities
    )


def by_full_search(events, query):
    found = [each.episode for each in search(events, query)]
    tests = surprise(events, found, query.max_span)
    return [episode for episode, test in zip(found, tests, strict=True) if test.p_value <= LEVEL]


@worlds.examples(40)
@given(
    st.integers(0, 10**6),
    st.builds(
        Query,
        min_count=st.sampled_from([4, 6, 10]),
        min_probability=st.sampled_from([0.3, 0.9, 0.99]),
        max_span=st.sampled_from([4, 10]),
        max_length=st.sampled_from([1, 2, 4, 5]),
    ),
)
def test_no_frequent_and_surprising_episode_is_missed(seed, query):
    events = feed(seed)
    assert SurprisingMiner(query).update(events).entered == by_full_search(events, query)


@pytest.mark.parametrize(
    "query",
    [Query(max_span=10), Query(max_span=None, max_length=2), Query(max_span=10, method="paper-exact")],
)
def test_the_feeds_have_chains_to_find(query):
    found = [SurprisingMiner(query).update(feed(seed)).entered for seed in range(4)]
    assert found == [by_full_search(feed(seed), query) for seed in range(4)]
    assert max(len(episode) for each in found for episode in each) >= min(4, query.max_length)


def pairs(count, noise=0):
    """A and then B, `count` times, and so many more of each at random that the timing says nothing."""
    random = np.random.default_rng(0)
    starts = np.linspace(0, 3000, count)
    times = np.r_[starts, random.uniform(0, 3000, noise), starts + 1, random.uniform(0, 3000, noise)]
    return Events(["A"] * (count + noise) + ["B"] * (count + noise), times)


def test_an_episode_stays_while_it_is_frequent_and_may_return_unsurprising():
    query, chain = Query(max_span=5, max_length=2), ("A", "B")
    miner, chance = SurprisingMiner(query), pairs(0, noise=500)
    assert miner.update(chance).entered == []
    assert miner.update(pairs(30)).entered == [chain]
    assert miner.update(chance).left == []
    assert miner.update(pairs(9)).left == [chain]
    assert miner.update(chance).entered == []
    assert miner.update(chance, returning=[chain]).entered == [chain]


def test_a_cut_falls_in_the_same_place_whatever_has_entered():
    scan = Events([tag for _ in range(60) for tag in range(8)], [60 * (i // 8) + i % 8 for i in range(480)])
    miner = SurprisingMiner(Query(max_span=10, work_budget=5_000_000), [(0, 1, 2, 3, 99)])
    first, second = miner.update(scan), miner.update(scan)
    assert first.complete_to_length == 3
    assert first[2:-2] == second[2:-2]
    assert first.entered == by_full_search(scan, Query(max_span=10, max_length=3))
    assert (0, 1, 2, 3, 99) in miner.frequent


def test_types_that_chatter_together_are_not_followed_in_every_order():
    rows = noise(3600) + [row for name in "ABC" for row in chatter(name, 600, 720)]
    slide = SurprisingMiner(Query(max_span=10)).update(events_of(rows))
    assert (slide.entered, slide.complete_to_length) == ([], None)
    assert 9 <= slide.candidates < 40


def test_a_scan_cycle_has_very_many_chains():
    scan = Events(
        [tag for _ in range(30) for tag in range(11)], [60 * (i // 11) + i % 11 for i in range(330)]
    )
    query = Query(max_span=10, max_length=None)
    found = SurprisingMiner(query).update(scan).entered
    assert len(found) > 1400
    assert found == by_full_search(scan, query)
