"""An episode's most probable occurrences, and the gaps that are usual in them."""

import math
from typing import NamedTuple

import numpy as np

from pfse.arrays import Codes, Floats, Ints
from pfse.episodes.surprise.links import FINEST
from pfse.episodes.surprise.nulls import Tracks
from pfse.jit import as_index, inner, kernel, tiny

#: An occurrence is sought among this many of each step's latest events, which bounds the work in a flood.
_CHOICES = 8


class _Choices(NamedTuple):
    """The events that each step of one occurrence may take: `low[step]:high[step]`, as places in the tracks.

    For each, `best` is the highest weight of an occurrence up to it, and `via` is the event before it there.
    """

    low: Ints
    high: Ints
    best: Floats
    via: Ints


@tiny
def _narrow(tracks: Tracks, episode: Codes, end: int, span: float, choices: _Choices) -> bool:
    """Find each step's choices for an occurrence that ends at `end`. Returns whether every step has some.

    Ends must come in order of time, as `high` only moves on.
    """
    times, low, high, last = tracks.times, choices.low, choices.high, len(episode) - 1
    low[last], high[last] = end, end + 1
    for step in range(last - 1, -1, -1):
        first, stop = tracks.starts[episode[step]], tracks.starts[episode[step] + 1]
        top, latest = high[step], times[as_index(high[step + 1] - 1)]
        while top < stop and times[as_index(top)] < latest:
            top += 1
        bottom = max(first, top - _CHOICES, low[step])
        while bottom < top and times[as_index(end)] - times[as_index(bottom)] > span:
            bottom += 1
        low[step], high[step] = bottom, top
        if bottom == top:
            return False
    return True


@tiny
def _fill_weights(tracks: Tracks, limits: Floats, choices: _Choices) -> float:
    """Fill `best` and `via`, step by step. Returns the weight of the likeliest occurrence, or 0."""
    times, probabilities, (low, high, best, via) = tracks.times, tracks.probabilities, choices
    for place in range(low[0], high[0]):
        best[0, as_index(place - low[0])] = probabilities[as_index(place)]
    for step in range(1, len(limits)):
        # Of the step before, `base:stop` are earlier than the event in hand. `leader` is their best.
        base = stop = leader = low[step - 1]
        for place in range(low[step], high[step]):
            time = times[as_index(place)]
            while stop < high[step - 1] and times[as_index(stop)] < time:
                if best[step - 1, as_index(stop - base)] >= best[step - 1, as_index(leader - base)]:
                    leader = stop
                stop += 1
            weight, chosen = best[step - 1, as_index(leader - base)] * (stop > base), leader
            if time - times[as_index(leader)] > limits[step]:
                weight = 0.0
                for other in range(leader + 1, stop):
                    own = best[step - 1, as_index(other - base)]
                    if time - times[as_index(other)] <= limits[step] and own >= weight:
                        weight, chosen = own, other
            column = as_index(place - low[step])
            best[step, column], via[step, column] = weight * probabilities[as_index(place)], chosen
    return float(best[len(limits) - 1, 0])


@kernel
def find_occurrences(tracks: Tracks, episode: Codes, limits: Floats, span: float) -> tuple[Ints, Floats]:
    """Occurrences as places in `tracks`, and their weights. Of two that overlap, the likelier is kept.

    `limits[i]` bounds the gap before step i. A weight is the product of the events' probabilities.
    """
    starts, times, length = tracks.starts, tracks.times, len(episode)
    first_end, last_end = starts[episode[-1]], starts[episode[-1] + 1]
    places, weights = np.empty((last_end - first_end, length), np.int64), np.empty(last_end - first_end)
    low, high, path = np.empty(length, np.int64), np.empty(length, np.int64), np.empty(length, np.int64)
    choices = _Choices(low, high, np.empty((length, _CHOICES)), np.empty((length, _CHOICES), np.int64))
    for step in range(length):
        low[step] = high[step] = starts[episode[step]]
    found = 0
    for end in range(first_end, last_end):
        weight = (
            _fill_weights(tracks, limits, choices) if _narrow(tracks, episode, end, span, choices) else 0.0
        )
        if weight == 0:
            continue
        path[-1] = end
        for step in range(length - 1, 0, -1):
            path[step - 1] = choices.via[step, path[step] - low[step]]
        kept, displaced = found, 0.0
        while kept > 0 and times[places[kept - 1, -1]] >= times[path[0]]:
            kept -= 1
            displaced += weights[kept]
        if weight > displaced:
            for step in range(length):
                places[kept, step] = path[step]
            weights[kept], found = weight, kept + 1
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
