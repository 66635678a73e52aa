"""Decisions on whether an episode is frequent, with how long each holds as the window slides.

A decision may be kept only while deciding afresh would give the same. A fresh decision can come from an
estimate, so it is not enough to know on which side of `min_probability` the true probability lies. It must
lie there by a *margin*, the stated error of an estimate. That leaves three kinds of decision.

**Frequent by the margin.** More events only raise the count, so this holds while the events that proved it
are in the window. The *proof* is the times of the first and last of them.

**Infrequent by the margin.** Events that leave only lower the count, so this holds until new ends, each of
probability at most u, have used up its *slack*. With t for `min_probability` less the margin, the slack is
whichever of these is larger:

- by Markov's inequality, the mean count plus Σu must stay below t × `min_count`;
- by the BK inequality (see `bounds`), the new ends add no more than an independent Poisson count of mean
  λ = −Σ log(1 − u) would, and with that added the probability must stay below t.

For example, at t = 0.88 and a `min_count` of 10, a mean count of 3 has a slack of 5.8 of the first kind. Six
new ends of probability 1 use it up. A count that is surely 9 has a slack of the second kind: λ may reach
−log(1 − t) = 2.1. Four new ends of probability 1/2 use that up.

**A close call**, which is anything else, estimates included. It holds while the episode has no new end and
has lost none of the events that were read for it, since deciding afresh would then repeat the same sums.

A slack is kept in 16 bits, positive for Markov's and negative for Poisson's, and is always rounded down.
"""

import math
from typing import NamedTuple

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.workspace import SPENT, Ends
from pfse.episodes.probability.bounds import as_trials, proof, weight
from pfse.episodes.probability.distribution import SURE
from pfse.episodes.probability.sampling import sampling_error
from pfse.episodes.probability.tail import PROBABILITY_ONLY, Criteria, Outcome, most_possible
from pfse.jit import inner, short_loops, tiny

#: In place of a slack: nothing is known, and the two kinds of close call.
EXPIRED, CLOSE_INFREQUENT, CLOSE_FREQUENT = -32768, 0, 32767

#: A Markov slack of `_FULL` stands for `min_count`, and a Poisson slack's for a λ of `_LARGEST_MEAN`.
_FULL = 32766
_LARGEST_MEAN = 32.0

#: A Poisson slack allows for fewer new occurrences than this, and is worked out in this many rounds.
_MOST_NEW, _ROUNDS = 8, 6

#: In place of an event, for a decision that no event's leaving can undo.
NO_EVENT = -1


class Decision(NamedTuple):
    made: bool
    frequent: bool
    slack: int
    #: The earliest event that a proof or a close call rests on.
    oldest: int


@tiny
def _margin(criteria: Criteria) -> float:
    return sampling_error(criteria.threshold, criteria.worlds)


@tiny
def with_margin(criteria: Criteria, relaxed: bool) -> Criteria:
    """`criteria` for a pass that stops as soon as it has a proof, and may be `relaxed`."""
    enough = min(criteria.threshold + _margin(criteria), PROBABILITY_ONLY)
    return Criteria(
        criteria.target,
        criteria.threshold,
        enough,
        criteria.states,
        criteria.worlds,
        relaxed,
        criteria.distinct,
    )


@tiny
def _limit(criteria: Criteria) -> float:
    """An episode is infrequent by the margin while its probability is below this."""
    return criteria.threshold - _margin(criteria)


@inner
def _poisson_room(needed: Floats, low: int, high: int, limit: float) -> float:
    """A mean λ of new occurrences that leaves the probability of reaching the target below `limit`.

    The count falls short with a probability of exp(−λ) × g(λ), where g sums λᵏ / k! times the probability
    that more than k are needed. As g rises with λ, each round of λ = log(g(λ) / (1 − limit)) is safe, and
    larger than the last.
    """
    short_loops()
    short = 0.0
    for place in range(low, high + 1):
        short += needed[place]
    mean = 0.0
    for _ in range(_ROUNDS):
        total, term, more = 0.0, 1.0, short
        for new in range(1, _MOST_NEW + 1):
            total += term * more
            term *= mean * (1 / new)
            more = max(more - needed[new], 0.0) if low <= new <= high else more
        mean = math.log(max(total / (1.0 - limit), 1.0))
    return mean


