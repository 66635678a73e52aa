"""Algorithms 1 to 4 of Wan, Chen and Zhang (2013), line by line, on lists of (type, time, probability)."""

from functools import cache
from itertools import combinations, product
from math import comb, prod, sqrt
from statistics import NormalDist


def chance(occurrence):
    return prod(event[2] for event in occurrence)


def recognition(sequence, occurrences, kind, query, early_prune=None):
    """Algorithm 2. None if `early_prune` gives up."""
    waiting, extended = list(occurrences), []
    while waiting:
        occurrence = waiting.pop(0)
        matches = [event for event in sequence if event[0] == kind and event[1] > occurrence[-1][1]]
        if query.frequency == "distinct":
            matches = [event for event in matches if not any(event in other for other in extended)]
        if not matches or (query.max_span is not None and matches[0][1] - occurrence[0][1] > query.max_span):
            continue
        if query.frequency == "distinct":
            waiting = [other for other in waiting if matches[0] not in other]
        else:
            waiting = [other for other in waiting if not matches[0][1] >= other[0][1]]
        extended.append([*occurrence, matches[0]])
        if early_prune and len(extended) == query.min_count and early_prune(extended, occurrences, query):
            return None
    return extended


def recurrence(chances, least):
    @cache
    def at_least(i, j):
        if i == 0 or i > j:
            return float(i == 0)
        return at_least(i - 1, j - 1) * chances[j - 1] + at_least(i, j - 1) * (1 - chances[j - 1])

    return at_least(least, len(chances))


def approximate_check(chances, query):
    """Algorithm 3."""
    m, k = len(chances), query.min_count
    if m > query.normal_above:
        variance = sum(p * (1 - p) for p in chances)
        third = sum(p * (1 - p) ** 3 + (1 - p) * p**3 for p in chances)
        if variance and 0.7164 * third / variance**1.5 <= query.gamma_normal:
            return NormalDist().cdf((sum(chances) + 0.5 - k) / sqrt(variance))
    else:
        p = sum(chances) / m
        factor = min(1, 1 / (m * p * (1 - p))) if 0 < p < 1 else 1
        if factor * sum((each - p) ** 2 for each in chances) <= query.gamma_binomial:
            return sum(comb(m, i) * p**i * (1 - p) ** (m - i) for i in range(k, m + 1))
    return -1


def early_prune(first, parents, query):
    """Algorithm 4."""
    bound = approximate_check([chance(each) for each in first + parents[query.min_count :]], query)
    return bound != -1 and bound < query.threshold


def mine(rows, query):
    """Algorithm 1. Maps each frequent episode to its probability and its expected count."""
    sequence = sorted((row for row in rows if row[2] > 0), key=lambda row: row[1])
    found = {}

    def frequent(episode, occurrences):
        chances = [chance(each) for each in occurrences or []]
        if len(chances) < query.min_count:
            return False
        probability = approximate_check(chances, query) if query.method == "paper-approximate" else -1
        if probability == -1:
            probability = recurrence(chances, query.min_count)
        if probability >= query.threshold:
            found[episode] = (probability, sum(chances))
        return episode in found

    def grow(episode, occurrences):
        prune = early_prune if query.method == "paper-optimized" else None
        for kind in singles if len(episode) != query.max_length else ():
            extended = recognition(sequence, occurrences, kind, query, prune)
            if frequent((*episode, kind), extended):
                grow((*episode, kind), extended)

    alone = {kind: [[event] for event in sequence if event[0] == kind] for kind, _, _ in sequence}
    singles = [kind for kind in alone if frequent((kind,), alone[kind])]
    for kind in singles:
        grow((kind,), alone[kind])
    return found


def enumerated(rows, episode, query):
    """Definition 9: the probability of the worlds in which `min_count` occurrences are pairwise apart."""

    def apart(a, b):
        if query.frequency == "distinct":
            return not set(a) & set(b)
        return a[-1][1] < b[0][1] or b[-1][1] < a[0][1]

    occurrences = [
        each
        for each in product(*([row for row in rows if row[0] == kind] for kind in episode))
        if all(a[1] < b[1] for a, b in combinations(each, 2))
        and (query.max_span is None or each[-1][1] - each[0][1] <= query.max_span)
    ]
    witnesses = {
        frozenset(event for each in chosen for event in each)
        for chosen in combinations(occurrences, query.min_count)
        if all(apart(a, b) for a, b in combinations(chosen, 2))
    }
    total = 0
    for kept in product((True, False), repeat=len(rows)):
        world = {row for row, real in zip(rows, kept, strict=True) if real}
        if any(witness <= world for witness in witnesses):
            total += prod(row[2] if row in world else 1 - row[2] for row in rows)
    return total
