"""Pr(count ≥ target) over all possible worlds, and the expected count.

The events are cut into segments that no occurrence bridges. Their counts are independent, so each is solved
alone, by the cheapest method that fits, and the distributions are convolved, newest first.

Example: A → B with a span of 2, on A at time 1, B at 2, A at 10 and B at 11, each with probability 1/2. No
occurrence bridges the gap, so there are two segments. Each holds one occurrence with probability 1/4, and the
count is 0, 1 or 2 with probabilities 9/16, 6/16 and 1/16.

After each segment, `needed[0]` is the probability that the segments so far reach the target by themselves.
Older ones can only raise it, so the pass may stop as soon as it is high enough.
"""

import math
from typing import Literal, NamedTuple

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import most
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.memo import LONGEST, hash_mix, recall, remember
from pfse.episodes.core.workspace import LIMIT, SPENT, Ends, Scratch
from pfse.episodes.probability.automaton import by_automaton
from pfse.episodes.probability.distribution import SURE, add_count, add_trial, reached, start_distribution
from pfse.episodes.probability.sampling import DEVIATIONS, WORLDS, by_sampling, sampling_error
from pfse.episodes.probability.segment import COUNTS, MEAN, VARIANCE, WORK, Segment, by_progress
from pfse.episodes.query import STATE_BUDGET, Query
from pfse.jit import as_index, as_int64, inlined, inner, shared, short_loops

#: A segment is remembered if it has this many events, and may be relaxed if it has this many.
DENSE, _LARGE = 12, 40

#: The distinct count samples this many worlds at the default `state_budget`, and more in proportion.
_DISTINCT_WORLDS = 512


class Criteria(NamedTuple):
    """What to find out about an episode, and with how much effort."""

    #: The count that must be reached.
    target: int
    #: The least probability that counts as frequent.
    threshold: float
    #: The pass may stop when the probability is this high. Above 1 it never does, and gives the mean too.
    enough: float
    #: The most states of the automaton, and how many worlds to sample in a segment that needs more.
    states: int
    worlds: int
    #: Whether an upper bound will do. A large segment is then solved quickly, as if there were no span.
    relaxed: bool = False
    #: Whether the count is the distinct one. None stands for False, so that the type tells `frequency`.
    distinct: Literal[True] | None = None


#: Values for `Criteria.enough`.
PROBABILITY_ONLY = 1.0 - SURE
WHOLE_PASS = 2.0


class Outcome(NamedTuple):
    probability: float
    error: float
    mean: float
    mean_error: float
    #: The earliest event that was used.
    oldest: int
    #: Whether the pass took in every segment, so that `mean` is the expected count.
    whole: bool
    #: Whether a segment was relaxed, so that the figures are only upper bounds.
    relaxed: bool
    #: The live part of `Scratch.needed`.
    low: int
    high: int


