"""The count in one stretch: a run of events that no occurrence leaves.

In one world a greedy automaton counts optimally. It remembers the latest start of each proper prefix, and on
completing the episode within the span it counts one and forgets all. Events that share a time all read the
state from before that time. The exact solvers carry the probability of each state and count through the
stretch. The count is the same read backward, so a stretch may be given in either direction.

`masses` has a row for each state. Column 0 is the state's probability, and column c + 1 the part of it with
count c; the last stands for that count or more. Only the columns `low..high` are live. Row 0 collects what
completes at the current time, and row 1 is the state that remembers nothing.
"""

from typing import NamedTuple

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.rows import BLOCK, clear, pour, scale
from pfse.episodes.tally import NEGLIGIBLE
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LIMIT, SPENT, Solver
from pfse.jit import at, inner, short_loops, tiny, wide

#: Places in an answer: the mean count, the variance of that if it was sampled, the work that it took, and
#: from `COUNTS` on the probability of each count.
MEAN, VARIANCE, WORK, COUNTS = range(4)

#: Fewer live counts than this are not worth trimming.
_WIDE = 16


class Stretch(NamedTuple):
    episode: Places
    #: The events of the episode's types, in order.
    events: Places
    #: How many counts to tell apart. 0 asks for the mean alone.
    width: int


@tiny
def match_time(codes: Places, after: Places, job: Stretch, first: int, fits: Ints) -> int:
    """Note which event at the time of `events[first]` fits each step. Returns where that time ends."""
    short_loops()
    events, episode = job.events, job.episode
    later, last = after[events[at(first)]], first
    while last < len(events) and after[events[at(last)]] == later:
        code, step = codes[events[at(last)]], 0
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
        value += masses[at(first + row * stride)]
    return value


@inner
def restart(masses: Floats, base: int, rows: int, width: int, low: int, high: int) -> tuple[int, int]:
    """Move row 0 to row 1 with one more counted. Returns the new live columns."""
    short_loops()
    stride = row_length(width)
    masses[at(base + stride)] += masses[at(base)]
    top = min(high + 1, width)
    for row in range(rows if top > high and top % BLOCK == 0 else 0):
        clear(masses, base + row * stride + top)
    for column in range(low, high + 1):
        masses[at(base + stride + min(column + 1, top))] += masses[at(base + column)]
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
def by_progress(line: Timeline, job: Stretch, solver: Solver, meter: Ints) -> None:
    """Solve a stretch that lies within one span. No start expires, so a state is a number of steps."""
    short_loops()
    length, stride, masses, fits = len(job.episode), row_length(job.width), solver.masses, solver.fits
    low, high, first, mean = wide(1), min(1, job.width), wide(0), 0.0
    for row in range(length + 1):
        clear(masses, row * stride)
    masses[stride] = masses[stride + high] = 1.0
    while first < len(job.events) and meter[SPENT] <= meter[LIMIT]:
        first = match_time(line.codes, line.after, job, first, fits)
        for step in range(length - 1, -1, -1):
            if fits[at(step)] >= 0:
                chance, source = line.chances[job.events[at(fits[at(step)])]], (step + 1) * stride
                if step == length - 1:
                    scale(masses, source, wide(0), chance, low, high)
                else:
                    pour(masses, source, source + stride, chance, low, high)
                scale(masses, source, source, 1.0 - chance, low, high)
                meter[SPENT] += 4 + (high - low) // 3
        meter[SPENT] += 8 + 2 * length
        if fits[length - 1] >= 0:
            mean += masses[0]
            low, high = restart(masses, wide(0), length + 1, job.width, low, high)
    conclude(masses, length + 1, job.width, (low, high), mean, solver.answer)
