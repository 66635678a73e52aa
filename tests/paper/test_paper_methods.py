import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import pfse
from pfse.episodes.mining import measure, search
from pfse.episodes.query import Query
from tests.support import paper as twin
from tests.support.cli import json_lines
from tests.support.cli import pfse as run

METHODS = ["paper-exact", "paper-approximate", "paper-optimized"]
FREQUENCIES = ["non-overlapped", "distinct"]
TABLE_1 = [("A", 1, 0.6), ("A", 2, 0.7), ("B", 2, 0.8), ("B", 3, 1.0), ("C", 4, 1.0)]


def events_of(rows):
    return pfse.Events(*([row[column] for row in rows] for column in range(3)))


def measured(rows, episode, **options):
    query = Query(**{"min_count": 1, "method": "paper-exact"} | options)
    return measure(events_of(rows), [tuple(episode)], query)[0]


def random_rows(rng, slots, kinds="ABC"):
    low, density = rng.choice([0, 0.4, 0.8]), rng.choice([0.2, 0.5, 0.9])
    return [
        (kind, time, rng.choices([rng.uniform(low, 1), 1.0, 0.0], [20, 3, 1])[0])
        for time in range(slots)
        for kind in kinds
        if rng.random() < density
    ]


@pytest.mark.parametrize(
    ("rows", "episode", "span", "probability"),
    [
        (TABLE_1, "ABB", None, 0.48),
        (TABLE_1, "AB", None, 0.48),
        (TABLE_1, "AB", 1, 0.48),
        (TABLE_1, "ABC", None, 0.48),
        (TABLE_1, "ABC", 2, 0),
        (TABLE_1, "AA", None, 0.42),
        ([("A", 1, 0.05), ("A", 2, 0.95), ("B", 3, 0.95)], "AB", None, 0.0475),
    ],
)
def test_algorithm_2_takes_the_first_match(rows, episode, span, probability):
    assert measured(rows, episode, max_span=span).probability == pytest.approx(probability)


@pytest.mark.parametrize(
    ("kinds", "times", "episode", "span", "counts"),
    [
        ("ABACABC", [1, 3, 4, 6, 14, 15, 17], "ABC", 10, [2, 2]),
        ("AABB", [1, 2, 3, 4], "AB", None, [1, 2]),
        ("AAAAA", [1, 2, 3, 4, 5], "AA", None, [2, 2]),
        ("AAB", [1, 8, 9], "AB", 2, [1, 1]),
        ("AB", [1, 1], "AB", None, [0, 0]),
        ("AB", [1, 2], "AZ", None, [0, 0]),
    ],
)
def test_the_counts_of_definitions_5_and_6(kinds, times, episode, span, counts):
    rows = [(kind, time, 1.0) for kind, time in zip(kinds, times, strict=True)]
    found = [measured(rows, episode, max_span=span, frequency=each) for each in FREQUENCIES]
    assert [each.expected_count for each in found] == counts


def test_without_a_span_algorithm_2_misses_an_occurrence_of_the_papers_own_example():
    """(A, 4) takes (B, 15) and removes (A, 14). One step later it is removed itself, by (C, 6)."""
    rows = [(kind, time, 1.0) for kind, time in zip("ABACABC", [1, 3, 4, 6, 14, 15, 17], strict=True)]
    assert measured(rows, "ABC", method="optimized").expected_count == 2
    assert measured(rows, "ABC", frequency="distinct").expected_count == 2
    assert measured(rows, "ABC").expected_count == 1
    assert twin.mine(rows, Query(min_count=1, method="paper-exact"))["A", "B", "C"] == (1, 1)


@pytest.mark.parametrize(
    ("size", "least", "chance"),
    [(30, 16, 0.5), (30, 1, 0.1), (30, 30, 0.9), (5000, 10, 0.5), (5000, 2550, 0.5)],
)
def test_the_binomial_model_includes_the_threshold(size, least, chance):
    rows = [("A", time, chance) for time in range(size)]
    found = measured(rows, "A", min_count=least, method="paper-approximate", normal_above=size)
    assert found.probability == pytest.approx(binom.sf(least - 1, size, chance), abs=1e-10)
    if least == 16:
        assert found.probability == pytest.approx(0.427768, abs=1e-6)


