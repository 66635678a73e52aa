"""An episode's most probable occurrences, and whether two episodes occur together."""

import math
from typing import NamedTuple

import numpy as np

from pfse.arrays import Bools, Codes, Floats, Ints
from pfse.episodes.surprise.links import FINEST
from pfse.episodes.surprise.nulls import Tracks
from pfse.jit import inner, kernel

#: An occurrence is sought among this many of each step's latest events, which bounds the work in a flood.
_CHOICES = 8

#: Two episodes coincide if this share of one's occurrences does, beyond chance at this p-value.
_MOSTLY = 0.75
_COINCIDENCE = 1e-3


class Occurrences(NamedTuple):
    """A row an occurrence and a column a step: places in the sequence, and times. `weights` are products."""

    rows: Ints
    times: Floats
    weights: Floats

    def typical_gaps(self) -> Floats:
        """Each gap's median, by weight. Needs at least one occurrence."""
        gaps = np.diff(self.times)
        order = gaps.argsort(axis=0, kind="stable")
        middle = (self.weights[order].cumsum(axis=0) >= self.weights.sum() / 2).argmax(axis=0)
        columns = np.arange(gaps.shape[1])
        return np.asarray(gaps[order[middle, columns], columns])


@kernel
def find_occurrences(tracks: Tracks, episode: Codes, limits: Floats, span: float) -> tuple[Ints, Floats]:
    """Occurrences as places in `tracks`, and their weights. Of two that overlap, the likelier is kept.

    `limits[i]` bounds the gap before step i.
    """
    starts, _, times, probabilities = tracks
    last = len(episode) - 1
    most = starts[episode[last] + 1] - starts[episode[last]]
    places, weights, found = np.empty((most, last + 1), np.int64), np.empty(most), 0
    before, low, high = (
        np.empty(last + 1, np.int64),
        np.empty(last + 1, np.int64),
        np.empty(last + 1, np.int64),
    )
    best, via = np.empty((last + 1, _CHOICES)), np.empty((last + 1, _CHOICES), np.int64)
    path = np.empty(last + 1, np.int64)
    for step in range(last + 1):
        before[step] = starts[episode[step]]
    for end in range(starts[episode[last]], starts[episode[last] + 1]):
        low[last], high[last], step = end, end + 1, last
        while step > 0 and low[step] < high[step]:
            step -= 1
            first, stop = starts[episode[step]], starts[episode[step] + 1]
            while before[step] < stop and times[before[step]] < times[high[step + 1] - 1]:
                before[step] += 1
            low[step] = high[step] = before[step]
            while low[step] > max(first, high[step] - _CHOICES) and times[end] - times[low[step] - 1] <= span:
                low[step] -= 1
        if low[step] == high[step]:
            continue
        for step in range(last + 1):
            for i in range(low[step], high[step]):
                weight = 0.0 if step else 1.0
                for j in range(low[step - 1], high[step - 1] if step else 0):
                    earlier = best[step - 1, j - low[step - 1]]
                    if 0 < times[i] - times[j] <= limits[step] and earlier >= weight:
                        weight, via[step, i - low[step]] = earlier, j
                best[step, i - low[step]] = weight * probabilities[i]
        if best[last, 0] == 0:
            continue
        path[last] = end
        for step in range(last, 0, -1):
            path[step - 1] = via[step, path[step] - low[step]]
        kept, displaced = found, 0.0
        while kept > 0 and times[places[kept - 1, last]] >= times[path[0]]:
            kept -= 1
            displaced += weights[kept]
        if best[last, 0] > displaced:
            for step in range(last + 1):
                places[kept, step] = path[step]
            weights[kept], found = best[last, 0], kept + 1
    return places[:found], weights[:found]


@kernel
def usual_limits(tracks: Tracks, episode: Codes, reach: Floats, span: float) -> Floats:
    """For each step, twice the typical gap before it, which tells a step on a common type from padding.

    The typical gap is the median, by weight, of the occurrences in which each step is within its `reach` of
    the next. If there are none, a gap may be as long as the span.
    """
    limits = np.zeros(len(episode))
    for step in range(1, len(episode)):
        limits[step] = reach[episode[step - 1]]
    places, weights = find_occurrences(tracks, episode, limits, span)
    gaps, least = np.empty(len(weights)), 0.0 if math.isinf(span) else FINEST * span
    for step in range(1, len(episode)):
        for row in range(len(weights)):
            gaps[row] = tracks.times[places[row, step]] - tracks.times[places[row, step - 1]]
        if len(weights):
            limits[step] = min(max(2 * _median(gaps, weights), least), span)
        elif not math.isinf(span):
            limits[step] = span
    return limits


@inner
def _median(values: Floats, weights: Floats) -> float:
    """The least of `values` with half the weight at or below it. Each turn halves the range that holds it."""
    low, high, half = np.inf, -np.inf, 0.0
    for row in range(len(values)):
        low, high, half = min(low, values[row]), max(high, values[row]), half + weights[row] / 2
    while low < high:
        middle, weight, below, above = low + (high - low) / 2, 0.0, low, high
        middle = middle if middle < high else low
        for row in range(len(values)):
            if values[row] <= middle:
                weight, below = weight + weights[row], max(below, values[row])
            else:
                above = min(above, values[row])
        low, high = (low, below) if weight >= half * (1 - 1e-12) else (above, high)
    return low


def shared(one: Occurrences, other: Occurrences) -> float:
    """The larger of the two episodes' shares of occurrences that have an event in common with the other's."""
    if not len(one.weights) or not len(other.weights):
        return 0.0
    return max(
        float(np.average(np.isin(a.rows, b.rows).any(axis=1), weights=a.weights))
        for a, b in ((one, other), (other, one))
    )


def coincide(one: Occurrences, other: Occurrences, span: float) -> bool:
    """Whether most of `one` lies within a span with an occurrence of `other`, in one order and not by chance.

    This is how two pieces of a chain that have no step in common are known to belong together.
    """
    # Row 0 is as it happened. The others are moved by 2 to 9 spans, earlier and later.
    moves = span * 1.0902 * np.array([0, *range(2, 10), *range(-9, -1)])[:, None]
    first, last = one.times[:, 0] + moves, one.times[:, -1] + moves
    starts, ends = (np.append(other.times[:, step], np.inf) for step in (0, -1))
    earlier, later = starts.searchsorted(last - span), starts.searchsorted(first)
    follows = (earlier < later) & (ends[earlier] <= first + span)
    leads = ends[later] <= first + span
    return _beyond_chance(follows, one.weights) or _beyond_chance(leads, one.weights)


def _beyond_chance(near: Bools, weights: Floats) -> bool:
    shares = near @ weights / weights.sum()
    share, chance = min(shares[0], 1 - 1e-9), max(shares[1:].mean(), 0.01)
    if share < _MOSTLY or share <= chance:
        return False
    trials = weights.sum() ** 2 / (weights**2).sum()
    divergence = share * math.log(share / chance) + (1 - share) * math.log((1 - share) / (1 - chance))
    return bool(math.erfc(math.sqrt(trials * divergence)) / 2 <= _COINCIDENCE)
