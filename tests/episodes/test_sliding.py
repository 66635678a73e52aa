"""A window that slides gives what mining it afresh gives."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, poisson

from pfse import Events, Query
from pfse.episodes.core.memo import MEMO
from pfse.episodes.mining import measure, search
from pfse.episodes.sliding import SlidingMiner
from pfse.episodes.sliding.certificates import CLOSE_FREQUENT, _poisson_room
from pfse.episodes.sliding.room import ROOM
from pfse.synthetic import plant
from tests.support import worlds

SECOND = 10**9


def window(events, start, end):
    low, high = np.searchsorted(events.times, [start, end])
    return Events.from_columns(
        events.names, events.codes[low:high], events.times[low:high], events.probabilities[low:high]
    )


def check(miner, query, events, stable_before):
    before = set(miner.frequent)
    slide = miner.update(events, stable_before)
    fresh = [found.episode for found in search(events, query)]
    assert miner.frequent == set(fresh)
    assert slide.entered == [episode for episode in fresh if episode not in before]
    assert slide.left == sorted(before - set(fresh), key=lambda episode: (len(episode), episode))
    return slide


queries = st.builds(
    Query,
    min_count=st.integers(1, 8),
    min_probability=st.sampled_from([1e-15, 0.05, 0.5, 0.9, 0.999, 1.0]),
    max_span=st.sampled_from([None, 1, 3, 6]),
    max_length=st.sampled_from([1, 3, 4]),
)


@worlds.examples(120)
@given(st.integers(0, 10**6), queries, st.integers(1, 25), st.sampled_from(["any", "high", "few", "certain"]))
def test_every_slide_equals_a_fresh_search(seed, query, step, kind):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.poisson(np.repeat(random.choice([0.5, 1, 1, 4], 10), 30)))
    chances = {
        "any": random.random(300),
        "high": random.uniform(0.7, 1, 300),
        "few": random.choice([0, 0.5, 1, 1], 300),
        "certain": None,
    }[kind]
    events = Events(random.zipf(1.5, 300) % 6, times, chances)
    miner = SlidingMiner(query)
    for end in range(step, 40 * step, step):
        check(miner, query, window(events, end - 70, end), end - step)


def test_coasting_gives_what_a_search_would():
    assert sum(map(coasted_windows, range(16))) > 100


def coasted_windows(seed):
    """Bursts of events, between which the window only loses its oldest."""
    random, query, coasted = np.random.default_rng(seed), Query(3, 0.8, max_span=4, max_length=3), 0
    times = np.cumsum(np.where(random.random(300) < 0.04, 40, random.poisson(1, 300)))
    events = Events(random.zipf(1.5, 300) % 4, times, random.choice([0, 0.6, 0.9, 1][seed % 4 :], 300))
    miner = SlidingMiner(query)
    for end in range(4, times[-1] + 100, 4):
        held, fresh = window(events, end - 90, end), SlidingMiner(query)
        slide = None if len(window(events, end - 4, end)) else miner.coast(held)
        coasted += slide is not None
        slide, expected = slide or miner.update(held, end - 4), fresh.update(held, None)
        assert (miner.frequent, slide[2:4], slide.settled) == (
            fresh.frequent,
            expected[2:4],
            expected.settled,
        )
    return coasted


@worlds.examples(60)
@given(st.integers(0, 10**6), queries)
def test_late_changes_new_names_and_restarts_change_nothing(seed, query):
    random = np.random.default_rng(seed)
    miner, rows = SlidingMiner(query), []
    for end in range(5, 150, 5):
        stable = end - 5 - random.choice([0, 0, 3, 20])
        rows = [row for row in rows if row[1] >= end - 50 and (row[1] < stable or random.random() < 0.8)]
        rows += [
            (f"t{(random.zipf(1.5) + end // 60) % 9}", random.integers(stable, end), random.uniform(0.4, 1))
            for _ in range(8)
        ]
        if random.random() < 0.05:
            miner = SlidingMiner(query, miner.frequent)
        check(miner, query, Events(*zip(*rows, strict=True)), None if random.random() < 0.05 else stable)


def test_plant_windows_equal_fresh_ones_for_a_fraction_of_the_work():
    feed = plant.generate(3, sources=1, hours=3)
    events = Events.from_columns(sorted(feed.types), *_by_name(feed))
    query = Query(max_span=10 * SECOND)
    miner, reused, afresh = SlidingMiner(query), 0, 0
    for minute in range(50, 70):
        end = plant.START + minute * 60 * SECOND
        now = window(events, end - 3600 * SECOND, end)
        reused += check(miner, query, now, end - 60 * SECOND).effort
        afresh += SlidingMiner(query).update(now, None).effort
    assert len(miner.frequent) > 100
    assert reused < afresh / 4
    assert miner.nbytes < 14 * len(now)


def _by_name(feed):
    events = Events(np.argsort(np.argsort(feed.types))[feed.type], feed.time, feed.probability)
    return np.array(events.names, np.int32)[events.codes], events.times, events.probabilities


def test_a_cut_window_keeps_the_status_of_longer_episodes():
    chain = Events(list("ABC") * 12, [100 * (i // 3) + i % 3 for i in range(36)])
    random = np.random.default_rng(0)
    flood = Events(random.integers(0, 30, 5000).astype(str), random.integers(2000, 3000, 5000))
    miner = SlidingMiner(Query(max_span=50, work_budget=2 * 10**8))
    miner.update(chain, None)
    assert ("A", "B", "C") in miner.frequent

    slide = miner.update(flood, 2000)
    assert slide.complete_to_length == 2
    assert ("A", "B") in slide.left
    assert {episode for episode in miner.frequent if len(episode) > 2} == {("A", "B", "C")}

    slide = miner.update(window(flood, 0, 0), 3000)
    assert ("A", "B", "C") in slide.left
    assert not miner.frequent
    assert miner.nbytes == 0


def bursty(seed):
    """Few types, with bursts in which segments are dense enough to be sampled and to run out a budget."""
    random = np.random.default_rng(seed)
    times = np.cumsum(random.poisson(np.repeat(random.choice([0.3, 0.6, 1, 3], 10), 30)))
    return random, Events(
        random.zipf(1.4, 300) % 5, times, random.uniform(0, random.choice([0.6, 1, 1]), 300)
    )


@pytest.mark.parametrize("states", [2, 2048])
def test_a_window_gives_the_same_whatever_came_before(states):
    """A miner that has seen some of the earlier windows, against one with no past and an empty cache."""
    cuts, close_calls = set(), 0
    for seed in range(8):
        random, events = bursty(seed)
        budget = int(10 ** random.uniform(5.3, 7))
        query = Query(3, random.choice([0.5, 0.9]), 8, 4, work_budget=budget, state_budget=states)
        miner, end = SlidingMiner(query), 0
        while end < events.times[-1]:
            stable, end = end, end + random.choice([2, 2, 5, 30])
            now = window(events, end - 100, end)
            slide = miner.update(now, stable)
            close_calls += np.count_nonzero(miner._tree.slack == CLOSE_FREQUENT)
            if random.random() < 0.1:
                MEMO[:] = 0
            fresh = SlidingMiner(query).update(now, None)
            assert slide._replace(entered=fresh.entered, left=fresh.left, effort=fresh.effort) == fresh
            examined = {e for e in miner.frequent if len(e) <= (slide.complete_to_length or 0)}
            assert set(fresh.entered) == (miner.frequent if slide.complete_to_length is None else examined)
            cuts.add(slide.complete_to_length)
    assert {None, 2} <= cuts
    assert close_calls


def test_a_flood_of_few_types_is_cut_before_it_is_worked_on():
    random = np.random.default_rng(0)
    flood = Events(random.integers(0, 5, 1500), random.integers(0, 6000, 1500), random.random(1500))
    slide = SlidingMiner(Query(max_span=1000, work_budget=10**8)).update(flood, None)
    assert slide.complete_to_length == 3
    assert slide.effort < 4 * 10**8


def test_a_poisson_slack_is_safe_and_nearly_the_largest():
    room_of = numba.njit(lambda needed: _poisson_room(needed, 1, 10, 0.88))
    for chance in np.linspace(0.3, 0.55, 11):
        short = binom.pmf(np.arange(9, -1, -1), 20, chance)
        room = room_of(np.r_[1 - short.sum(), short])
        within, beyond = (1 - short @ poisson.cdf(np.arange(10), mean) for mean in (room, 1.25 * room))
        assert within <= 0.88 + 1e-12 < beyond


@pytest.mark.parametrize("seed", range(3))
def test_the_relaxed_bound_on_a_burst_changes_no_decision(seed):
    random = np.random.default_rng(seed)
    burst = Events(random.zipf(1.5, 500) % 8, random.integers(0, 60_000, 500), random.random(500))
    query = Query(min_count=8, max_span=6000, max_length=4)
    MEMO[:] = 0
    entered = SlidingMiner(query).update(burst, None).entered
    assert entered == [found.episode for found in search(burst, query)]
    assert 50 < len(entered) < 8**4 / 2


def test_float_times_slide_too():
    events = Events(list("AB") * 30, np.arange(60) / 10, np.full(60, 0.9))
    query = Query(min_count=5, max_span=0.1)
    miner = SlidingMiner(query)
    for end in range(1, 9):
        check(miner, query, window(events, end - 2, end), end - 1)


def test_columns_that_are_strided_read_only_or_of_other_types_slide_too():
    """The kernel is called without a check of its arguments' types."""
    events = Events(list("ABC") * 40, np.arange(120), np.full(120, 0.75))
    codes, times = events.codes.astype(np.int64), np.repeat(events.times, 2)[::2].astype(">i8")
    chances = events.probabilities.astype(np.float32)
    codes.flags.writeable = False
    query = Query(min_count=4, max_span=np.int16(2))
    for each in (events, Events.from_columns(events.names, codes, times, chances)):
        miner = SlidingMiner(query)
        for end in range(30, 120, 10):
            check(miner, query, window(each, end - 40, end), end - 10)
        assert ("A", "B") in miner.frequent


