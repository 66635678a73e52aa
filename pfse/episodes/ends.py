"""Where an episode's occurrences end, found from where its prefix's do.

A list of ends is a range `first:last` of an `Ends`. An event ends the longer episode if the last end of the
prefix before its time has a start that reaches it: no earlier end has a later start.
"""

from pfse.arrays import Ints, Places
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import SPENT, STRIDE, Ends, Followers
from pfse.jit import at, inner, short_loops, wide

#: The bound on an end looks at no more than this many ends before it, and takes one of the rest as certain.
_LOOK_BACK = 24


@inner
def seek(values: Places, first: int, last: int, wanted: int) -> int:
    """The first place in the sorted `values[first:last]` that holds at least `wanted`. Quick if near."""
    stride = 8
    while first + stride <= last and values[at(first + stride - 1)] < wanted:
        first += stride
        stride *= 2
    while stride > 1:
        stride >>= 1
        if first + stride <= last:
            first += stride * (values[at(first + stride - 1)] < wanted)
    return first


@inner
def any_before(reach: Places, ends: Ends, first: int, nearest: int, event: int) -> float:
    """At least the probability that the prefix ends at one of `first..nearest` in time to reach `event`.

    These are increasing events, so by Harris's inequality treating them as independent errs upward.
    """
    none = 1.0 - ends.upper[at(nearest)]
    earlier = nearest - 1
    while earlier >= first and reach[ends.start[at(earlier)]] > event:
        if none < 1e-2 or nearest - earlier > _LOOK_BACK:
            return 1.0
        none *= 1.0 - ends.upper[at(earlier)]
        earlier -= 1
    return float(1.0 - none)


@inner
def begin(line: Timeline, code: int, since: int, ends: Ends, out: int) -> int:
    """Write the ends of a one-step episode, from event `since` on, at `out`. Returns where they stop."""
    stop = wide(line.groups[code + 1])
    for member in range(seek(line.members, wide(line.groups[code]), stop, since), stop):
        event = line.members[at(member)]
        ends.event[at(out)] = ends.start[at(out)] = event
        ends.upper[at(out)] = ends.lower[at(out)] = line.chances[event]
        out += 1
    return out


@inner
def extend(line: Timeline, ends: Ends, first: int, last: int, code: int, out: int, meter: Ints) -> int:
    """Write at `out` the ends of the episode in `first:last` followed by `code`. Returns where they stop."""
    members, after = line.members, line.after
    member, stop = wide(line.groups[code]), wide(line.groups[code + 1])
    nearest, begun = first, out
    meter[SPENT] += 10 + 15 * min(last - first, stop - member)
    while nearest < last:
        member = seek(members, member, stop, wide(after[ends.event[at(nearest)]]))
        if member == stop:
            break
        event = wide(members[at(member)])
        nearest = seek(ends.event, nearest + 1, last, event) - 1
        nearest -= after[ends.event[at(nearest)]] > event
        start = ends.start[at(nearest)]
        if line.reach[start] > event:
            chance = line.chances[event]
            ends.event[at(out)], ends.start[at(out)] = event, start
            ends.upper[at(out)] = chance * any_before(line.reach, ends, first, nearest, event)
            ends.lower[at(out)] = chance * ends.lower[at(nearest)]
            out += 1
            member += 1
        else:
            nearest += 1
    meter[SPENT] += 10 * (out - begun)
    return out


@inner
def trace(line: Timeline, episode: Places, since: int, ends: Ends, out: int, meter: Ints) -> tuple[int, int]:
    """Find the ends of `episode` among the events from `since` on. Takes the room of two lists at `out`."""
    first, other = out, out + len(line.codes)
    last = begin(line, wide(episode[0]), since, ends, first)
    meter[SPENT] += 20 + 2 * (last - first)
    for step in range(1, len(episode)):
        first, last, other = other, extend(line, ends, first, last, wide(episode[step]), other, meter), first
    return first, last


@inner
def most(after: Places, ends: Ends, first: int, last: int) -> int:
    """The non-overlapped count in the world where every event is real."""
    short_loops()
    count = free = 0
    for end in range(first, last):
        fits, later = ends.start[at(end)] >= free, wide(after[ends.event[at(end)]])
        count += fits
        free = max(free, later * fits)
    return count


@inner
def follow(line: Timeline, ends: Ends, first: int, last: int, followers: Followers) -> int:
    """List the events that can extend an occurrence. Returns how many there are."""
    events, nearest = followers.event, followers.nearest
    found = 0
    for end in range(first, last):
        event = wide(line.after[ends.event[at(end)]])
        stop = wide(line.after[ends.event[at(end + 1)]]) if end + 1 < last else len(line.codes)
        left = max(min(stop, wide(line.reach[ends.start[at(end)]])) - event, 0)
        # Whole strides, whose excess the next end overwrites, leave no loop length to mispredict.
        done = 0
        while done == 0 or done < left:
            for place in range(STRIDE):
                events[at(found + done + place)] = event + done + place
            for place in range(STRIDE):
                nearest[at(found + done + place)] = end
            done += STRIDE
        found += left
    return found
