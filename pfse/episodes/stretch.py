"""The exact distribution of the count in one stretch: a run of events that no occurrence leaves.

In one world a greedy automaton counts optimally. It remembers the latest start of each proper prefix, and on
completing the episode within the span it counts one and forgets all. Events that share a time all read the
state from before that time. Both functions here carry the probability of each state and count through the
stretch, write the distribution of the count to `space.part`, and return its mean.

The last of a job's `width` counts stands for itself or more. Only the counts `low..high` are live.
"""

from typing import NamedTuple

from pfse.arrays import Codes, Floats, Ints
from pfse.episodes.tally import NEGLIGIBLE
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LIMIT, SPENT, Workspace
from pfse.jit import inner

#: What `by_automaton` returns in place of a mean when it would pass the state budget.
TOO_MANY_STATES = -1.0

#: The automaton branches over the subsets of at most this many events that share a time.
_MOST_TIED = 12


class Stretch(NamedTuple):
    episode: Codes
    #: The events of the episode's types, in order.
    events: Codes
    width: int


@inner
def match_slot(line: Timeline, job: Stretch, first: int, by_step: Codes) -> int:
    """Note which event at the time of `events[first]` fits each step, or -1. Returns where that time ends."""
    events, episode = job.events, job.episode
    later = line.after[events[first]]
    code = line.codes[events[first]]
    for step in range(len(episode)):
        by_step[step] = first if episode[step] == code else -1
    last = first + 1
    while last < len(events) and events[last] < later:
        code = line.codes[events[last]]
        for step in range(len(episode)):
            if episode[step] == code:
                by_step[step] = last
        last += 1
    return last


@inner
def _column(masses: Floats, rows: int, width: int, count: int) -> float:
    total = 0.0
    for row in range(rows):
        total += masses[row * width + count]
    return total


@inner
def _narrow(masses: Floats, rows: int, width: int, low: int, high: int) -> tuple[int, int]:
    while low < high and _column(masses, rows, width, high) < NEGLIGIBLE:
        high -= 1
    while low < high and _column(masses, rows, width, low) < NEGLIGIBLE:
        low += 1
    return low, high


@inner
def by_progress(line: Timeline, job: Stretch, space: Workspace, meter: Ints) -> float:
    """For a stretch within one span. No start expires, so the state is the number of steps matched."""
    length, width = len(job.episode), job.width
    masses, done, by_step = space.masses, space.part, space.by_step
    for step in range(length):
        masses[step * width] = 0.0
    masses[0] = 1.0
    low = high = first = width - width
    mean = 0.0
    while first < len(job.events) and meter[SPENT] <= meter[LIMIT]:
        first = match_slot(line, job, first, by_step)
        completes = by_step[length - 1] >= 0
        for step in range(length - 1, -1, -1):
            if by_step[step] < 0:
                continue
            chance = line.chances[job.events[by_step[step]]]
            for count in range(low, high + 1):
                moved = masses[step * width + count] * chance
                masses[step * width + count] -= moved
                if step == length - 1:
                    done[count] = moved
                else:
                    masses[(step + 1) * width + count] += moved
            meter[SPENT] += 1 + high - low
        meter[SPENT] += 6 + 2 * length
        if completes:
            top = min(high + 1, width - 1)
            for step in range(length if top > high else 0):
                masses[step * width + top] = 0.0
            for count in range(low, high + 1):
                masses[min(count + 1, top)] += done[count]
                mean += done[count]
            low, high = _narrow(masses, length, width, low, top)
    for count in range(width):
        space.part[count] = _column(masses, length, width, count) if low <= count <= high else 0.0
    return mean


@inner
def _mark_deadlines(line: Timeline, job: Stretch, marks: Codes) -> None:
    """Name each start by the last place it can end at, so that starts with the same future are one state."""
    events, closing = job.events, job.episode[-1]
    beyond = deadline = 0
    for place in range(len(events)):
        while beyond < len(events) and events[beyond] < line.reach[events[place]]:
            if line.codes[events[beyond]] == closing:
                deadline = beyond
            beyond += 1
        marks[place] = deadline


@inner
def _intern(states: Codes, size: int, count: int, table: Codes, key: int) -> int:
    """The row of the state that was just written after the `count` known ones: `count` itself if new."""
    mask = len(table) - 1
    slot = (key ^ (key >> 15)) & mask
    while table[slot] >= 0:
        row = int(table[slot])
        same = True
        for step in range(size):
            same &= states[row * size + step] == states[count * size + step]
        if same:
            return row
        slot = (slot + 1) & mask
    table[slot] = count
    return count


@inner
def by_automaton(line: Timeline, job: Stretch, most: int, space: Workspace, meter: Ints) -> float:
    """For any stretch, with up to `most` states. A state holds each prefix's deadline, or 0 for none."""
    events, size, width, by_step = job.events, len(job.episode) - 1, job.width, space.by_step
    if most < 1:
        return TOO_MANY_STATES
    _mark_deadlines(line, job, space.marks)
    old, new = space.states[: (most + 1) * size], space.states[(most + 1) * size :]
    before, now = space.masses[: most * width], space.masses[most * width :]
    for step in range(size):
        old[step] = 0
    before[0] = 1.0
    low = high = first = width - width
    known, mean = low + 1, 0.0
    while first < len(events) and meter[SPENT] <= meter[LIMIT]:
        last = match_slot(line, job, first, by_step)
        if last - first > _MOST_TIED:
            return TOO_MANY_STATES
        slots = 4
        while slots < 2 * min(known << (last - first), most + 1):
            slots *= 2
        table = space.table[:slots]
        for slot in range(slots):
            table[slot] = -1
        top = min(high + 1, width - 1) if by_step[size] >= 0 else high
        found = low - low
        for row in range(known):
            mass = 0.0
            for count in range(low, high + 1):
                mass += before[row * width + count]
            if mass < NEGLIGIBLE:
                continue
            for real in range(1 << (last - first)):
                chance = 1.0
                for place in range(first, last):
                    own = line.chances[events[place]]
                    chance *= own if (real >> (place - first)) & 1 else 1.0 - own
                if chance == 0.0:
                    continue
                closer = by_step[size]
                completes = closer >= 0 and (real >> (closer - first)) & 1 and old[row * size + size - 1] > 0
                key = 0
                for step in range(size):
                    deadline, place = old[row * size + step], by_step[step]
                    if place >= 0 and (real >> (place - first)) & 1:
                        deadline = max(deadline, old[row * size + step - 1] if step else space.marks[place])
                    deadline = 0 if completes or deadline < last else deadline
                    new[found * size + step] = deadline
                    key = ((key + int(deadline)) * 0x3779B1) & 0xFFFFFFFF
                target = _intern(new, size, found, table, key)
                if target == found:
                    if found == most:
                        return TOO_MANY_STATES
                    found += 1
                    for count in range(low, top + 1):
                        now[target * width + count] = 0.0
                shift = 1 if completes else 0
                for count in range(low, high + 1):
                    now[target * width + min(count + shift, top)] += before[row * width + count] * chance
                mean += mass * chance * shift
        meter[SPENT] += 20 + (known << (last - first)) * (10 + 3 * size + 2 * (high - low))
        old, new, before, now, known, first = new, old, now, before, found, last
        low, high = _narrow(before, known, width, low, top)
    for count in range(width):
        space.part[count] = _column(before, known, width, count) if low <= count <= high else 0.0
    return mean