@pytest.mark.parametrize("frequency", FREQUENCIES)
@pytest.mark.parametrize("method", METHODS)
def test_each_method_equals_the_pseudocode(method, frequency):
    rng = random.Random(7)
    longer = estimated = pruned_early = 0
    for _ in range(120):
        rows = random_rows(rng, rng.randint(1, 36))
        query = Query(
            min_count=rng.randint(1, 6),
            min_probability=rng.choice([0.05, 0.5, 0.9, 1]),
            max_span=rng.choice([None, 0, 2, 5]),
            max_length=rng.choice([2, 4]),
            method=method,
            frequency=frequency,
            normal_above=rng.choice([0, 8, 50]),
            gamma_normal=rng.choice([0.3, 0.5, 9]),
            gamma_binomial=rng.choice([0.1, 0.7, 9]),
        )
        expected, events = twin.mine(rows, query), events_of(rows)
        result = search(events, query)
        episodes = [found.episode for found in result]
        assert episodes == sorted(expected, key=lambda episode: (len(episode), episode))
        for found in result:
            assert (found.probability, found.expected_count) == pytest.approx(
                expected[found.episode], abs=1e-11
            )
        assert measure(events, episodes, query) == result.found
        longer += sum(len(episode) > 2 for episode in episodes)
        estimated += sum(found.probability_error > 0 for found in result)
        pruned_early += result.pruned > search(events, replace(query, method="paper-exact")).pruned
    assert longer > 300
    assert bool(estimated) == (method == "paper-approximate")
    assert pruned_early or method != "paper-optimized"


@pytest.mark.parametrize("frequency", FREQUENCIES)
@given(
    st.dictionaries(
        st.tuples(st.sampled_from("AB"), st.integers(0, 6)), st.floats(0, 1), min_size=5, max_size=9
    ),
    st.text("AB", min_size=1, max_size=3),
    st.integers(1, 3),
    st.none() | st.integers(1, 4),
)
def test_paper_exact_never_exceeds_the_defined_probability(frequency, events, episode, least, span):
    rows = [(*key, chance) for key, chance in events.items()]
    query = Query(min_count=least, max_span=span, method="paper-exact", frequency=frequency)
    (found,) = measure(events_of(rows), [tuple(episode)], query)
    defined = twin.enumerated(rows, episode, query)
    assert found.probability <= defined + 1e-12
    if len(episode) == 1:
        assert found.probability == pytest.approx(defined, abs=1e-12)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=80), st.integers(1, 40), st.sampled_from([0, 50, 99]))
def test_an_estimate_is_within_its_stated_error(chances, least, normal_above):
    rows = [("A", time, chance) for time, chance in enumerate(chances)]
    estimate = measured(rows, "A", min_count=least, method="paper-approximate", normal_above=normal_above)
    exact = measured(rows, "A", min_count=least)
    assert abs(estimate.probability - exact.probability) <= estimate.probability_error + 1e-12


@pytest.mark.parametrize("method", METHODS)
def test_a_search_out_of_budget_is_complete_to_a_length(method):
    events = events_of([("ABC"[time % 3], time, 0.9) for time in range(90)])
    query = Query(min_count=3, min_probability=0.5, max_length=4, method=method)
    whole = search(events, query)
    assert search(events, replace(query, work_budget=whole.work)) == whole
    lengths = set()
    for budget in (1, whole.work // 20, whole.work // 5, whole.work - 1):
        cut = search(events, replace(query, work_budget=budget))
        assert cut.found == [found for found in whole if len(found.episode) <= cut.complete_to_length]
        lengths.add(cut.complete_to_length)
    assert lengths == {0, 1, 2, 3}


def test_the_library_at_the_edges():
    options = {"method": "paper-optimized", "frequency": "distinct", "max_length": None}
    assert not len(pfse.mine(pfse.Events([], []), **options))
    assert not len(pfse.mine(events_of(TABLE_1), min_count=10**30, **options))
    result = pfse.mine(
        pfse.Events([7, 7, 7], [0.1, 0.4, 0.9]), min_count=1, min_probability=1e-15, max_span=0.3, **options
    )
    assert [found.episode for found in result] == [(7,), (7, 7)]


@pytest.mark.parametrize("frequency", FREQUENCIES)
@pytest.mark.parametrize("method", METHODS)
def test_mine_and_replay_name_the_method(tmp_path, method, frequency):
    path = tmp_path / "events.csv"
    rows = [f"{kind},{20 * cycle + at},0.9\n" for cycle in range(3) for at, kind in enumerate("AABB")]
    path.write_text("type,time,probability\n" + "".join(rows))
    options = ["--method", method, "--frequency", frequency, "--min-count", 3, "--min-probability", 0.5]
    size = 6 if frequency == "distinct" else 3
    for command in (["mine", "--format", "jsonl"], ["replay"]):
        records = json_lines(run(*command, path, *options).stdout)
        (record,) = [each for each in records if each.get("episode") == ["A", "B"]]
        assert (record["method"], record["frequency"]) == (method, frequency)
        assert record["probability"] == pytest.approx(binom.sf(2, size, 0.81))
        assert record["expected_count"] == pytest.approx(size * 0.81)
