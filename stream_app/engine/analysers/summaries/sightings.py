"""The pairs of types that were seen close together in one period, for the fleet stage to add up.

A *sighting* is two likely events of different types, at most `max_gap` apart. Types that are common in the
period are left out, as they would be seen with everything. Only the pairs that chance explains least are
kept. All this can only lower the fleet's count, so it never makes chance look like a chain.
"""

from collections.abc import Callable
from operator import itemgetter

import numpy as np

from pfse import Events
from pfse.arrays import Codes, Floats, Ints
from pfse.chains import first_from
from pfse.jit import inlined, quick_kernel, short_loops
from pfse.steps import Pair
from stream_app.model.summaries import Cadence, Sighting

#: An event needs this probability, and its type may have this many such events in a period.
_LIKELY, _RARE = 0.4, 10

#: Each event is paired with this many before it, which bounds the work in a flood.
_LOOK_BACK = 6

_MOST_SIGHTINGS, _MOST_TYPES = 24, 256

#: A source in its warm-up is taken to be learning a pair that it has this often in two periods.
_BEING_LEARNED = 3

#: A pair of types: its strength, the rows of its strongest sighting, its sightings and their expected number.
_TypePair = tuple[float, int, int, int, float]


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
    columns = codes, times, probabilities, len(names)
    pairs, repeats = _scan(*columns, (start - max_gap, start, stop), _RARE, max_gap)
    later: dict[tuple[int, int], int] = {}
    if warming and pairs:
        following, _ = _scan(*columns, (stop, stop, stop + cadence.period), len(codes), max_gap)
        later = {(codes.item(first), codes.item(second)): seen for _, first, second, seen, _ in following}
    sightings: list[Sighting] = []
    for _, first, second, seen, count in sorted(pairs, key=itemgetter(0), reverse=True):
        pair = codes.item(first), codes.item(second)
        if is_wanted(named := (names[pair[0]], names[pair[1]])):
            being_learned, time = warming and seen + later.get(pair, 0) >= _BEING_LEARNED, times.item(first)
            gap, p, q = times.item(second) - time, probabilities.item(first), probabilities.item(second)
            sightings.append(Sighting(*named, time, gap, p, q, count, being_learned))
            if len(sightings) == _MOST_SIGHTINGS:
                break
    return sightings, {names[code]: each for code, each in repeats}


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
def _scan(
    codes: Codes,
    times: Ints,
    probabilities: Floats,
    types: int,
    bounds: tuple[int, int, int],
    most: int,
    max_gap: int,
) -> tuple[list[_TypePair], list[tuple[int, float]]]:
    """The pairs and the repeats of a period. `bounds` are where to look back to, its start and its end."""
    short_loops()
    rows = _likely(codes, times, probabilities, types, bounds, most)
    pairs = _pairs(codes, times, probabilities, types, rows, bounds[1], max_gap)
    return pairs, _repeats(codes, times, probabilities, types, rows, bounds[1])


@inlined
def _likely(
    codes: Codes, times: Ints, probabilities: Floats, types: int, bounds: tuple[int, int, int], most: int
) -> Ints:
    """The rows of the likely events from the first bound up to the last.

    Types that have more than `most` of them from the middle bound on are left out.
    """
    since, start, stop = bounds
    first, last = first_from(times, since), first_from(times, stop)
    counts, rows, kept = np.zeros(types, np.int64), np.empty(last - first, np.int64), 0
    for row in range(first, last):
        counts[codes[row]] += probabilities[row] >= _LIKELY and times[row] >= start
    for row in range(first, last):
        rows[kept] = row
        kept += probabilities[row] >= _LIKELY and counts[codes[row]] <= most
    return rows[:kept]


@inlined
def _repeats(
    codes: Codes, times: Ints, probabilities: Floats, types: int, rows: Ints, start: int
) -> list[tuple[int, float]]:
    """For each type that repeats from `start` on, the expected number of ordered pairs of its events."""
    masses, pairs, repeating = np.zeros(types), np.zeros(types), [0][:0]
    for row in rows:
        code = codes[row]
        if times[row] >= start:
            if masses[code] and not pairs[code] and len(repeating) < _MOST_TYPES:
                repeating.append(code)
            pairs[code] += 2 * probabilities[row] * masses[code]
            masses[code] += probabilities[row]
    return [(code, pairs[code]) for code in repeating]


@inlined
def _pairs(
    codes: Codes, times: Ints, probabilities: Floats, types: int, rows: Ints, start: int, max_gap: int
) -> list[_TypePair]:
    """Pair each of `rows` from `start` on with those just before it, and add up each pair of types.

    A sighting is strong if its events are likely and close, and their types are rare in the window.
    """
    commonness, pairs = np.zeros(types, np.int64), [(0.0, 0, 0, 0, 0.0)][:0]
    for code in codes:
        commonness[code] += 1
    # The pairs that end in one type form a linked list. `newest` has its head and `previous` the next of each
    # pair, as a place in `pairs` plus 1, so that 0 ends the list. `counted` has the event in which a pair's
    # last sighting ended, because several that end in one event add to its expected number only once.
    newest = np.zeros(types, np.int64)
    previous, counted = np.empty(_LOOK_BACK * len(rows), np.int64), np.empty(_LOOK_BACK * len(rows), np.int64)
    for row in range(len(rows)):
        second = rows[row]
        for earlier in range(row - 1, max(row - _LOOK_BACK, 0) - 1, -1):
            first = rows[earlier]
            if (
                times[second] < start
                or times[second] - times[first] > max_gap
                or codes[first] == codes[second]
            ):
                continue
            place = newest[codes[second]] - 1
            while place >= 0 and codes[pairs[place][1]] != codes[first]:
                place = previous[place] - 1
            if place < 0:
                place = len(pairs)
                previous[place], newest[codes[second]], counted[place] = newest[codes[second]], place + 1, -1
                pairs.append((0.0, first, second, 0, 0.0))
            strongest, best_first, best_second, seen, count = pairs[place]
            both, gap = probabilities[first] * probabilities[second], times[second] - times[first]
            chance = float(commonness[codes[first]] * commonness[codes[second]]) * max(
                gap, max(max_gap // 5, 1)
            )
            if both / chance > strongest:
                strongest, best_first, best_second = both / chance, first, second
            pairs[place] = (
                strongest,
                best_first,
                best_second,
                seen + 1,
                count + both * (counted[place] != second),
            )
            counted[place] = second
    return pairs
