"""Budgets, threads, interruption and awkward shapes of input."""

import threading

import numpy as np
import pytest

import pfse
from pfse.episodes.mining import search
from pfse.episodes.search import levels
from pfse.episodes.sliding import SlidingMiner


def skewed(size=20_000, certain=False):
    random = np.random.default_rng(0)
    chances = None if certain else random.uniform(0.3, 1, size)
    return pfse.Events(random.zipf(1.4, size) % 40, random.integers(0, size, size), chances)


def summary(result):
    return [(f.episode, f.probability, f.probability_error) for f in result], result.complete_to_length


def test_a_cut_search_warns_and_is_complete_to_its_length():
    events, options = skewed(), {"min_count": 40, "max_span": 9, "max_length": None}
    whole = pfse.mine(events, **options)
    lengths = set()
    for budget in (1, whole.work // 20, whole.work // 2, whole.work - 1):
        with pytest.warns(pfse.IncompleteSearchWarning, match="complete only to length"):
            cut = pfse.mine(events, work_budget=budget, **options)
        assert summary(cut)[0] == [row for row in summary(whole)[0] if len(row[0]) <= cut.complete_to_length]
        lengths.add(cut.complete_to_length)
    assert len(lengths) > 2
    assert summary(pfse.mine(events, work_budget=whole.work, **options)) == summary(whole)


@pytest.mark.parametrize("budget", [None, 20_000_000])
def test_threads_change_nothing(budget, monkeypatch):
    monkeypatch.setattr(levels, "_JOB_ENDS", 2000)
    query = pfse.Query(40, max_span=9, max_length=None, work_budget=budget, state_budget=8)
    one, three = (search(skewed(5000), query, threads) for threads in (1, 3))
    assert (one.complete_to_length is None) == (budget is None)
    assert any(found.probability_error for found in one) or budget
    assert summary(one) == summary(three)
    assert (one.work, one.candidates, one.pruned) == (three.work, three.candidates, three.pruned)


@pytest.mark.parametrize("certain", [False, True])
def test_a_level_too_large_to_keep_is_found_again(certain, monkeypatch):
    events, query = skewed(certain=certain), pfse.Query(40, max_span=9, max_length=None)
    kept = search(events, query)
    monkeypatch.setattr(levels, "MOST_ENDS", 1000)
    monkeypatch.setattr(levels, "ENDS_AN_EVENT", 0)
    again = search(events, query)
    assert again.work > kept.work
    assert summary(again) == summary(kept)


def test_an_interrupt_stops_a_running_kernel():
    random = np.random.default_rng(0)
    events = pfse.Events(
        random.integers(0, 2, 1_000_000), np.arange(1_000_000), random.uniform(0, 0.2, 1_000_000)
    )
    seen = []

    def progress(length, share):
        seen.append((length, share))
        if seen.count((2, 0)) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        # Each episode of two steps would take minutes.
        pfse.mine(
            events, min_count=24_000, max_span=4000, work_budget=None, state_budget=10**5, progress=progress
        )
    assert seen == sorted(seen)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("pfse-search")]


def test_no_span_and_no_length_limit_ends_at_the_budget():
    result = search(skewed(certain=True), pfse.Query(5, max_length=None, work_budget=200_000_000))
    assert result.complete_to_length == 2


def test_a_very_long_episode():
    events = pfse.Events(["A"] * 300, range(300), [0.999] * 300)
    result = pfse.mine(events, min_count=1, min_probability=0.5, max_length=None)
    assert result[-1].episode == ("A",) * 300
    assert result[-1].probability == pytest.approx(0.999**300)


def test_thousands_of_types_at_one_time():
    types, times = np.r_[np.arange(2000), np.arange(2000), 0, 0], np.r_[np.repeat([0, 10], 2000), 1, 11]
    events, query = pfse.Events(types, times, np.full(4002, 0.9)), pfse.Query(2, 0.6, max_span=5)
    result = search(events, query)
    assert [found.episode for found in result] == [(kind,) for kind in range(2000)] + [
        (kind, 0) for kind in range(2000)
    ]
    assert result[-1].probability == pytest.approx(0.9**4)
    assert SlidingMiner(query).update(events, None).entered == [found.episode for found in result]