def make_criteria(query: Query, events: int, enough: float) -> Criteria:
    target, states = int(min(query.min_count, events + 1)), int(query.state_budget)
    criteria = Criteria(target, float(query.threshold), enough, states, WORLDS)
    if query.frequency == "distinct":
        # Its worlds cost far more, and the gap between its bounds soon outweighs the error of sampling.
        worlds = _DISTINCT_WORLDS * max(states // STATE_BUDGET, 1)
        return criteria._replace(worlds=min(worlds, WORLDS), distinct=True)
    return criteria


@inlined
def most_possible(after: Places, ends: Ends, first: int, last: int, criteria: Criteria) -> int:
    """At least the count in any world. Distinct occurrences have different ends."""
    return most(after, ends, first, last) if criteria.distinct is None else last - first


@inner
def _gather(
    index: EventIndex, ends: Ends, first: int, last: int, opening: int, scratch: Scratch
) -> tuple[int, int]:
    """Collect the segment of end `last - 1` at the back of `scratch.segment`.

    Returns the segment's first end, and where its events start.
    """
    short_loops()
    codes, reach, wanted, segment = index.codes, index.reach, scratch.wanted, scratch.segment
    event = as_int64(ends.event[last - 1])
    place = opened = len(segment) - 1
    joined = True
    while joined:
        last -= 1
        closing = ends.event[as_index(last)]
        while event >= 0 and reach[as_index(event)] > closing:
            code = codes[as_index(event)]
            segment[as_index(place)] = event
            opened = place if code == opening else opened
            place -= as_int64(wanted[code])
            event -= 1
        joined = last > first and index.after[ends.event[as_index(last - 1)]] > segment[as_index(opened)]
    return last, opened


@inner
def fingerprint(index: EventIndex, segment: Segment, criteria: Criteria, seed: int) -> int:
    """A hash of all that the answer to a segment depends on."""
    short_loops()
    key = as_int64(1)
    for value in (as_int64(segment.width), criteria.states, criteria.worlds, seed):
        key = hash_mix(key, value)
    for step in range(len(segment.episode)):
        key = hash_mix(key, as_int64(segment.episode[step]))
    origin, beyond = as_int64(segment.events[0]), as_int64(segment.events[-1]) + 1
    for place in range(len(segment.events)):
        event = segment.events[place]
        later, reach = min(as_int64(index.after[event]), beyond), min(as_int64(index.reach[event]), beyond)
        own = hash_mix(as_int64(1), (as_int64(event) - origin) << 31 | as_int64(index.codes[event]))
        own = hash_mix(own, (later - origin) << 31 | (reach - origin))
        key = hash_mix(key, hash_mix(own, int(index.probabilities[event] * 2.0**62)))
    return key


@inner
def _rarer_backward(codes: Places, segment: Segment) -> bool:
    """Whether the episode reaches a rare type sooner from its end, which makes for far fewer states."""
    short_loops()
    for step in range(len(segment.episode) // 2):
        balance, front, back = 0, segment.episode[step], segment.episode[-1 - step]
        for event in segment.events:
            balance += as_int64(codes[event] == front) - as_int64(codes[event] == back)
        if balance:
            return balance > 0
    return False


@inner
def _reverse(values: Places) -> None:
    short_loops()
    for place in range(len(values) // 2):
        values[place], values[-1 - place] = values[-1 - place], values[place]


@inlined
def _solve_long(
    index: EventIndex, segment: Segment, criteria: Criteria, seed: int, scratch: Scratch, meter: Ints
) -> bool:
    """Solve a segment that is longer than the span: from memory, by the automaton, or else by sampling.

    Returns whether it was relaxed instead.
    """
    answer = scratch.solver.answer[: COUNTS + segment.width]
    dense = len(segment.events) >= DENSE
    keep = dense and len(answer) <= LONGEST
    key, known = as_int64(0), False
    if keep:
        key = fingerprint(index, segment, criteria, seed)
        known = recall(scratch.memo, key, answer)
    relaxed = criteria.relaxed and not known and len(segment.events) >= _LARGE
    if relaxed:
        by_progress(index, segment, scratch.solver, meter)
    elif known:
        # It is charged in full, so that what was asked before cannot move the end of a budget.
        meter[SPENT] += int(answer[WORK])
    else:
        spent, turned = meter[SPENT], dense and _rarer_backward(index.codes, segment)
        steps = scratch.segment[: len(segment.episode)]
        for step in range(len(steps)):
            steps[step] = segment.episode[-1 - step if turned else step]
        if turned:
            _reverse(segment.events)
        oriented = Segment(steps, segment.events, segment.width)
        if not by_automaton(index, oriented, criteria.states, scratch.solver, scratch.automaton, meter):
            if turned:
                _reverse(segment.events)
            by_sampling(index, segment, criteria.worlds, seed, scratch.solver, meter)
        answer[WORK] = meter[SPENT] - spent
        if keep and meter[SPENT] <= meter[LIMIT]:
            remember(scratch.memo, key, answer, as_int64(spent))
    return relaxed


@inlined
def next_segment(
    index: EventIndex, episode: Places, ends: Ends, span: tuple[int, int], scratch: Scratch, meter: Ints
) -> tuple[int, Places]:
    """The newest segment among the ends in `span`: its first end, and its events."""
    first, last = span
    newest = as_int64(ends.event[last - 1])
    if len(episode) == 1:
        last, opened = last - 1, len(scratch.segment) - 1
        scratch.segment[opened] = newest
    else:
        last, opened = _gather(index, ends, first, last, as_int64(episode[0]), scratch)
    meter[SPENT] += cost.SEGMENT + cost.SEGMENT_EVENT * (newest - as_int64(scratch.segment[opened]))
    return last, scratch.segment[opened:]


@inlined
def solve(
    index: EventIndex, segment: Segment, criteria: Criteria, seed: int, scratch: Scratch, meter: Ints
) -> bool:
    """Solve a segment by the cheapest method that fits. Returns whether it was relaxed."""
    events, answer, relaxed = segment.events, scratch.solver.answer, False
    if len(events) == len(segment.episode):
        answer[MEAN], answer[VARIANCE] = 1.0, 0.0
        for step in range(len(events)):
            answer[MEAN] *= index.probabilities[events[step]]
    elif index.reach[events[0]] > events[-1]:
        by_progress(index, segment, scratch.solver, meter)
    else:
        relaxed = _solve_long(index, segment, criteria, seed, scratch, meter)
    return relaxed


@inlined
def add_answer(
    needed: Floats, live: tuple[int, int], answer: Floats, width: int, spare: Floats, meter: Ints
) -> tuple[int, int]:
    """Add a segment's count to `needed`. Takes and returns its live part."""
    low, high = live
    meter[SPENT] += width * cost.SEGMENT_COUNT + (width + 1) * ((high - low) // cost.COUNTS_A_UNIT)
    if width:
        live = add_count(needed, low, high, answer[COUNTS : COUNTS + width], spare)
    else:
        live = add_trial(needed, low, high, min(answer[MEAN], 1.0))
    return live


@shared
def tail_probability(
    index: EventIndex,
    episode: Places,
    ends: Ends,
    span: tuple[int, int],
    criteria: Criteria,
    scratch: Scratch,
    meter: Ints,
) -> Outcome:
    """Pass over the segments of `episode`, whose ends are in `span`. Worthless if the meter runs out."""
    short_loops()
    first, last = span
    length, needed, answer = len(episode), scratch.needed, scratch.solver.answer
    low, high = start_distribution(needed, criteria.target)
    mean = variance = 0.0
    sampled, oldest, doubtful, relaxed = as_int64(0), len(index.codes), False, False
    for step in range(length):
        scratch.wanted[episode[step]] = 1
    while last > first and needed[0] < criteria.enough and meter[SPENT] <= meter[LIMIT]:
        stop = last
        last, events = next_segment(index, episode, ends, (first, last), scratch, meter)
        oldest = as_int64(events[0])
        # Where the count is at most 1, or no longer matters, the mean says all.
        short = needed[0] < PROBABILITY_ONLY and low <= high
        largest = most(index.after, ends, last, stop) if short and stop - last > 1 else 1
        segment = Segment(episode, events, min(largest, criteria.target) + 1 if largest > 1 else 0)
        relaxed |= solve(index, segment, criteria, sampled + 1, scratch, meter)
        mean += answer[MEAN]
        if answer[VARIANCE]:
            sampled, variance, doubtful = sampled + 1, variance + answer[VARIANCE], doubtful or short
        if short:
            low, high = add_answer(needed, (low, high), answer, segment.width, scratch.solver.masses, meter)
    for step in range(length):
        scratch.wanted[episode[step]] = 0
    probability = reached(needed, low, high)
    error = sampling_error(probability, criteria.worlds) if doubtful else 0.0
    return Outcome(
        probability, error, mean, DEVIATIONS * math.sqrt(variance), oldest, last == first, relaxed, low, high
    )
