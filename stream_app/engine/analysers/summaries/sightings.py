"""The pairs of types that were seen close together in one period, for the fleet stage to add up.

A *sighting* is two likely events of different types, at most `max_gap` apart. Types that are common in the
period are left out, as they would be seen with everything. Only the pairs that chance explains least are
kept. All this can only lower the fleet's count, so it never makes chance look like a chain.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pfse import Events
from pfse.arrays import Codes, Floats, Ints
from pfse.chains import first_from
from pfse.jit import quick_kernel, short_loops
from pfse.steps import Pair
from stream_app.model.summaries import Cadence, Sighting

#: An event needs this probability, and its type may have this many such events in a period.
_LIKELY, _RARE = 0.4, 10

#: Each event is paired with this many before it, which bounds the work in a flood.
_LOOK_BACK = 6

_MOST_SIGHTINGS, _MOST_TYPES = 24, 256

#: A source in its warm-up is taken to be learning a pair that it has this often in two periods.
_BEING_LEARNED = 3

#: For a pair of types: the rows of its strongest sighting, its number of sightings, and their expected
#: number.
_TYPE_PAIR = np.dtype([("first", np.int64), ("second", np.int64), ("seen", np.int64), ("count", np.float64)])


def may_have_sightings(events: Events, start: int, cadence: Cadence) -> bool:
    """Whether the events from `start` on have a sighting or a repeat. Those of a sparse source seldom do."""
    columns = events.codes, events.times, events.probabilities
    return _has_pair(*columns, len(events.names), start - cadence.max_gap, cadence.max_gap)


def sightings_in(
    events: Events, start: int, cadence: Cadence, warming: bool, is_wanted: Callable[[Pair], bool]
) -> tuple[list[Sighting], dict[str, float]]:
    """The sightings that end in the period from `start`, and each type's repeats in it."""
    names, codes, times, probabilities = events.names, events.codes, events.times, events.probabilities
    stop, max_gap = start + cadence.period, cadence.max_gap
    rows = _likely(codes, times, probabilities, len(names), (start - max_gap, start, stop), _RARE)
    repeats = {
        names[code]: each for code, each in _repeats(codes, times, probabilities, len(names), rows, start)
    }
    pairs = _pairs(codes, times, rows, start, max_gap)
    if not len(pairs):
        return [], repeats
    later = np.empty(0, np.int64)
    if warming:
        next_rows = _likely(
            codes, times, probabilities, len(names), (stop, stop, stop + cadence.period), len(codes)
        )
        # The pairs of the next period, each as one number.
        later = codes.take(_pairs(codes, times, next_rows, stop, max_gap)) @ (len(names), 1)

    type_pairs, strengths = _group(codes, times, probabilities, np.bincount(codes), pairs, max_gap)
    sightings: list[Sighting] = []
    for place in np.argsort(-strengths, kind="stable").tolist():
        first, second, seen, count = type_pairs.item(place)
        pair = codes.item(first), codes.item(second)
        if is_wanted(named := (names[pair[0]], names[pair[1]])):
            being_learned = (
                warming
                and seen + int(np.count_nonzero(later == pair[0] * len(names) + pair[1])) >= _BEING_LEARNED
            )
            time = times.item(first)
            gap, p, q = times.item(second) - time, probabilities.item(first), probabilities.item(second)
            sightings.append(Sighting(named[0], named[1], time, gap, p, q, count, being_learned))
            if len(sightings) == _MOST_SIGHTINGS:
                break
    return sightings, repeats


@quick_kernel
def _has_pair(codes: Codes, times: Ints, probabilities: Floats, types: int, since: int, max_gap: int) -> bool:
    """Whether two likely events from `since` on are within `max_gap`, or of one type."""
    short_loops()
    seen, previous = np.zeros(types, np.bool_), -1
    for row in range(first_from(times, since), len(times)):
        if probabilities[row] >= _LIKELY:
            if seen[codes[row]] or (previous >= 0 and times[row] - times[previous] <= max_gap):
                return True
            seen[codes[row]], previous = True, row
    return False


