"""A chain, its exact numbers and its occurrences.

Types that come together are one step. That step happens when all its events are real, so it is treated as one
event whose probability is the product of theirs. The chain is then an ordinary episode of such events.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple, Self

import numpy as np

from pfse.arrays import Codes, Floats, Ints
from pfse.chains.log import EventLog
from pfse.chains.nominees import Pair
from pfse.episodes.core.index import code_of
from pfse.episodes.mining import measure
from pfse.episodes.query import Query
from pfse.episodes.results import Found
from pfse.episodes.surprise.nulls import Tracks
from pfse.episodes.surprise.occurrences import find_occurrences
from pfse.events import Events
from pfse.jit import as_index, kernel


class Chain(NamedTuple):
    """Each step is the types that share a timestamp: `(("A", "C"), ("B",))` is A + C → B.

    An occurrence keeps to `reaches`, the longest gap between each two steps, and has no event with a
    probability below `floor`.
    """

    steps: tuple[tuple[str, ...], ...]
    reaches: tuple[int, ...]
    floor: float = 0.0

    @classmethod
    def of(cls, episode: Sequence[str], reach: int) -> Self:
        """A chain with no ties and the same reach for each gap."""
        return cls(tuple((name,) for name in episode), (reach,) * (len(episode) - 1))

    @property
    def episode(self) -> tuple[str, ...]:
        return sum(self.steps, ())

    @property
    def together(self) -> tuple[tuple[str, ...], ...]:
        return tuple(step for step in self.steps if len(step) > 1)

    def pairs(self) -> Iterator[Pair]:
        """Each two different types, in their order in the chain. Tied ones come in both orders."""
        yield from (pair for pair in combinations(self.episode, 2) if pair[0] != pair[1])
        for step in self.together:
            yield from combinations(step[::-1], 2)

    def without(self, name: str) -> Self:
        """The chain that is left when a type is taken out."""
        steps, reaches, reach = [], [], 0
        for step, gap in zip(self.steps, (0, *self.reaches), strict=True):
            reach += gap
            if rest := tuple(other for other in step if other != name):
                steps.append(rest)
                reaches.append(reach)
                reach = 0
        return self._replace(steps=tuple(steps), reaches=tuple(reaches[1:]))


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


def as_episode(log: EventLog, chain: Chain, start: int, floor: float = 0.0) -> tuple[Events, tuple[int, ...]]:
    """The events of the chain's steps from `start` on, with numbers for types, and the chain in those."""
    distinct = list(dict.fromkeys(chain.steps))
    parts = [(code_of(log.names, name), number) for number, step in enumerate(distinct) for name in step]
    rows = slice(int(log.times.searchsorted(start)), None)
    columns = log.codes[rows], log.times[rows], log.probabilities[rows]
    found = _step_events(*columns, len(log.names), np.array(parts, np.int64), float(floor))
    return Events.from_columns(range(len(distinct)), *found), tuple(map(distinct.index, chain.steps))


@kernel
def _step_events(
    codes: Codes, times: Ints, probabilities: Floats, types: int, parts: Ints, floor: float
) -> tuple[Codes, Ints, Floats]:
    """An event for each time at which all of a step's types have one of at least the probability `floor`.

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
            whole = whole and own < stop and probabilities[own] >= floor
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
    return Found(chain.episode, found.probability, found.expected_count, *errors)


def occurrences(log: EventLog, chain: Chain, start: int) -> list[Occurrence]:
    """Those from `start` on that keep to the chain's reaches and floor. They do not overlap."""
    events, episode = as_episode(log, chain, start, chain.floor)
    order = events.codes.argsort(kind="stable")
    starts = events.codes.take(order).searchsorted(np.arange(len(events.names) + 1))
    times = events.times.take(order)
    tracks = Tracks(starts, (times - log.start).astype(np.float64), events.probabilities.take(order))
    limits = np.array([0, *chain.reaches], np.float64)
    places, weights = find_occurrences(tracks, np.array(episode, np.int32), limits, float(sum(chain.reaches)))
    return list(map(Occurrence, map(tuple, times.take(places).tolist()), weights.tolist()))
