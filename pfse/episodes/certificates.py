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
from pfse.episodes.bounds import MARGIN, at_most, proof, weight
from pfse.episodes.ends import most
from pfse.episodes.probability import Goal, Outcome
from pfse.episodes.tally import SURE
from pfse.episodes.workspace import SPENT, Ends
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
def slack_of(goal: Goal, mean: float, probability: float) -> int:
    """The slack of an infrequent episode, from upper bounds on its mean count and its probability."""
    markov = (goal.threshold - MARGIN) * goal.target - mean
    harris = math.log(max(1.0 - probability, 1e-300) / (1.0 - goal.threshold + MARGIN))
    if markov >= harris:
        return int(max(markov, 0.0) / goal.target * _FULL)
    return -int(min(max(harris, 0.0) / _LOG_RANGE, 1.0) * _FULL)


@inner
def spend(goal: Goal, slack: int, total: float, some: float) -> int:
    """What is left of `slack` after new ends with Σu = `total` and 1 − ∏(1 − u) = `some`."""
    if slack >= 0:
        left = slack - total / goal.target * _FULL
    else:
        left = -slack + math.log(max(1.0 - some, 1e-300)) / _LOG_RANGE * _FULL
    if left <= 0 or slack == EXPIRED:
        return EXPIRED
    return int(left) if slack >= 0 else -int(left)


@inner
def by_bounds(
    after: Places, ends: Ends, span: tuple[int, int], goal: Goal, needed: Floats, meter: Ints
) -> Decision:
    """Decide on the episode whose ends are `span`, if the bounds can."""
    first, last = span
    meter[SPENT] += 60 + 4 * (last - first)
    count = most(after, ends, first, last)
    mean = min(weight(ends, first, last), float(count))
    if count < goal.target:
        return Decision(True, False, slack_of(goal, mean, 0.0))
    oldest = proof(after, ends, first, last, goal.target, max(1.0 - goal.threshold - MARGIN, SURE))
    if oldest >= 0:
        return Decision(True, True, oldest)
    bound = at_most(ends, first, last, goal.target, goal.threshold - MARGIN, needed, meter)
    return Decision(bound < goal.threshold - MARGIN, False, slack_of(goal, mean, bound))


@inner
def by_outcome(outcome: Outcome, goal: Goal) -> Decision:
    """Decide on an episode that has been weighed. An estimate proves nothing about later windows."""
    if outcome.probability >= goal.threshold and outcome.probability > 0:
        return Decision(True, True, -1 if outcome.error else outcome.oldest)
    return Decision(
        True, False, EXPIRED if outcome.error else slack_of(goal, outcome.mean, outcome.probability)
    )