@quick_kernel
def _likely(
    codes: Codes, times: Ints, probabilities: Floats, types: int, bounds: tuple[int, int, int], most: int
) -> Ints:
    """The rows of the likely events from the first bound up to the last.

    Types that have more than `most` of them from the middle bound on are left out.
    """
    short_loops()
    since, start, stop = bounds
    first, last = first_from(times, since), first_from(times, stop)
    counts, rows, kept = np.zeros(types, np.int64), np.empty(last - first, np.int64), 0
    for row in range(first, last):
        counts[codes[row]] += probabilities[row] >= _LIKELY and times[row] >= start
    for row in range(first, last):
        rows[kept] = row
        kept += probabilities[row] >= _LIKELY and counts[codes[row]] <= most
    return rows[:kept]


@quick_kernel
def _repeats(
    codes: Codes, times: Ints, probabilities: Floats, types: int, rows: Ints, start: int
) -> list[tuple[int, float]]:
    """For each type that repeats from `start` on, the expected number of ordered pairs of its events."""
    short_loops()
    masses, pairs, repeating = np.zeros(types), np.zeros(types), [0][:0]
    for row in rows:
        code = codes[row]
        if times[row] >= start:
            if masses[code] and not pairs[code] and len(repeating) < _MOST_TYPES:
                repeating.append(code)
            pairs[code] += 2 * probabilities[row] * masses[code]
            masses[code] += probabilities[row]
    return [(code, pairs[code]) for code in repeating]


@quick_kernel
def _pairs(codes: Codes, times: Ints, rows: Ints, start: int, max_gap: int) -> Ints:
    """Pairs of `rows`: each event from `start` on, after those just before it. The nearest comes first."""
    short_loops()
    pairs, count = np.empty((_LOOK_BACK * len(rows), 2), np.int64), 0
    for place, second in enumerate(rows):
        for earlier in range(place - 1, max(place - _LOOK_BACK, 0) - 1, -1):
            first = rows[earlier]
            if (
                times[second] >= start
                and times[second] - times[first] <= max_gap
                and codes[first] != codes[second]
            ):
                pairs[count, 0], pairs[count, 1] = first, second
                count += 1
    return pairs[:count]


@quick_kernel
def _group(
    codes: Codes, times: Ints, probabilities: Floats, commonness: Ints, pairs: Ints, max_gap: int
) -> tuple[NDArray[np.void], Floats]:
    """One `_TYPE_PAIR` for each pair of types among the pairs of rows in `pairs`, and its strength.

    A sighting is strong if its events are likely and close, and their types are rare in the window.
    """
    short_loops()
    type_pairs, strengths, used = np.zeros(len(pairs), _TYPE_PAIR), np.zeros(len(pairs)), 0
    # The pairs that end in one type form a list: the newest, and then each one's `previous`.
    newest, counted = np.full(len(commonness), -1), np.full(len(pairs), -1)
    previous = np.empty(len(pairs), np.int64)
    for first, second in pairs:
        place = newest[codes[second]]
        while place >= 0 and codes[type_pairs[place]["first"]] != codes[first]:
            place = previous[place]
        if place < 0:
            place, used = used, used + 1
            previous[place], newest[codes[second]] = newest[codes[second]], place
        pair, both = type_pairs[place], probabilities[first] * probabilities[second]
        pair["seen"] += 1
        if counted[place] != second:
            pair["count"], counted[place] = pair["count"] + both, second
        gap = max(times[second] - times[first], max_gap // 5, 1)
        strength = both / (float(commonness[codes[first]] * commonness[codes[second]]) * gap)
        if strength > strengths[place]:
            pair["first"], pair["second"], strengths[place] = first, second, strength
    return type_pairs[:used], strengths[:used]
