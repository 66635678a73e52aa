"""Seeded plans: journeys with the shares of Han, Yang and Kim (1999), and a workshop's jobs as a feed."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from pfse.plans import Dimension
from pfse.synthetic.feed import HOUR, SECOND, START, Feed

T = TypeVar("T")

#: The paper's Table 5, with the shape that it leaves unstated and the three that it names as exceptions.
#: H stands for one to three large airports.
_SHAPES = {"SHS": 0.2, "LH": 0.25, "HS": 0.09, "SH": 0.445, "SS": 0.005, "SSL": 0.005, "LSL": 0.005}

#: How far a flight goes, by whether both its airports are large (Example 3.2).
_REACH = {
    False: {"state": 0.6, "region": 0.18, "country": 0.22},
    True: {"state": 0.2, "region": 0.1, "country": 0.7},
}


class _Airport(NamedTuple):
    code: str
    size: str
    state: str
    region: str

    def reach(self, other: "_Airport") -> str:
        return (
            "state" if self.state == other.state else "region" if self.region == other.region else "country"
        )


_AIRPORTS = [
    _Airport(f"{region[0]}{state}{size}{number}", size, f"{region[0]}{state}", region)
    for region in ("North", "East", "South", "West", "Central")
    for state in range(1, 5)
    for size, count in (("L", 2), ("S", 5))
    for number in range(1, count + 1)
]


def journeys(seed: int, count: int) -> tuple[list[list[str]], Dimension]:
    """`count` journeys and their airports, with the paper's shares as nearly as whole numbers allow."""
    chance = random.Random(seed)
    shapes = [shape.replace("H", "L" * chance.randint(1, 3)) for shape in _deal(chance, _SHAPES, count)]
    legs = [pair == ("L", "L") for shape in shapes for pair in itertools.pairwise(shape)]
    reaches = {large: _deal(chance, shares, legs.count(large)) for large, shares in _REACH.items()}
    onward: dict[tuple[_Airport, str, str], list[_Airport]] = {}
    for here, there in itertools.permutations(_AIRPORTS, 2):
        onward.setdefault((here, there.size, here.reach(there)), []).append(there)
    by_size = {size: [airport for airport in _AIRPORTS if airport.size == size] for size in "SL"}
    plans = []
    for shape in shapes:
        stops = [chance.choice(by_size[shape[0]])]
        for size in shape[1:]:
            reach = reaches[stops[-1].size == size == "L"].pop()
            stops.append(chance.choice(onward[stops[-1], size, reach]))
        plans.append([stop.code for stop in stops])
    return plans, Dimension(dict(zip(_Airport._fields, zip(*_AIRPORTS, strict=True), strict=True)))


def _deal(chance: random.Random, shares: Mapping[T, float], count: int) -> list[T]:
    """`count` values in random order, each with its share."""
    bounds = [0, *(round(count * total) for total in itertools.accumulate(shares.values()))]
    spans = zip(shares, itertools.pairwise(bounds), strict=True)
    deck = [value for value, (low, high) in spans for _ in range(low, high)]
    chance.shuffle(deck)
    return deck


_BAYS = range(1, 13)
_KINDS = ("load", "weld", "inspect", "unload")

#: The workshop's dimension table. Each of its twelve bays has a station of each kind.
STATIONS: dict[str, Sequence[str]] = {
    "station": [f"{kind}_{bay}" for kind in _KINDS for bay in _BAYS],
    "kind": [kind for kind in _KINDS for _ in _BAYS],
    "bay": [f"bay {bay}" for _ in _KINDS for bay in _BAYS],
}


def workshop(seed: int, start: int = START) -> Iterator[Feed]:
    """A robot cell's jobs without end, an hour at a time: by kind, `load-weld+-[inspect]-unload`.

    A job comes every 45 s and lasts under 10 s. Its first weld is mostly in the bay where it was loaded, and
    the other steps are in any bay, so its chain is frequent by kind and not by station. Faint false
    readings fall in between.
    """
    chance = random.Random(seed)
    for begin in itertools.count(start, HOUR):
        rows = [
            (chance.uniform(0, 3599), chance.randrange(len(STATIONS["station"])), chance.uniform(0.01, 0.3))
            for _ in range(120)
        ]
        for due in range(0, 3600, 45):
            kinds = ["load", *["weld"] * chance.randint(1, 3), *["inspect"] * chance.randint(0, 1), "unload"]
            bays = [chance.randrange(len(_BAYS)) for _ in kinds]
            if chance.random() < 0.85:
                bays[1] = bays[0]
            second = due + chance.uniform(0, 4)
            for kind, bay in zip(kinds, bays, strict=True):
                rows.append((second, _KINDS.index(kind) * len(_BAYS) + bay, chance.uniform(0.85, 1)))
                second += chance.uniform(0.5, 1.8)
        seconds, types, probabilities = np.array(sorted(rows)).T
        yield Feed(
            sources=("robot-cell",),
            types=tuple(STATIONS["station"]),
            source=np.zeros(len(rows), np.int32),
            type=types.astype(np.int32),
            time=begin + (seconds * 1000).astype(np.int64) * (SECOND // 1000),
            probability=probabilities.round(3),
            faults=(),
            routines=(),
        )
