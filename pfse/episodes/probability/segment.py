"""The count in one segment: a run of events that no occurrence leaves.

In one world a greedy automaton counts optimally. It remembers the latest start of each proper prefix, and on
completing the episode within the span it counts one and forgets all. Events that share a time all read the
state from before that time. The exact solvers carry the probability of each state and count through the
segment. The count is the same read backward, so a segment may be given in either direction.

`masses` has a row for each state. Column 0 is the state's probability, and column c + 1 the part of it with
count c; the last stands for that count or more. Only the columns `low..high` are live. Row 0 collects what
completes at the current time, and row 1 is the state that remembers nothing.
"""

from typing import NamedTuple

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import LIMIT, SPENT, Solver
from pfse.episodes.probability.distribution import NEGLIGIBLE
from pfse.episodes.probability.rows import BLOCK, add_scaled, clear, scale
from pfse.jit import as_index, as_int64, inner, short_loops, tiny

#: Places in an answer: the mean count, the variance of that if it was sampled, the work that it took, and
#: from `COUNTS` on the probability of each count.
MEAN, VARIANCE, WORK, COUNTS = range(4)

#: Fewer live counts than this are not worth trimming.
_WIDE = 16


class Segment(NamedTuple):
    episode: Places
    #: The events of the episode's types, in order.
    events: Places
    #: How many counts to tell apart. 0 asks for the mean alone.
    width: int


@tiny
def match_time(codes: Places, after: Places, segment: Segment, first: int, fits: Ints) -> int:
    """Note which event at the time of `events[first]` fits each step. Returns where that time ends."""
    short_loops()
    events, episode = segment.events, segment.episode
    later, last = after[events[as_index(first)]], first
    while last < len(events) and after[events[as_index(last)]] == later:
        code, step = codes[events[as_index(last)]], 0
        while step < len(episode):
            if episode[step] == code:
                fits[step] = last
            elif last == first:
                fits[step] = -1
            step += 1
        last += 1
    return last


@tiny
def row_length(width: int) -> int:
    return (width + BLOCK) & -BLOCK


@inner
def total(masses: Floats, first: int, rows: int, stride: int) -> float:
    """The sum of a column over the states, given its cell in row 0."""
    short_loops()
    value = 0.0
    for row in range(1, rows):
        value += masses[as_index(first + row * stride)]
    return value


@inner
def restart(masses: Floats, base: int, rows: int, width: int, low: int, high: int) -> tuple[int, int]:
    """Move row 0 to row 1 with one more counted. Returns the new live columns."""
    short_loops()
    stride = row_length(width)
    masses[as_index(base + stride)] += masses[as_index(base)]
    top = min(high + 1, width)
    for row in range(rows if top > high and top % BLOCK == 0 else 0):
        clear(masses, base + row * stride + top)
    for column in range(low, high + 1):
        masses[as_index(base + stride + min(column + 1, top))] += masses[as_index(base + column)]
    while top - low > _WIDE and total(masses, base + top, rows, stride) < NEGLIGIBLE:
        top -= 1
    while top - low > _WIDE and total(masses, base + low, rows, stride) < NEGLIGIBLE:
        low += 1
    return low, top


@inner
def conclude(
    masses: Floats, rows: int, width: int, live: tuple[int, int], mean: float, answer: Floats
) -> None:
    short_loops()
    answer[MEAN], answer[VARIANCE] = mean, 0.0
    for column in range(1, width + 1):
        alive = live[0] <= column <= live[1]
        answer[COUNTS + column - 1] = total(masses, column, rows, row_length(width)) if alive else 0.0


@inner
def by_progress(index: EventIndex, segment: Segment, solver: Solver, meter: Ints) -> None:
    """Solve a segment that lies within one span. No start expires, so a state is a number of steps."""
    short_loops()
    length, stride, masses, fits = len(segment.episode), row_length(segment.width), solver.masses, solver.fits
    low, high, first, mean = as_int64(1), min(1, segment.width), as_int64(0), 0.0
    for row in range(length + 1):
        clear(masses, row * stride)
    masses[stride] = masses[stride + high] = 1.0
    while first < len(segment.events) and meter[SPENT] <= meter[LIMIT]:
        first = match_time(index.codes, index.after, segment, first, fits)
        for step in range(length - 1, -1, -1):
            if fits[as_index(step)] >= 0:
                probability, source = (
                    index.probabilities[segment.events[as_index(fits[as_index(step)])]],
                    (step + 1) * stride,
                )
                if step == length - 1:
                    scale(masses, source, as_int64(0), probability, low, high)
                else:
                    add_scaled(masses, source, source + stride, probability, low, high)
                scale(masses, source, source, 1.0 - probability, low, high)
                meter[SPENT] += cost.PROGRESS_MATCH + (high - low) // cost.PROGRESS_COUNTS_A_UNIT
        meter[SPENT] += cost.PROGRESS_TIME + cost.PROGRESS_STEP * length
        if fits[length - 1] >= 0:
            mean += masses[0]
            low, high = restart(masses, as_int64(0), length + 1, segment.width, low, high)
    conclude(masses, length + 1, segment.width, (low, high), mean, solver.answer)