@inner
def slack_of(criteria: Criteria, mean: float, room: float) -> int:
    """The slack of an infrequent episode, from an upper bound on its mean count and its `_poisson_room`."""
    markov = _limit(criteria) * criteria.target - mean
    if markov >= room:
        return int(markov / criteria.target * _FULL)
    return -int(min(room / _LARGEST_MEAN, 1.0) * _FULL)


@inner
def slack_if_short(criteria: Criteria, mean: float) -> int:
    """The slack of an episode that reaches the target in no world, and so needs a new occurrence."""
    return slack_of(criteria, mean, -math.log(1.0 - _limit(criteria)))


@inner
def spend(criteria: Criteria, slack: int, total: float, some: float) -> int:
    """What is left of `slack` after new ends with Σu = `total` and 1 − ∏(1 − u) = `some`."""
    if slack in (EXPIRED, CLOSE_FREQUENT):
        return EXPIRED
    if slack >= 0:
        left = slack - total / criteria.target * _FULL
    else:
        left = -slack + math.log(max(1.0 - some, 1e-300)) / _LARGEST_MEAN * _FULL
    if left < 1:
        return EXPIRED
    return int(left) if slack >= 0 else -int(left)


@inner
def by_bounds(
    after: Places, ends: Ends, span: tuple[int, int], criteria: Criteria, needed: Floats, meter: Ints
) -> Decision:
    """Decide on the episode whose ends are `span`, if the bounds can do so by the margin."""
    first, last = span
    meter[SPENT] += cost.DECISION + cost.DECISION_END * (last - first)
    count = most_possible(after, ends, first, last, criteria)
    mean = min(weight(ends, first, last), float(count))
    limit = _limit(criteria)
    if mean < limit * criteria.target - _MOST_NEW:
        return Decision(True, False, slack_of(criteria, mean, 0.0), NO_EVENT)
    if count < criteria.target:
        return Decision(True, False, slack_if_short(criteria, mean), NO_EVENT)
    oldest = proof(after, ends, first, last, criteria.target, max(1.0 - criteria.enough, SURE))
    if oldest >= 0:
        return Decision(True, True, EXPIRED, oldest)
    low, high = as_trials(ends, first, last, criteria.target, limit, needed, meter)
    if needed[0] >= limit:
        return Decision(False, False, EXPIRED, NO_EVENT)
    return Decision(True, False, slack_of(criteria, mean, _poisson_room(needed, low, high, limit)), NO_EVENT)


@inner
def by_outcome(outcome: Outcome, criteria: Criteria, needed: Floats) -> Decision:
    """Decide on an episode whose probability has been computed, which left its distribution in `needed`.

    A relaxed outcome is an upper bound. It decides only that the episode is infrequent by the margin.
    """
    if outcome.relaxed and (outcome.error or outcome.probability >= _limit(criteria)):
        return Decision(False, False, EXPIRED, NO_EVENT)
    if outcome.probability >= criteria.threshold and outcome.probability > 0:
        proved = outcome.probability >= criteria.enough and not outcome.error
        return Decision(True, True, EXPIRED if proved else CLOSE_FREQUENT, outcome.oldest)
    room = _poisson_room(needed, outcome.low, outcome.high, _limit(criteria))
    slack = CLOSE_INFREQUENT if outcome.mean_error else slack_of(criteria, outcome.mean, room)
    return Decision(True, False, slack, outcome.oldest if slack == CLOSE_INFREQUENT else NO_EVENT)
