"""The steps of a chain that is being grown, each with its event in every run, and their order.

A step's *rank* is the number of others that come before it in most runs. The steps go by rank, and those of
equal rank in the order in which they joined.

For example, B is at 10, 70 and 130 s, and A joins with events at 9, 69 and 131 s. The median gap from A to B
is 1 s, so B gets a rank of 1 and the order is A, B.
"""

from typing import NamedTuple

from pfse.arrays import Bools, Floats, Ints
from pfse.jit import inner, short_loops

#: Columns of `Runs.steps`. `LINK_GAP` is the maximum gap of the link that brought the step. `REACH` is the
#: longest maximum gap that the chain had once the step had joined.
CODE, LINK_GAP, REACH, RANK = range(4)
#: A step was last placed `_AFTER` that one, with that `_SIGN` of the median gap and that maximum `_GAP`.
_AFTER, _SIGN, _GAP = range(4, 7)
STEP_COLUMNS = 7

#: Columns of `Runs.order`: the step at that place, and the maximum gap before it, which is 0 for a tie.
STEP, MAX_GAP = range(2)

#: The maximum gap between two steps is this many times the gap that nine runs in ten stay within.
_SLACK = 1.5


class Runs(NamedTuple):
    """The steps in the order in which they joined, with room for more. `times` are those of the log."""

    times: Ints
    #: `events[step, run]` is a position in the log, or -1 if the run lacks the step.
    events: Ints
    steps: Ints
    #: The minimum probability of the link that brought each step.
    min_probabilities: Floats
    #: Whether each event of the log is in some step.
    taken: Bools
    order: Ints
    #: Room for one gap of each run.
    gaps: Ints


@inner
def median_sign(runs: Runs, earlier: int, later: int) -> int:
    """The sign of the upper median of the gaps from one step to another.

    Any two steps share a run, since each is in most.
    """
    short_loops()
    count = below = above = 0
    for run in range(len(runs.gaps)):
        first, second = runs.events[earlier, run], runs.events[later, run]
        if first >= 0 and second >= 0:
            gap = runs.times[second] - runs.times[first]
            count, below, above = count + 1, below + (gap < 0), above + (gap > 0)
    return int(above >= count - count // 2) - int(below > count // 2)


@inner
def _usual_gap(runs: Runs, earlier: int, later: int) -> int:
    """The gap between two steps that nine runs in ten stay within. Each turn halves the range that has it."""
    short_loops()
    gaps, count = runs.gaps, 0
    for run in range(len(gaps)):
        first, second = runs.events[earlier, run], runs.events[later, run]
        if first >= 0 and second >= 0:
            gaps[count], count = runs.times[second] - runs.times[first], count + 1
    low = high = gaps[0]
    for run in range(count):
        low, high = min(low, gaps[run]), max(high, gaps[run])
    while low < high:
        middle, within, below, above = low + (high - low) // 2, 0, low, high
        for run in range(count):
            if gaps[run] <= middle:
                within, below = within + 1, max(below, gaps[run])
            else:
                above = min(above, gaps[run])
        low, high = (low, below) if within > count * 9 // 10 else (above, high)
    return int(low)


@inner
def join(runs: Runs, new: int, resolution: int) -> None:
    """Make the step `new` part of the chain: take its events, rank it, and fill `order` anew."""
    short_loops()
    steps, order = runs.steps, runs.order
    for event in runs.events[new]:
        runs.taken[event] |= event >= 0
    steps[new, RANK], steps[new, REACH], steps[new, _AFTER] = 0, 0, new
    for old in range(new):
        steps[new, RANK] += median_sign(runs, old, new) > 0
        steps[old, RANK] += median_sign(runs, new, old) > 0
    for step in range(new + 1):
        place = step
        while place and steps[order[place - 1, STEP], RANK] > steps[step, RANK]:
            order[place, STEP], place = order[place - 1, STEP], place - 1
        order[place, STEP] = step
    tied_from = 0
    for place in range(1, new + 1):
        earlier, later = order[place - 1, STEP], order[place, STEP]
        if steps[later, _AFTER] != earlier:
            steps[later, _AFTER], steps[later, _SIGN] = earlier, median_sign(runs, earlier, later)
            steps[later, _GAP] = max(int(_SLACK * _usual_gap(runs, earlier, later)), resolution)
        is_tied = steps[later, _SIGN] == 0
        for other in range(tied_from, place):
            is_tied &= steps[order[other, STEP], CODE] != steps[later, CODE]
        order[place, MAX_GAP], tied_from = (0, tied_from) if is_tied else (steps[later, _GAP], place)
        steps[new, REACH] = max(steps[new, REACH], order[place, MAX_GAP])
