"""The exact distinct count in one segment, by carrying the probability of each state through its events.

Where an episode's types all differ, a world has one reading (see `partials`), and that is the *state*. Where
a type is at several steps, an event may serve any of them, and which is best can show much later. With
A → B → A on A2 B3 A4 B7 A7 A12, A4 can finish an occurrence, but there are two only if it starts one. So a
state is a set of readings: all that no other one covers. A world's count is that of its best reading.

Example: A → B with no span, on A A B B, each with probability 1/2. A state is a number of starts, and its
probability is split by the count, which is 0, 1 or 2. After the first B, a second start is of no use.

    after   no start           one start     two starts
    A       1/2                1/2
    A       1/4                1/2           1/4
    B       1/4, 1/4           3/8, 1/8
    B       7/16, 1/2, 1/16

Invariants, between one time and the next:

1. The states' probabilities sum to 1, less what was dropped as `NEGLIGIBLE`.
2. No reading of a state covers another, and the best is 0 behind.
3. No two rows hold the same state. A state is known by a 63-bit hash of its readings, in any order. Column 0
   of its masses is its probability, and column c + 1 the part of that with count c, or more in the last.
"""

from typing import NamedTuple

from pfse.arrays import Floats, Ints
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.memo import hash_mix
from pfse.episodes.core.workspace import CELLS_A_STATE, LEAST_CELLS, LIMIT, SPENT, AutomatonMemory, Solver
from pfse.episodes.probability.automaton import MOST_TIED, OVERFLOW, choose
from pfse.episodes.probability.distinct.partials import BITS, advance, covers
from pfse.episodes.probability.distribution import NEGLIGIBLE
from pfse.episodes.probability.segment import COUNTS, MEAN, VARIANCE, Segment, match_time
from pfse.jit import as_index, as_int64, inner, short_loops, tiny

#: A state is stored as its hash, its number of readings, and from `_READINGS` on the readings.
_KEY, _SIZE, _READINGS = range(3)


@tiny
def _plan(index: EventIndex, segment: Segment, last: int, start: int, plan: Ints) -> bool:
    """Fill `plan` for `advance`, given the newest start and that the events from `last` on are to come.

    Returns False if the start reaches more closing events than a word has bits.
    """
    events, episode, words = segment.events, segment.episode, len(segment.episode) - 1
    stop, closing = last, as_int64(0)
    while stop < len(events) and events[as_index(stop)] < index.reach[as_index(start)] and closing <= BITS:
        closing += index.codes[events[as_index(stop)]] == episode[words]
        stop += 1
    if closing > BITS:
        return False
    plan[0] = (1 << closing) - 1
    for step in range(1, words + 1):
        plan[2 * step - 1] = plan[2 * step] = 0
    for place in range(stop - 1, last - 1, -1):
        code = index.codes[events[as_index(place)]]
        for step in range(1, words):
            if episode[step] == code and plan[2 * step + 1]:
                plan[2 * step - 1] = min(plan[2 * step - 1] + 1, plan[2 * step + 1])
                plan[2 * step] = plan[2 * step + 2]
        if episode[words] == code:
            closing -= 1
            plan[2 * words - 1], plan[2 * words] = plan[2 * words - 1] + 1, closing
    # Two occurrences that wait between steps of one type can swap events, so that only one of them waits.
    for step in range(1, words + 1):
        if episode[step] == episode[step - 1]:
            plan[2 * step - 1] = min(plan[2 * step - 1], 1)
    return True


@tiny
def _list_choices(fits: Ints, tied: tuple[int, int], subset: int, choices: Ints) -> int:
    """List each way to give the real events of a time to steps, as a bit for each step. Returns how many."""
    choices[0], count = 0, as_int64(1)
    for place in range(tied[0], tied[1]):
        before, taken = count, as_int64(0)
        for step in range(len(fits) if (subset >> (place - tied[0])) & 1 else 0):
            if fits[step] == place:
                at = count if taken else 0
                if at + before > len(choices):
                    return OVERFLOW
                for each in range(before):
                    choices[at + each] = choices[each] & ~taken | 1 << step
                count, taken = at + before, taken or 1 << step
    return count


@tiny
def _admit(cells: Ints, first: int, stop: int, length: int) -> int:
    """Add the reading at `stop` to those in `first:stop`, and drop any that is covered. Returns the end."""
    for other in range(first, stop, length):
        if covers(cells, other, stop, length):
            return stop
    kept = first
    for other in range(first, stop + length, length):
        if other == stop or not covers(cells, stop, other, length):
            for word in range(length if kept < other else 0):
                cells[as_index(kept + word)] = cells[as_index(other + word)]
            kept += length
    return kept


