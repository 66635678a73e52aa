"""A plant's sensor feed with known faults, made to be hard on whatever alerts on it.

Each source has:
- noise: about one event a second, Zipf over the 100 types in the source's own order, uniform probabilities;
- bursts, in which all its noise is 3 to 10 times as dense;
- chatter, in which one type repeats about once a second. Two types may chatter at once;
- two routine chains from the start, of any types;
- faults: chains of 3 to 5 steps outside its ten commonest types, about once a minute for an hour.

A chain's steps have probability 0.8 to 1 and are 0.2 to 1.8 s apart, and some have a faint false reading just
before them. Chains may share types. Times are whole milliseconds, held as nanoseconds since the epoch.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pfse.arrays import Floats, Ints
from pfse.synthetic.feed import HOUR, START, Cycle, Fault, Feed

_AREAS = "bearing casing coolant filter gearbox inlet motor outlet seal valve"
_READINGS = (
    "current_high current_low flow_high flow_low pressure_high pressure_low "
    "temperature_high temperature_low vibration_high vibration_spike"
)
_MACHINES = ("pump", "compressor", "turbine", "boiler", "mixer", "chiller")

#: Each type's attributes, as rows of a dimension table.
ATTRIBUTES = {
    f"{area}_{reading}": {"area": area, "sensor": reading.partition("_")[0]}
    for area in _AREAS.split()
    for reading in _READINGS.split()
}
TYPES = tuple(ATTRIBUTES)

_ZIPF = 1 / np.arange(1, len(TYPES) + 1)
_ZIPF /= _ZIPF.sum()
_COMMONEST = 10


def generate(seed: int, sources: int = 6, hours: int = 6, start: int = START, faults: bool = True) -> Feed:
    """The whole feed at once. See `hourly`."""
    parts = list(hourly(seed, sources, hours, start, faults))
    return replace(
        parts[0],
        source=np.concatenate([part.source for part in parts]),
        type=np.concatenate([part.type for part in parts]),
        time=np.concatenate([part.time for part in parts]),
        probability=np.concatenate([part.probability for part in parts]),
        faults=tuple(fault for part in parts for fault in part.faults),
    )


def hourly(
    seed: int, sources: int = 6, hours: int = 6, start: int = START, faults: bool = True
) -> Iterator[Feed]:
    """The feed an hour at a time, each part with the faults that start in it.

    Faults start after the second hour and end two hours before the feed does, so fewer than five hours have
    none. A source has one for every six hours, and every third source has one more.
    """

    def fault_starts(index: int, random: np.random.Generator) -> Iterator[float]:
        count = max(1, hours // 6) + (index % 3 == 2) if faults and hours >= 5 else 0
        return iter(sorted(7200 + random.random() * (hours - 5) * 3600 for _ in range(count)))

    return itertools.islice(_hours(seed, sources, start, fault_starts), hours)


def endless(seed: int, sources: int = 6, start: int = START) -> Iterator[Feed]:
    """A feed that never ends, an hour at a time. From minute 65 on, sources take turns to have a fault."""

    def fault_starts(index: int, _: np.random.Generator) -> Iterator[float]:
        return itertools.count(65 * 60 + index * 4 * 3600 / sources, 4 * 3600)

    return _hours(seed, sources, start, fault_starts)


class _SourceEvents(NamedTuple):
    """Events of one source, with times in seconds from the start of the feed."""

    types: Ints
    seconds: Floats
    probabilities: Floats


class _PlantSource:
    """One machine. Its faults have their own random stream, so leaving them out changes nothing else."""

    def __init__(self, seed: int, index: int) -> None:
        self.name = f"{_MACHINES[index % len(_MACHINES)]}-{index + 1}"
        self.random = np.random.default_rng([seed, index, 0])
        self.fault_random = np.random.default_rng([seed, index, 1])
        self.by_rank = self.random.permutation(len(TYPES))
        self.routines = [
            (self.random.choice(len(TYPES), self.random.integers(3, 5), False), self.random.uniform(45, 150))
            for _ in range(2)
        ]

    def background(self, begin: float) -> Iterator[_SourceEvents]:
        """What begins in the hour from `begin`, faults aside."""
        random = self.random
        yield self._noise(begin, 3600, 1)
        for _ in range(random.poisson(1)):
            yield self._noise(begin + random.uniform(0, 3600), random.uniform(20, 120), random.uniform(2, 9))
        for _ in range(random.poisson(2)):
            rows = self._noise(
                begin + random.uniform(0, 3600), random.uniform(30, 300), random.uniform(0.5, 2)
            )
            yield rows._replace(types=np.full_like(rows.types, random.integers(len(TYPES))))
        for steps, period in self.routines:
            yield _chain(random, steps, begin, period)

    def fault(self, begin: float) -> tuple[Ints, _SourceEvents]:
        steps = self.fault_random.choice(self.by_rank[_COMMONEST:], self.fault_random.integers(3, 6), False)
        return steps, _chain(self.fault_random, steps, begin, 60)

    def _noise(self, begin: float, length: float, rate: float) -> _SourceEvents:
        count = self.random.poisson(length * rate)
        return _SourceEvents(
            self.random.choice(self.by_rank, count, p=_ZIPF),
            begin + self.random.uniform(0, length, count),
            self.random.uniform(0.001, 1, count),
        )


def _chain(random: np.random.Generator, steps: Ints, begin: float, period: float) -> _SourceEvents:
    """An hour of a chain: one occurrence at a random moment of each period."""
    count = round(3600 / period)
    starts = begin + (np.arange(count) + random.random(count)) * 3600 / count
    gaps = random.uniform(0.2, 1.8, (count, len(steps)))
    gaps[:, 0] = 0
    seconds = (starts[:, None] + gaps.cumsum(axis=1)).ravel()
    types = np.tile(steps, count)
    echoed = np.flatnonzero(random.random(len(types)) < 0.3)
    return _SourceEvents(
        np.concatenate([types, types[echoed]]),
        np.concatenate([seconds, np.maximum(0, seconds[echoed] - random.uniform(0.02, 0.5, len(echoed)))]),
        np.concatenate([random.uniform(0.8, 1, len(types)), random.uniform(0.02, 0.2, len(echoed))]),
    )


def _names(steps: Ints) -> tuple[str, ...]:
    return tuple(TYPES[step] for step in steps)


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1000) * 10**6


def _hours(
    seed: int, count: int, start: int, fault_starts: Callable[[int, np.random.Generator], Iterator[float]]
) -> Iterator[Feed]:
    sources = [_PlantSource(seed, index) for index in range(count)]
    names = tuple(source.name for source in sources)
    routines = tuple(
        Cycle(source.name, _names(steps), _nanoseconds(period))
        for source in sources
        for steps, period in source.routines
    )
    schedules = [fault_starts(index, source.fault_random) for index, source in enumerate(sources)]
    due = [next(schedule, np.inf) for schedule in schedules]
    # What began in one hour and runs on into the next.
    owner, rest = np.empty(0, np.int32), _SourceEvents(np.empty(0, np.int64), np.empty(0), np.empty(0))
    for begin in itertools.count(0, 3600):
        owners, parts, faults = [owner], [rest], []
        for index, source in enumerate(sources):
            new = list(source.background(begin))
            while due[index] < begin + 3600:
                steps, rows = source.fault(due[index])
                new.append(rows)
                first = start + _nanoseconds(due[index])
                faults.append(Fault(source.name, _names(steps), first, first + HOUR))
                due[index] = next(schedules[index], np.inf)
            parts += new
            owners.append(np.full(sum(len(rows.types) for rows in new), index, np.int32))
        owner, rest = np.concatenate(owners), _SourceEvents(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.argsort(rest.seconds, kind="stable")
        now, later = np.split(order, [np.count_nonzero(rest.seconds < begin + 3600)])
        yield Feed(
            names,
            TYPES,
            owner[now],
            rest.types[now].astype(np.int32),
            start + (rest.seconds[now] * 1000).astype(np.int64) * 10**6,
            rest.probabilities[now].round(3),
            tuple(faults),
            routines,
        )
        owner, rest = (
            owner[later],
            _SourceEvents(rest.types[later], rest.seconds[later], rest.probabilities[later]),
        )
