"""Where an episode's occurrences end, found from where its prefix's do.

A list of ends is a range `first:last` of an `Ends`. An event ends the longer episode if the last end of the
prefix before its time has a start that reaches it: no earlier end has a later start.
"""

from pfse.arrays import Codes, Ints
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import SPENT, Ends, Workspace
from pfse.jit import inner

#: The bound on an end looks at no more than this many ends before it, and takes one of the rest as certain.
_LOOK_BACK = 24


@inner
def seek(values: Codes, first: int, last: int, wanted: int) -> int:
    """The first place in the sorted `values[first:last]` that holds at least `wanted`. Quick if near."""
    stride = 1
    while first + stride <= last and values[first + stride - 1] < wanted:
        first += stride
        stride *= 2
    while stride > 1:
        stride //= 2
        if first + stride <= last:
            first += stride * (values[first + stride - 1] < wanted)
    return first


@inner
def any_before(line: Timeline, ends: Ends, first: int, nearest: int, event: int) -> float:
    """At least the probability that the prefix ends at one of `first..nearest` in time to reach `event`.

    These are increasing events, so by Harris's inequality treating them as independent errs upward.
    """
    none = 1.0 - ends.upper[nearest]
    earlier = nearest - 1
    while earlier >= first and line.reach[ends.start[earlier]] > event:
        if none < 1e-3 or nearest - earlier > _LOOK_BACK:
            return 1.0
        none *= 1.0 - ends.upper[earlier]
        earlier -= 1
    return float(1.0 - none)


@inner
def begin(line: Timeline, code: int, since: int, ends: Ends, out: int) -> int:
    """Write the ends of a one-step episode, from event `since` on, at `out`. Returns where they stop."""
    stop = int(line.groups[code + 1])
    for member in range(seek(line.members, int(line.groups[code]), stop, since), stop):
        event = line.members[member]
        ends.event[out] = ends.start[out] = event
        ends.upper[out] = ends.lower[out] = line.chances[event]
        out += 1
    return out


@inner
def extend(line: Timeline, ends: Ends, first: int, last: int, code: int, out: int) -> int:
    """Write at `out` the ends of the episode in `first:last` followed by `code`. Returns where they stop."""
    members, after = line.members, line.after
    member, stop = int(line.groups[code]), int(line.groups[code + 1])
    nearest = first
    while nearest < last:
        member = seek(members, member, stop, int(after[ends.event[nearest]]))
        if member == stop:
            break
        event = int(members[member])
        nearest = seek(ends.event, nearest + 1, last, event) - 1
        if after[ends.event[nearest]] > event:
            nearest -= 1
        start = ends.start[nearest]
        if line.reach[start] > event:
            ends.event[out], ends.start[out] = event, start
            ends.upper[out] = line.chances[event] * any_before(line, ends, first, nearest, event)
            ends.lower[out] = line.chances[event] * ends.lower[nearest]
            out += 1
            member += 1
        else:
            nearest += 1
    return out


@inner
def trace(line: Timeline, episode: Codes, since: int, ends: Ends, meter: Ints) -> tuple[int, int]:
    """Find the ends of `episode` among the events from `since` on. `ends` has room for two lists."""
    other = len(line.codes)
    first = other - other
    last = begin(line, int(episode[0]), since, ends, first)
    meter[SPENT] += 20 + 2 * last
    for step in range(1, len(episode)):
        code = int(episode[step])
        turns = min(last - first, line.groups[code + 1] - line.groups[code])
        first, last, other = other, extend(line, ends, first, last, code, other), first
        meter[SPENT] += 10 + 15 * turns + 10 * (last - first)
    return first, last


@inner
def most(line: Timeline, ends: Ends, first: int, last: int) -> int:
    """The non-overlapped count in the world where every event is real."""
    count = free = 0
    for end in range(first, last):
        fits = ends.start[end] >= free
        count += fits
        free = line.after[ends.event[end]] if fits else free
    return count


@inner
def follow(line: Timeline, ends: Ends, first: int, last: int, space: Workspace) -> int:
    """List the events that can extend an occurrence in `space.stretch`, and their nearest ends in `marks`."""
    events, nearest = space.stretch, space.marks
    found = 0
    for end in range(first, last):
        stop = line.after[ends.event[end + 1]] if end + 1 < last else len(line.codes)
        for event in range(line.after[ends.event[end]], min(stop, line.reach[ends.start[end]])):
            events[found], nearest[found] = event, end
            found += 1
    return found
