"""The distribution of a sum of independent counts, as far as it bears on reaching a target.

`needed[r]` is the probability that r more are needed, so `needed[0]` is that of having reached the target.
Of the rest only `low..high` is live: what lies outside is too small to matter and is never read.
"""

from pfse.arrays import Floats
from pfse.jit import inner

#: A probability this small is dropped. A hundred million of them stay below the tolerance.
NEGLIGIBLE = 1e-20

#: A probability this close to 1 is 1.
SURE = 1e-13


@inner
def start_distribution(needed: Floats, target: int) -> tuple[int, int]:
    needed[0] = 0.0
    needed[target] = 1.0
    return target, target


@inner
def trim(needed: Floats, low: int, high: int) -> tuple[int, int]:
    while low <= high and needed[high] < NEGLIGIBLE:
        high -= 1
    while low <= high and needed[low] < NEGLIGIBLE:
        low += 1
    return low, high


@inner
def add_trial(needed: Floats, low: int, high: int, probability: float) -> tuple[int, int]:
    """Add a count that is 1 with probability `probability`: one step of the Poisson-binomial recurrence."""
    if low > high:
        return low, high
    if low == 1:
        needed[0] += needed[1] * probability
    else:
        needed[low - 1] = needed[low] * probability
    live = needed[low : high + 1]
    miss = 1.0 - probability
    for place in range(high - low):
        live[place] = live[place] * miss + live[place + 1] * probability
    needed[high] *= miss
    return trim(needed, max(low - 1, 1), high)


@inner
def add_count(needed: Floats, low: int, high: int, part: Floats, spare: Floats) -> tuple[int, int]:
    """Add a count that is c with probability `part[c]`."""
    bottom = max(low - len(part) + 1, 1)
    for place in range(bottom, high + 1):
        spare[place] = 0.0
    for count in range(len(part)):
        probability = part[count]
        if probability < NEGLIGIBLE:
            continue
        for place in range(low, min(count, high) + 1):
            needed[0] += needed[place] * probability
        lowest = max(low, count + 1)
        source, target = needed[lowest : high + 1], spare[lowest - count :]
        for place in range(len(source)):
            target[place] += source[place] * probability
    for place in range(bottom, high + 1):
        needed[place] = spare[place]
    return trim(needed, bottom, high)


@inner
def reached(needed: Floats, low: int, high: int) -> float:
    """The probability of having reached the target, summed from the side that rounds less."""
    if needed[0] < 0.5:
        return float(needed[0])
    short = 0.0
    for place in range(low, high + 1):
        short += needed[place]
    return 1.0 if short < SURE else 1.0 - short
