"""The kernels that pick a period's links, beside plain loops over the events."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from msgspec.structs import astuple

from pfse import Events
from stream_app.engine.analysers.summaries.sightings import sightings_in
from stream_app.model.summaries import Cadence

START, PERIOD, REACH = 300, 300, 10


def pairs_by_link(rows, start):
    links = defaultdict(list)
    for place, second in enumerate(rows):
        for first in reversed(rows[max(place - 6, 0) : place]):
            if second[1] >= start and second[1] - first[1] <= REACH and first[0] != second[0]:
                links[first[0], second[0]].append((first, second))
    return links


def naive(rows, warming):
    stop, common = START + PERIOD, Counter(row[0] for row in rows)
    likely = [row for row in rows if row[2] >= 0.4]
    own = [row for row in likely if START <= row[1] < stop]
    counts = Counter(row[0] for row in own)
    rare = [row for row in likely if START - REACH <= row[1] < stop and counts[row[0]] <= 10]
    later = pairs_by_link([row for row in likely if stop <= row[1] < stop + PERIOD], stop)

    def strength(pair):
        (a, time, p), (b, then, q) = pair
        return p * q / (common[a] * common[b] * max(then - time, REACH // 5))

    ranked = []
    for link, pairs in pairs_by_link(rare, START).items():
        first, second = best = max(pairs, key=strength)
        count = pytest.approx(sum({b: a[2] * b[2] for a, b in reversed(pairs)}.values()))
        being_learned = warming and len(pairs) + len(later[link]) >= 3
        figures = first[1], second[1] - first[1], first[2], second[2], count, being_learned
        ranked.append((strength(best), (*link, *figures)))
    ranked.sort(key=lambda each: -each[0])
    repeats = {
        name: pytest.approx(sum(a[2] * b[2] for a in own for b in own if a != b and a[0] == b[0] == name))
        for name, count in counts.items()
        if 2 <= count <= 10
    }
    return [sighting for _, sighting in ranked if sighting[0] != 2][:24], repeats


@pytest.mark.parametrize("seed", range(12))
def test_sightings_equal_a_plain_count(seed):
    random, size, warming = np.random.default_rng(seed), (60, 300, 900)[seed % 3], seed % 4 < 2
    probabilities = random.choice([0.3, 0.5, 1], size) if seed % 2 else random.random(size)
    events = Events(random.zipf(1.1, size) % 20, random.integers(0, 900, size), probabilities)
    rows = [
        (events.names[code], time, probability)
        for code, time, probability in zip(events.codes, events.times, events.probabilities, strict=True)
    ]
    found, repeats = sightings_in(events, START, Cadence(PERIOD, REACH), warming, lambda link: link[0] != 2)
    assert found
    assert ([astuple(each) for each in found], repeats) == naive(rows, warming)
