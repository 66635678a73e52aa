"""Bounds on Pr(count ≥ target) that cost far less than the probability and are never wrong.

Above: the occurrences that count share no event, so the count is stochastically at most a sum of independent
trials, one for each end, with the probability that an occurrence ends there (the BK inequality, as extended
by Baron and Kahn). Below: any fixed set of occurrences that do not overlap is a set of independent trials.
Both hold for either frequency.
"""

import math

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.workspace import SPENT, Ends
from pfse.episodes.probability.distribution import add_trial, start_distribution
from pfse.jit import as_index, as_int64, inner, short_loops

#: A bound settles nothing within this of a threshold, where its own rounding could decide.
MARGIN = 1e-9


@inner
def chernoff(trials: int, mean: float, count: int) -> float:
    """At least the probability that independent trials with this mean sum to `count` or further from it."""
    exponent = 0.0
    if count > 0:
        exponent += count * math.log(max(mean, 1e-300) / count)
    if count < trials:
        exponent += (trials - count) * math.log(max(trials - mean, 1e-9) / (trials - count))
    return math.exp(exponent)


@inner
def weight(ends: Ends, first: int, last: int) -> float:
    """At least the expected count."""
    short_loops()
    total = 0.0
    for end in range(first, last):
        total += ends.upper[as_index(end)]
    return total


@inner
def at_most(
    ends: Ends, first: int, last: int, target: int, enough: float, needed: Floats, meter: Ints
) -> float:
    """An upper bound. It is only worked out as far as it takes to tell whether it is below `enough`."""
    trials, mean = last - first, weight(ends, first, last)
    meter[SPENT] += cost.BOUND + cost.BOUND_END * trials
    if mean < target:
        rough = chernoff(trials, mean, target)
        if rough < enough / 2:
            return rough
    elif 1.0 - chernoff(trials, mean, target - 1) >= enough:
        return 1.0
    as_trials(ends, first, last, target, enough, needed, meter)
    return 1.0 if needed[0] >= enough else float(needed[0])


@inner
def as_trials(
    ends: Ends, first: int, last: int, target: int, enough: float, needed: Floats, meter: Ints
) -> tuple[int, int]:
    """Fill `needed` with a trial for each end, until `needed[0]` is `enough`. Returns its live part."""
    low, high = start_distribution(needed, target)
    for end in range(first, last):
        low, high = add_trial(needed, low, high, ends.upper[as_index(end)])
        meter[SPENT] += cost.BOUND_TRIAL + (high - low) // cost.COUNTS_A_UNIT
        if needed[0] >= enough:
            break
    return low, high


@inner
def proof(after: Places, ends: Ends, first: int, last: int, target: int, risk: float) -> int:
    """The event from which on there are enough occurrences, but for a probability of `risk`; or -1.

    The newest are taken first, so that the proof lasts as long as possible in a sliding window.
    """
    trials, mean = as_int64(0), 0.0
    due = float(target - 1)
    free = len(after)
    for end in range(last - 1, first - 1, -1):
        start = as_int64(ends.start[as_index(end)])
        # Of the ends that share a start, the first is as good and nearer.
        if after[ends.event[as_index(end)]] > free or (
            end > first and ends.start[as_index(end - 1)] == start
        ):
            continue
        trials += 1
        mean += ends.lower[as_index(end)]
        free = start
        if mean > due:
            if chernoff(trials, mean, target - 1) < risk:
                return start
            due = mean * 1.05
    return -1
