from datetime import timedelta
from itertools import combinations, permutations

import numpy as np
import pytest

import pfse
from pfse.episodes.surprise import LEVEL, explain_surprise, surprise
from tests.support.alerts import chatter, cycle, events_of, noise

HOUR = 3600


def surprising(rows, episode, span=10):
    return surprise(events_of(rows), [tuple(episode)], span)[0].p_value <= LEVEL


@pytest.mark.parametrize("span", [10, 60, None])
@pytest.mark.parametrize("background", [[], noise(HOUR, 1, 100)], ids=["alone", "in noise"])
def test_a_chain_is_surprising_and_its_reverse_is_not(background, span):
    rows = background + cycle("ABC", 0, HOUR, 60)
    chain, reverse = surprise(events_of(rows), [tuple("ABC"), tuple("CBA")], span)
    assert chain.p_value < 1e-15
    assert chain.chance_count < chain.expected_count / 4
    assert reverse.p_value > 0.001


def test_noise_is_about_what_chance_explains():
    events = events_of(noise(HOUR, 1, 100))
    episodes = [found.episode for found in pfse.mine(events, max_span=10)]
    found = surprise(events, episodes, 10)
    assert len(found) > 100
    assert min(each.p_value for each in found) > 1e-3
    assert sum(f.chance_count for f in found) == pytest.approx(sum(f.expected_count for f in found), rel=0.1)


@pytest.mark.parametrize("padded", [("n0", "A", "B"), ("A", "n0", "B"), ("A", "B", "n0"), ("n0", "A", "n0")])
def test_padding_with_a_common_type_is_not_surprising(padded):
    assert not surprising(noise(4 * HOUR, 1) + cycle("AB", 0, 4 * HOUR) + cycle(("n0", "A"), 0, 600), padded)


def test_a_step_on_the_commonest_type_is_told_from_padding():
    assert surprising(noise(HOUR, 1, 100) + cycle(("A", "n0", "B"), 0, HOUR), ("A", "n0", "B"))


@pytest.mark.parametrize("glued", ["ABCD", "ACBD", "ACDB", "BC"])
def test_two_unrelated_chains_glued_together_are_not_surprising(glued):
    assert not surprising(cycle("AB", 0, 4 * HOUR, 15) + cycle("CD", 0, 4 * HOUR, 17), glued)


def test_two_chains_that_cross_at_a_type_are_not_one():
    rows = cycle("AXB", 0, 4 * HOUR, 20) + cycle("CXD", 0, 4 * HOUR, 23)
    assert [surprising(rows, episode) for episode in ("AXB", "CXD", "AXD", "CXB")] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(("seconds", "every"), [(3, 60), (120, 900)])
def test_bursts_of_everything_explain_themselves(seconds, every):
    rows = noise(2 * HOUR, 0.02)
    for start in range(0, 2 * HOUR, every):
        rows += noise(start + seconds, rate=6, seed=start + 1, start=start)
    pairs = list(permutations([f"n{n}" for n in range(12)], 2))
    assert min(found.p_value for found in surprise(events_of(rows), pairs, 10)) > LEVEL


@pytest.mark.parametrize(("seconds", "rate"), [(20, 30), (300, 2), (1200, 0.3)])
def test_chatter_is_not_surprising_alone_or_in_twos(seconds, rate):
    rows = noise(HOUR) + chatter("A", 600, 600 + seconds, rate) + chatter("B", 600, 600 + seconds, rate)
    assert not any(surprising(rows, episode) for episode in ("A", "AA", "AAA", "AB", "BA", "ABAB"))


def test_chatter_on_both_types_of_its_first_link_does_not_hide_a_chain():
    flapping = chatter("A", 2000, 2120, 2) + chatter("B", 2000, 2120, 2)
    assert surprising(noise(HOUR, 1) + cycle("ABC", 0, HOUR, 90) + flapping, "ABC")


def test_a_chain_that_begins_with_a_dead_end_is_explained_by_it():
    flapping = chatter("A", 2000, 3500, 2) + chatter("B", 2000, 3500, 2)
    events = events_of(noise(4 * HOUR, 0.05) + cycle("ABC", 0, 1200, 60) + flapping)
    found, reason = explain_surprise(events, tuple("ABC"), 10, 20)
    assert (found.p_value, reason) == (0.01, "B is independent of A")


def test_two_types_that_tick_in_step_are_chatter():
    rows = noise(HOUR) + [
        ("pump", type_, at + lag, 1) for at in range(300) for type_, lag in (("A", 0), ("B", 0.05))
    ]
    assert not surprising(rows, "AB")


def test_chatter_on_one_of_its_types_does_not_hide_a_chain():
    assert surprising(noise(HOUR, 1) + cycle("ABC", 0, 1200, 60) + chatter("B", 2000, 2300, 5), "ABC")


@pytest.mark.parametrize("period", [5, 10, 15, 20, 30, 60])
def test_an_exactly_periodic_chain_is_surprising(period):
    rows = [("pump", step, at + i, 1) for at in range(0, HOUR, period) for i, step in enumerate("ABC")]
    assert surprising(rows, "ABC")


def test_tied_times_give_no_order():
    rows = [("pump", step, at, 1) for at in range(0, HOUR, 60) for step in "AB"]
    assert surprise(events_of(rows), [("A", "B")], 10) == [(0, 0, 1)]


def test_the_result_does_not_depend_on_units_or_on_unused_names():
    rows = noise(HOUR) + cycle("AB", 0, HOUR)
    _, types, seconds, chances = zip(*rows, strict=True)
    ms, episodes = (np.array(seconds) * 1000).round().astype(np.int64), [("A", "B"), ("n0", "n1")]
    plain = pfse.Events(types, ms, chances)
    padded = pfse.Events.from_columns(["0", *plain.names], plain.codes + 1, plain.times, plain.probabilities)
    dated = pfse.Events(types, (ms + 1_772_323_200_000).astype("M8[ms]"), chances)
    expected = surprise(plain, episodes, 10_000)
    assert surprise(padded, episodes, 10_000) == expected
    assert surprise(dated, episodes, timedelta(seconds=10)) == expected


@pytest.mark.parametrize("span", [0, 1, None])
@pytest.mark.parametrize(
    "columns", [([], [], []), (["A"], [1], [1]), (["A", "B"], [1, 1], [1, 1]), (["A", "B"], [1, 2], [0, 0])]
)
def test_nothing_to_go_on(columns, span):
    assert surprise(pfse.Events(*columns), [("A", "B"), ("A", "unknown")], span) == [(0, 0, 1)] * 2


def test_the_planted_episodes_of_the_zipf_file_stand_out(data):
    import pandas as pd

    table = pd.read_csv(data / "zipf_100k.csv")
    events = pfse.Events(table["type"], table["time"])
    episodes = [found.episode for found in pfse.mine(events, min_count=400, max_span=9, max_length=None)]
    chosen = [
        e for e, found in zip(episodes, surprise(events, episodes, 9), strict=True) if found.p_value <= LEVEL
    ]
    planted = [(41, 52, 63), (45, 56, 67, 78), (49, 60, 71, 82, 93)]
    assert set(chosen) == {part for whole in planted for n in range(2, 6) for part in combinations(whole, n)}
