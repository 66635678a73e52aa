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

from pfse.arrays import Ints, Places
from pfse.episodes.bounds import MARGIN, at_most, proof, weight
from pfse.episodes.ends import most
from pfse.episodes.probability import Goal, weigh
from pfse.episodes.tally import SURE
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import SPENT, Workspace
from pfse.jit import inlined, inner

#: The slack of a decision that must be made again.
EXPIRED = -32768
_FULL = 32767

#: A Harris slack of `_FULL` stands for this much in the logarithm. A Markov slack's stands for `min_count`.
_LOG_RANGE = 32.0


class Decision(NamedTuple):
    frequent: bool
    #: If frequent, the earliest event that the proof needs, or -1 for an estimate. Otherwise the slack.
    certificate: int
    #: Whether the bounds left it open.
    weighed: bool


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


@inlined
def decide(
    line: Timeline, episode: Places, span: tuple[int, int], goal: Goal, space: Workspace, meter: Ints
) -> Decision:
    """Decide on `episode`, whose ends are `span` of `space.ends`, by the cheapest means that can."""
    ends, (first, last) = space.ends, span
    meter[SPENT] += 60 + 4 * (last - first)
    count = most(line.after, ends, first, last)
    mean = min(weight(ends, first, last), float(count))
    if count < goal.target:
        return Decision(False, slack_of(goal, mean, 0.0), False)
    oldest = proof(line.after, ends, first, last, goal.target, max(1.0 - goal.threshold - MARGIN, SURE))
    if oldest >= 0:
        return Decision(True, oldest, False)
    bound = at_most(ends, first, last, goal.target, goal.threshold - MARGIN, space.scales.needed, meter)
    if bound < goal.threshold - MARGIN:
        return Decision(False, slack_of(goal, mean, bound), False)
    outcome = weigh(line, episode, ends, span, goal, space.scales, meter)
    if outcome.probability >= goal.threshold and outcome.probability > 0:
        return Decision(True, -1 if outcome.error else outcome.oldest, True)
    slack = EXPIRED if outcome.error else slack_of(goal, min(mean, outcome.mean), outcome.probability)
    return Decision(False, slack, True)
