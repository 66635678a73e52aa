"""The steps that could join a chain: the other type of a link, or a repeat of one of its own steps.

Each function writes such a step's events to `found`, one for each run, with -1 where the run has none.
"""

from pfse.arrays import Floats, Ints
from pfse.chains.log import LogIndex, first_from
from pfse.chains.runs import CODE, REACH, Runs
from pfse.jit import inner, short_loops


@inner
def count_within(index: LogIndex, events: Ints, code: int, side: int, max_gap: int) -> int:
    """How many of `events` have one of the type `code` at most `max_gap` before (`side` -1) or after (1).

    No link can give more of them a partner, and this is far quicker than the link's test.
    """
    short_loops()
    others, count = index.members[index.groups[code] : index.groups[code + 1]], 0
    for event in events:
        after, is_near = first_from(others, event), False
        for place in range(max(after - 1, 0), min(after + 1, len(others))):
            is_near |= 0 <= side * (index.times[others[place]] - index.times[event]) <= max_gap
        count += is_near and event >= 0
    return count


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
