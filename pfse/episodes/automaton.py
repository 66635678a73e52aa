"""The exact count in a stretch that is longer than the span, so that starts expire.

A state holds a deadline for each proper prefix: how many more closing events (those of the last type) its
latest start can reach. Starts that reach the same ones are thus one state, and a deadline that could not be
met even if every event were real is 0. Deadlines are packed four to a word and updated together.
"""

from pfse.arrays import Ints
from pfse.episodes.memo import stir
from pfse.episodes.rows import clear, pour, scale
from pfse.episodes.stretch import Stretch, conclude, match_time, restart, row_length
from pfse.episodes.tally import NEGLIGIBLE
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LIMIT, SPENT, Solver
from pfse.jit import at, inner, short_loops, tiny, wide

#: The automaton branches over the subsets of at most this many events that share a time.
_MOST_TIED = 12

#: A deadline has 14 bits and a guard bit, which a subtraction leaves set if it does not go below zero.
_BITS = 15
_ONES = sum(1 << (_BITS * lane) for lane in range(4))
_GUARDS = _ONES << (_BITS - 1)
_LANE = (1 << (_BITS - 1)) - 1
_NEVER = _LANE - 1


@inner
def _plan(line: Timeline, job: Stretch, words: int, plan: Ints, soonest: Ints) -> bool:
    """Give each event a row: the deadline of a start there, then the least useful deadlines after it.

    Returns False if a deadline does not fit its bits.
    """
    short_loops()
    events, episode, size = job.events, job.episode, len(job.episode) - 1
    beyond = reachable = passed = 0
    packed = True
    for place in range(len(events)):
        event = events[place]
        while beyond < len(events) and max(event, events[beyond]) < line.reach[min(event, events[beyond])]:
            reachable += line.codes[events[beyond]] == episode[size]
            beyond += 1
        plan[place * (words + 1)] = reachable
        packed &= reachable - passed < _NEVER - 1
        passed += line.codes[event] == episode[size]
    for step in range(size):
        soonest[step] = passed + _NEVER
    for place in range(len(events) - 1, -1, -1):
        code, row = line.codes[events[at(place)]], place * (words + 1) + 1
        for word in range(words):
            least = 0
            for lane in range(4):
                step = 4 * word + lane
                least |= (min(soonest[step] - passed, _NEVER) if step < size else _NEVER) << (_BITS * lane)
                if step < size and episode[step + 1] == code:
                    soonest[step] = soonest[step + 1] if step + 1 < size else passed
            plan[at(row + word)] = least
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
def by_automaton(line: Timeline, job: Stretch, budget: int, cells: int, solver: Solver, meter: Ints) -> bool:
    """Solve any stretch. Returns False if that takes more states than `budget`, or than `cells` can hold."""
    short_loops()
    events, size, stride = job.events, len(job.episode) - 1, row_length(job.width)
    fits, states, masses = solver.fits, solver.states, solver.masses
    words = (size + 3) // 4
    most = min(budget + 1, cells // max(stride, words) - 1)
    # `states` holds the plan, the steps that move, the old and the new states, and a hash table of the new.
    moves = len(events) * (words + 1)
    old, new, table = moves + words, moves + words * (most + 2), moves + words * (2 * most + 3)
    before, now = wide(0), most * stride
    solved = most >= 2 and moves <= cells + 2 * len(events)
    if solved:
        solved = _plan(line, job, words, states, fits)
    if not solved:
        return False
    low, high, first, known, passed, mean = wide(1), min(1, job.width), wide(0), wide(2), 0, 0.0
    empty = wide(0)
    for word in range(words):
        states[old + words + word] = states[new + words + word] = 0
        empty = stir(empty, word)
    clear(masses, stride)
    masses[stride] = masses[stride + high] = 1.0

    while first < len(events) and meter[SPENT] <= meter[LIMIT]:
        last = match_time(line.codes, line.after, job, first, fits)
        if last - first > _MOST_TIED:
            return False
        slots, found, closing = 4, wide(2), wide(fits[size] >= 0)
        while slots < 4 * min(known << (last - first), most):
            slots *= 2
        for slot in range(slots):
            states[at(table + slot)] = 0
        states[at(table + (((stir(empty, wide(0)) >> 40) + 1) & (slots - 1)))] = 1
        for row in range(2):
            scale(masses, before + stride, now + row * stride, 0.0, low, high)
        opening = wide(states[first * (words + 1)]) - passed
        least = (last - 1) * (words + 1) + 1

        for real in range(1 << (last - first)):
            chance = 1.0
            for place in range(first, last):
                own = line.chances[events[at(place)]]
                chance *= own if (real >> (place - first)) & 1 else 1.0 - own
            for word in range(words):
                mask = 0
                for step in range(4 * word, min(4 * word + 4, size)):
                    if fits[step] >= 0 and (real >> (fits[step] - first)) & 1:
                        mask |= _LANE << (_BITS * (step % 4))
                states[at(moves + word)] = mask
            closes = (
                _LANE << (_BITS * ((size - 1) % 4)) if closing and (real >> (fits[size] - first)) & 1 else 0
            )
            moving, lowest = wide(states[at(moves)]), wide(states[at(least)])

            for row in range(1, known if chance > 0.0 else 0):
                source, state = before + row * stride, old + row * words
                if masses[at(source)] < NEGLIGIBLE:
                    continue
                if states[at(state + words - 1)] & closes:
                    pour(masses, source, now, chance, low, high)
                    continue
                # Episodes of up to five steps have one word, so the first is handled outside the loops.
                head = _advance(wide(states[at(state)]), opening, moving, lowest, closing)
                key, fresh = head, new + found * words
                for word in range(1, words):
                    bits, carried = wide(states[at(state + word)]), wide(states[at(state + word - 1)])
                    own_moving, own_lowest = wide(states[at(moves + word)]), wide(states[at(least + word)])
                    bits = _advance(bits, carried >> (3 * _BITS), own_moving, own_lowest, closing)
                    states[at(fresh + word)], key = bits, stir(key, word) ^ bits
                slot, target = stir(key, wide(0)) >> 40, wide(0)
                while not target:
                    slot = (slot + 1) & (slots - 1)
                    target = wide(states[at(table + slot)])
                    if not target:
                        states[at(table + slot)], states[at(fresh)], target = found, head, found
                        break
                    other, word = new + target * words, 1
                    while word < words and states[at(other + word)] == states[at(fresh + word)]:
                        word += 1
                    target *= (word == words) & (states[at(other)] == head)
                if target < found:
                    pour(masses, source, now + target * stride, chance, low, high)
                elif found < most:
                    scale(masses, source, now + target * stride, chance, low, high)
                    found += 1
                else:
                    return False

        meter[SPENT] += 40 + ((known - 1) << (last - first)) * (6 + 3 * words + (high - low) // 4)
        old, new, before, now, known, first, passed = new, old, now, before, found, last, passed + closing
        if closing:
            mean += masses[before]
            low, high = restart(masses, before, known, job.width, low, high)
    conclude(masses[before:], known, job.width, (low, high), mean, solver.answer)
    return True
