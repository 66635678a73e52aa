"""Pr(count ≥ target) over all possible worlds, and the expected count.

The events are cut into stretches that no occurrence bridges. Their counts are independent, so each is solved
alone, by the cheapest method that fits, and the distributions are convolved, newest first.
"""

import math
from typing import NamedTuple

from pfse.arrays import Ints, Places
from pfse.episodes.automaton import by_automaton
from pfse.episodes.ends import most
from pfse.episodes.memo import LONGEST, recall, remember, stir
from pfse.episodes.query import Query
from pfse.episodes.sampling import DEVIATIONS, WORLDS, by_sampling, sampling_error
from pfse.episodes.stretch import COUNTS, MEAN, VARIANCE, WORK, Stretch, by_progress
from pfse.episodes.tally import SURE, add_count, add_trial, open_tally, reached
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LIMIT, SPENT, Ends, Scales, cells
from pfse.jit import at, inlined, inner, short_loops, wide

#: A stretch with fewer events than this is solved as it comes.
_DENSE = 12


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
    #: Charge for a remembered answer in full, so that what was asked before cannot move a budget's end.
    repeatable: bool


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
    #: Whether the pass took in every stretch, so that `mean` is the expected count.
    whole: bool
    #: The live part of `space.needed`.
    low: int
    high: int


def make_goal(query: Query, events: int, enough: float, repeatable: bool = True) -> Goal:
    target, states = int(min(query.min_count, events + 1)), int(query.state_budget)
    return Goal(target, float(query.threshold), enough, states, cells(states), WORLDS, repeatable)


@inner
def _gather(
    line: Timeline, ends: Ends, first: int, last: int, opening: int, scales: Scales
) -> tuple[int, int]:
    """Collect the stretch of end `last - 1` at the back of `scales.stretch`.

    Returns the stretch's first end, and where its events start.
    """
    short_loops()
    codes, reach, wanted, stretch = line.codes, line.reach, scales.wanted, scales.stretch
    event = wide(ends.event[last - 1])
    place = opened = len(stretch) - 1
    joined = True
    while joined:
        last -= 1
        closing = ends.event[at(last)]
        while event >= 0 and reach[at(event)] > closing:
            code = codes[at(event)]
            stretch[at(place)] = event
            opened = place if code == opening else opened
            place -= wide(wanted[code])
            event -= 1
        joined = last > first and line.after[ends.event[at(last - 1)]] > stretch[at(opened)]
    return last, opened


@inner
def _fingerprint(line: Timeline, job: Stretch, goal: Goal, seed: int) -> int:
    """A hash of all that the answer to a stretch depends on."""
    short_loops()
    key = stir(stir(stir(stir(wide(1), wide(job.width)), goal.states), goal.worlds), seed)
    for step in range(len(job.episode)):
        key = stir(key, wide(job.episode[step]))
    origin, beyond = wide(job.events[0]), wide(job.events[-1]) + 1
    for place in range(len(job.events)):
        event = job.events[place]
        key = stir(key, (wide(event) - origin) << 31 | wide(line.codes[event]))
        later, reach = min(wide(line.after[event]), beyond), min(wide(line.reach[event]), beyond)
        key = stir(stir(key, (later - origin) << 31 | (reach - origin)), int(line.chances[event] * 2.0**62))
    return key


