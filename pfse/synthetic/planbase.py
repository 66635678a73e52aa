"""Seeded plans: a workshop's jobs as a feed, with the dimension table of its stations."""

import itertools
import random
from collections.abc import Iterator, Sequence

import numpy as np

from pfse.synthetic.feed import HOUR, SECOND, START, Feed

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
