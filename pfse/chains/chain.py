"""A chain, its exact numbers and its occurrences.

Types that come together are one step. That step happens when all its events are real, so it is treated as one
event whose probability is the product of theirs. The chain is then an ordinary episode of such events.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from operator import sub
from statistics import median_low
from typing import Any, NamedTuple, Self, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Codes, Floats, Ints
from pfse.chains.links import Link
from pfse.chains.log import EventLog, first_from
from pfse.episodes.mining import measure
from pfse.episodes.query import Query
from pfse.episodes.results import Found
from pfse.episodes.surprise.nulls import Tracks
from pfse.episodes.surprise.occurrences import find_occurrences
from pfse.events import Events, take
from pfse.jit import as_index, kernel, quick_kernel, short_loops
from pfse.steps import Steps

#: A log of up to this many events caches those of each chain.
_SMALL_LOG = 16_384


class Chain(NamedTuple):
    """Steps, with the limits that an occurrence of them keeps to.

    `max_gaps` has the longest time between each two steps. Events below `min_probability` are left out.
    """

    steps: Steps
    max_gaps: tuple[int, ...]
    min_probability: float = 0.0

    @classmethod
    def of(cls, link: Link) -> Self:
        """A link as a chain of its two types."""
        return cls(link.steps, (link.max_gap,) if link.max_gap else (), link.min_probability)

    def without(self, name: str) -> Self:
        """The chain that is left when a type is taken out."""
        steps, max_gaps, max_gap = [], [], 0
        for step, gap in zip(self.steps, (0, *self.max_gaps), strict=True):
            max_gap += gap
            if rest := tuple(other for other in step if other != name):
                steps.append(rest)
                max_gaps.append(max_gap)
                max_gap = 0
        return self._replace(steps=Steps(steps), max_gaps=tuple(max_gaps[1:]))


class Occurrence(msgspec.Struct, frozen=True, gc=False):
    """The time of each step, and the probability that all its events are real."""

    times: tuple[int, ...]
    probability: float

    @property
    def duration(self) -> int:
        return self.times[-1] - self.times[0]

    @property
    def gaps(self) -> list[int]:
        return list(map(sub, self.times[1:], self.times))

    def events(self, log: EventLog, chain: Chain) -> list[tuple[str, int, float]]:
        """The type, time and probability of each of its events."""
        found, times = [], log.times.data
        for step, time in zip(chain.steps, self.times, strict=True):
            for name in step:
                row = bisect_left(times, time)
                while log.names[log.codes.item(row)] != name:
                    row += 1
                found.append((name, time, log.probabilities.item(row)))
        return found


def as_episode(log: EventLog, steps: Steps, min_probability: float = 0.0) -> tuple[Events, tuple[int, ...]]:
    """A chain as an ordinary episode, in which each step is one type with a number.

    A small log caches the result, since a review asks several questions about each chain.
    """
    key = steps, float(min_probability if min_probability and log.lowest < min_probability else 0)
    if (known := log.episodes.get(key)) is None:
        numbered = _numbered(steps)
        parts = np.fromiter(map(log.code, numbered.types), np.int64, len(numbered.types))
        found = _step_events(log.codes, log.times, log.probabilities, parts, numbered.parts, key[1])
        known = Events.from_columns(numbered.names, *found), numbered.episode
        if len(log.times) <= _SMALL_LOG:
            log.episodes[key] = known
    return known


class _Numbered(msgspec.Struct, frozen=True):
    """A chain with a number for each of its distinct steps. `names` is the range of those numbers.

    For A + C → B, `episode` is (0, 1). `types` is (A, C, B), and `parts` gives the step of each: 0, 0, 1.
    """

    names: range
    episode: tuple[int, ...]
    types: tuple[str, ...]
    parts: Ints


@lru_cache(maxsize=4096)
def _numbered(steps: Steps) -> _Numbered:
    distinct = list(dict.fromkeys(steps))
    parts = np.array([number for number, step in enumerate(distinct) for _ in step], np.int64)
    return _Numbered(range(len(distinct)), tuple(map(distinct.index, steps)), Steps(distinct).episode, parts)


@lru_cache(maxsize=4096)
def _as_array(numbers: tuple[int, ...], dtype: type) -> NDArray[Any]:
    """An array of these numbers. It is shared between callers, so it must not be changed."""
    return np.array(numbers, dtype)


@kernel
def _step_events(
    codes: Codes,
    times: Ints,
    probabilities: Floats,
    parts: Ints,
    numbers: Ints,
    min_probability: float,
) -> tuple[Codes, Ints, Floats]:
    """One event for each time at which a step's types all have one of `min_probability`."""
    short_loops()
    types, most, used = 0, 0, 0
    for code in parts:
        types = max(types, code + 1)
    uses = np.zeros(types + 1, np.int64)
    for code in parts:
        uses[code] += 1
        most = max(most, uses[code])
    rows = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        rows[as_index(used)] = row
        used += uses[as_index(min(codes[row], types))] > 0
    room = most * used
    steps, step_times, joint = np.empty(room, np.int32), np.empty(room, np.int64), np.empty(room)
    count = stop = 0
    for row in rows[:used]:
        if row < stop:
            continue
        stop, probability = row + 1, 1.0
        while stop < len(codes) and times[stop] == times[row]:
            stop += 1
        whole = True
        for part in range(len(parts)):
            own = row
            while own < stop and codes[own] != parts[part]:
                own += 1
            whole = whole and own < stop and probabilities[own] >= min_probability
            probability *= probabilities[own] if whole else 0.0
            if part + 1 == len(parts) or numbers[part + 1] != numbers[part]:
                if whole:
                    steps[count], step_times[count], joint[count] = numbers[part], times[row], probability
                    count += 1
                whole, probability = True, 1.0
    return steps[:count], step_times[:count], joint[:count]


