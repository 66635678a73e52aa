"""An estimate of a stretch's count, for when its automaton has too many states.

Worlds are drawn by hashing the events' probabilities and places in the stretch, so the same events give the
same estimate whatever the types are called and whichever thread asks.
"""

import math

import numpy as np

from pfse.arrays import Ints
from pfse.episodes.stretch import Stretch, match_slot
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LANES, LIMIT, SPENT, Workspace
from pfse.jit import inner

WORLDS = 8192

#: A stated error is exceeded at most this often.
_DOUBT = 1e-3
#: The same for a mean, in standard errors.
DEVIATIONS = 3.3

_MASK = 0xFFFFFFFF


def largest_error(worlds: int) -> float:
    """The error of a probability of one half."""
    return math.sqrt(math.log(2 / _DOUBT) / worlds / 2)


@inner
def sampling_error(probability: float, worlds: int) -> float:
    """Hoeffding's bound, or the relative entropy bound where that is tighter, as it is near 0 and 1."""
    rate = math.log(2 / _DOUBT) / worlds
    rarer = max(min(probability, 1.0 - probability), 0.0)
    return min(math.sqrt(rate / 2), math.sqrt(2 * rarer * rate) + 2 * rate)


@inner
def _mix(value: int) -> int:
    """A 32-bit hash. Its factors are below 2³¹, so that no product overflows."""
    value = ((value ^ (value >> 16)) * 0x21F0AAAD) & _MASK
    value = ((value ^ (value >> 15)) * 0x735A2D97) & _MASK
    return value ^ (value >> 15)


@inner
def by_sampling(
    line: Timeline, job: Stretch, worlds: int, seed: int, space: Workspace, meter: Ints
) -> tuple[float, float]:
    """Write the count's distribution to `space.part`. Returns its mean and the variance of that mean.

    Row s of the state holds, for each of `LANES` worlds, the reach of the latest start of s + 1 steps.
    """
    events, length, by_step = job.events, len(job.episode), space.by_step
    state = space.states[: (length + 1) * LANES]
    complete, counts = state[(length - 1) * LANES :], state[length * LANES :]
    for count in range(job.width):
        space.part[count] = 0.0
    total = squares = 0.0
    for batch in range(worlds // LANES):
        for cell in range(len(state)):
            state[cell] = 0
        first = length - length
        while first < len(events) and meter[SPENT] <= meter[LIMIT]:
            first = match_slot(line, job, first, by_step)
            for step in range(length - 1, -1, -1):
                place = int(by_step[step])
                if place < 0:
                    continue
                bar = int(line.chances[events[place]] * (_MASK + 1))
                key = _mix((_mix((_mix((seed + bar) & _MASK) + place) & _MASK) + batch) & _MASK)
                row, shorter = state[step * LANES :], state[max(step - 1, 0) * LANES :]
                opening = np.int32(0 if step else line.reach[events[place]])
                for lane in range(LANES):
                    real = _mix((key + lane * 0x3779B1) & _MASK) < bar
                    row[lane] = max(row[lane], max(shorter[lane], opening) if real else np.int32(0))
                meter[SPENT] += LANES
            if by_step[length - 1] >= 0:
                event = events[by_step[length - 1]]
                for lane in range(LANES):
                    counts[lane] += complete[lane] > event
                for step in range(length):
                    row = state[step * LANES :]
                    for lane in range(LANES):
                        row[lane] = np.int32(0) if complete[lane] > event else row[lane]
                meter[SPENT] += 8 * length
        for lane in range(LANES):
            space.part[min(counts[lane], job.width - 1)] += 1.0 / worlds
            total += counts[lane]
            squares += float(counts[lane]) * counts[lane]
    mean = total / worlds
    # One stray world is assumed, so that a sample without spread is not taken for an exact mean.
    return mean, (max(squares / worlds - mean * mean, 0.0) + 1.0 / worlds) / worlds
