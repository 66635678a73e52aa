"""Pr(at least τ of some independent occurrences are real): the recurrence of Section 4.1, and Algorithm 3.

Three equations differ from the print:
- Equation 5 there assumes identical variables. This is the Berry-Esseen bound for differing ones.
- Equation 6 there is Pr(X > τ). This is Pr(X ≥ τ).
- Equation 7 is read as min(1, 1/(mpq)) · Σ(pᵢ − p)², which is Ehm's bound.
"""

import math
from typing import NamedTuple

from pfse.arrays import Floats
from pfse.jit import inner

BERRY_ESSEEN = 0.7164

#: What Algorithm 3 returns when the model's error bound is too large.
UNDECIDED = -1.0


class Models(NamedTuple):
    """N, γ_N and γ_B."""

    normal_above: float
    gamma_normal: float
    gamma_binomial: float


class Moments(NamedTuple):
    """Sums over occurrences. `third` is that of the third absolute central moments."""

    size: int
    mean: float
    variance: float
    third: float


@inner
def moments(probabilities: Floats, start: int, stop: int) -> Moments:
    mean = variance = third = 0.0
    for at in range(start, stop):
        spread = probabilities[at] * (1 - probabilities[at])
        mean += probabilities[at]
        variance += spread
        third += spread * (1 - 2 * spread)
    return Moments(max(stop - start, 0), mean, variance, third)


@inner
def joined(a: Moments, b: Moments) -> Moments:
    return Moments(a.size + b.size, a.mean + b.mean, a.variance + b.variance, a.third + b.third)


@inner
def exact(probabilities: Floats, size: int, least: int, tail: Floats) -> float:
    """The recurrence, for `size` ≥ `least`. `tail[i]` is Pr(at least i of the occurrences so far)."""
    tail[0] = 1.0
    for count in range(1, least + 1):
        tail[count] = 0.0
    for seen in range(size):
        chance = probabilities[seen]
        # Higher counts are still impossible, and lower ones can no longer grow to `least`.
        lowest, highest = max(1, least - (size - 1 - seen)), min(seen + 1, least)
        below = tail[lowest - 1]
        cells = tail[lowest : highest + 1]
        for at in range(len(cells)):
            here = cells[at]
            cells[at] = below * chance + here * (1 - chance)
            below = here
    return float(tail[least])


@inner
def approximate(sums: Moments, least: int, models: Models) -> tuple[float, float]:
    """Algorithm 3, for `sums.size` ≥ `least`: the probability or UNDECIDED, and the bound on its error."""
    if sums.size > models.normal_above:
        deviation = math.sqrt(sums.variance)
        if deviation > 0:
            error = BERRY_ESSEEN * (sums.third / sums.variance) / deviation
            if error <= models.gamma_normal:
                return 0.5 * math.erfc((least - 0.5 - sums.mean) / (deviation * math.sqrt(2.0))), error
    else:
        chance = sums.mean / sums.size
        spread = sums.mean * (1 - chance)
        # Σ(pᵢ − p)² is what the variance falls short of the Binomial's.
        error = max(spread - sums.variance, 0.0) / max(spread, 1.0)
        if error <= models.gamma_binomial:
            return binomial_tail(sums.size, chance, least), error
    return UNDECIDED, 0.0


@inner
def binomial_tail(size: int, chance: float, least: int) -> float:
    """Pr(X ≥ least), for 1 ≤ `least` ≤ `size`. Sums the side whose terms fall, to avoid underflow."""
    if not 0 < chance < 1:
        return chance
    upper = least > size * chance
    count, log_hit, log_miss = least, math.log(chance), math.log1p(-chance)
    odds = chance / (1 - chance)
    if not upper:
        count, log_hit, log_miss, odds = size - least + 1, log_miss, log_hit, 1 / odds
    ways = math.lgamma(size + 1.0) - math.lgamma(count + 1.0) - math.lgamma(size - count + 1.0)
    total = term = math.exp(ways + count * log_hit + (size - count) * log_miss)
    while count < size and term > total * 1e-17:
        term *= odds * (size - count) / (count + 1)
        total += term
        count += 1
    return total if upper else 1 - total