def measure_chain(log: EventLog, chain: Chain, start: int, query: Query) -> Found:
    """The chain's exact probability and expected count, from `start` up to the end of the log."""
    found = measure_steps(*as_episode(log, chain.steps), query, start, log.end)
    found.episode = chain.steps.episode
    return found


def measure_steps(events: Events, episode: tuple[int, ...], query: Query, start: int, end: int) -> Found:
    """`measure` for those in [start, end) of the events that `as_episode` gives.

    Most logs are certain, and then one short pass is enough.
    """
    times = events.times
    if query.is_default_count:
        span = -1 if query.max_span is None else cast(int, query.max_span)
        steps = _as_array(episode, np.int32)
        if (count := _certain_count(events.codes, times, events.probabilities, steps, span, start, end)) >= 0:
            return Found(episode, float(count >= query.min_count), float(count))
    within = take(events, slice(bisect_left(times.data, start), bisect_left(times.data, end)))
    return measure(within, [episode], query)[0]


@quick_kernel
def _certain_count(
    codes: Codes, times: Ints, probabilities: Floats, episode: Codes, span: int, start: int, end: int
) -> int:
    """The non-overlapped count within `span`, which is no limit if negative. It is -1 if an event is unsure.

    `starts[k]` is the row of the latest start of steps 0 to k that have ended since the last occurrence, and
    before the present time. Taking each occurrence as soon as it ends leaves the most room for the others.
    """
    short_loops()
    starts, count, row = np.full(len(episode), -1), 0, first_from(times, start)
    while row < len(codes) and times[row] < end:
        first = row
        while row < len(codes) and times[row] == times[first]:
            if probabilities[row] != 1.0:
                return -1
            row += 1
        for step in range(len(episode) - 1, -1, -1):
            for own in range(first, row):
                if codes[own] == episode[step]:
                    starts[step] = starts[step - 1] if step else first
        if starts[-1] >= 0 and (span < 0 or times[first] - times[starts[-1]] <= span):
            count += 1
            starts[:] = -1
        starts[-1] = -1
    return count


def occurrences(log: EventLog, chain: Chain, start: int, max_span: int | None = None) -> list[Occurrence]:
    """The chain's occurrences from `start` on that keep to its limits, and to `max_span`. None overlap."""
    return as_occurrences(*occurrence_table(log, chain, start, max_span))


def as_occurrences(times: Ints, probabilities: Floats) -> list[Occurrence]:
    """The rows of an `occurrence_table`."""
    if not len(times):
        return []
    return list(map(Occurrence, zip(*times.T.tolist(), strict=True), probabilities.tolist()))


def occurrence_table(
    log: EventLog, chain: Chain, start: int, max_span: int | None = None
) -> tuple[Ints, Floats]:
    """`occurrences` as arrays: a row of times for each, and their probabilities."""
    events, episode = as_episode(log, chain.steps, chain.min_probability)
    if len(events.times) - (first := bisect_left(events.times.data, start)) < len(episode):
        return np.empty((0, len(episode)), np.int64), np.empty(0)
    span = sum(chain.max_gaps) if max_span is None else max_span
    steps, limits = _as_array(episode, np.int32), _as_array((0, *chain.max_gaps), np.float64)
    return _occurrence_table(
        events.codes, events.times, events.probabilities, first, log.start, steps, limits, float(span)
    )


@kernel
def _occurrence_table(
    steps: Codes,
    times: Ints,
    probabilities: Floats,
    first: int,
    origin: int,
    episode: Codes,
    limits: Floats,
    span: float,
) -> tuple[Ints, Floats]:
    short_loops()
    starts, rows = np.zeros(len(episode) + 1, np.int64), np.empty(len(steps), np.int64)
    tracks = Tracks(starts, np.empty(len(steps)), np.empty(len(steps)))
    for step in range(len(episode)):
        place = starts[step]
        for row in range(first, len(steps)):
            if steps[row] == step:
                rows[place], tracks.times[place] = row, times[row] - origin
                tracks.probabilities[place] = probabilities[row]
                place += 1
        starts[step + 1] = place
    table, weights = find_occurrences(tracks, episode, limits, span)
    for row in range(len(table)):
        for step in range(len(episode)):
            table[row, step] = times[rows[table[row, step]]]
    return table, weights


def least_likely(found: Sequence[Occurrence]) -> float:
    """An occurrence counts as *likely* if it is at least half as probable as the mean of these."""
    return sum(each.probability for each in found) / len(found) / 2


def typical_gaps(found: Sequence[Occurrence]) -> list[int]:
    """The median time between each two neighbouring steps."""
    steps = zip(*[each.times for each in found], strict=True)
    return [median_low(map(sub, later, earlier)) for earlier, later in pairwise(steps)]
