"""Decisions on whether an episode is frequent, with how long each holds as the window slides.

A frequent episode stays frequent while the events that proved it are in the window: more events only raise
the count. An infrequent one cannot gain from events that leave, so it stays infrequent until new ends, each
of probability at most u, have used up its slack. Slack is of whichever kind is larger:

- by Markov's inequality, the mean count plus Σu must stay below `min_count` × `min_probability`;
- by Harris's, the probability of falling short times ∏(1 − u) must stay above 1 − `min_probability`.

It is kept in 16 bits, positive for the first kind and negative for the second, and is always rounded down.
"""

import math
from typing import NamedTuple

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import most
from pfse.episodes.core.workspace import SPENT, Ends
from pfse.episodes.probability.bounds import MARGIN, at_most, proof, weight
from pfse.episodes.probability.distribution import SURE
from pfse.episodes.probability.tail import Criteria, Outcome
from pfse.jit import inner

#: The slack of a decision that must be made again.
EXPIRED = -32768
_FULL = 32767

#: A Harris slack of `_FULL` stands for this much in the logarithm. A Markov slack's stands for `min_count`.
_LOG_RANGE = 32.0


class Decision(NamedTuple):
    made: bool
    frequent: bool
    #: If frequent, the earliest event that the proof needs, or -1 for an estimate. Otherwise the slack.
    certificate: int


@inner
def slack_of(criteria: Criteria, mean: float, probability: float) -> int:
    """The slack of an infrequent episode, from upper bounds on its mean count and its probability."""
    markov = (criteria.threshold - MARGIN) * criteria.target - mean
    harris = math.log(max(1.0 - probability, 1e-300) / (1.0 - criteria.threshold + MARGIN))
    if markov >= harris:
        return int(max(markov, 0.0) / criteria.target * _FULL)
    return -int(min(max(harris, 0.0) / _LOG_RANGE, 1.0) * _FULL)


@inner
def spend(criteria: Criteria, slack: int, total: float, some: float) -> int:
    """What is left of `slack` after new ends with Σu = `total` and 1 − ∏(1 − u) = `some`."""
    if slack >= 0:
        left = slack - total / criteria.target * _FULL
    else:
        left = -slack + math.log(max(1.0 - some, 1e-300)) / _LOG_RANGE * _FULL
    if left <= 0 or slack == EXPIRED:
        return EXPIRED
    return int(left) if slack >= 0 else -int(left)


@inner
def by_bounds(
    after: Places, ends: Ends, span: tuple[int, int], criteria: Criteria, needed: Floats, meter: Ints
) -> Decision:
    """Decide on the episode whose ends are `span`, if the bounds can."""
    first, last = span
    meter[SPENT] += cost.DECISION + cost.DECISION_END * (last - first)
    count = most(after, ends, first, last)
    mean = min(weight(ends, first, last), float(count))
    if count < criteria.target:
        return Decision(True, False, slack_of(criteria, mean, 0.0))
    oldest = proof(after, ends, first, last, criteria.target, max(1.0 - criteria.threshold - MARGIN, SURE))
    if oldest >= 0:
        return Decision(True, True, oldest)
    bound = at_most(ends, first, last, criteria.target, criteria.threshold - MARGIN, needed, meter)
    return Decision(bound < criteria.threshold - MARGIN, False, slack_of(criteria, mean, bound))


@inner
def by_outcome(outcome: Outcome, criteria: Criteria) -> Decision:
    """Decide on an episode that has been computed. An estimate proves nothing about later windows."""
    if outcome.probability >= criteria.threshold and outcome.probability > 0:
        return Decision(True, True, -1 if outcome.error else outcome.oldest)
    return Decision(
        True, False, EXPIRED if outcome.error else slack_of(criteria, outcome.mean, outcome.probability)
    )
