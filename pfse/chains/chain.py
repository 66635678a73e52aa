"""A chain, its exact numbers and its occurrences.

Types that come together are one step. That step happens when all its events are real, so it is treated as one
event whose probability is the product of theirs. The chain is then an ordinary episode of such events.
"""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple, Self

import numpy as np

from pfse.arrays import Codes, Floats, Ints
from pfse.chains.log import EventLog
from pfse.episodes.core.index import code_of
from pfse.episodes.mining import measure
from pfse.episodes.query import Query
from pfse.episodes.results import Found
from pfse.episodes.surprise.nulls import Tracks
from pfse.episodes.surprise.occurrences import find_occurrences
from pfse.events import Events
from pfse.jit import as_index, kernel
from pfse.steps import Steps


class Chain(NamedTuple):
    """Steps, with the limits that an occurrence of them keeps to.

    `max_gaps` has the longest time between each two steps. Events below `min_probability` are left out.
    """

    steps: Steps
    max_gaps: tuple[int, ...]
    min_probability: float = 0.0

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
    distinct = list(dict.fromkeys(chain.steps))
    parts = [(code_of(log.names, name), number) for number, step in enumerate(distinct) for name in step]
    rows = slice(int(log.times.searchsorted(start)), None)
    columns = log.codes[rows], log.times[rows], log.probabilities[rows]
    found = _step_events(*columns, len(log.names), np.array(parts, np.int64), float(min_probability))
    return Events.from_columns(range(len(distinct)), *found), tuple(map(distinct.index, chain.steps))


@kernel
def _step_events(
    codes: Codes, times: Ints, probabilities: Floats, types: int, parts: Ints, min_probability: float
) -> tuple[Codes, Ints, Floats]:
    """One event for each time at which all the types of a step have an event of at least `min_probability`.

    Each row of `parts` is a type and the number of its step, in order of steps.
    """
    uses, room = np.zeros(types + 1, np.int64), 0
    for part in range(len(parts)):
        uses[parts[part, 0]] += 1
        room = max(room, len(codes) * uses[parts[part, 0]])
    steps, step_times, joint = np.empty(room, np.int32), np.empty(room, np.int64), np.empty(room)
    count = stop = 0
    for row in range(len(codes)):
        if not uses[as_index(codes[row])] or row < stop:
            continue
        stop, probability = row + 1, 1.0
        while stop < len(codes) and times[stop] == times[row]:
            stop += 1
        whole = True
        for part in range(len(parts)):
            own = row
            while own < stop and codes[own] != parts[part, 0]:
                own += 1
            whole = whole and own < stop and probabilities[own] >= min_probability
            probability *= probabilities[own] if whole else 0.0
            if part + 1 == len(parts) or parts[part + 1, 1] != parts[part, 1]:
                if whole:
                    steps[count], step_times[count], joint[count] = parts[part, 1], times[row], probability
                    count += 1
                whole, probability = True, 1.0
    return steps[:count], step_times[:count], joint[:count]


def measure_chain(log: EventLog, chain: Chain, start: int, query: Query) -> Found:
    """The chain's exact probability and expected count, over all events from `start` on."""
    events, episode = as_episode(log, chain, start)
    found = measure(events, [episode], query)[0]
    errors = found.probability_error, found.expected_count_error
    return Found(chain.steps.episode, found.probability, found.expected_count, *errors)


def occurrences(log: EventLog, chain: Chain, start: int, max_span: int | None = None) -> list[Occurrence]:
    """The chain's occurrences from `start` on that keep to its limits, and to `max_span`. None overlap."""
    events, episode = as_episode(log, chain, start, chain.min_probability)
    order = events.codes.argsort(kind="stable")
    starts = events.codes.take(order).searchsorted(np.arange(len(events.names) + 1))
    times = events.times.take(order)
    tracks = Tracks(starts, (times - log.start).astype(np.float64), events.probabilities.take(order))
    limits = np.array([0, *chain.max_gaps], np.float64)
    span = sum(chain.max_gaps) if max_span is None else max_span
    places, weights = find_occurrences(tracks, np.array(episode, np.int32), limits, float(span))
    return list(map(Occurrence, map(tuple, times.take(places).tolist()), weights.tolist()))


def least_likely(found: Sequence[Occurrence]) -> float:
    """An occurrence counts as *likely* if it is at least half as probable as the mean of these."""
    return sum(each.probability for each in found) / len(found) / 2


def typical_gaps(found: Sequence[Occurrence]) -> list[int]:
    """The median time between each two neighbouring steps."""
    return [median_low(gaps) for gaps in zip(*(each.gaps for each in found), strict=True)]
