"""Pr(count ≥ target) over all possible worlds, and the expected count.

The events are cut into stretches that no occurrence bridges. Their counts are independent, so each is solved
alone, by the cheapest method that fits, and the distributions are convolved, newest first.
"""

import math
from typing import NamedTuple

from pfse.arrays import Codes, Ints
from pfse.episodes.query import Query
from pfse.episodes.sampling import DEVIATIONS, WORLDS, by_sampling, sampling_error
from pfse.episodes.stretch import TOO_MANY_STATES, Stretch, by_automaton, by_progress
from pfse.episodes.tally import SURE, add_count, add_trial, open_tally, reached
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LIMIT, SPENT, Ends, Workspace, cells
from pfse.jit import inner


class Goal(NamedTuple):
    """What to find out about an episode, and with how much effort."""

    target: int
    #: The least probability that counts as frequent.
    threshold: float
    #: The pass may stop when the probability is this high. Above 1 it never does, and gives the mean too.
    enough: float
    states: int
    cells: int
    worlds: int


#: Values for `Goal.enough`.
PROBABILITY_ONLY = 1.0 - SURE
WHOLE_PASS = 2.0


class Outcome(NamedTuple):
    probability: float
    error: float
    mean: float
    mean_error: float
    #: The earliest event that was used.
    oldest: int
    #: The live part of `space.needed`.
    low: int
    high: int


def make_goal(query: Query, events: int, enough: float) -> Goal:
    target, states = int(min(query.min_count, events + 1)), int(query.state_budget)
    return Goal(target, float(query.threshold), enough, states, cells(states), WORLDS)


@inner
def _gather(
    line: Timeline, ends: Ends, first: int, last: int, opening: int, space: Workspace
) -> tuple[int, int]:
    """Collect the stretch of end `last - 1` at the far end of `space.stretch`.

    Returns the stretch's first end, and where its events start.
    """
    codes, reach, wanted, stretch = line.codes, line.reach, space.by_type, space.stretch
    event = int(ends.event[last - 1])
    place = opened = len(stretch) - 1
    while True:
        last -= 1
        closing = ends.event[last]
        while event >= 0 and reach[event] > closing:
            stretch[place] = event
            opened = place if codes[event] == opening else opened
            place -= wanted[codes[event]]
            event -= 1
        if last == first or line.after[ends.event[last - 1]] <= stretch[opened]:
            return last, opened


@inner
def weigh(
    line: Timeline,
    episode: Codes,
    ends: Ends,
    span: tuple[int, int],
    goal: Goal,
    space: Workspace,
    meter: Ints,
) -> Outcome:
    """Pass over the stretches of `episode`, whose ends are in `span`. Worthless if the meter runs out."""
    first, last = span
    length, needed = len(episode), space.needed
    low, high = open_tally(needed, goal.target)
    mean = variance = 0.0
    sampled = length - length
    oldest = len(line.codes)
    doubtful = False
    for step in range(length if last > first else 0):
        space.by_type[episode[step]] = 1
    while last > first and needed[0] < goal.enough and meter[SPENT] <= meter[LIMIT]:
        newest = int(ends.event[last - 1])
        if length == 1:
            last, opened = last - 1, len(space.stretch) - 1
            space.stretch[opened] = newest
        else:
            last, opened = _gather(line, ends, first, last, int(episode[0]), space)
        events = space.stretch[opened:]
        oldest = int(events[0])
        meter[SPENT] += 40 + 2 * (newest - oldest) + (high - low) // 4
        if len(events) == length:
            chance = 1.0
            for event in events:
                chance *= line.chances[event]
            mean += chance
            low, high = add_trial(needed, low, high, chance)
            continue
        open_still = needed[0] < PROBABILITY_ONLY and low <= high
        job = Stretch(episode, events, 1 + (min(high, len(events) // length) if open_still else 0))
        if line.reach[oldest] > newest:
            own = by_progress(line, job, space, meter)
        else:
            own = by_automaton(
                line, job, min(goal.states, goal.cells // max(job.width, length)), space, meter
            )
        if own == TOO_MANY_STATES:
            sampled += 1
            doubtful |= open_still
            own, spread = by_sampling(line, job, goal.worlds, sampled, space, meter)
            variance += spread
        mean += own
        if job.width == 2:
            low, high = add_trial(needed, low, high, space.part[1])
        elif job.width > 2:
            meter[SPENT] += job.width * (4 + (high - low) // 4)
            low, high = add_count(needed, low, high, space.part[: job.width], space.spare)
    for step in range(length):
        space.by_type[episode[step]] = 0
    probability = reached(needed, low, high)
    error = sampling_error(probability, goal.worlds) if doubtful else 0.0
    return Outcome(probability, error, mean, DEVIATIONS * math.sqrt(variance), oldest, low, high)
