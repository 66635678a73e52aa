"""The kernel that takes a batch of episodes and gives their numbers."""

import math
from typing import NamedTuple

import numpy as np

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.bounds import MARGIN, at_most, proof
from pfse.episodes.ends import most, trace
from pfse.episodes.probability import WHOLE_PASS, Goal, weigh
from pfse.episodes.tally import SURE
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LIMIT, SPENT, Ends, Workspace
from pfse.jit import borrowing_kernel, short_loops, wide

#: Columns of the table that `judge` fills. The mean is NaN if the pass did not give it.
PROBABILITY, ERROR, MEAN, MEAN_ERROR = range(4)

#: In place of the probability of an episode that a bound ruled out.
PRUNED = -1.0


class Batch(NamedTuple):
    """Episode i is `steps[bounds[i]:bounds[i + 1]]`, with the ends `spans[i, 0]:spans[i, 1]`.

    If `spans` is empty the ends are not known.
    """

    steps: Places
    bounds: Ints
    spans: Ints
    ends: Ends


NO_SPANS = np.empty((0, 2), np.int64)


@borrowing_kernel
def judge(line: Timeline, batch: Batch, goal: Goal, table: Floats, space: Workspace, meter: Ints) -> int:
    """Fill a row of `table` for each episode. Returns how many were done before the meter ran out.

    A whole pass prunes nothing, and leaves the last episode's distribution in `scales.needed`.
    """
    short_loops()
    ends = batch.ends if len(batch.spans) else space.ends
    prune, enough, needed = goal.enough < WHOLE_PASS, goal.threshold - MARGIN, space.scales.needed
    for row in range(len(table)):
        episode = batch.steps[batch.bounds[row] : batch.bounds[row + 1]]
        if len(batch.spans):
            first, last = batch.spans[row, 0], batch.spans[row, 1]
        else:
            first, last = trace(line, episode, wide(0), ends, wide(0), meter)
        numbers = table[row]
        numbers[ERROR] = numbers[MEAN_ERROR] = 0.0
        numbers[MEAN] = math.nan
        meter[SPENT] += 20 + 3 * (last - first)
        count = most(line.after, ends, first, last)
        if prune and count < goal.target:
            numbers[PROBABILITY] = PRUNED
        elif line.certain:
            numbers[PROBABILITY], numbers[MEAN] = count >= goal.target, count
        elif prune and proof(line.after, ends, first, last, goal.target, SURE) >= 0:
            numbers[PROBABILITY] = 1.0
        elif prune and at_most(ends, first, last, goal.target, enough, needed, meter) < enough:
            numbers[PROBABILITY] = PRUNED
        else:
            outcome = weigh(line, episode, ends, (first, last), goal, space.scales, meter)
            numbers[PROBABILITY], numbers[ERROR] = outcome.probability, outcome.error
            if outcome.whole:
                numbers[MEAN], numbers[MEAN_ERROR] = outcome.mean, outcome.mean_error
            for place in range(1, goal.target + 1 if not prune and row == len(table) - 1 else 0):
                if not outcome.low <= place <= outcome.high:
                    needed[place] = 0.0
        if meter[SPENT] > meter[LIMIT]:
            return row
    return len(table)
