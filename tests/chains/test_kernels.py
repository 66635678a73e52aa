"""The kernels of `pfse.chains`, each against a naive twin. A row is (type, time, probability)."""

import math
from functools import cache
from itertools import combinations_with_replacement, pairwise, permutations

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.stats import binom

from pfse import Events, Query
from pfse.chains import (
    Chain,
    EventLog,
    LinkCandidate,
    as_episode,
    confirm,
    confirm_all,
    find_candidates,
    measure_chain,
)
from pfse.chains.clusters import _count_near
from pfse.chains.links import _BETS, _GAP_FACTORS, _LONGEST_INTERVAL, _MARGIN, _MIN_PROBABILITIES
from pfse.chains.log import count_between
from pfse.episodes.mining import measure
from pfse.stats import binomial_evidence
from pfse.steps import Steps
from tests.support import worlds
from tests.support.worlds import events_of, examples, merged, small_rows

END = 400
rows_of_two = st.lists(
    st.tuples(st.sampled_from("AB"), st.integers(0, END - 1), st.sampled_from([0.2, 0.5, 0.8, 1.0])),
    min_size=4,
    max_size=24,
)


@cache
def kernel_of(inner):
    """Python cannot call an inner function, but it can call the same code."""
    return numba.njit(inner.py_func)


def log_of(rows, end=END):
    return EventLog(events_of(rows), 0, end)


def naive_trials(a, b, max_gap):
    """Whether each interval between two A's that holds a B is a hit, and the chance of that."""
    for time, following in pairwise([*a, END]):
        length = min(following - time, _LONGEST_INTERVAL * max(max_gap, 1))
        inside = [t for t in b if (time < t <= time + length if max_gap else time <= t < time + length)]
        if inside:
            yield inside[0] - time <= max_gap, min(_MARGIN * len(inside) * max(max_gap, 1) / length, 1)


def naive_evidence(rows, scale):
    """The most that any bet wins on any run of trials."""
    most = 0
    for min_probability in _MIN_PROBABILITIES:
        a, b = ([t for kind, t, p in merged(rows) if kind == name and p >= min_probability] for name in "AB")
        for max_gap in {max(int(scale * part), 1) if scale else 0 for part in _GAP_FACTORS}:
            trials = list(naive_trials(a, b, max_gap))
            for first, last in combinations_with_replacement(range(len(trials)), 2):
                for bet in _BETS:
                    run = trials[first : last + 1]
                    most = max(most, sum(math.log(1 - bet + bet * hit / chance) for hit, chance in run))
    return most


@examples(150)
@given(rows_of_two, st.sampled_from([0, 1, 4, 30]))
def test_the_evidence_of_a_link(rows, scale):
    log = log_of(rows)
    log._resolution = 1
    found = confirm(log, LinkCandidate("A", "B", scale), 0)
    assert found.evidence == pytest.approx(naive_evidence(rows, scale), abs=1e-8)


def test_a_long_run_of_hits_overflows_no_stake():
    log = log_of(
        [(name, 1000 * run + 3 * (name == "B"), 1.0) for run in range(2000) for name in "AB"], 2 * 10**6
    )
    link = confirm(log, LinkCandidate("A", "B", 10), 0)
    assert (link.max_gap, len(link.rows)) == (3, 2000)
    assert link.evidence == pytest.approx(2000 * math.log(0.05 + 0.95 * _LONGEST_INTERVAL / _MARGIN))


@examples(100)
@given(small_rows(most=30, last=30), st.integers(0, 30), st.integers(0, 30))
def test_the_index_has_each_types_events(rows, start, length):
    log = log_of([*rows, ("A", 3, 1)])
    counts = np.empty(len(log.names) + 1, np.int64)
    kernel_of(count_between)(log.index, start, start + length, counts)
    for code, name in enumerate([*log.names, "unknown"]):
        assert log.rows(name).tolist() == np.flatnonzero(log.codes == code).tolist()
        assert counts[code] == sum(start <= time < start + length for time in log.times[log.rows(name)])


@examples(60)
@given(small_rows(most=30, last=30), st.integers(0, 10), st.sampled_from([0, 2]))
def test_links_are_the_same_alone_and_in_a_batch(rows, start, least):
    log = log_of([*rows, ("A", 3, 1)])
    asked = [LinkCandidate(*pair, scale) for pair in permutations("ABCZ", 2) for scale in (0, 4)]
    alone = enumerate(confirm(log, each, start) for each in asked)
    strong, together = (
        {n: e for n, e in alone if e.evidence >= least},
        dict(confirm_all(log, asked, start, least)),
    )
    assert strong.keys() == together.keys()
    for one, other in zip(strong.values(), together.values(), strict=True):
        assert replace(one, rows=one.rows.tolist()) == replace(other, rows=other.rows.tolist())


@examples(200)
@given(small_rows(most=30, last=15), st.text("ABC", min_size=1, max_size=4), st.sampled_from([None, 0, 2, 5]))
def test_a_certain_chain_is_counted_as_any_episode_is(rows, episode, span):
    log = log_of([(name, time, 1.0) for name, time, _ in [*rows, ("A", 3, 1)]])
    [expected] = measure(log.events, [tuple(episode)], query := Query(2, max_span=span))
    found = measure_chain(log, Chain(Steps.of(episode), ()), 0, query)
    assert (found.probability, found.expected_count) == (expected.probability, expected.expected_count)