@inner
def _rarer_backward(codes: Places, job: Stretch) -> bool:
    """Whether the episode reaches a rare type sooner from its end, which makes for far fewer states."""
    short_loops()
    for step in range(len(job.episode) // 2):
        balance = 0
        for event in job.events:
            balance += wide(codes[event] == job.episode[step]) - wide(codes[event] == job.episode[-1 - step])
        if balance:
            return balance > 0
    return False


@inner
def _reverse(values: Places) -> None:
    short_loops()
    for place in range(len(values) // 2):
        values[place], values[-1 - place] = values[-1 - place], values[place]


@inlined
def _solve_long(line: Timeline, job: Stretch, goal: Goal, seed: int, scales: Scales, meter: Ints) -> None:
    """Solve a stretch that is longer than the span: from memory, by the automaton, or else by sampling."""
    answer = scales.solver.answer[: COUNTS + job.width]
    dense = len(job.events) >= _DENSE
    keep = dense and len(answer) <= LONGEST
    key, known = wide(0), False
    if keep:
        key = _fingerprint(line, job, goal, seed)
        known = recall(scales.memo, key, answer)
    if known:
        meter[SPENT] += int(answer[WORK]) if goal.repeatable else 4 * len(job.events)
    else:
        spent, turned = meter[SPENT], dense and _rarer_backward(line.codes, job)
        steps = scales.stretch[: len(job.episode)]
        for step in range(len(steps)):
            steps[step] = job.episode[-1 - step if turned else step]
        if turned:
            _reverse(job.events)
        if not by_automaton(
            line, Stretch(steps, job.events, job.width), goal.states, goal.cells, scales.solver, meter
        ):
            if turned:
                _reverse(job.events)
            by_sampling(line, job, goal.worlds, seed, scales.solver, meter)
        answer[WORK] = meter[SPENT] - spent
        if keep and meter[SPENT] <= meter[LIMIT]:
            remember(scales.memo, key, answer, wide(spent))


@inner
def weigh(
    line: Timeline,
    episode: Places,
    ends: Ends,
    span: tuple[int, int],
    goal: Goal,
    scales: Scales,
    meter: Ints,
) -> Outcome:
    """Pass over the stretches of `episode`, whose ends are in `span`. Worthless if the meter runs out."""
    short_loops()
    first, last = span
    length, needed, answer = len(episode), scales.needed, scales.solver.answer
    low, high = open_tally(needed, goal.target)
    mean = variance = 0.0
    sampled, oldest, doubtful = wide(0), len(line.codes), False
    for step in range(length):
        scales.wanted[episode[step]] = 1
    while last > first and needed[0] < goal.enough and meter[SPENT] <= meter[LIMIT]:
        stop, newest = last, wide(ends.event[last - 1])
        if length == 1:
            last, opened = last - 1, len(scales.stretch) - 1
            scales.stretch[opened] = newest
        else:
            last, opened = _gather(line, ends, first, last, wide(episode[0]), scales)
        events = scales.stretch[opened:]
        oldest = wide(events[0])
        meter[SPENT] += 40 + 2 * (newest - oldest) + (high - low) // 4
        # Where the count is at most 1, or no longer matters, the mean says all.
        short = needed[0] < PROBABILITY_ONLY and low <= high
        largest = most(line.after, ends, last, stop) if short and stop - last > 1 else 1
        job = Stretch(episode, events, min(largest, goal.target) + 1 if largest > 1 else 0)
        if len(events) == length:
            answer[MEAN], answer[VARIANCE] = 1.0, 0.0
            for step in range(length):
                answer[MEAN] *= line.chances[events[step]]
        elif line.reach[oldest] > newest:
            by_progress(line, job, scales.solver, meter)
        else:
            _solve_long(line, job, goal, sampled + 1, scales, meter)
        mean += answer[MEAN]
        if answer[VARIANCE]:
            sampled, variance, doubtful = sampled + 1, variance + answer[VARIANCE], doubtful or short
        if job.width:
            meter[SPENT] += job.width * (4 + (high - low) // 4)
            low, high = add_count(
                needed, low, high, answer[COUNTS : COUNTS + job.width], scales.solver.masses
            )
        elif short:
            low, high = add_trial(needed, low, high, min(answer[MEAN], 1.0))
    for step in range(length):
        scales.wanted[episode[step]] = 0
    probability = reached(needed, low, high)
    error = sampling_error(probability, goal.worlds) if doubtful else 0.0
    return Outcome(
        probability, error, mean, DEVIATIONS * math.sqrt(variance), oldest, last == first, low, high
    )
