"""The steps that could join a chain: the other type of a link, or a repeat of one of its own steps.

A step's events are positions in the log, one for each run, with -1 where the run has none.
"""

from pfse.arrays import Floats, Ints
from pfse.chains.log import LogIndex, first_from
from pfse.chains.runs import CODE, REACH, Runs
from pfse.jit import inner, short_loops


@inner
def best_case(index: LogIndex, events: Ints, code: int, side: int, max_gap: int) -> tuple[int, float]:
    """The most that `weigh` can give for the partners of `events`, which must be in order but for any -1.

    A partner is of the type `code`, and at most `max_gap` before (`side` -1) or after (1). This is far
    quicker than the test of their link.
    """
    short_loops()
    others, times = index.members[index.groups[code] : index.groups[code + 1]], index.times
    count, weight, first = 0, 0.0, -1
    for event in events:
        if event >= 0:
            time = times[event] - max_gap * (side < 0)
            if first < 0:
                first = first_from(others, first_from(times, time))
            while first < len(others) and times[others[first]] < time:
                first += 1
            if first < len(others) and times[others[first]] - time <= max_gap:
                is_alone = first + 1 == len(others) or times[others[first + 1]] - time > max_gap
                count, weight = count + 1, weight + (index.probabilities[others[first]] if is_alone else 1.0)
    return count, weight


@inner
def find_partners(hits: Ints, events: Ints, side: int, found: Ints) -> None:
    """The event before (`side` -1) or after (1) each of `events`, in the hit of a link that has it."""
    short_loops()
    own, others = hits[:, int(side < 0)], hits[:, int(side > 0)]
    for run in range(len(events)):
        hit = first_from(own, events[run])
        found[run] = others[hit] if hit < len(own) and own[hit] == events[run] else -1


@inner
def find_repeats(index: LogIndex, runs: Runs, step: int, side: int, found: Ints) -> None:
    """The event of the same type just before (`side` -1) or after (1) each of a step's.

    A type has no link to itself, so repeats are found here. Each must be within the chain's longest gap of
    some event of its run, as the chain was when the step had joined.
    """
    short_loops()
    code, times, newest = runs.steps[step, CODE], index.times, max(step, 1)
    same_type = index.members[index.groups[code] : index.groups[code + 1]]
    for run in range(len(found)):
        found[run], event = -1, runs.events[step, run]
        place = first_from(same_type, event) + side
        while 0 <= place < len(same_type) and (
            index.probabilities[same_type[place]] < runs.min_probabilities[step]
        ):
            place += side
        for other in range(newest + 1 if event >= 0 and 0 <= place < len(same_type) else 0):
            near = runs.events[other, run]
            if near >= 0 and abs(times[same_type[place]] - times[near]) <= runs.steps[newest, REACH]:
                found[run] = same_type[place]


@inner
def weigh(probabilities: Floats, events: Ints) -> tuple[int, float]:
    """How many runs have one of these events, and the expected number of them in which it is real."""
    short_loops()
    count, weight = 0, 0.0
    for event in events:
        if event >= 0:
            count, weight = count + 1, weight + probabilities[event]
    return count, weight
