"""The memory that kernels work in, and the meter that counts their work.

Kernels allocate nothing. Each thread keeps one workspace, which holds nothing from one call to the next,
so a source that is not being mined costs none of it. Pages that are never touched cost no memory either.
"""

import threading
from typing import NamedTuple

import numpy as np

from pfse.arrays import Codes, Floats, Ints

#: Places in a meter. A kernel adds to `SPENT` and gives up once that passes `LIMIT`, which another thread
#: may lower to stop it. A unit is about a nanosecond, but work is counted and never timed.
SPENT, LIMIT = 0, 1
UNLIMITED = 2**62

#: Worlds are sampled this many at a time.
LANES = 64


class Ends(NamedTuple):
    """The events at which an occurrence of an episode can end, in order."""

    event: Codes
    #: The latest event at which an occurrence that ends here can start. It never decreases.
    start: Codes
    #: At least the probability that some occurrence ends here.
    upper: Floats
    #: The probability of one occurrence from `start` to `event`.
    lower: Floats


class Workspace(NamedTuple):
    #: Room for three lists of ends.
    ends: Ends
    #: `needed[r]` is the probability that exactly r more occurrences are needed. `spare` is as long.
    needed: Floats
    spare: Floats
    #: The events of one stretch, and a number for each.
    stretch: Codes
    marks: Codes
    #: The distribution of one stretch's count.
    part: Floats
    #: By type: all zeros between uses.
    by_type: Codes
    #: Two numbers for each type: all zeros between uses.
    gains: Floats
    #: By step of the episode.
    by_step: Codes
    episode: Codes
    #: The automaton's states and their probabilities, twice over, and its hash table.
    states: Codes
    masses: Floats
    table: Codes


def make_ends(size: int) -> Ends:
    return Ends(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size), np.empty(size))


def make_meter(limit: int | None) -> Ints:
    return np.array([0, UNLIMITED if limit is None else min(limit, UNLIMITED)], np.int64)


def cells(state_budget: int) -> int:
    """How many numbers the automaton may hold for its states, and as many for their probabilities."""
    return max(1 << 20, 16 * state_budget)


_local = threading.local()


def workspace(events: int, types: int, state_budget: int) -> Workspace:
    """This thread's workspace, large enough for a sequence of this size."""
    sizes = getattr(_local, "sizes", (0, 0, 0))
    if events > sizes[0] or types > sizes[1] or state_budget > sizes[2]:
        sizes = max(sizes[0], events + events // 4), max(sizes[1], 2 * types), max(sizes[2], state_budget)
        _local.space, _local.sizes = _allocate(*sizes), sizes
    space: Workspace = _local.space
    return space


def _allocate(events: int, types: int, state_budget: int) -> Workspace:
    rows = events + 4
    return Workspace(
        ends=make_ends(3 * rows),
        needed=np.empty(rows),
        spare=np.empty(rows),
        stretch=np.empty(rows, np.int32),
        marks=np.empty(rows, np.int32),
        part=np.empty(rows),
        by_type=np.zeros(types + 2, np.int32),
        gains=np.zeros((types + 2, 2)),
        episode=np.empty(rows, np.int32),
        by_step=np.empty(rows, np.int32),
        states=np.empty(max(2 * cells(state_budget), LANES * min(rows, 1 << 20)) + rows, np.int32),
        masses=np.empty(2 * max(cells(state_budget), 2 * rows)),
        table=np.empty(8 * state_budget + 16, np.int32),
    )
