"""Events as the kernels see them: times replaced by positions.

All that mining asks of time is which events are strictly later than one, and which are within its span.
Both are ranges of positions, so no kernel past this module knows a unit or a kind of time.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Floats, Ints, Places
from pfse.events import Events
from pfse.jit import at, borrowing_kernel

Span = int | float | timedelta | np.timedelta64 | None

_LATEST = 2**63 - 1

#: NumPy's own conversion between units overflows silently.
_ATTOSECONDS = {unit: 1000**power for power, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms", "s"))} | {
    unit: seconds * 10**18 for unit, seconds in (("m", 60), ("h", 3600), ("D", 86_400), ("W", 604_800))
}


class Timeline(NamedTuple):
    """The events that can be real. Those in `after[i]:reach[i]` can end an occurrence that starts at i."""

    codes: Places
    chances: Floats
    #: The first event that is strictly later.
    after: Places
    #: The first event that is beyond the span.
    reach: Places
    #: The events of type c, in order, are `members[groups[c]:groups[c + 1]]`. The last type has none.
    members: Places
    groups: Places
    certain: bool


def span_in_ticks(events: Events, span: Span) -> int | float | None:
    """`span` as a number in the unit of the events' times."""
    dated = events.times.dtype.kind in "Mm"
    if span is None or not len(events):
        return None
    if not isinstance(span, timedelta | np.timedelta64):
        if dated:
            raise ValueError(f"the times are datetimes, so max_span must be a timedelta, not {span!r}")
        return float(str(span)) if isinstance(span, np.floating) else span
    if not dated:
        raise ValueError("the times are numbers, so max_span must be a number in their unit, not a timedelta")
    length = getattr(span, "asm8", span)
    if isinstance(length, timedelta):
        attoseconds = length // timedelta(microseconds=1) * _ATTOSECONDS["us"]
    elif np.datetime_data(length.dtype)[0] in _ATTOSECONDS:
        attoseconds = int(length.astype(np.int64)) * _tick(length.dtype)
    else:
        attoseconds = -1
    if attoseconds < 0:
        raise ValueError(f"max_span must be a fixed length of time of at least 0, not {span!r}")
    return attoseconds // _tick(events.times.dtype)


def _tick(dtype: np.dtype[Any]) -> int:
    unit, size = np.datetime_data(dtype)
    return size * _ATTOSECONDS[unit]


def possible(events: Events) -> Events:
    """`events` without those of probability 0, which are in no world."""
    if events.probabilities.all():
        return events
    keep = events.probabilities > 0
    return Events.from_columns(
        events.names, events.codes[keep], events.times[keep], events.probabilities[keep]
    )


def lay_out(events: Events, span: int | float | None) -> Timeline:
    events = possible(events)
    times, count = events.times, len(events)
    reach = np.empty(count, np.uint32)
    ticks = -1
    if span is None or span == math.inf:
        reach[:] = count
    elif times.dtype.kind == "f":
        # 0.4 − 0.1 is a little more than 0.3. Allow for the rounding of both times and of the span.
        rounding = 2 * np.spacing(np.abs(times) + float(span))
        reach[:] = np.maximum.accumulate(np.searchsorted(times, times + float(span) + rounding, "right"))
    elif span > _LATEST:
        reach[:] = np.searchsorted(times.astype(object), times.astype(object) + int(span), "right")
    else:
        ticks = int(span)
    whole = np.cumsum(np.diff(times, prepend=times[:1]) > 0) if times.dtype.kind == "f" else times
    codes, chances = plain(events.codes, np.int32).view(np.uint32), plain(events.probabilities, np.float64)
    after, members = np.empty(count, np.uint32), np.empty(count, np.uint32)
    groups = np.zeros(len(events.names) + 3, np.uint32)
    line = Timeline(codes, chances, after, reach, members, groups, False)
    certain = _index(line, plain(whole, np.int64), ticks)
    return Timeline(codes, chances, after, reach, members, groups[:-1], bool(certain))


def encode(names: Sequence[Any], episodes: Sequence[Sequence[Any]]) -> tuple[Places, Ints]:
    """The episodes' codes end to end, and where each starts. An unknown name is a type without events."""
    known: dict[Any, int] = {}
    steps, bounds = [], [0]
    for episode in episodes:
        if isinstance(episode, str) or not len(episode):
            raise ValueError(f"an episode is a sequence of one or more types, not {episode!r}")
        for name in episode:
            if name not in known:
                known[name] = _code(names, name)
            steps.append(known[name])
        bounds.append(len(steps))
    return np.array(steps, np.uint32), np.array(bounds, np.int64)


def _code(names: Sequence[Any], name: object) -> int:
    try:
        position = bisect_left(names, name)  # type: ignore[call-overload]
    except TypeError:
        return len(names)
    return int(position) if position < len(names) and names[position] == name else len(names)


def plain(column: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Numba would compile every kernel again for a strided or read-only array."""
    if column.dtype == dtype and column.flags.carray:
        return column
    return column.astype(dtype, order="C")


@borrowing_kernel
def _index(line: Timeline, times: Ints, span: int) -> bool:
    """Fill in `line`, but leave `reach` alone if `span` is negative. Returns whether all is certain."""
    codes, after, reach, members, groups = line.codes, line.after, line.reach, line.members, line.groups
    count = len(codes)
    later = count
    for event in range(count - 1, -1, -1):
        after[event] = later
        if event and times[event - 1] != times[event]:
            later = event
    # Merges the times with the ends of their spans, one step a turn so that there is no branch to mispredict.
    event = beyond = 0
    while span >= 0 and beyond < count:
        reach[at(event)] = beyond
        within = times[at(beyond)] <= min(times[at(event)], _LATEST - span) + span
        beyond += within
        event += not within
    for rest in range(event if span >= 0 else count, count):
        reach[rest] = count
    certain = True
    for event in range(count):
        groups[codes[event] + 2] += 1
        certain &= line.chances[event] == 1.0
    for code in range(2, len(groups)):
        groups[code] += groups[code - 1]
    for event in range(count):
        members[groups[codes[event] + 1]] = event
        groups[codes[event] + 1] += 1
    return certain
