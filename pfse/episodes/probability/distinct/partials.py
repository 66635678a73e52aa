"""What must be remembered of one world to count distinct occurrences: its *partial* occurrences.

A partial occurrence needs a *closing* event (one of the last type) within the span of its start, and no two
can use the same. So it is known by the latest closing event in reach that no other has taken. A set of them
is then a word of bits, in which bit 0 is the next closing event.

A *reading* of a world gives each real event to one step of the episode. It is stored as a row of words:

    row[0]   how far its count is behind that of the best reading
    row[s]   the partial occurrences that have s steps or more, so each word contains the next

A real event of the first step adds a bit to word 1. One of a middle step copies, from the word before, the
latest bit that its own word lacks. One of the last step counts an occurrence if the last word has a bit, and
takes the *earliest* bit from every word. That is the occurrence with the earliest start and the earliest
steps after it, which leaves the most to the others. Real or not, a closing event then shifts every word.

Example: A → B → C with a span of 4, on A at times 1 and 2, B at 3, C at 4, B at 5 and C at 6.

    after    word 1   word 2   count
    A at 1   01       00       0       It reaches the first C only.
    A at 2   11       00       0
    B at 3   11       10       0       The later start is the safer one to extend.
    C at 4    1        0       1       The earlier start goes, so it was the one that B followed after all.
    B at 5    1        1       1
    C at 6                     2
"""

from typing import Any

from numba import config, types
from numba.extending import intrinsic

from pfse.arrays import Ints
from pfse.jit import as_index, as_int64, tiny

#: A word has room for this many closing events within one span, or for this many steps.
BITS = 62


def _emit_length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    zeros = builder.ctlz(arguments[0], context.get_constant(types.boolean, False))
    return builder.sub(context.get_constant(types.int64, 64), zeros)


def _type_length(context: Any, word: Any) -> Any:
    return types.int64(types.int64), _emit_length


_bit_length = (lambda word: int(word).bit_length()) if config.DISABLE_JIT else intrinsic(_type_length)


@tiny
def _latest(word: int) -> int:
    """The highest bit of `word`, or 0."""
    return as_int64((1 << _bit_length(word)) >> 1)


@tiny
def advance(cells: Ints, old: int, new: int, steps: int, plan: Ints, closing: int) -> None:
    """Write at `new` the reading at `old` after one time, whose real events go to the bits of `steps`.

    `plan[0]` has the closing events that a start at this time reaches. For each word s, `plan[2 * s - 1]` is
    the most partial occurrences of just s steps that can still be finished, and `plan[2 * s]` the first
    closing event at which one can. Any others are dropped, which only makes more readings alike.
    """
    last = len(plan) // 2
    completes = (steps >> last) & (cells[as_index(old + last)] != 0)
    cells[as_index(new)] = cells[as_index(old)] - completes
    word, longer = as_int64(cells[as_index(old + last)]), as_int64(0)
    word = (word & (word - completes)) >> closing
    for step in range(last, 0, -1):
        shorter = as_int64(cells[as_index(old + step - 1)])
        shorter = (shorter & (shorter - completes)) >> closing if step > 1 else as_int64(plan[0])
        if (steps >> (step - 1)) & 1:
            word |= _latest(shorter & ~word)
        room, in_time = plan[as_index(2 * step - 1)], word >> plan[as_index(2 * step)]
        while room and in_time and word != longer:
            longer |= _latest(word & ~longer)
            room, in_time = room - 1, in_time & (in_time - 1)
        cells[as_index(new + step)], word = longer, shorter


@tiny
def covers(cells: Ints, one: int, other: int, length: int) -> bool:
    """Whether the reading at `one` counts at least as many as that at `other`, whatever comes next.

    Each occurrence by which it leads makes up for the earliest bit of each of the other's words. For every
    bit that is left, it must have one of its own that is no earlier.
    """
    lead = cells[as_index(other)] - cells[as_index(one)]
    if lead < 0:
        return False
    for step in range(1, length):
        mine, theirs = as_int64(cells[as_index(one + step)]), as_int64(cells[as_index(other + step)])
        for _ in range(lead):
            theirs &= theirs - 1
        while theirs & ~mine:
            mine, theirs = mine & ~theirs, theirs & ~mine
            if mine < theirs:
                return False
            mine, theirs = mine ^ _latest(mine), theirs ^ _latest(theirs)
    return True
