"""The exact count in a segment that is longer than the span, so that starts expire.

A state holds a deadline for each proper prefix: how many more closing events (those of the last type) its
latest start can reach. Starts that reach the same ones are thus one state, and a deadline that could not be
met even if every event were real is 0. Deadlines are packed four to a word and updated together.
"""

from pfse.arrays import Ints
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.memo import hash_mix
from pfse.episodes.core.workspace import LIMIT, SPENT, Solver
from pfse.episodes.probability.distribution import NEGLIGIBLE
from pfse.episodes.probability.rows import add_scaled, clear, scale
from pfse.episodes.probability.segment import Segment, conclude, match_time, restart, row_length
from pfse.jit import as_index, as_int64, inner, short_loops, tiny

#: The automaton branches over the subsets of at most this many events that share a time.
_MOST_TIED = 12

#: A deadline has 14 bits and a guard bit, which a subtraction leaves set if it does not go below zero.
_BITS = 15
_ONES = sum(1 << (_BITS * lane) for lane in range(4))
_GUARDS = _ONES << (_BITS - 1)
_LANE = (1 << (_BITS - 1)) - 1
_NEVER = _LANE - 1


@inner
def _plan(index: EventIndex, segment: Segment, words: int, plan: Ints, soonest: Ints) -> bool:
    """Give each event a row: the deadline of a start there, then the least useful deadlines after it.

    Returns False if a deadline does not fit its bits.
    """
    short_loops()
    events, episode, size = segment.events, segment.episode, len(segment.episode) - 1
    beyond = reachable = passed = 0
    packed = True
    for place in range(len(events)):
        event = events[place]
        while beyond < len(events) and max(event, events[beyond]) < index.reach[min(event, events[beyond])]:
            reachable += index.codes[events[beyond]] == episode[size]
            beyond += 1
        plan[place * (words + 1)] = reachable
        packed &= reachable - passed < _NEVER - 1
        passed += index.codes[event] == episode[size]
    for step in range(size):
        soonest[step] = passed + _NEVER
    for place in range(len(events) - 1, -1, -1):
        code, row = index.codes[events[as_index(place)]], place * (words + 1) + 1
        for word in range(words):
            least = 0
            for lane in range(4):
                step = 4 * word + lane
                least |= (min(soonest[step] - passed, _NEVER) if step < size else _NEVER) << (_BITS * lane)
                if step < size and episode[step + 1] == code:
                    soonest[step] = soonest[step + 1] if step + 1 < size else passed
            plan[as_index(row + word)] = least
        passed -= code == episode[size]
    return packed


@tiny
def _advance(bits: int, carried: int, moving: int, least: int, closing: int) -> int:
    """Update a word. Each `moving` prefix takes the deadline of the one before, and what is useless goes."""
    bits = (bits & ~moving) | (((bits << _BITS) | carried) & moving)
    passing = closing * _ONES
    alive = ((bits | _GUARDS) - least - passing) & _GUARDS
    alive -= alive >> (_BITS - 1)
    return (bits & alive) - (passing & alive)


