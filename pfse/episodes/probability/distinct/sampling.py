"""An estimate of a segment's distinct count, for when its automaton has too many states.

Where a type returns, even one dense world can be too hard to count. So each sampled world gets the two bounds
of `greedy`, and the answer is a distribution of each.
"""

import numpy as np

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.memo import hash_mix
from pfse.episodes.core.workspace import LIMIT, SPENT, STEP_COLUMNS, Scratch
from pfse.episodes.probability.distinct.greedy import (
    BEGIN,
    LEADER,
    STOP,
    UPPER,
    World,
    full_world,
    greedy_count,
)
from pfse.episodes.probability.sampling import bar_of, is_real, variance_of_mean
from pfse.episodes.probability.segment import COUNTS, MEAN, VARIANCE, Segment
from pfse.jit import as_index, as_int64, inner, short_loops, tiny


@inner
def _draw(keys: Places, bars: Places, number: int, real: Places) -> None:
    """Mark the real events of one world. A bar is kept less 1, to fit the 32 bits that make this quick."""
    for place in range(len(keys)):
        real[place] = is_real(as_int64(keys[place]), number, as_int64(bars[place]) + 1)


@tiny
def _keep_real(full: World, real: Places, world: World) -> None:
    for row in range(0, len(full.steps), STEP_COLUMNS):
        stop, leader = full.steps[as_index(row + BEGIN)], full.steps[as_index(row + LEADER)]
        for place in range(stop, full.steps[as_index(row + STOP)] if leader == row else stop):
            world.events[as_index(stop)] = full.events[as_index(place)]
            stop += as_int64(real[as_index(place)])
        world.steps[as_index(row + STOP)] = stop if leader == row else world.steps[as_index(leader + STOP)]


@tiny
def _a_type_returns(steps: Ints) -> bool:
    """Whether a type comes again after another. If none does, the two bounds are equal."""
    returns = False
    for row in range(STEP_COLUMNS, len(steps), STEP_COLUMNS):
        returns |= steps[row + LEADER] not in (row, steps[row - STEP_COLUMNS + LEADER])
    return returns


@inner
def by_bounded_worlds(
    index: EventIndex,
    segment: Segment,
    worlds: int,
    seed: int,
    answers: tuple[Floats, Floats],
    scratch: Scratch,
    meter: Ints,
) -> None:
    """Fill an answer for the upper bound and one for the lower. Certain events need just one world."""
    short_loops()
    full, size, certain = full_world(index, segment, scratch), len(segment.events), True
    world = World(scratch.automaton.moving, scratch.automaton.least[: len(full.steps)])
    for cell in range(len(full.steps)):
        world.steps[cell] = full.steps[cell]
    words = scratch.automaton.least[len(full.steps) :].view(np.uint32)
    keys, bars, real = words[:size], words[size:], words[2 * size :]
    for place in range(size):
        probability = index.probabilities[as_index(full.events[place])]
        keys[place] = hash_mix(hash_mix(seed, bar_of(probability)), place) >> 31
        bars[place], certain = max(bar_of(probability) - 1, 0), certain and probability == 1.0
    for answer in answers:
        for place in range(len(answer)):
            answer[place] = 0.0
    worlds, returns = 1 if certain else worlds, _a_type_returns(full.steps)
    for number in range(worlds):
        if meter[SPENT] > meter[LIMIT]:
            return
        _draw(keys, bars, number, real)
        _keep_real(full, real, world)
        count = as_int64(0)
        for side, answer in enumerate(answers):
            if side == UPPER or (returns and count > 1):
                count = greedy_count(index, world, side)
                meter[SPENT] += cost.GREEDY + cost.GREEDY_EVENT * size
                meter[SPENT] += cost.GREEDY_STEP * count * len(segment.episode)
            if segment.width:
                answer[as_index(COUNTS + min(count, segment.width - 1))] += 1.0 / worlds
            answer[MEAN], answer[VARIANCE] = answer[MEAN] + count, answer[VARIANCE] + count * count
    for answer in answers:
        answer[MEAN] /= worlds
        answer[VARIANCE] = 0.0 if certain else variance_of_mean(answer[MEAN], answer[VARIANCE], worlds)
