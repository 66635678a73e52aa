"""Each kernel of surprise against a naive twin."""

import math
from collections import defaultdict
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.typed import List
from scipy import stats

import pfse
from pfse.episodes.surprise import nulls
from pfse.episodes.surprise.links import Bar
from pfse.episodes.surprise.scene import Scene
from tests.support.alerts import chatter, cycle, events_of, noise

rows = st.lists(
    st.tuples(st.sampled_from("ABC"), st.integers(0, 25), st.sampled_from([0.1, 0.5, 0.9, 1.0])),
    min_size=1,
    max_size=18,
)
episodes = st.lists(st.sampled_from("ABC"), min_size=2, max_size=4).map(tuple)


def listed(events):
    return [
        (events.names[code], float(time), float(chance))
        for code, time, chance in zip(events.codes, events.times, events.probabilities, strict=True)
    ]


def naive_links(events, span, bar):
    rows = [(name, time - events.times[0], chance) for name, time, chance in listed(events)]
    length, mass, crowds = rows[-1][1], defaultdict(float), defaultdict(set)
    for name, time, chance in rows:
        mass[name] += chance
        crowds[math.floor(time * (1 / span))].add(name)
    usual = np.mean([len(crowd) for crowd in crowds.values()]) + 7
    reach = {name: np.clip(length / 3 / max(mass[name], 1), span / 5, span) for name in mass}
    present, credit, last = {}, dict.fromkeys(mass, 3.0), dict.fromkeys(mass, 0.0)
    seen, weight, cover = defaultdict(float), defaultdict(float), defaultdict(float)
    for name, time, chance in rows:
        credit[name] = min(3, credit[name] + (time - last[name]) / reach[name])
        counted = min(chance, credit[name])
        credit[name], last[name] = credit[name] - counted, time
        counted *= min(1, usual / len(crowds[math.floor(time * (1 / span))])) ** 3
        weight[name] += counted
        present = {other: state for other, state in present.items() if state[1] >= time}
        for other, (level, _) in present.items():
            seen[other, name] += counted * level
        level, until = present.get(name, (0, time))
        present[name] = max(level, chance), time + reach[name]
        cover[name] += present[name][0] * reach[name] - level * (until - time)
    links = {}
    for (a, b), count in seen.items():
        chance = weight[b] * cover[a] / length
        sigmas = math.sqrt(2 * max(count * math.log(count / chance) - count + chance, 0))
        if min(mass[a], mass[b]) >= bar.mass and count - chance >= bar.excess and sigmas >= bar.sigmas:
            links[a, b] = sigmas
    return links


@pytest.mark.parametrize(("types", "mass"), [(30, 5.0), (600, 0.1)])
def test_links(types, mass):
    burst = noise(530, rate=15, types=types, seed=1, start=500)
    events = events_of(noise(1500, 1, types) + burst + cycle("ABA", 0, 1500) + chatter("n3", 100, 200))
    bar = Bar(mass, 0.3, 0.5)
    expected = naive_links(events, 10, bar)
    assert len(expected) > 50
    assert Scene(events, 10).links(bar) == pytest.approx(expected)


def naive_score(steps, shifts, limits):
    ends = [(time + shifts[0], chance) for time, chance in steps[0]]
    for step, shift, limit in zip(steps[1:], shifts[1:], limits[1:], strict=True):
        ends = [
            (time + shift, chance * min(1, sum(w for at, w in ends if 0 < time + shift - at <= limit)))
            for time, chance in step
        ]
    total, credit, last = 0, 1, -math.inf
    for time, weight in ends:
        credit = min(1, credit + (time - last) / (2 * max(limits)))
        total, credit, last = total + min(weight, credit), credit - min(weight, credit), time
    return total


@given(
    rows, episodes, st.lists(st.sampled_from([0, 0, -2.5, 4.0]), min_size=4, max_size=4), st.integers(1, 6)
)
def test_score(rows, episode, shifts, limit):
    events = listed(pfse.Events(*zip(*rows, strict=True)))
    steps = [[(time, chance) for name, time, chance in events if name == step] for step in episode]
    shifts, limits = np.array(shifts[: len(episode)], float), np.array([0.0, limit, 3, 2][: len(episode)])
    columns = [(np.array([t for t, _ in step]), np.array([p for _, p in step])) for step in steps]
    actual = nulls.score(List(columns), shifts, limits, np.empty((4, len(rows) + 2)))
    assert actual == pytest.approx(naive_score(steps, shifts, limits))


@given(rows, episodes, st.sampled_from([2, 5, None]))
def test_occurrences_are_real_and_found_whenever_there_are_any(rows, episode, span):
    events = pfse.Events(*zip(*rows, strict=True))
    plain = listed(events)
    possible = {
        path
        for path in product(*([i for i, row in enumerate(plain) if row[0] == step] for step in episode))
        if all(plain[a][1] < plain[b][1] for a, b in pairwise(path))
        and plain[path[-1]][1] - plain[path[0]][1] <= (span or math.inf)
    }
    found = Scene(events, span).occurrences(episode)
    paths = [tuple(path) for path in found.rows.tolist()]
    assert set(paths) <= possible
    assert bool(paths) == bool(possible)
    assert all(plain[one[-1]][1] < plain[other[0]][1] for one, other in pairwise(paths))
    assert found.weights.tolist() == pytest.approx([math.prod(plain[i][2] for i in path) for path in paths])


def test_an_occurrence_takes_the_real_reading_not_the_faint_one():
    events = pfse.Events(list("AABB"), [0, 1, 2, 3], [0.05, 0.95, 0.1, 0.9])
    assert Scene(events, 10).occurrences(("A", "B")).rows.tolist() == [[1, 3]]


@pytest.mark.parametrize(("seen", "chance"), [(6, 0.25), (12, 1), (30, 10), (300, 220)])
def test_sigmas_are_close_to_the_exact_tails(seen, chance):
    poisson = stats.norm.isf(stats.poisson.sf(seen - 1, chance))
    two_samples = stats.norm.isf(stats.binom.sf(seen - 1, seen + 16 * chance, 1 / 17))
    assert nulls.sigmas_above(float(seen), float(chance), math.inf) == pytest.approx(poisson, abs=0.2)
    assert nulls.sigmas_above(float(seen), float(chance), 16.0) == pytest.approx(two_samples, abs=0.2)