def test_any_whole_number_can_say_what_is_stable():
    events, query = Events(list("AB") * 5, np.arange(10)), Query(min_count=3, max_span=1)
    miner = SlidingMiner(query)
    for stable_before in (None, 2**70, -(2**70)):
        check(miner, query, events, stable_before)


def test_a_window_may_outgrow_the_room_for_its_index():
    query = Query(min_count=10, max_span=1, max_length=2)
    events = Events(np.arange(3 * len(ROOM.reach)) % 3, np.arange(3 * len(ROOM.reach)))
    check(SlidingMiner(query), query, events, None)


def test_measuring_past_the_budget_gives_estimates_with_their_errors():
    random = np.random.default_rng(1)
    events = Events(random.integers(0, 3, 300), np.arange(300), random.uniform(0, 0.4, 300))
    episodes = [(0, 1, 2), (2, 1, 0), (1, 1, 0)]
    exact = measure(events, episodes, Query(min_count=5, max_span=25))
    rough = measure(events, episodes, Query(min_count=5, max_span=25, work_budget=1000))
    for truth, estimate in zip(exact, rough, strict=True):
        assert truth.probability_error == truth.expected_count_error == 0
        assert estimate.probability_error > 0
        assert estimate.probability == pytest.approx(truth.probability, abs=estimate.probability_error)
        assert estimate.expected_count == pytest.approx(
            truth.expected_count, abs=estimate.expected_count_error
        )