@tiny
def _seal(cells: Ints, state: int, stop: int, length: int) -> int:
    """Give the state whose readings end at `stop` its size and hash. Returns how much its count rose."""
    rise = key = size = as_int64(0)
    for reading in range(state + _READINGS, stop, length):
        rise, size = max(rise, -cells[as_index(reading)]), size + 1
    for reading in range(state + _READINGS, stop, length):
        cells[as_index(reading)] += rise
        own = as_int64(1)
        for word in range(length):
            own = hash_mix(own, as_int64(cells[as_index(reading + word)]))
        key ^= hash_mix(own, size)
    cells[as_index(state + _KEY)], cells[as_index(state + _SIZE)] = key, size
    return rise


@tiny
def _add_share(masses: Floats, source: int, target: int, share: float, rise: int, high: int) -> None:
    """Add a share of one row to another, `rise` counts further on but not beyond the column `high`."""
    masses[as_index(target)] += masses[as_index(source)] * share
    for column in range(1, high + 1):
        masses[as_index(target + min(column + rise, high))] += masses[as_index(source + column)] * share


class _StateRows(NamedTuple):
    """The states before or after one time: where their cells and masses start, and how many there are."""

    cells: int
    masses: int
    rows: int


@inner
def by_readings(
    index: EventIndex, segment: Segment, budget: int, solver: Solver, memory: AutomatonMemory, meter: Ints
) -> bool:
    """Solve a segment. Returns False if its states are more than `budget` allows, or than there is room for.

    The readings of a state are compared in pairs, word by word. So a state of n readings takes n² of the
    budget for each step of the episode.
    """
    short_loops()
    events, length, stride = segment.events, len(segment.episode), segment.width + 1
    cells, masses, fits, keys = memory.deadlines, solver.masses, solver.fits[:length], solver.worlds
    plan, choices = memory.opening[: 2 * length - 1], memory.least[:budget]
    room = max(LEAST_CELLS, CELLS_A_STATE * budget)
    capacity = min(budget, room // stride - 1)
    if length > BITS or capacity < 1:
        return False
    for cell in range(_READINGS + length):
        cells[cell] = cell == _SIZE
    for column in range(stride):
        masses[column] = column < 2
    old, first, mean = _StateRows(as_int64(0), as_int64(0), as_int64(1)), as_int64(0), 0.0
    start, high = as_int64(events[0]), min(1, segment.width)
    while first < len(events) and meter[SPENT] <= meter[LIMIT]:
        last = match_time(index.codes, index.after, segment, first, fits)
        start = as_int64(events[first]) if fits[0] >= 0 else start
        if last - first > MOST_TIED or not _plan(index, segment, last, start, plan):
            return False
        closing, slots = as_int64(fits[length - 1] >= 0), as_int64(4)
        while slots < 2 * min(old.rows << (last - first), capacity + 1):
            slots *= 2
        for slot in range(slots):
            memory.slots[as_index(slot)] = 0
        high = min(high + closing, segment.width)
        new, base = room - old.cells, room - old.masses
        rows = load = work = as_int64(0)
        for subset in range(1 << (last - first)):
            share = choose(index, segment, first, last, subset)
            ways = _list_choices(fits, (first, last), subset, choices)
            if ways == OVERFLOW:
                return False
            beyond = old.cells
            for row in range(old.rows if share > 0.0 else 0):
                source, state = old.masses + row * stride, beyond
                beyond += _READINGS + length * cells[as_index(state + _SIZE)]
                if masses[as_index(source)] < NEGLIGIBLE:
                    continue
                stop = new + _READINGS
                for reading in range(state + _READINGS, beyond, length):
                    for way in range(ways):
                        advance(cells, reading, stop, as_int64(choices[as_index(way)]), plan, closing)
                        stop = _admit(cells, new + _READINGS, stop, length)
                        held = stop - new - _READINGS
                        work += cost.READING_WORD * length + cost.READING_PAIR_WORD * held
                        if held * held > budget * length:
                            return False
                rise = _seal(cells, new, stop, length)
                key = cells[as_index(new + _KEY)]
                slot = (key >> 24) & (slots - 1)
                while memory.slots[as_index(slot)] and keys[memory.slots[as_index(slot)]] != key:
                    slot = (slot + 1) & (slots - 1)
                if not memory.slots[as_index(slot)]:
                    load += cells[as_index(new + _SIZE)] * (stop - new - _READINGS)
                    rows, new = rows + 1, stop
                    if load > budget or rows > capacity:
                        meter[SPENT] += work
                        return False
                    memory.slots[as_index(slot)], keys[as_index(rows)] = rows, key
                    for column in range(min(high + 2, stride)):
                        masses[as_index(base + (rows - 1) * stride + column)] = 0.0
                target = base + (as_int64(memory.slots[as_index(slot)]) - 1) * stride
                _add_share(masses, source, target, share, rise, high)
                mean += masses[as_index(source)] * share * rise
                work += cost.READING_STATE + high
        meter[SPENT] += cost.READING_TIME + work
        old, first = _StateRows(room - old.cells, base, rows), last
    solver.answer[MEAN], solver.answer[VARIANCE] = mean, 0.0
    # No partial occurrence can be finished after the last event, so one state is left.
    for count in range(segment.width):
        solver.answer[COUNTS + count] = masses[old.masses + count + 1] if count < high else 0.0
    return True
