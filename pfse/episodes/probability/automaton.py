"""The exact count in a segment that is longer than the span, so that starts expire.

**In one world**, the count is found greedily. Remember the latest start of each proper prefix of the episode.
When an event completes the episode within the span, count one and forget everything.

**Over all worlds**, carry the probability of each such memory, which is called a *state*. To keep the states
few, a start is not remembered by its time but by its *deadline*: the number of *closing* events (those of the
last type) that are still to come within its span. Starts with the same deadline have the same future, so they
are one state. A state of A → B → C is two deadlines, for A and for A → B, and 0 means "no such start".

Each event splits every state in two. If the event is not real, the state stays. If it is real:

- as the first step, it sets the first deadline to its own;
- as a middle step, it copies the deadline of the prefix before it;
- as the last step, it completes the episode if the longest prefix has a deadline above 0.

Real or not, a closing event then lowers every deadline by one.

Example: A → B with a span of 2, on A at times 1 and 2 and B at times 3 and 4, each with probability 1/2.
The first A reaches one B, and the second reaches both.

    after   deadline 0   deadline 1   deadline 2   deadline 0, having counted one
    start   1
    A at 1  1/2          1/2
    A at 2  1/4          1/4          1/2
    B at 3  3/8          1/4                       3/8
    B at 4  1/2                                    1/2

At the first B, half of deadlines 1 and 2 completes (3/8), and the other half moves one column to the left.
So the count is 1 with probability 1/2.

Invariants, between one time and the next:

1. The states' probabilities sum to 1, less what was dropped as `NEGLIGIBLE`.
2. No two rows hold the same deadlines. Row 1 is the state of all zeros, and row 0 is no state: it collects
   what completes. The columns of a row split its probability by count, as `segment` describes.
3. A deadline that could not be met even if every later event were real is 0. This only merges states.

Events that share a time cannot follow one another. So they are applied together, once for each subset of them
that may be real.
"""

from typing import NamedTuple

from pfse.arrays import Floats, Ints
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.memo import hash_mix
from pfse.episodes.core.workspace import CELLS_A_STATE, LEAST_CELLS, LIMIT, SPENT, AutomatonMemory, Solver
from pfse.episodes.probability.deadlines import advance, field_of, plan_deadlines, top_field, word_count
from pfse.episodes.probability.distribution import NEGLIGIBLE
from pfse.episodes.probability.rows import add_scaled, clear, scale
from pfse.episodes.probability.segment import Segment, conclude, match_time, restart, row_length
from pfse.jit import as_index, as_int64, inner, short_loops, tiny

#: The automaton branches over the subsets of at most this many events that share a time.
MOST_TIED = 12

#: In place of a number of rows, when the states do not fit.
OVERFLOW = -1


class StateTable(NamedTuple):
    """Where the states are. Row r has deadlines from `r * words` on, and masses from `r * stride` on."""

    words: int
    stride: int
    #: The most rows that one time may have.
    capacity: int
    #: Where the rows of the states before this time start, and how many there are.
    old: int
    old_rows: int
    #: Where the rows of the states after it start.
    new: int
    #: The size of the hash table of the new rows, a power of two.
    slots: int
    #: The live columns of the masses.
    low: int
    high: int


class Transition(NamedTuple):
    """What one subset of a time's events does to every state, besides moving `AutomatonMemory.moving`."""

    probability: float
    #: The deadline of a start at this time.
    opening: int
    #: 1 if this time has a closing event, real or not.
    closing: int
    #: If that event is real, the bits of the longest prefix's deadline in the last word. Otherwise 0.
    completing: int
    #: Where this time's row of `AutomatonMemory.least` starts.
    least: int


@tiny
def choose(index: EventIndex, segment: Segment, first: int, last: int, subset: int) -> float:
    """The probability that, of the events `first:last`, just those with a bit in `subset` are real."""
    probability = 1.0
    for place in range(first, last):
        own = index.probabilities[segment.events[as_index(place)]]
        probability *= own if (subset >> (place - first)) & 1 else 1.0 - own
    return probability


@tiny
def _matched(fits: Ints, steps: tuple[int, int], first: int, subset: int) -> int:
    """The fields of those of the steps in a range that a real event matches. They must share a word."""
    fields = 0
    for step in range(steps[0], steps[1]):
        if fits[as_index(step)] >= 0 and (subset >> (fits[as_index(step)] - first)) & 1:
            fields |= field_of(step)
    return fields


@tiny
def _find_row(memory: AutomatonMemory, table: StateTable, row: int, head: int, key: int) -> int:
    """The new row with the same deadlines as `row`, whose first word is `head` and whose hash is `key`.

    If there is none, `row` itself is entered in the hash table and returned.
    """
    deadlines, words = memory.deadlines, table.words
    own, slot = (table.new + row) * words, hash_mix(key, as_int64(0)) >> 40
    while True:
        slot = (slot + 1) & (table.slots - 1)
        other = as_int64(memory.slots[as_index(slot)])
        if not other:
            memory.slots[as_index(slot)], deadlines[as_index(own)] = row, head
            return row
        theirs, word = (table.new + other) * words, 1
        while word < words and deadlines[as_index(theirs + word)] == deadlines[as_index(own + word)]:
            word += 1
        if (word == words) & (deadlines[as_index(theirs)] == head):
            return other


@tiny
def _open_time(memory: AutomatonMemory, masses: Floats, table: StateTable) -> None:
    """Start the new rows: nothing has completed, and the state of all zeros has no probability yet."""
    for slot in range(table.slots):
        memory.slots[as_index(slot)] = 0
    key = as_int64(0)
    for word in range(1, table.words):
        memory.deadlines[as_index((table.new + 1) * table.words + word)], key = 0, hash_mix(key, word)
    _find_row(memory, table, as_int64(1), as_int64(0), key)
    for row in range(table.new, table.new + 2):
        scale(masses, (table.old + 1) * table.stride, row * table.stride, 0.0, table.low, table.high)


