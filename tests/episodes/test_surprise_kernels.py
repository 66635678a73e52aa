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
from pfse.episodes.surprise.links import LinkCriteria, find_links, reaches
from pfse.episodes.surprise.occurrences import find_occurrences, usual_limits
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


def background(events):
    times = (events.times - events.times[0]).astype(float)
    mass = np.bincount(events.codes, events.probabilities, len(events.names))
    return nulls.Background(events.codes, times, events.probabilities, mass)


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
    bar = LinkCriteria(mass, 0.3, 0.5)
    expected = naive_links(events, 10, bar)
    assert len(expected) > 50
    columns, names = background(events), events.names
    reach = reaches(columns.mass, columns.times[-1], 10.0)
    for sigmas in np.linspace(bar.sigmas, max(expected.values()), 30, endpoint=False):
        found = find_links(*columns, reach, 10.0, bar._replace(sigmas=sigmas)).tolist()
        assert [(names[a], names[b]) for a, b in found] == sorted(
            k for k in expected if expected[k] >= sigmas
        )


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


def naive_occurrences(plain, episode, limits, span):
    """Each end's likeliest path, the latest of equals, in place of those that it overlaps and outweighs."""
    kept = []
    for end in (i for i, row in enumerate(plain) if row[0] == episode[-1]):
        steps = ([i for i, row in enumerate(plain) if row[0] == step] for step in episode[:-1])
        paths = [
            (math.prod(plain[i][2] for i in path), path[::-1])
            for path in product(*steps, [end])
            if all(
                0 < plain[b][1] - plain[a][1] <= limit
                for (a, b), limit in zip(pairwise(path), limits[1:], strict=True)
            )
            and plain[end][1] - plain[path[0]][1] <= span
        ]
        if paths:
            weight, path = max(paths)
            apart = [each for each in kept if plain[each[1][-1]][1] < plain[path[-1]][1]]
            if weight > sum(each[0] for each in kept[len(apart) :]):
                kept = [*apart, (weight, path[::-1])]
    return kept


@pytest.mark.parametrize("span", [4.0, 9.0, math.inf])
def test_occurrences_and_their_usual_limits(span):
    random, compared = np.random.default_rng(0), 0
    for _ in range(150):
        # No type has more events than an occurrence chooses from, and halves multiply without rounding.
        events = pfse.Events(list("ABC") * 8, random.integers(0, 25, 24), random.choice([0.125, 0.5, 1], 24))
        plain, tracks = listed(events), nulls.by_type(background(events))
        codes, reach = random.integers(0, 3, random.integers(2, 5)).astype(np.int32), random.uniform(1, 6, 3)
        limits = np.r_[0, reach[codes[:-1]]]
        expected = naive_occurrences(plain, [events.names[code] for code in codes], limits, span)
        places, weights = find_occurrences(tracks, codes, limits, span)
        rows = events.codes.argsort(kind="stable")[places]
        assert list(zip(weights.tolist(), map(tuple, rows.tolist()), strict=True)) == expected
        if expected:
            gaps = np.repeat(np.diff(tracks.times[places]), (weights * 8**4).astype(int), axis=0)
            medians = np.quantile(gaps, 0.5, axis=0, method="inverted_cdf")
            usual = np.clip(2 * medians, 0 if span == math.inf else 0.2 * span, span)
            assert usual_limits(tracks, codes, reach, span)[1:] == pytest.approx(usual)
            compared += 1
    assert compared > 50


@pytest.mark.parametrize(("seen", "chance"), [(6, 0.25), (12, 1), (30, 10), (300, 220)])
def test_sigmas_are_close_to_the_exact_tails(seen, chance):
    poisson = stats.norm.isf(stats.poisson.sf(seen - 1, chance))
    two_samples = stats.norm.isf(stats.binom.sf(seen - 1, seen + 16 * chance, 1 / 17))
    assert nulls.sigmas_above(float(seen), float(chance), math.inf) == pytest.approx(poisson, abs=0.2)
    assert nulls.sigmas_above(float(seen), float(chance), 16.0) == pytest.approx(two_samples, abs=0.2)
