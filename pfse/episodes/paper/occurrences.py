"""Algorithm 2, which extends each occurrence of an episode by the first later event of a type.

- An occurrence whose first match is missing, or beyond the span, is dropped and removes no other.
- Non-overlapped: an extended occurrence removes those that start at or before its new end.
- Distinct: it removes the one that holds its new event, and passes over events that earlier ones took.

The ends of a list of occurrences never go back in time. So the paper's scan from each end is one pass over
the events of the type, and an event that is taken is always behind the scan.
"""

from typing import NamedTuple, cast

import numpy as np

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core.index import EventIndex
from pfse.jit import inner

#: Numba would compile a function once more for a literal 0, and again for a 32-bit number.
ZERO = cast(int, np.int64(0))


class FixedOccurrences(NamedTuple):
    """A list in order of time: each one's first and last event, and its probability."""

    first: Places
    last: Places
    probabilities: Floats


class Holdings(NamedTuple):
    """Who holds which event, for the distinct frequency. An occurrence is known by its first event.

    Entries carry the number of the pass that wrote them, so nothing has to be cleared between passes.
    """

    distinct: bool
    holder: Places
    held_in: Ints
    removed_in: Ints
    #: The number of the current pass, and that of the pass which began the current episode.
    passes: Ints


class Scan(NamedTuple):
    """How far a pass is: the next occurrence to extend, the next of `members`, and how many were extended."""

    row: int
    member: int
    size: int


def make_occurrences(room: int) -> FixedOccurrences:
    return FixedOccurrences(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room))


def make_holdings(events: int, distinct: bool) -> Holdings:
    size = events * distinct
    stamps = np.zeros(size, np.int64), np.zeros(size, np.int64)
    return Holdings(distinct, np.zeros(size, np.uint32), *stamps, np.zeros(2, np.int64))


@inner
def begin(index: EventIndex, holdings: Holdings, code: int) -> Scan:
    holdings.passes[0] += 1
    return Scan(ZERO, ZERO + index.groups[code], ZERO)


@inner
def extend(
    index: EventIndex,
    holdings: Holdings,
    parent: FixedOccurrences,
    size: int,
    code: int,
    scan: Scan,
    most: int,
    child: FixedOccurrences,
) -> Scan:
    """Go on with a pass until `child` has `most` occurrences or the pass ends. `child` may be `parent`."""
    row, member, made = scan
    stop, this, episode = index.groups[code + 1], holdings.passes[0], holdings.passes[1]
    while row < size and made < most:
        first, later, chance = parent.first[row], index.after[parent.last[row]], parent.probabilities[row]
        row += 1
        if holdings.distinct:
            if holdings.removed_in[first] == this:
                continue
        elif made and first < index.after[child.last[made - 1]]:
            continue
        while member < stop and index.members[member] < later:
            member += 1
        if member == stop:
            break
        event = index.members[member]
        if event >= index.reach[first]:
            continue
        if holdings.distinct and holdings.held_in[event] == episode:
            holdings.removed_in[holdings.holder[event]] = this
        child.first[made], child.last[made], child.probabilities[made] = (
            first,
            event,
            chance * index.probabilities[event],
        )
        made += 1
        member += 1
    return Scan(row, member, made)


@inner
def recognise(
    index: EventIndex, holdings: Holdings, episode: Places, found: FixedOccurrences
) -> tuple[int, int]:
    """Fill `found` with the occurrences of `episode`. Returns their number, and the steps that it took."""
    size = steps = ZERO
    for at in range(len(episode)):
        code = episode[at]
        scan = begin(index, holdings, code)
        if at:
            scan = extend(index, holdings, found, size, code, scan, size, found)
            size = scan.size
        else:
            holdings.passes[1] = holdings.passes[0]
            size = index.groups[code + 1] - scan.member
            for row in range(size):
                event = index.members[scan.member + row]
                found.first[row], found.last[row], found.probabilities[row] = (
                    event,
                    event,
                    index.probabilities[event],
                )
        steps += size + scan.row + scan.member - index.groups[code]
        if holdings.distinct:
            for row in range(size):
                holdings.holder[found.last[row]] = found.first[row]
                holdings.held_in[found.last[row]] = holdings.passes[1]
    return size, steps
