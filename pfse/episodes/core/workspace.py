"""The memory that kernels work in, and the meter that counts their work.

Kernels allocate nothing. Each thread keeps one workspace, which holds nothing from one call to the next,
so a source that is not being mined costs none of it. Pages that are never touched cost no memory either.
"""

import threading
from typing import NamedTuple

import numpy as np

from pfse.arrays import Floats, Ints, Places, lazy_zeros
from pfse.episodes.core.memo import MEMO

#: Places in a meter. A kernel adds to `SPENT` and gives up once that passes `LIMIT`, which another thread
#: may lower to stop it. `cost` has the charges.
SPENT, LIMIT = 0, 1
UNLIMITED = 2**62

#: Columns of a table of results, in the order of `Found`'s arguments.
PROBABILITY, EXPECTED_COUNT, PROBABILITY_ERROR, EXPECTED_COUNT_ERROR = range(4)

#: Worlds are sampled this many at a time.
LANES = 64

#: The automaton has room for this many numbers for each state of its budget, and for no fewer than the least.
CELLS_A_STATE, LEAST_CELLS = 16, 1 << 20

#: Followers are written this many at a time.
STRIDE = 16

#: The greedy distinct count keeps this many numbers for each step.
STEP_COLUMNS = 6


class Ends(NamedTuple):
    """The events at which an occurrence of an episode can end, in order."""

    event: Places
    #: The latest event at which an occurrence that ends here can start. It never decreases.
    start: Places
    #: At least the probability that some occurrence ends here.
    upper: Floats
    #: The probability of one occurrence from `start` to `event`.
    lower: Floats


class Followers(NamedTuple):
    """The events that can extend an episode's occurrences, each with the last end before it."""

    event: Places
    nearest: Places


class Solver(NamedTuple):
    """Room to solve one segment."""

    #: For each step of the episode, the place in the segment of the event that fits it now, or -1.
    fits: Ints
    #: The state of each world in a batch of sampled worlds.
    worlds: Ints
    #: The exact solvers' probabilities, a row for each state.
    masses: Floats
    #: The answer: see `segment`.
    answer: Floats


class AutomatonMemory(NamedTuple):
    """Room for the automaton. Deadlines are packed into words, as `deadlines` describes."""

    #: For each event of the segment, the deadline of a start at its time.
    opening: Ints
    #: For each event, the words of the least deadlines that are of any use after it.
    least: Ints
    #: For each word, the fields of the prefixes that the real events of this time extend.
    moving: Ints
    #: The words of each state.
    deadlines: Ints
    #: A hash table of the rows of the states after this time. 0 is a free slot.
    slots: Places


class Scratch(NamedTuple):
    """Room to find the probability of one episode."""

    #: `needed[r]` is the probability that exactly r more occurrences are needed. The distinct count keeps
    #: a second distribution in the second half.
    needed: Floats
    #: By type, whether the episode has it. All zeros between uses.
    wanted: Places
    #: The episode backward at the front, and the events of one segment at the back.
    segment: Places
    solver: Solver
    automaton: AutomatonMemory
    memo: Ints


class Workspace(NamedTuple):
    #: Room for four lists of ends.
    ends: Ends
    followers: Followers
    scratch: Scratch
    #: For a sliding window. By type, what its new ends add to a candidate. All zeros between uses.
    gains: Floats
    #: By type, the figures that a price is made from.
    types: Floats
    #: Two rows of a node and the range of its ends, which are at hand in `ends`.
    traced: Ints
    episode: Places


def make_ends(size: int, certain: bool = False) -> Ends:
    probabilities = 0 if certain else size
    return Ends(
        np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(probabilities), np.empty(probabilities)
    )


def make_meter(limit: int | None) -> Ints:
    return np.array([0, UNLIMITED if limit is None else min(limit, UNLIMITED)], np.int64)


_local = threading.local()

#: The least room, so that a window which is filling does not outgrow one workspace after another.
_LEAST_EVENTS, _LEAST_TYPES = 16_384, 1024


def workspace(events: int, types: int, state_budget: int) -> Workspace:
    """This thread's workspace, large enough for a sequence of this size."""
    sizes = getattr(_local, "sizes", (0, 0, 0))
    if events > sizes[0] or types > sizes[1] or state_budget > sizes[2]:
        sizes = (
            max(sizes[0], events + events // 4, _LEAST_EVENTS),
            max(sizes[1], 2 * types, _LEAST_TYPES),
            max(sizes[2], state_budget),
        )
        _local.space, _local.sizes = _allocate(*sizes), sizes
    space: Workspace = _local.space
    return space


def _allocate(events: int, types: int, state_budget: int) -> Workspace:
    rows, room = events + STRIDE, max(LEAST_CELLS, CELLS_A_STATE * state_budget)
    solver = Solver(
        fits=np.empty(rows, np.int64),
        worlds=lazy_zeros(room + STEP_COLUMNS * rows, np.int64),
        masses=lazy_zeros(2 * room + 8 * rows),
        answer=np.empty(rows),
    )
    automaton = AutomatonMemory(
        opening=np.empty(rows, np.int64),
        least=lazy_zeros(room + STEP_COLUMNS * rows, np.int64),
        moving=np.empty(rows, np.int64),
        deadlines=lazy_zeros(2 * room, np.int64),
        slots=lazy_zeros(2 * room, np.uint32),
    )
    wanted, segment = np.zeros(types + 2, np.uint32), np.empty(2 * rows, np.uint32)
    return Workspace(
        ends=make_ends(4 * rows),
        followers=Followers(np.empty(rows, np.uint32), np.empty(rows, np.uint32)),
        scratch=Scratch(np.empty(2 * rows), wanted, segment, solver, automaton, MEMO),
        gains=np.zeros((types + 2, 2)),
        types=np.empty((types + 2, 4)),
        traced=np.empty((2, 3), np.int64),
        episode=np.empty(rows, np.uint32),
    )
