"""Seeded journeys by air, with the shares of Han, Yang and Kim (1999)."""

import itertools
import random
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from pfse.plans import Dimension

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
