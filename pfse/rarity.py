"""How unusual a type is, and how unusual it is for several such types to come together.

A type's *count* is the number of periods that had it, so a type that chatters once is still rare. An
*arrival* is a type's first event in a period. The *share* of a count is the probability that the next arrival
is of a type with at most that count. It is estimated as by Good and Turing: those types have, between them,
the arrivals of the types whose count is at most one higher. So where new types come every day, a new type has
a large share, and is no evidence.

For example, 20 types have come in 50 periods each, and one type has come once. A type that has never come has
a share of (1 + 1) / (1001 + 1), or 1 in 501. Three such types in a row have a probability of 501⁻³. The past
has had 1,001 arrivals at which that could have happened, so the p-value is 1002 / 501³, or 8e-6.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

#: The evidence that counts as rare. Chance gives as much once in 55 pasts of the same length.
RARE_EVIDENCE = 4.0


class Rarity:
    """The shares that follow from the counts of all the types.

    If the rare types of the early past have been forgotten, `remembered` is the part of the past since then.
    `newcomers` is the number of types that were new and then became usual. They are in no low count any more,
    but show that new types do come, so no share is less than theirs.
    """

    def __init__(self, counts: Iterable[float], remembered: float = 1.0, newcomers: int = 0) -> None:
        self._counts = sorted(counts)
        self._sums = [0.0, *accumulate(self._counts)]
        self.newcomers = newcomers
        #: The number of arrivals in the past.
        self.total = self._sums[-1] * remembered

    def share(self, count: float) -> float:
        arrivals = max(self._sums[bisect_right(self._counts, count + 1)], self.newcomers)
        return min((arrivals + 1) / (self.total + 1), 1.0)

    def least_count_with(self, share: float) -> float:
        """The count from which types have more than that share."""
        arrivals = share * (self.total + 1) - 1
        if self.newcomers > arrivals:
            return -math.inf
        place = bisect_right(self._sums, arrivals)
        return self._counts[place - 1] - 1 if place < len(self._sums) else math.inf

    def evidence(self, arrivals: Sequence[tuple[float, float]], among: float = 0.0) -> float:
        """Minus the logarithm of the p-value of some arrivals, each given as its share and its probability.

        All of them are taken to be as common as the commonest, and each counts in proportion to its
        probability. `among` is the number of arrivals of any type after the first, up to the last.
        """
        further = len(arrivals) - 1
        together = -math.log(max(share for share, _ in arrivals)) * sum(p for _, p in arrivals)
        spread = further * math.log(among / further) if among > further > 0 else 0.0
        return together - spread - math.log(self.total + 1)

    def may_have_evidence(self, count: int, share: float, among: float) -> bool:
        """Whether `count` arrivals can have evidence, if one has that share and they are so far spread."""
        return bool(share**count * max(among / (count - 1), 1.0) ** (count - 1) * (self.total + 1) < 1)
