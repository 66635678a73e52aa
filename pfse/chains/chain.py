"""A chain, its exact numbers and its occurrences.

Types that come together are one step. That step happens when all its events are real, so it is treated as one
event whose probability is the product of theirs. The chain is then an ordinary episode of such events.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple, Self

import numpy as np

from pfse.arrays import Floats, Ints
from pfse.chains.log import EventLog
from pfse.chains.nominees import Pair
from pfse.episodes.mining import measure
from pfse.episodes.query import Query
from pfse.episodes.results import Found
from pfse.episodes.surprise.nulls import Tracks
from pfse.episodes.surprise.occurrences import find_occurrences
from pfse.events import Events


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
        return tuple(name for step in self.steps for name in step)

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
        return [
            (
                name,
                time,
                float(log.probabilities[log.rows(name)[log.times[log.rows(name)].searchsorted(time)]]),
            )
            for step, time in zip(chain.steps, self.times, strict=True)
            for name in step
        ]


def _step_events(log: EventLog, step: tuple[str, ...], start: int, floor: float) -> tuple[Ints, Floats]:
    """The times from `start` on at which all of a step's types have an event, and their joint probability."""
    rows = log.rows(step[0], floor)
    rows = rows[log.times[rows].searchsorted(start) :]
    times, probabilities = log.times[rows], log.probabilities[rows]
    for name in step[1:]:
        rows = log.rows(name, floor)
        times, mine, theirs = np.intersect1d(times, log.times[rows], assume_unique=True, return_indices=True)
        probabilities = probabilities[mine] * log.probabilities[rows[theirs]]
    return times, probabilities


def as_episode(log: EventLog, chain: Chain, start: int) -> tuple[Events, tuple[int, ...]]:
    """The events of the chain's steps from `start` on, with numbers for types, and the chain in those."""
    distinct = list(dict.fromkeys(chain.steps))
    parts = [_step_events(log, step, start, 0.0) for step in distinct]
    times, probabilities = (np.concatenate(column) for column in zip(*parts, strict=True))
    codes = np.repeat(np.arange(len(distinct), dtype=np.int32), [len(part) for part, _ in parts])
    order = times.argsort(kind="stable")
    events = Events.from_columns(range(len(distinct)), codes[order], times[order], probabilities[order])
    return events, tuple(distinct.index(step) for step in chain.steps)


def measure_chain(log: EventLog, chain: Chain, start: int, query: Query) -> Found:
    """The chain's exact probability and expected count, over all events from `start` on."""
    events, episode = as_episode(log, chain, start)
    found = measure(events, [episode], query)[0]
    errors = found.probability_error, found.expected_count_error
    return Found(chain.episode, found.probability, found.expected_count, *errors)


def occurrences(log: EventLog, chain: Chain, start: int) -> list[Occurrence]:
    """Those from `start` on that keep to the chain's reaches and floor. They do not overlap."""
    distinct = list(dict.fromkeys(chain.steps))
    parts = [_step_events(log, step, start, chain.floor) for step in distinct]
    times, probabilities = (np.concatenate(column) for column in zip(*parts, strict=True))
    starts = np.cumsum([0, *(len(part) for part, _ in parts)])
    tracks = Tracks(starts, (times - log.start).astype(np.float64), probabilities)
    episode = np.array([distinct.index(step) for step in chain.steps], np.int32)
    limits = np.array([0, *chain.reaches], np.float64)
    places, weights = find_occurrences(tracks, episode, limits, float(limits.sum()))
    return list(map(Occurrence, map(tuple, times[places].tolist()), weights.tolist()))
