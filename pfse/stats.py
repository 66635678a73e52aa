"""The tails and deviances that the significance tests share.

*Evidence* is minus the natural logarithm of a p-value: 7 is about 1 in 1,000, and 14 about 1 in a million.
The two functions that give evidence also run inside kernels, which cannot call SciPy. The others import it
on first use, since most runs never need it.
"""

import math

from pfse.jit import also_in_kernels


@also_in_kernels
def poisson_evidence(seen: float, expected: float) -> float:
    """The evidence that a count is not Poisson with the mean `expected`. It is half the Poisson deviance.

    By Chernoff's bound, a count this far from its mean has a probability of at most exp(−evidence). For
    example, 20 events where 5 are expected give 20 ln(4) − 15 = 12.7.
    """
    return seen * math.log(seen / expected) - seen + expected


@also_in_kernels
def binomial_evidence(hits: float, misses: float, chance: float) -> float:
    """The evidence that trials hit more often than with the probability `chance`, or 0 if they do not.

    It is half the binomial deviance. By Hoeffding's inequality exp(−evidence) bounds the p-value, also where
    the trials' chances differ. For example, 8 hits and 2 misses at 0.1 give 8 ln(8) + 2 ln(2/9) = 13.6.
    """
    share = hits / (hits + misses)
    if share <= chance:
        return 0.0
    missed = misses * math.log((1 - share) / (1 - chance)) if share < 1 else 0.0
    return hits * math.log(share / chance) + missed


def normal_tail(sigmas: float) -> float:
    """The probability that a normal variable is over that many standard deviations above its mean."""
    from scipy.special import ndtr

    return float(ndtr(-sigmas))


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """The 95% interval of a share that was seen in `count` trials. It stays sensible at 0, 1 and few trials.

    Trials here are weighted by their probabilities. SciPy's own Wilson interval takes only whole numbers.
    """
    from scipy.special import ndtri

    spread = float(ndtri(0.975)) ** 2 / count
    middle, half = share + spread / 2, math.sqrt(spread * max(share * (1 - share), 0) + spread * spread / 4)
    return max(0.0, (middle - half) / (1 + spread)), min(1.0, (middle + half) / (1 + spread))


def p_value_of(evidence: float) -> float:
    """Evidence can be below 0 once it allows for many tests, and that is a p-value of 1."""
    return math.exp(-max(evidence, 0.0))