@inner
def by_automaton(
    index: EventIndex, segment: Segment, budget: int, cells: int, solver: Solver, meter: Ints
) -> bool:
    """Solve any segment. Returns False if that takes more states than `budget`, or than `cells` can hold."""
    short_loops()
    events, size, stride = segment.events, len(segment.episode) - 1, row_length(segment.width)
    fits, states, masses = solver.fits, solver.states, solver.masses
    words = (size + 3) // 4
    most = min(budget + 1, cells // max(stride, words) - 1)
    # `states` holds the plan, the steps that move, the old and the new states, and a hash table of the new.
    moves = len(events) * (words + 1)
    old, new, table = moves + words, moves + words * (most + 2), moves + words * (2 * most + 3)
    before, now = as_int64(0), most * stride
    solved = most >= 2 and moves <= cells + 2 * len(events)
    if solved:
        solved = _plan(index, segment, words, states, fits)
    if not solved:
        return False
    low, high, first, known, passed, mean = (
        as_int64(1),
        min(1, segment.width),
        as_int64(0),
        as_int64(2),
        0,
        0.0,
    )
    empty = as_int64(0)
    for word in range(words):
        states[old + words + word] = states[new + words + word] = 0
        empty = hash_mix(empty, word)
    clear(masses, stride)
    masses[stride] = masses[stride + high] = 1.0

    while first < len(events) and meter[SPENT] <= meter[LIMIT]:
        last = match_time(index.codes, index.after, segment, first, fits)
        if last - first > _MOST_TIED:
            return False
        slots, found, closing = 4, as_int64(2), as_int64(fits[size] >= 0)
        while slots < 4 * min(known << (last - first), most):
            slots *= 2
        for slot in range(slots):
            states[as_index(table + slot)] = 0
        states[as_index(table + (((hash_mix(empty, as_int64(0)) >> 40) + 1) & (slots - 1)))] = 1
        for row in range(2):
            scale(masses, before + stride, now + row * stride, 0.0, low, high)
        opening = as_int64(states[first * (words + 1)]) - passed
        least = (last - 1) * (words + 1) + 1

        for real in range(1 << (last - first)):
            probability = 1.0
            for place in range(first, last):
                own = index.probabilities[events[as_index(place)]]
                probability *= own if (real >> (place - first)) & 1 else 1.0 - own
            for word in range(words):
                mask = 0
                for step in range(4 * word, min(4 * word + 4, size)):
                    if fits[step] >= 0 and (real >> (fits[step] - first)) & 1:
                        mask |= _LANE << (_BITS * (step % 4))
                states[as_index(moves + word)] = mask
            closes = (
                _LANE << (_BITS * ((size - 1) % 4)) if closing and (real >> (fits[size] - first)) & 1 else 0
            )
            moving, lowest = as_int64(states[as_index(moves)]), as_int64(states[as_index(least)])

            for row in range(1, known if probability > 0.0 else 0):
                source, state = before + row * stride, old + row * words
                if masses[as_index(source)] < NEGLIGIBLE:
                    continue
                if states[as_index(state + words - 1)] & closes:
                    add_scaled(masses, source, now, probability, low, high)
                    continue
                # Episodes of up to five steps have one word, so the first is handled outside the loops.
                head = _advance(as_int64(states[as_index(state)]), opening, moving, lowest, closing)
                key, fresh = head, new + found * words
                for word in range(1, words):
                    bits, carried = (
                        as_int64(states[as_index(state + word)]),
                        as_int64(states[as_index(state + word - 1)]),
                    )
                    own_moving, own_lowest = (
                        as_int64(states[as_index(moves + word)]),
                        as_int64(states[as_index(least + word)]),
                    )
                    bits = _advance(bits, carried >> (3 * _BITS), own_moving, own_lowest, closing)
                    states[as_index(fresh + word)], key = bits, hash_mix(key, word) ^ bits
                slot, target = hash_mix(key, as_int64(0)) >> 40, as_int64(0)
                while not target:
                    slot = (slot + 1) & (slots - 1)
                    target = as_int64(states[as_index(table + slot)])
                    if not target:
                        states[as_index(table + slot)], states[as_index(fresh)], target = found, head, found
                        break
                    other, word = new + target * words, 1
                    while word < words and states[as_index(other + word)] == states[as_index(fresh + word)]:
                        word += 1
                    target *= (word == words) & (states[as_index(other)] == head)
                if target < found:
                    add_scaled(masses, source, now + target * stride, probability, low, high)
                elif found < most:
                    scale(masses, source, now + target * stride, probability, low, high)
                    found += 1
                else:
                    return False

        meter[SPENT] += 40 + ((known - 1) << (last - first)) * (6 + 3 * words + (high - low) // 4)
        old, new, before, now, known, first, passed = new, old, now, before, found, last, passed + closing
        if closing:
            mean += masses[before]
            low, high = restart(masses, before, known, segment.width, low, high)
    conclude(masses[before:], known, segment.width, (low, high), mean, solver.answer)
    return True
