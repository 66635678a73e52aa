"""The automaton's deadlines, packed four to a 64-bit word so that one instruction updates all four.

Prefix p (the first p + 1 steps) has field p % 4 of word p // 4. A field is 14 bits of deadline under one
guard bit, which is 0 in a stored word. To compare four pairs of fields at once, the guards are set and the
words subtracted: a field that goes below zero borrows its own guard, and leaves its neighbour alone.
"""

from pfse.arrays import Ints
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import AutomatonMemory
from pfse.episodes.probability.segment import Segment
from pfse.jit import as_index, as_int64, inner, short_loops, tiny

_BITS = 15
#: A 1 in each field, and each field's guard.
_ONES = sum(1 << (_BITS * field) for field in range(4))
_GUARDS = _ONES << (_BITS - 1)
#: The deadline bits of field 0.
_FIELD = (1 << (_BITS - 1)) - 1
#: More than any deadline.
_NEVER = _FIELD - 1


@tiny
def word_count(prefixes: int) -> int:
    return (prefixes + 3) // 4


@tiny
def field_of(prefix: int) -> int:
    """The bits of a prefix's deadline, within its word."""
    return _FIELD << (_BITS * (prefix & 3))


@tiny
def top_field(word: int) -> int:
    """The deadline that a word hands on to the first field of the next."""
    return word >> (3 * _BITS)


@tiny
def advance(word: int, incoming: int, moving: int, least: int, closing: int) -> int:
    """A word of deadlines after one time.

    Each field in `moving` takes the deadline of the field before it, and the first takes `incoming`. All then
    fall by `closing`, which is 0 or 1. One that is now below its field of `least` becomes 0.
    """
    word = (word & ~moving) | (((word << _BITS) | incoming) & moving)
    fall = closing * _ONES
    guards_left = ((word | _GUARDS) - least - fall) & _GUARDS
    alive = guards_left - (guards_left >> (_BITS - 1))
    return (word & alive) - (fall & alive)


@tiny
def _plan_openings(index: EventIndex, segment: Segment, opening: Ints) -> int:
    """Give each event the deadline of a start at its time. Returns the largest."""
    events, closer = segment.events, segment.episode[-1]
    beyond = reachable = passed = largest = 0
    for place in range(len(events)):
        event = events[place]
        # The segment may run backward in time, so the earlier of the two events has the span.
        while beyond < len(events) and max(event, events[beyond]) < index.reach[min(event, events[beyond])]:
            reachable += index.codes[events[beyond]] == closer
            beyond += 1
        opening[place] = reachable - passed
        largest = max(largest, reachable - passed)
        passed += index.codes[event] == closer
    return largest


@inner
def plan_deadlines(index: EventIndex, segment: Segment, memory: AutomatonMemory, soonest: Ints) -> bool:
    """Fill `memory.opening` and `memory.least`. Returns False if a deadline does not fit its field.

    `least` is found from the last event back. Closing events are numbered so that the segment's last is 0,
    and `soonest[p]` is the number of the first at which prefix p can still be completed.
    """
    short_loops()
    events, episode, prefixes = segment.events, segment.episode, len(segment.episode) - 1
    words, passed = word_count(prefixes), as_int64(0)
    for prefix in range(prefixes):
        soonest[prefix] = _NEVER
    for place in range(len(events) - 1, -1, -1):
        code = index.codes[events[as_index(place)]]
        for word in range(words):
            least = 0
            for prefix in range(4 * word, 4 * word + 4):
                needed = min(soonest[prefix] - passed, _NEVER) if prefix < prefixes else _NEVER
                least |= needed << (_BITS * (prefix & 3))
                if prefix < prefixes and episode[prefix + 1] == code:
                    soonest[prefix] = soonest[prefix + 1] if prefix + 1 < prefixes else passed
            memory.least[as_index(place * words + word)] = least
        passed -= code == episode[prefixes]
    return _plan_openings(index, segment, memory.opening) < _NEVER - 1
