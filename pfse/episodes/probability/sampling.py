"""An estimate of a segment's count, for when its automaton has too many states.

Worlds are drawn by hashing the events' probabilities and places in the segment, so the same events give the
same estimate whatever the types are called and whichever thread asks.
"""

import math

from pfse.arrays import Ints
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.memo import hash_mix
from pfse.episodes.core.workspace import LANES, LIMIT, SPENT, Solver
from pfse.episodes.probability.segment import COUNTS, MEAN, VARIANCE, Segment, match_time
from pfse.jit import as_int64, inner, tiny

WORLDS = 8192

#: A stated error is exceeded at most this often.
_DOUBT = 1e-3
#: The same for a mean, in standard errors.
DEVIATIONS = 3.3

_MASK = 0xFFFFFFFF

#: A very long episode is sampled in fewer worlds at a time, to stay within this many numbers.
_CELLS = 1 << 20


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


@tiny
def bar_of(probability: float) -> int:
    return int(probability * (_MASK + 1))


@tiny
def is_real(key: int, world: int, bar: int) -> bool:
    """Whether the event with this key and `bar_of` its probability is real in that world."""
    return _mix(((key & _MASK) + world * 0x3779B1) & _MASK) < bar


@tiny
def variance_of_mean(mean: float, squares: float, worlds: int) -> float:
    """One stray world is assumed, so that a sample without spread is not taken for an exact one."""
    return (max(squares / worlds - mean * mean, 0.0) + 1.0 / worlds) / worlds


@inner
def by_sampling(
    index: EventIndex, segment: Segment, worlds: int, seed: int, solver: Solver, meter: Ints
) -> None:
    """Solve a segment, which must be in time order, by running the automaton in sampled worlds.

    Row s of the state holds, for each world of a batch, the reach of the latest start of s steps. Row 0 is
    that of the event in hand, and the last row counts.
    """
    events, length, fits, answer = segment.events, len(segment.episode), solver.fits, solver.answer
    lanes = LANES
    while lanes > 1 and lanes * (length + 2) > _CELLS:
        lanes //= 2
    state = solver.worlds[: (length + 2) * lanes]
    complete, counts = state[length * lanes :], state[(length + 1) * lanes :]
    for count in range(segment.width):
        answer[COUNTS + count] = 0.0
    total = squares = 0.0
    for batch in range(worlds // lanes):
        for cell in range(len(state)):
            state[cell] = 0
        first = as_int64(0)
        while first < len(events) and meter[SPENT] <= meter[LIMIT]:
            event = as_int64(events[first])
            first = match_time(index.codes, index.after, segment, first, fits)
            for lane in range(lanes):
                state[lane] = index.reach[event]
            for step in range(length - 1, -1, -1):
                if fits[step] >= 0:
                    bar = bar_of(index.probabilities[events[fits[step]]])
                    key = hash_mix(hash_mix(hash_mix(seed, bar), as_int64(fits[step])), batch)
                    shorter, row = state[step * lanes :], state[(step + 1) * lanes :]
                    for lane in range(lanes):
                        row[lane] = max(row[lane], shorter[lane] * is_real(key, lane, bar))
                    meter[SPENT] += cost.SAMPLE_DRAW + lanes // cost.DRAWS_A_UNIT
            meter[SPENT] += cost.SAMPLE_TIME + length
            if fits[length - 1] >= 0:
                for lane in range(lanes):
                    counts[lane] += complete[lane] > event
                for step in range(1, length + 1):
                    row = state[step * lanes :]
                    for lane in range(lanes):
                        row[lane] *= complete[lane] <= event
                meter[SPENT] += length * (cost.SAMPLE_RESET + lanes // cost.RESETS_A_UNIT)
        for lane in range(lanes):
            if segment.width:
                answer[COUNTS + min(counts[lane], segment.width - 1)] += 1.0 / worlds
            total += counts[lane]
            squares += float(counts[lane]) * counts[lane]
    answer[MEAN], answer[VARIANCE] = total / worlds, variance_of_mean(total / worlds, squares, worlds)
