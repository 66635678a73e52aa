"""The links of one period that are worth adding up over a fleet.

A link is two likely events of different types, at most `reach` apart. Types that are common in the period are
left out, as they would be linked to everything, and only the links that chance explains least are kept. All
this can only lower the fleet's count, so it never makes chance look like a chain.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from pfse import Events
from stream_app.model.acceptances import Link
from stream_app.model.summaries import Cadence, Sighting

#: An event needs this probability, and its type may have this many such events in a period.
_LIKELY, _RARE = 0.4, 10

#: Each event is paired with this many before it, which bounds the work in a flood.
_LOOK_BACK = 6

_MOST_SIGHTINGS, _MOST_TYPES = 24, 256

#: A source in its warm-up is taken to be learning a link that it has this often in two periods.
_HABIT = 3

#: The type, time and probability of an event.
_Event = tuple[str, int, float]


def sightings_in(
    events: Events, start: int, cadence: Cadence, warming: bool, is_wanted: Callable[[Link], bool]
) -> tuple[list[Sighting], dict[str, float]]:
    """The sightings that end in the period from `start`, and each type's repeats in it."""
    stop, reach = start + cadence.period, cadence.reach
    likely = _likely(events, start - reach, stop)
    counts = Counter(name for name, time, _ in likely if time >= start)
    rare = [event for event in likely if counts[event[0]] <= _RARE]
    masses: dict[str, float] = {}
    repeats: dict[str, float] = {}
    for name, time, probability in rare:
        if time >= start:
            if name in masses and (name in repeats or len(repeats) < _MOST_TYPES):
                repeats[name] = repeats.get(name, 0.0) + 2 * probability * masses[name]
            masses[name] = masses.get(name, 0.0) + probability
    found: dict[Link, list[tuple[_Event, _Event]]] = {}
    for pair in _pairs(rare, start, reach):
        found.setdefault((pair[0][0], pair[1][0]), []).append(pair)
    if not found:
        return [], repeats
    commonness: dict[str, int] = dict(zip(events.names, np.bincount(events.codes).tolist(), strict=False))

    def strength(pair: tuple[_Event, _Event]) -> float:
        (first, time, p), (second, then, q) = pair
        return p * q / (commonness[first] * commonness[second] * max(then - time, reach // 5, 1))

    best = (max(pairs, key=strength) for link, pairs in found.items() if is_wanted(link))
    later = Counter[Link]()
    if warming:
        later.update(
            (a[0], b[0]) for a, b in _pairs(_likely(events, stop, stop + cadence.period), stop, reach)
        )
    sightings = []
    for (first, time, p), (second, then, q) in heapq.nlargest(_MOST_SIGHTINGS, best, key=strength):
        pairs = found[first, second]
        count = sum({b[1]: a[2] * b[2] for a, b in reversed(pairs)}.values())
        habitual = warming and len(pairs) + later[first, second] >= _HABIT
        sightings.append(Sighting(first, second, time, then - time, p, q, count, habitual))
    return sightings, repeats


def _likely(events: Events, start: int, stop: int) -> list[_Event]:
    rows = slice(*events.times.searchsorted((start, stop)))
    kept = events.probabilities[rows] >= _LIKELY
    names = map(events.names.__getitem__, events.codes[rows][kept].tolist())
    return list(
        zip(names, events.times[rows][kept].tolist(), events.probabilities[rows][kept].tolist(), strict=True)
    )


def _pairs(events: list[_Event], start: int, reach: int) -> Iterator[tuple[_Event, _Event]]:
    """Each event from `start` on with those just before it, the nearest first."""
    for place, second in enumerate(events):
        if second[1] >= start:
            for first in events[max(place - _LOOK_BACK, 0) : place][::-1]:
                if second[1] - first[1] > reach:
                    break
                if first[0] != second[0]:
                    yield first, second
