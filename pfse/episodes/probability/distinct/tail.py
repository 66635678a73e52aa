"""Pr(distinct count ≥ target) over all possible worlds, and the expected count.

The segments are those of the non-overlapped count, since no occurrence leaves one. Most hold at most one
distinct occurrence. There the two counts are the same, and the quicker solvers of the other one serve.

A sampled segment gives a lower and an upper bound on its count. So the pass adds up two *sides*, which are
equal until it comes to such a segment. The result is halfway between them, and half their gap is added to its
error. For example, sides of 0.90 and 0.94 from 512 worlds give 0.92 ± (0.02 + 0.084).
"""

import math

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.memo import LONGEST, recall, remember
from pfse.episodes.core.workspace import LIMIT, SPENT, Ends, Scratch
from pfse.episodes.probability.distinct.automaton import by_readings
from pfse.episodes.probability.distinct.greedy import UPPER, full_world, greedy_count
from pfse.episodes.probability.distinct.sampling import by_bounded_worlds
from pfse.episodes.probability.distribution import reached, start_distribution
from pfse.episodes.probability.sampling import DEVIATIONS, sampling_error
from pfse.episodes.probability.segment import COUNTS, MEAN, VARIANCE, WORK, Segment
from pfse.episodes.probability.tail import (
    DENSE,
    PROBABILITY_ONLY,
    Criteria,
    Outcome,
    add_answer,
    fingerprint,
    next_segment,
    solve,
)
from pfse.jit import as_int64, inlined, shared, short_loops


@inlined
def _is_one_type(episode: Places) -> bool:
    """Occurrences of a single type gain nothing by overlapping."""
    same = True
    for step in range(len(episode)):
        same &= episode[step] == episode[0]
    return same


@inlined
def _solve_overlapping(
    index: EventIndex, segment: Segment, criteria: Criteria, seed: int, scratch: Scratch, meter: Ints
) -> Floats:
    """Leave the lower side's answer in `scratch`, and return the upper side's, which follows it."""
    size = COUNTS + segment.width
    both = scratch.solver.answer[: 2 * size]
    lower, upper = both[:size], both[size:]
    keep = len(segment.events) >= DENSE and len(both) <= LONGEST
    # The seed's sign keeps these answers apart from those of the non-overlapped count.
    key = fingerprint(index, segment, criteria, -seed) if keep else 0
    if keep and recall(scratch.memo, key, both):
        meter[SPENT] += int(lower[WORK])
        return upper
    spent = meter[SPENT]
    if by_readings(index, segment, criteria.states, scratch.solver, scratch.automaton, meter):
        for place in range(size):
            upper[place] = lower[place]
    else:
        by_bounded_worlds(index, segment, criteria.worlds, seed, (upper, lower), scratch, meter)
    lower[WORK] = meter[SPENT] - spent
    if keep and meter[SPENT] <= meter[LIMIT]:
        remember(scratch.memo, key, both, as_int64(spent))
    return upper


@shared
def distinct_probability(
    index: EventIndex,
    episode: Places,
    ends: Ends,
    span: tuple[int, int],
    criteria: Criteria,
    scratch: Scratch,
    meter: Ints,
) -> Outcome:
    """As `tail_probability`. The second half of `scratch.needed` is left with the upper side."""
    short_loops()
    first, last = span
    needed, spare = scratch.needed, scratch.solver.masses
    most_needed = needed[len(needed) // 2 :]
    live, most_live = (
        start_distribution(needed, criteria.target),
        start_distribution(most_needed, criteria.target),
    )
    mean = most_mean = variance = 0.0
    sampled, oldest, doubtful, relaxed = as_int64(0), len(index.codes), False, False
    for step in range(len(episode)):
        scratch.wanted[episode[step]] = 1
    while last > first and needed[0] < criteria.enough and meter[SPENT] <= meter[LIMIT]:
        stop = last
        last, events = next_segment(index, episode, ends, (first, last), scratch, meter)
        oldest, largest = as_int64(events[0]), as_int64(1)
        if stop - last > 1 and len(events) >= 2 * len(episode):
            world = full_world(index, Segment(episode, events, as_int64(0)), scratch)
            largest = greedy_count(index, world, as_int64(UPPER))
            meter[SPENT] += cost.GREEDY + cost.GREEDY_EVENT * len(events) * len(episode)
        short = needed[0] < PROBABILITY_ONLY and live[0] <= live[1]
        segment = Segment(episode, events, min(largest, criteria.target) + 1 if short and largest > 1 else 0)
        lower = upper = scratch.solver.answer
        if largest > 1 and not _is_one_type(episode):
            upper = _solve_overlapping(index, segment, criteria, sampled + 1, scratch, meter)
        else:
            relaxed |= solve(index, segment, criteria, sampled + 1, scratch, meter)
        mean, most_mean = mean + lower[MEAN], most_mean + upper[MEAN]
        if lower[VARIANCE]:
            variance += max(lower[VARIANCE], upper[VARIANCE])
            sampled, doubtful = sampled + 1, doubtful or short
        if short:
            live = add_answer(needed, live, lower, segment.width, spare, meter)
            most_live = add_answer(most_needed, most_live, upper, segment.width, spare, meter)
    for step in range(len(episode)):
        scratch.wanted[episode[step]] = 0

    least, most = reached(needed, live[0], live[1]), reached(most_needed, most_live[0], most_live[1])
    error = abs(most - least) / 2
    if doubtful:
        error += max(sampling_error(least, criteria.worlds), sampling_error(most, criteria.worlds))
    low, high = min(live[0], most_live[0]), max(live[1], most_live[1])
    needed[0] = (needed[0] + most_needed[0]) / 2
    for place in range(1, criteria.target + 1):
        most_needed[place] = most_needed[place] if most_live[0] <= place <= most_live[1] else 0.0
        needed[place] = ((needed[place] if live[0] <= place <= live[1] else 0.0) + most_needed[place]) / 2
    mean_error = (most_mean - mean) / 2 + DEVIATIONS * math.sqrt(variance)
    return Outcome(
        (least + most) / 2,
        error,
        (mean + most_mean) / 2,
        mean_error,
        oldest,
        last == first,
        relaxed,
        low,
        high,
    )
