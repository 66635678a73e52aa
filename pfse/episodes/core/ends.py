"""Where an episode's occurrences end, found from where its prefix's do.

A list of ends is a range `first:last` of an `Ends`. An event ends the longer episode if the last end of the
prefix before its time has a start that reaches it: no earlier end has a later start.

Example: a span of 3, on A at times 1 and 2, B at 3, and C at 5 and 6. A → B ends at 3, and its latest start
there is 2. That start reaches time 5, so A → B → C ends at 5 and not at 6.
"""

from pfse.arrays import Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import SPENT, STRIDE, Ends, Followers
from pfse.jit import as_index, as_int64, inner, short_loops

#: The bound on an end looks at no more than this many ends before it, and takes one of the rest as certain.
_LOOK_BACK = 24


@inner
def seek(values: Places, first: int, last: int, wanted: int) -> int:
    """The first place in the sorted `values[first:last]` that holds at least `wanted`. Quick if near."""
    stride = 8
    while first + stride <= last and values[as_index(first + stride - 1)] < wanted:
        first += stride
        stride *= 2
    while stride > 1:
        stride >>= 1
        if first + stride <= last:
            first += stride * (values[as_index(first + stride - 1)] < wanted)
    return first


@inner
def any_before(reach: Places, ends: Ends, first: int, nearest: int, event: int) -> float:
    """At least the probability that the prefix ends at one of `first..nearest` in time to reach `event`.

    These are increasing events, so by Harris's inequality treating them as independent errs upward.
    """
    none = 1.0 - ends.upper[as_index(nearest)]
    earlier = nearest - 1
    while earlier >= first and reach[ends.start[as_index(earlier)]] > event:
        if none < 1e-2 or nearest - earlier > _LOOK_BACK:
            return 1.0
        none *= 1.0 - ends.upper[as_index(earlier)]
        earlier -= 1
    return float(1.0 - none)


@inner
def begin(index: EventIndex, code: int, since: int, ends: Ends, out: int) -> int:
    """Write the ends of a one-step episode, from event `since` on, at `out`. Returns where they stop."""
    stop = as_int64(index.groups[code + 1])
    for member in range(seek(index.members, as_int64(index.groups[code]), stop, since), stop):
        event = index.members[as_index(member)]
        ends.event[as_index(out)] = ends.start[as_index(out)] = event
        ends.upper[as_index(out)] = ends.lower[as_index(out)] = index.probabilities[event]
        out += 1
    return out


@inner
def extend(index: EventIndex, ends: Ends, first: int, last: int, code: int, out: int, meter: Ints) -> int:
    """Write at `out` the ends of the episode in `first:last` followed by `code`. Returns where they stop."""
    members, after = index.members, index.after
    member, stop = as_int64(index.groups[code]), as_int64(index.groups[code + 1])
    nearest, begun = first, out
    meter[SPENT] += cost.EXTEND + cost.EXTEND_MERGE * min(last - first, stop - member)
    while nearest < last:
        member = seek(members, member, stop, as_int64(after[ends.event[as_index(nearest)]]))
        if member == stop:
            break
        event = as_int64(members[as_index(member)])
        nearest = seek(ends.event, nearest + 1, last, event) - 1
        nearest -= after[ends.event[as_index(nearest)]] > event
        start = ends.start[as_index(nearest)]
        if index.reach[start] > event:
            probability = index.probabilities[event]
            ends.event[as_index(out)], ends.start[as_index(out)] = event, start
            ends.upper[as_index(out)] = probability * any_before(index.reach, ends, first, nearest, event)
            ends.lower[as_index(out)] = probability * ends.lower[as_index(nearest)]
            out += 1
            member += 1
        else:
            nearest += 1
    meter[SPENT] += cost.EXTEND_END * (out - begun)
    return out


@inner
def trace(
    index: EventIndex, episode: Places, since: int, ends: Ends, out: int, meter: Ints
) -> tuple[int, int]:
    """Find the ends of `episode` among the events from `since` on. Takes the room of two lists at `out`."""
    first, other = out, out + len(index.codes)
    last = begin(index, as_int64(episode[0]), since, ends, first)
    meter[SPENT] += cost.TRACE + cost.TRACE_EVENT * (last - first)
    for step in range(1, len(episode)):
        first, last, other = (
            other,
            extend(index, ends, first, last, as_int64(episode[step]), other, meter),
            first,
        )
    return first, last


@inner
def most(after: Places, ends: Ends, first: int, last: int) -> int:
    """The non-overlapped count in the world where every event is real."""
    short_loops()
    count = free = 0
    for end in range(first, last):
        fits, later = ends.start[as_index(end)] >= free, as_int64(after[ends.event[as_index(end)]])
        count += fits
        free = max(free, later * fits)
    return count


@inner
def follow(index: EventIndex, ends: Ends, first: int, last: int, followers: Followers) -> int:
    """List the events that can extend an occurrence. Returns how many there are."""
    events, nearest = followers.event, followers.nearest
    found = 0
    for end in range(first, last):
        event = as_int64(index.after[ends.event[as_index(end)]])
        stop = as_int64(index.after[ends.event[as_index(end + 1)]]) if end + 1 < last else len(index.codes)
        left = max(min(stop, as_int64(index.reach[ends.start[as_index(end)]])) - event, 0)
        # Whole strides, whose excess the next end overwrites, leave no loop length to mispredict.
        done = 0
        while done == 0 or done < left:
            for place in range(STRIDE):
                events[as_index(found + done + place)] = event + done + place
            for place in range(STRIDE):
                nearest[as_index(found + done + place)] = end
            done += STRIDE
        found += left
    return found
