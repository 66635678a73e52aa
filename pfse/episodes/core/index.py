"""Events as the kernels see them: times replaced by positions.

All that mining asks of time is which events are strictly later than one, and which are within its span.
Both are ranges of positions, so no kernel past this module knows a unit or a kind of time.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import LATEST, Floats, Ints, Places, plain
from pfse.episodes.query import Span, span_in_ticks
from pfse.events import Events, possible
from pfse.jit import as_index, borrowing_kernel, short_loops


class EventIndex(NamedTuple):
    """The events that can be real. Those in `after[i]:reach[i]` can end an occurrence that starts at i."""

    codes: Places
    probabilities: Floats
    #: The first event that is strictly later.
    after: Places
    #: The first event that is beyond the span.
    reach: Places
    #: The events of type c, in order, are `members[groups[c]:groups[c + 1]]`. The last type has none.
    members: Places
    groups: Places
    certain: bool


def index_events(events: Events, max_span: Span) -> EventIndex:
    """The index of the events that can be real."""
    span, events = span_in_ticks(events, max_span), possible(events)
    after, reach, members = np.empty((3, len(events)), np.uint32)
    codes, groups = plain(events.codes, np.int32).view(np.uint32), np.empty(len(events.names) + 3, np.uint32)
    columns = codes, plain(events.probabilities, np.float64), after, reach, members
    certain = fill_index(*columns, groups, *as_ticks(events.times, span, reach))
    return EventIndex(*columns, groups[:-1], certain)


def as_ticks(times: NDArray[Any], span: float | None, reach: Places) -> tuple[Ints, int]:
    """Whole numbers that are ordered and tied as the `times` are, and the span in their unit.

    If the span cannot be put that way, it is given as -1, and `reach` is filled in here.
    """
    count, kind, ticks = len(times), times.dtype.kind, -1
    times = times.view(np.int64) if kind in "Mm" else times
    if span is None or span == math.inf:
        reach[:count] = count
    elif kind == "f":
        # 0.4 − 0.1 is a little more than 0.3. Allow for the rounding of both times and of the span.
        rounding = 2 * np.spacing(np.abs(times) + float(span))
        reach[:count] = np.maximum.accumulate(np.searchsorted(times, times + float(span) + rounding, "right"))
    elif span > LATEST:
        reach[:count] = np.searchsorted(times.astype(object), times.astype(object) + int(span), "right")
    else:
        ticks = int(span)
    return plain(np.cumsum(np.diff(times, prepend=times[:1]) > 0) if kind == "f" else times, np.int64), ticks


def of_types(events: Events, codes: Places) -> Events:
    """The events of these types alone. An episode's numbers do not depend on the events of other types."""
    is_wanted = np.zeros(len(events.names) + 1, np.bool_)
    is_wanted[codes] = True
    rows = is_wanted.take(events.codes).nonzero()[0]
    return Events.from_columns(
        events.names, events.codes.take(rows), events.times.take(rows), events.probabilities.take(rows)
    )


def encode(names: Sequence[Any], episodes: Sequence[Sequence[Any]]) -> tuple[Places, Ints]:
    """The episodes' codes end to end, and where each starts. An unknown name is a type without events."""
    for episode in episodes:
        if isinstance(episode, str) or not len(episode):
            raise ValueError(f"an episode is a sequence of one or more types, not {episode!r}")
    steps = list(chain.from_iterable(episodes))
    code = {name: code_of(names, name) for name in set(steps)}
    bounds = np.fromiter(accumulate(map(len, episodes), initial=0), np.int64, len(episodes) + 1)
    return np.fromiter(map(code.__getitem__, steps), np.uint32, len(steps)), bounds


def code_of(names: Sequence[Any], name: object) -> int:
    """The position of `name` in the sorted `names`, or else the code of the type that has no events."""
    try:
        position = bisect_left(names, name)  # type: ignore[call-overload]
    except TypeError:
        return len(names)
    return int(position) if position < len(names) and names[position] == name else len(names)


@borrowing_kernel
def fill_index(
    codes: Places,
    probabilities: Floats,
    after: Places,
    reach: Places,
    members: Places,
    groups: Places,
    times: Ints,
    span: int,
) -> bool:
    """Fill the arrays of an index from what `as_ticks` gave. Returns whether all the events are certain.

    `groups` needs one place more than it has in the index.
    """
    short_loops()
    count = len(codes)
    later = count
    for event in range(count - 1, -1, -1):
        after[event] = later
        if event and times[event - 1] != times[event]:
            later = event
    # Merges the times with the ends of their spans, one step a turn so that there is no branch to mispredict.
    event = beyond = 0
    while span >= 0 and beyond < count:
        reach[as_index(event)] = beyond
        within = times[as_index(beyond)] <= min(times[as_index(event)], LATEST - span) + span
        beyond += within
        event += not within
    for rest in range(event if span >= 0 else count, count):
        reach[rest] = count
    certain = True
    for code in range(len(groups)):
        groups[code] = 0
    for event in range(count):
        groups[codes[event] + 2] += 1
        certain &= probabilities[event] == 1.0
    for code in range(2, len(groups)):
        groups[code] += groups[code - 1]
    for event in range(count):
        members[groups[codes[event] + 1]] = event
        groups[codes[event] + 1] += 1
    return certain
