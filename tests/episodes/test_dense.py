"""Segments too long to enumerate, against a plain automaton that merges no states."""

from collections import Counter
from itertools import groupby, product
from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import pfse
from pfse.episodes.core.memo import MEMO
from pfse.episodes.counts import count_distribution
from pfse.episodes.mining import measure
from tests.support import worlds


def plain_distribution(rows, episode, span):
    empty = (None,) * (len(episode) - 1)
    states = {(empty, 0): 1.0}
    for time, group in groupby(worlds.merged(rows), lambda row: row[1]):
        tied, following = [row for row in group if row[0] in episode], Counter()
        for world in product((False, True), repeat=len(tied)):
            real = {row[0] for row, kept in zip(tied, world, strict=True) if kept}
            chance = prod(row[2] if row[0] in real else 1 - row[2] for row in tied)
            for (starts, count), mass in states.items():
                live = [time, *(None if s is None or time - s > span else s for s in starts)]
                if episode[-1] in real and live[-1] is not None:
                    following[empty, count + 1] += mass * chance
                else:
                    moved = tuple(
                        live[i] if kind in real else live[i + 1] for i, kind in enumerate(episode[:-1])
                    )
                    following[moved, count] += mass * chance
        states = {state: mass for state, mass in following.items() if mass > 1e-24}
    chances = Counter()
    for (_, count), mass in states.items():
        chances[count] += mass
    return chances


def random_rows(seed, size, last, kinds="AABC", least=0.0):
    random = np.random.default_rng(seed)
    columns = random.choice(list(kinds), size), random.integers(0, last, size), random.uniform(least, 1, size)
    return list(zip(*(column.tolist() for column in columns), strict=True))


@worlds.examples(60)
@given(st.integers(0, 10**6), st.text("AABC", min_size=2, max_size=5), st.integers(3, 9), st.integers(1, 8))
def test_dense_segments_equal_the_plain_automaton(seed, episode, span, count):
    check(random_rows(seed, 70, 60), tuple(episode), span, count)


@pytest.mark.parametrize("episode", ["ABABAB", "AABBABA", "AAAAAAAAAAB"])
def test_episodes_whose_state_takes_several_words(episode):
    rows = random_rows(1, 60, 40, "AAAB")
    assert check(rows, tuple(episode), len(episode) + 2, 2) > 0


@pytest.mark.parametrize(("span", "count"), [(2, 40), (1000, 45)])
def test_counts_high_enough_to_be_trimmed(span, count):
    assert check(random_rows(2, 300, 200, "AB", 0.8), ("A", "B"), span, count) > 35


def check(rows, episode, span, count):
    events, truth = worlds.events_of(rows), plain_distribution(rows, episode, span)
    chances, error = count_distribution(events, episode, span)
    assert error == 0
    assert chances.sum() == pytest.approx(1)
    assert chances == pytest.approx([truth[value] for value in range(len(chances))], abs=1e-12)
    (found,) = measure(events, [episode], pfse.Query(min_count=count, max_span=span))
    assert found.probability == pytest.approx(worlds.tail(truth, count), abs=1e-12)
    assert found.expected_count == pytest.approx(worlds.mean(truth), abs=1e-10)
    return found.expected_count


def test_a_long_sum_keeps_its_precision():
    events = pfse.Events(np.zeros(50_000, int), np.arange(50_000), np.full(50_000, 0.3))
    (found,) = measure(events, [(0,)], pfse.Query(min_count=15_000))
    assert found.probability == pytest.approx(binom.sf(14_999, 50_000, 0.3), abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_an_estimate_says_so_and_lies_within_its_error(seed):
    events, episode = worlds.events_of(random_rows(seed, 150, 130)), ("A", "B", "A", "C")
    (exact,) = measure(events, [episode], pfse.Query(min_count=4, max_span=12))
    (rough,) = measure(events, [episode], pfse.Query(min_count=4, max_span=12, state_budget=2))
    assert exact.probability_error == exact.expected_count_error == 0
    assert 0 < rough.probability_error < 0.025
    assert rough.probability == pytest.approx(exact.probability, abs=rough.probability_error)
    assert rough.expected_count == pytest.approx(exact.expected_count, abs=rough.expected_count_error)


def test_identical_segments_are_sampled_independently():
    rows = [(kind, 100 * copy + time, 0.4) for copy in range(40) for time, kind in enumerate("AAB" * 6)]
    exact, rough = (
        measure(worlds.events_of(rows), [("A", "B")], pfse.Query(max_span=4, state_budget=states))[0]
        for states in (100, 1)
    )
    assert rough.expected_count_error > 0
    assert rough.expected_count == pytest.approx(exact.expected_count, abs=rough.expected_count_error)


@pytest.mark.parametrize("states", [2, 2048])
def test_neither_memory_nor_unused_names_change_a_bit(states):
    events = worlds.events_of(random_rows(3, 120, 100))
    padded = pfse.Events.from_columns(
        ["0", "A", "AA", "B", "BB", "C"], 2 * events.codes + 1, events.times, events.probabilities
    )

    def mined(these):
        result = pfse.mine(
            these, min_count=5, min_probability=0.3, max_span=10, max_length=3, state_budget=states
        )
        return result.work, result.candidates, [repr(found) for found in result]

    MEMO[:] = 0
    first = mined(events)
    assert MEMO.any()
    assert mined(events) == first
    assert mined(padded) == first
    # As if other answers had been written over parts of these.
    MEMO[1::16] ^= 1 << 50
    assert mined(events) == first


def test_the_example_in_the_automatons_docstring():
    events = pfse.Events(list("AABB"), [1, 2, 3, 4], [0.5] * 4)
    assert count_distribution(events, ("A", "B"), 2)[0].tolist() == [0.5, 0.5]
