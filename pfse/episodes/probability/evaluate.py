"""The kernel that takes a batch of episodes and gives their numbers."""

import math
from typing import NamedTuple

import numpy as np

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import trace
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import (
    EXPECTED_COUNT,
    EXPECTED_COUNT_ERROR,
    LIMIT,
    PROBABILITY,
    PROBABILITY_ERROR,
    SPENT,
    Ends,
    Workspace,
)
from pfse.episodes.probability import frequency
from pfse.episodes.probability.bounds import MARGIN, at_most, proof
from pfse.episodes.probability.distribution import SURE
from pfse.episodes.probability.tail import PROBABILITY_ONLY, WHOLE_PASS, Criteria, most_possible
from pfse.jit import as_int64, borrowing_kernel, short_loops

#: In place of the probability of an episode that a bound ruled out.
PRUNED = -1.0


class EpisodeBatch(NamedTuple):
    """Episode i is `steps[bounds[i]:bounds[i + 1]]`, with the ends `spans[i, 0]:spans[i, 1]`.

    If `spans` is empty the ends are not known.
    """

    steps: Places
    bounds: Ints
    spans: Ints
    ends: Ends


NO_SPANS = np.empty((0, 2), np.int64)


@borrowing_kernel
def evaluate(
    index: EventIndex, batch: EpisodeBatch, criteria: Criteria, table: Floats, space: Workspace, meter: Ints
) -> int:
    """Fill a row of `table` for each episode. Returns how many were done before the meter ran out.

    A probability of at least `criteria.enough` says only that the true one is that high too.
    The expected count is NaN if the pass did not give it. A whole pass always gives it, prunes nothing, and
    leaves the last episode's distribution in `scratch.needed`.
    """
    short_loops()
    ends = batch.ends if len(batch.spans) else space.ends
    prune, enough, needed = criteria.enough < WHOLE_PASS, criteria.threshold - MARGIN, space.scratch.needed
    risk = SURE if criteria.enough >= PROBABILITY_ONLY else 1.0 - criteria.enough
    for row in range(len(table)):
        episode = batch.steps[batch.bounds[row] : batch.bounds[row + 1]]
        if len(batch.spans):
            first, last = batch.spans[row, 0], batch.spans[row, 1]
        else:
            first, last = trace(index, episode, as_int64(0), ends, as_int64(0), meter)
        numbers = table[row]
        numbers[PROBABILITY_ERROR] = numbers[EXPECTED_COUNT_ERROR] = 0.0
        numbers[EXPECTED_COUNT] = math.nan
        meter[SPENT] += cost.COUNT + cost.COUNT_END * (last - first)
        count = most_possible(index.after, ends, first, last, criteria)
        if prune and count < criteria.target:
            numbers[PROBABILITY] = PRUNED
        elif index.certain and criteria.distinct is None:
            numbers[PROBABILITY], numbers[EXPECTED_COUNT] = count >= criteria.target, count
        elif prune and proof(index.after, ends, first, last, criteria.target, risk) >= 0:
            numbers[PROBABILITY] = 1.0
        elif prune and at_most(ends, first, last, criteria.target, enough, needed, meter) < enough:
            numbers[PROBABILITY] = PRUNED
        else:
            outcome = frequency.outcome_of(
                index, episode, ends, (first, last), criteria, space.scratch, meter
            )
            numbers[PROBABILITY], numbers[PROBABILITY_ERROR] = outcome.probability, outcome.error
            if outcome.whole:
                numbers[EXPECTED_COUNT], numbers[EXPECTED_COUNT_ERROR] = outcome.mean, outcome.mean_error
            for place in range(1, criteria.target + 1 if not prune and row == len(table) - 1 else 0):
                if not outcome.low <= place <= outcome.high:
                    needed[place] = 0.0
        if meter[SPENT] > meter[LIMIT]:
            return row
    return len(table)
