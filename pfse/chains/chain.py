"""A chain, its exact numbers and its occurrences.

Types that come together are one step. That step happens when all its events are real, so it is treated as one
event whose probability is the product of theirs. The chain is then an ordinary episode of such events.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple, Self, cast

import numpy as np

from pfse.arrays import Codes, Floats, Ints
from pfse.chains.links import Link
from pfse.chains.log import EventLog, first_from
from pfse.episodes.core.index import code_of
from pfse.episodes.mining import measure
from pfse.episodes.query import Query
from pfse.episodes.results import Found
from pfse.episodes.surprise.nulls import Tracks
from pfse.episodes.surprise.occurrences import find_occurrences
from pfse.events import Events
from pfse.jit import as_index, kernel, quick_kernel, short_loops
from pfse.steps import Steps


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
        return cls(link.candidate.steps, (link.max_gap,) if link.max_gap else (), link.min_probability)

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


class Occurrence(NamedTuple):
    """The time of each step, and the probability that all its events are real."""

    times: tuple[int, ...]
    probability: float

    @property
    def duration(self) -> int:
        return self.times[-1] - self.times[0]

    @property
    def gaps(self) -> list[int]:
        return [later - earlier for earlier, later in pairwise(self.times)]

    def events(self, log: EventLog, chain: Chain) -> list[tuple[str, int, float]]:
        """The type, time and probability of each of its events."""
        found = []
        for step, time in zip(chain.steps, self.times, strict=True):
            for name in step:
                row = int(log.times.searchsorted(time))
                while log.names[log.codes.item(row)] != name:
                    row += 1
                found.append((name, time, log.probabilities.item(row)))
        return found


def as_episode(
    log: EventLog, chain: Chain, start: int, min_probability: float = 0.0
) -> tuple[Events, tuple[int, ...]]:
    """The chain as an ordinary episode from `start` on, in which each step is one type with a number."""
    numbers, episode, _ = _numbered(chain.steps)
    columns = log.codes, log.times, log.probabilities
    found = _step_events(*columns, _parts(log, chain), numbers, start, float(min_probability))
    return Events.from_columns(range(max(episode) + 1), *found), episode


@lru_cache(maxsize=4096)
def _numbered(steps: Steps) -> tuple[Ints, tuple[int, ...], Codes]:
    """The number of the step that each of `_parts` is in, and the steps' numbers as a tuple and an array."""
    distinct = list(dict.fromkeys(steps))
    numbers = np.array([number for number, step in enumerate(distinct) for _ in step], np.int64)
    episode = tuple(map(distinct.index, steps))
    return numbers, episode, np.array(episode, np.int32)


def _parts(log: EventLog, chain: Chain) -> Ints:
    """The codes of the types in each distinct step, one step after another."""
    names = log.names
    return np.array([code_of(names, name) for step in dict.fromkeys(chain.steps) for name in step], np.int64)


@kernel
def _step_events(
    codes: Codes,
    times: Ints,
    probabilities: Floats,
    parts: Ints,
    numbers: Ints,
    start: int,
    min_probability: float,
) -> tuple[Codes, Ints, Floats]:
    """One event for each time from `start` on at which a step's types all have one of `min_probability`."""
    first, types, most = first_from(times, start), 0, 0
    for code in parts:
        types = max(types, code + 1)
    uses = np.zeros(types + 1, np.int64)
    for code in parts:
        uses[code] += 1
        most = max(most, uses[code])
    room = most * (len(codes) - first)
    steps, step_times, joint = np.empty(room, np.int32), np.empty(room, np.int64), np.empty(room)
    count = stop = 0
    for row in range(first, len(codes)):
        if not uses[as_index(min(codes[row], types))] or row < stop:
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
    """The chain's exact probability and expected count, over all events from `start` on."""
    found = measure_steps(*as_episode(log, chain, start), query)
    errors = found.probability_error, found.expected_count_error
    return Found(chain.steps.episode, found.probability, found.expected_count, *errors)


def measure_steps(events: Events, episode: tuple[int, ...], query: Query) -> Found:
    """`measure` for what `as_episode` gives. Most logs are certain, and then one short pass is enough."""
    if query.is_default_count:
        span = -1 if query.max_span is None else cast(int, query.max_span)
        count = _certain_count(events.codes, events.times, events.probabilities, np.array(episode), span)
        if count >= 0:
            return Found(episode, float(count >= query.min_count), float(count))
    return measure(events, [episode], query)[0]


@quick_kernel
def _certain_count(codes: Codes, times: Ints, probabilities: Floats, episode: Ints, span: int) -> int:
    """The non-overlapped count within `span`, which is no limit if negative. It is -1 if an event is unsure.

    `starts[k]` is the row of the latest start of steps 0 to k that have ended since the last occurrence, and
    before the present time. Taking each occurrence as soon as it ends leaves the most room for the others.
    """
    starts, count, row = np.full(len(episode), -1), 0, 0
    while row < len(codes):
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
    times, weights = occurrence_table(log, chain, start, max_span)
    return list(map(Occurrence, map(tuple, times.tolist()), weights.tolist())) if len(weights) else []


def occurrence_table(
    log: EventLog, chain: Chain, start: int, max_span: int | None = None
) -> tuple[Ints, Floats]:
    """`occurrences` as arrays: a row of times for each, and their probabilities."""
    numbers, _, episode = _numbered(chain.steps)
    columns = log.codes, log.times, log.probabilities
    events = _step_events(*columns, _parts(log, chain), numbers, start, float(chain.min_probability))
    if len(events[0]) < len(episode):
        return np.empty((0, len(episode)), np.int64), np.empty(0)
    span = sum(chain.max_gaps) if max_span is None else max_span
    return _occurrence_table(
        *events, log.start, episode, np.array([0, *chain.max_gaps], np.float64), float(span)
    )


@kernel
def _occurrence_table(
    steps: Codes, times: Ints, probabilities: Floats, origin: int, episode: Codes, limits: Floats, span: float
) -> tuple[Ints, Floats]:
    short_loops()
    starts, rows = np.zeros(len(episode) + 1, np.int64), np.empty(len(steps), np.int64)
    tracks = Tracks(starts, np.empty(len(steps)), np.empty(len(steps)))
    for step in range(len(episode)):
        place = starts[step]
        for row in range(len(steps)):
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
    return [median_low(gaps) for gaps in zip(*(each.gaps for each in found), strict=True)]
