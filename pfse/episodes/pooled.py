"""Mining over several sources at once, for chains that are too rare on any one of them.

An occurrence never crosses from one source to another, and an episode's count is the sum of its counts on
each. The sources' indexes are joined end to end, so that no event's reach passes the end of its source. The
ordinary search then counts exactly that sum: with A → B possible once on each of two sources, at 0.5 and 0.8,
Pr(count ≥ 2) = 0.4.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pfse.arrays import Floats
from pfse.episodes.core.index import EventIndex, encode, index_events
from pfse.episodes.core.workspace import EXPECTED_COUNT
from pfse.episodes.counts import tabulate
from pfse.episodes.mining import search_index
from pfse.episodes.query import Frequency, Progress, Query, Span, span_in_ticks
from pfse.episodes.results import Episode, Result
from pfse.episodes.surprise import Surprise, surprise
from pfse.events import Events, possible

#: For the significance test, sources lie this many spans apart. It moves steps by up to ten.
_SPANS_APART = 30


class Spread(NamedTuple):
    """On how many sources an episode can occur, and the one that has the largest share of its count."""

    sources: int
    largest_source: Any
    largest_share: float


class Pool:
    """The events of several sources, by name. `max_span` is as in `pfse.mine`."""

    def __init__(self, sources: Mapping[Any, Events], max_span: Span = None) -> None:
        if not isinstance(sources, Mapping) or not all(isinstance(e, Events) for e in sources.values()):
            raise TypeError("sources must map each source's name to its pfse.Events")
        filled = {name: events for name, each in sources.items() if len(events := possible(each))}
        try:
            names = sorted({name for events in filled.values() for name in events.names})
        except TypeError:
            raise ValueError("the types of all sources must be of one kind that can be sorted") from None
        code = {name: position for position, name in enumerate(names)}
        self._sources: dict[Any, tuple[Events, EventIndex]] = {}
        for name, events in filled.items():
            self._sources[name] = events, index_events(events, Query(max_span=max_span).max_span)
        codes = [np.array([code[name] for name in e.names], np.int32)[e.codes] for e in filled.values()]
        times, self._span = _end_to_end(list(filled.values()), max_span)
        self._events = Events.from_columns(
            names,
            np.concatenate([np.empty(0, np.int32), *codes]),
            times,
            np.concatenate([np.empty(0), *(events.probabilities for events in filled.values())]),
        )
        self._index = _join(self._events, [index for _, index in self._sources.values()])

    def search(self, query: Query, threads: int = 1, progress: Progress | None = None) -> Result:
        """The episodes whose pooled count is frequent. The pool's `max_span` holds, and not the query's."""
        if query.method != "optimized":
            raise ValueError(f"only the optimized method pools sources, not {query.method}")
        return search_index(self._index, self._events, replace(query, max_span=None), threads, progress)

    def surprise(self, episodes: Sequence[Episode], counts: Sequence[float] | None = None) -> list[Surprise]:
        """How far each pooled count is beyond chance, which is judged on each source's own rates.

        `counts` are the expected counts that a search gave. Without them, the non-overlapped ones are used.
        """
        if counts is None:
            counts = _expected_counts(self._index, self._events, episodes, "non-overlapped").tolist()
        return surprise(self._events, episodes, self._span, counts)

    def spread(self, episodes: Sequence[Episode], frequency: Frequency = "non-overlapped") -> list[Spread]:
        """Tells a chain of the whole fleet from that of one noisy source."""
        if not episodes:
            return []
        steps, bounds = encode(self._events.names, episodes)
        sources, largest = np.zeros(len(episodes), np.int64), np.zeros(len(episodes), np.int64)
        total, most, start = np.zeros(len(episodes)), np.zeros(len(episodes)), 0
        for number, (events, index) in enumerate(self._sources.values()):
            present = np.zeros(len(self._events.names) + 1, np.bool_)
            present[self._events.codes[start : start + len(events)]] = True
            start += len(events)
            rows = np.flatnonzero(np.logical_and.reduceat(present[steps], bounds[:-1]))
            counts = _expected_counts(index, events, [episodes[row] for row in rows.tolist()], frequency)
            sources[rows] += counts > 0
            total[rows] += counts
            largest[rows[counts > most[rows]]] = number
            most[rows] = np.maximum(most[rows], counts)
        names = list(self._sources)
        return [
            Spread(count, names[number], top / whole) if count else Spread(0, None, 0.0)
            for count, number, top, whole in zip(
                sources.tolist(), largest.tolist(), most.tolist(), total.tolist(), strict=True
            )
        ]


def _expected_counts(
    index: EventIndex, events: Events, episodes: Sequence[Episode], frequency: Frequency
) -> Floats:
    if not episodes:
        return np.empty(0)
    return tabulate(index, events, episodes, Query(min_count=1, frequency=frequency))[:, EXPECTED_COUNT]


def _join(events: Events, parts: Sequence[EventIndex]) -> EventIndex:
    """The index of `events`, in which what follows each event is what follows it on its own source."""
    in_order = Events.from_columns(events.names, events.codes, np.arange(len(events)), events.probabilities)
    whole, start = index_events(in_order, None), 0
    for part in parts:
        rows = slice(start, start + len(part.codes))
        whole.after[rows], whole.reach[rows] = part.after + start, part.reach + start
        start = rows.stop
    return whole


def _end_to_end(sources: Sequence[Events], max_span: Span) -> tuple[Floats, float | None]:
    """The sources' times on one axis, each well after the one before, and `max_span` in its unit."""
    elapsed, span = [], None
    for events in sources:
        times, tick = events.times - events.times[0], 1.0
        if times.dtype.kind == "m":
            tick = float(np.ones(1, times.dtype)[0] / np.timedelta64(1, "s"))
        elapsed.append(times.astype(np.float64) * tick)
        if (ticks := span_in_ticks(events, max_span)) is not None and ticks != math.inf:
            span = max(span or 0.0, ticks * tick)
    apart = (_SPANS_APART * span if span else max((times[-1] for times in elapsed), default=0.0)) or 1.0
    starts = np.cumsum([0.0, *(times[-1] + apart for times in elapsed)])
    shifted = (times + start for times, start in zip(elapsed, starts, strict=False))
    return np.concatenate([np.empty(0), *shifted]), span