@examples(100)
@given(small_rows(most=20, last=30), st.sampled_from([0, 1, 5]))
def test_the_crowd_is_the_events_within_the_gap_of_a_leader(rows, max_gap):
    log = log_of([*rows, ("A", 3, 1)])
    leaders = log.times[log.rows("A")]
    near = np.empty(len(log.names), np.int64)
    kernel_of(_count_near)(log.index, log.rows("A"), max_gap, near)
    for name, count in zip(log.names, near, strict=True):
        gaps = log.times[log.rows(name)][:, None] - leaders
        assert count == ((gaps > 0) & (gaps <= max_gap) if max_gap else gaps == 0).any(axis=1).sum()


def test_a_cut_before_the_logs_start_changes_no_rate():
    rows = [(name, 1000 + 50 * run + (name == "B"), 1.0) for run in range(20) for name in "AB"]
    logs = (EventLog(events_of(rows), 1000, 2000, cuts) for cuts in ({}, {"A": 0, "B": 0}))
    plain, cut = (find_candidates(log, np.array([0, 2, 8]), 3, 0, 0) for log in logs)
    assert plain == cut != []


@pytest.mark.parametrize("seed", range(5))
def test_a_candidates_excess_is_its_hits_less_those_of_chance(seed):
    random, end = np.random.default_rng(seed), 100_000
    starts = random.choice(end - 50, 30, replace=False)
    rows = [("A", t, 0.9) for t in starts] + [("B", t + random.integers(1, 30), 0.8) for t in starts]
    rows += [(random.choice(list("ABN")), random.integers(end), random.uniform(0.5, 1)) for _ in range(90)]
    rows = merged(rows)
    [candidate] = find_candidates(log_of(rows, end), np.array([0, 10, 40, 160]), 3, 0, 0)
    assert (candidate.pair, candidate.scale) == (("A", "B"), 40)
    a, b = ([(t, p) for kind, t, p in rows if kind == name] for name in "AB")
    hits = covered = 0
    for (time, chance), (following, _) in pairwise([*a, (end, 0)]):
        max_gap = min(following - time, 40)
        hits += chance * max((p for t, p in b if time < t <= time + max_gap), default=0)
        covered += chance * max_gap
    assert candidate.excess == pytest.approx(hits - covered * sum(p for _, p in b) / end)


@examples(100)
@given(small_rows(most=14, last=5), st.integers(1, 2))
def test_a_step_of_tied_types_has_the_probability_of_all_worlds(rows, count):
    rows = merged([*rows, ("A", 0, 0.5), ("C", 0, 0.5), ("B", 1, 0.5)])
    found = measure_chain(log_of(rows), Chain(Steps.parse("A + C -> B"), (2,)), 0, Query(count, max_span=2))
    probability = mean = 0
    rows = [row for row in rows if row[2]]
    for world in range(2 ** len(rows)):
        real = {row[:2] for place, row in enumerate(rows) if world >> place & 1}
        spans = [
            (time, later)
            for kind, time in real
            for later in (time + 1, time + 2)
            if kind == "A" and {("C", time), ("B", later)} <= real
        ]
        weight = math.prod(row[2] if row[:2] in real else 1 - row[2] for row in rows)
        probability += weight * (worlds.most_apart(spans) >= count)
        mean += weight * worlds.most_apart(spans)
    assert (found.probability, found.expected_count) == pytest.approx((probability, mean), abs=1e-9)


@examples(150)
@given(
    small_rows(most=25, last=6),
    st.lists(st.sets(st.sampled_from("ABCZ"), min_size=1).map(sorted).map(tuple), min_size=1, max_size=4),
    st.sampled_from([0.0, 0.5]),
)
def test_a_step_has_an_event_whenever_all_its_types_have(rows, steps, min_probability):
    log = log_of([*rows, ("A", 3, 1)])
    # The log keeps this answer, and must not give it for another minimum.
    as_episode(log, Steps(steps), 0.5 - min_probability)
    events, episode = as_episode(log, Steps(steps), min_probability)
    chances = {(kind, time): p for kind, time, p in merged([*rows, ("A", 3, 1)]) if p >= min_probability}
    expected = {
        (time, number): math.prod(chances[kind, time] for kind in step)
        for time in range(7)
        for number, step in zip(episode, steps, strict=True)
        if all((kind, time) in chances for kind in step)
    }
    found = zip(events.times.tolist(), events.codes.tolist(), events.probabilities.tolist(), strict=True)
    assert [((time, number), p) for time, number, p in found] == sorted(expected.items())


@pytest.mark.parametrize(
    ("gaps", "unit"),
    [
        ([], 86_400 * 10**9),
        ([120 * 10**9, 0, 180 * 10**9], 60 * 10**9),
        ([10**9, 5 * 10**6], 10**6),
        ([7], 1),
    ],
)
def test_the_resolution_is_the_largest_clock_unit_that_divides_every_gap(gaps, unit):
    times = np.cumsum([3, *gaps])
    assert EventLog(Events([f"t{i}" for i in range(len(times))], times), 0, 2**62).resolution == unit


@pytest.mark.parametrize(("hits", "misses", "chance"), [(5, 0, 0.1), (12, 30, 0.05), (3, 40, 0.2)])
def test_binomial_evidence_never_overstates(hits, misses, chance):
    exact = -binom.logsf(hits - 1, hits + misses, chance)
    assert exact - 3 <= binomial_evidence(hits, misses, chance) <= exact + 1e-9


def test_independent_types_have_little_evidence_however_their_rate_swings():
    random, names = np.random.default_rng(0), [f"t{i}" for i in range(12)]
    seconds = np.concatenate([random.uniform(0, 3600, 900), random.uniform(1000, 1060, 900)])
    rows = [(random.choice(names), int(time * 1000), 1.0) for time in seconds]
    log = log_of(rows, 3_600_000)
    evidence = [confirm(log, LinkCandidate(*pair, 2500), 0).evidence for pair in permutations(names, 2)]
    assert 2 < max(evidence) < 10
