"""A generated feed of events, with the truth about what was planted in it."""

from dataclasses import dataclass
from typing import NamedTuple

from pfse.arrays import Codes, Floats, Ints

SECOND = 10**9
HOUR = 3600 * SECOND

#: 2026-03-01T00:00:00Z.
START = 1_772_323_200 * SECOND


class Cycle(NamedTuple):
    """A normal chain that a source repeats about every `period` nanoseconds."""

    source: str
    episode: tuple[str, ...]
    period: int


class Fault(NamedTuple):
    """A chain whose occurrences begin in [start, end)."""

    source: str
    episode: tuple[str, ...]
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Feed:
    """Events in time order, and the truth about them. `source` and `type` are positions in the names.

    Each fault should alert once. `allowed` more alerts are fair, as for a normal cycle that is new at first.
    A fleet is judged by its problems instead, and `problems` has the numbers of them that are right.
    """

    sources: tuple[str, ...]
    types: tuple[str, ...]
    source: Codes
    type: Codes
    time: Ints
    probability: Floats
    faults: tuple[Fault, ...]
    routines: tuple[Cycle, ...]
    allowed: int = 0
    problems: range | None = None
