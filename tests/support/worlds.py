"""The definitions of mining, written as plainly as possible. A row is (type, time, probability)."""

from collections import Counter
from itertools import combinations, product
from math import prod

import numba
from hypothesis import settings
from hypothesis import strategies as st

from pfse import Events


def events_of(rows):
    return Events([row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows])


def merged(rows):
    best = {}
    for kind, time, chance in rows:
        best[kind, time] = max(chance, best.get((kind, time), 0))
    return sorted(((kind, time, chance) for (kind, time), chance in best.items()), key=lambda row: row[1])


def occurrences(rows, episode, span):
    """Every occurrence, as positions in `rows`, which are in time order."""
    return [
        picked
        for picked in combinations(range(len(rows)), len(episode))
        if all(rows[place][0] == kind for place, kind in zip(picked, episode, strict=True))
        and len({rows[place][1] for place in picked}) == len(picked)
        and (span is None or rows[picked[-1]][1] - rows[picked[0]][1] <= span)
    ]


def most_apart(intervals):
    count, free = 0, None
    for start, end in sorted(intervals, key=lambda interval: interval[1]):
        if free is None or start > free:
            count, free = count + 1, end
    return count


def distribution(rows, episode, span):
    """The probability of each non-overlapped count, by going through every possible world."""
    rows = [row for row in merged(rows) if row[0] in episode]
    found = occurrences(rows, episode, span)
    used = sorted({place for picked in found for place in picked})
    chances = Counter()
    for world in product((False, True), repeat=len(used)):
        real = {place for place, kept in zip(used, world, strict=True) if kept}
        count = most_apart((rows[o[0]][1], rows[o[-1]][1]) for o in found if real.issuperset(o))
        chances[count] += prod(rows[place][2] if place in real else 1 - rows[place][2] for place in used)
    return chances


def tail(chances, count):
    return sum(chance for value, chance in chances.items() if value >= count)


def mean(chances):
    return sum(value * chance for value, chance in chances.items())


def frequent(rows, min_count, min_probability, span, max_length):
    """The distribution of each frequent episode. Every episode is tried, whatever became of its prefix."""
    kinds = sorted({row[0] for row in rows})
    found = {}
    for length in range(1, max_length + 1):
        for episode in product(kinds, repeat=length):
            chances = distribution(rows, episode, span)
            if tail(chances, min_count) >= min_probability - 1e-12:
                found[episode] = chances
    return found


chances = st.sampled_from([0.0, 0.05, 0.3, 0.5, 0.75, 0.9, 0.99, 1.0, 1.0])
spans = st.sampled_from([None, 0, 1, 2, 3, 4, 6])


def small_rows(kinds="ABC", most=11, last=9):
    return st.lists(
        st.tuples(st.sampled_from(kinds), st.integers(0, last), chances), min_size=4, max_size=most
    )


def examples(count):
    """Settings for a property test of `count` examples, or a few when nothing is compiled."""
    return settings(max_examples=count // 20 if numba.config.DISABLE_JIT else count)
