"""How strongly types come in a typical order. Chains do, while bursts and busy hours do not."""

import math

import numpy as np

from pfse.arrays import Ints


def order_excess(first: Ints, second: Ints) -> tuple[float, float]:
    """How far the pairs (`first[i]`, `second[i]`) favour one direction, and how far that varies by chance.

    For two types that come a times one way and b times the other, (a − b)² / (a + b) is 1 on average if
    neither way is favoured, with a variance of at most 2. The excess over 1 is added up over all pairs.
    """
    different = first != second
    first, second = first[different].astype(np.int64), second[different].astype(np.int64)
    _, pair = np.unique(np.minimum(first, second) << 32 | np.maximum(first, second), return_inverse=True)
    both, lead = np.bincount(pair), np.bincount(pair, np.sign(second - first))
    return float((lead**2 / both - 1).sum()), math.sqrt(2 * max(int((both > 1).sum()), 1))


def order_evidence(first: Ints, second: Ints) -> float:
    """The same in standard deviations of one pair, so that it can be added to other such evidence."""
    excess, spread = order_excess(first, second)
    return math.sqrt(max(excess - 2 * spread, 0))