@tiny
def _apply(memory: AutomatonMemory, masses: Floats, table: StateTable, move: Transition, rows: int) -> int:
    """Add each old state's share to its successor. Takes and returns the number of new rows."""
    deadlines, words, stride, low, high = memory.deadlines, table.words, table.stride, table.low, table.high
    moving, least = as_int64(memory.moving[0]), as_int64(memory.least[as_index(move.least)])
    for row in range(table.old + 1, table.old + table.old_rows):
        source, state = row * stride, row * words
        if masses[as_index(source)] < NEGLIGIBLE:
            continue
        if deadlines[as_index(state + words - 1)] & move.completing:
            add_scaled(masses, source, table.new * stride, move.probability, low, high)
            continue
        # The successor is written to the first free row. Up to five steps, it is `head` alone.
        key = head = advance(as_int64(deadlines[as_index(state)]), move.opening, moving, least, move.closing)
        for word in range(1, words):
            bits = advance(
                as_int64(deadlines[as_index(state + word)]),
                top_field(as_int64(deadlines[as_index(state + word - 1)])),
                as_int64(memory.moving[as_index(word)]),
                as_int64(memory.least[as_index(move.least + word)]),
                move.closing,
            )
            deadlines[as_index((table.new + rows) * words + word)], key = bits, hash_mix(key, word) ^ bits
        target = _find_row(memory, table, rows, head, key)
        if target < rows:
            add_scaled(masses, source, (table.new + target) * stride, move.probability, low, high)
        elif rows < table.capacity:
            scale(masses, source, (table.new + target) * stride, move.probability, low, high)
            rows += 1
        else:
            return OVERFLOW
    return rows


@tiny
def _of_one_word(table: StateTable) -> StateTable:
    """The same table, with its one word as a constant."""
    _, stride, capacity, old, old_rows, new, slots, low, high = table
    return StateTable(as_int64(1), stride, capacity, old, old_rows, new, slots, low, high)


@tiny
def _pass_time(
    index: EventIndex,
    segment: Segment,
    tied: tuple[int, int],
    table: StateTable,
    solver: Solver,
    memory: AutomatonMemory,
) -> int:
    """Take the old states through the `tied` events, which share a time. Returns the number of new rows."""
    (first, last), fits, prefixes = tied, solver.fits, len(segment.episode) - 1
    closer, rows = fits[prefixes], as_int64(2)
    _open_time(memory, solver.masses, table)
    for subset in range(1 << (last - first)):
        for word in range(table.words):
            memory.moving[as_index(word)] = _matched(
                fits, (4 * word, min(4 * word + 4, prefixes)), first, subset
            )
        move = Transition(
            choose(index, segment, first, last, subset),
            as_int64(memory.opening[as_index(first)]),
            as_int64(closer >= 0),
            field_of(prefixes - 1) if closer >= 0 and (subset >> (closer - first)) & 1 else 0,
            (last - 1) * table.words,
        )
        if move.probability > 0.0 and rows != OVERFLOW:
            # The calls are the same. The compiler makes the first far shorter, since it knows `words` there.
            if table.words == 1:
                rows = _apply(memory, solver.masses, _of_one_word(table), move, rows)
            else:
                rows = _apply(memory, solver.masses, table, move, rows)
    return rows


@inner
def by_automaton(
    index: EventIndex, segment: Segment, budget: int, solver: Solver, memory: AutomatonMemory, meter: Ints
) -> bool:
    """Solve any segment. Returns False if that takes more states than `budget`, or than there is room for."""
    short_loops()
    events, prefixes, masses = segment.events, len(segment.episode) - 1, solver.masses
    words, stride = word_count(prefixes), row_length(segment.width)
    room = max(LEAST_CELLS, CELLS_A_STATE * budget)
    capacity = min(budget + 1, room // max(stride, words) - 1)
    if capacity < 2 or len(events) * (words - 1) > room:
        return False
    if not plan_deadlines(index, segment, memory, solver.fits):
        return False

    old, new, rows, first, mean = as_int64(0), capacity + 1, as_int64(2), as_int64(0), 0.0
    low, high = as_int64(1), min(1, segment.width)
    for word in range(words):
        memory.deadlines[words + word] = 0
    clear(masses, stride)
    masses[stride] = masses[stride + high] = 1.0
    while first < len(events) and meter[SPENT] <= meter[LIMIT]:
        last = match_time(index.codes, index.after, segment, first, solver.fits)
        if last - first > MOST_TIED:
            return False
        slots, moves = as_int64(4), (rows - 1) << (last - first)
        while slots < 4 * min(rows << (last - first), capacity):
            slots *= 2
        table = StateTable(words, stride, capacity, old, rows, new, slots, low, high)
        rows = _pass_time(index, segment, (first, last), table, solver, memory)
        if rows == OVERFLOW:
            return False
        move_cost = cost.AUTOMATON_MOVE + cost.AUTOMATON_WORD * words + (high - low) // cost.COUNTS_A_UNIT
        meter[SPENT] += cost.AUTOMATON_TIME + moves * move_cost
        old, new, first = new, old, last
        if solver.fits[prefixes] >= 0:
            mean += masses[old * stride]
            low, high = restart(masses, old * stride, rows, segment.width, low, high)
    conclude(masses[old * stride :], rows, segment.width, (low, high), mean, solver.answer)
    return True
