"""The kernel that finds every one-step extension of a batch of episodes at once.

One pass over the events that follow an episode's ends within the span gives the ends of all its extensions.
Those with fewer ends than the count that is asked for are never written out.
"""

from typing import NamedTuple

from pfse.arrays import Ints, Places
from pfse.episodes.ends import any_before, follow, trace
from pfse.episodes.judge import Batch
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LIMIT, SPENT, Ends, Workspace
from pfse.jit import at, borrowing_kernel, wide


class Brood(NamedTuple):
    """Room for extensions: of which episode, by which type, and their ends. They come in no set order."""

    parents: Ints
    codes: Places
    spans: Ints
    ends: Ends
    #: By type: its number of ends, and where its next end goes plus one. All zeros between uses.
    sizes: Places
    cursors: Places


@borrowing_kernel
def sweep(
    line: Timeline, batch: Batch, target: int, brood: Brood, space: Workspace, meter: Ints
) -> tuple[int, int, int]:
    """Extend episodes until `brood` might overflow or the meter runs out.

    Returns how many episodes were done, how many extensions were written, and how many were seen.
    """
    ends, out = (batch.ends if len(batch.spans) else space.ends), brood.ends
    (events, nearest), codes, sizes, cursors = space.followers, line.codes, brood.sizes, brood.cursors
    children = seen = written = 0
    for parent in range(len(batch.bounds) - 1):
        room = min(len(out.event) - written - len(codes), len(brood.codes) - children - len(sizes))
        if room < 0 or meter[SPENT] > meter[LIMIT]:
            return parent, children, seen
        if len(batch.spans):
            first, last = batch.spans[parent, 0], batch.spans[parent, 1]
        else:
            episode = batch.steps[batch.bounds[parent] : batch.bounds[parent + 1]]
            first, last = trace(line, episode, wide(0), ends, wide(0), meter)
        followers = follow(line, ends, first, last, space.followers)
        for place in range(followers):
            sizes[codes[events[place]]] += 1

        # Look for the types that are common enough among the types or the followers, whichever are fewer.
        born, before, by_type = children, written, len(sizes) < followers
        for place in range(len(sizes) if by_type else followers):
            code = place if by_type else wide(codes[events[place]])
            size, sizes[at(code)] = wide(sizes[at(code)]), 0
            seen += size > 0
            if size >= target:
                brood.parents[children], brood.codes[children], brood.spans[children, 0] = (
                    parent,
                    code,
                    written,
                )
                cursors[code] = written + 1
                written += size
                children += 1

        kept = 0
        for place in range(followers if children > born else 0):
            event, end = events[place], nearest[place]
            events[at(kept)], nearest[at(kept)] = event, end
            kept += cursors[codes[event]] > 0
        for place in range(kept):
            event, end = events[place], nearest[place]
            slot = at(cursors[codes[event]] - 1)
            cursors[codes[event]] += 1
            out.event[slot], out.start[slot] = event, ends.start[end]
            if not line.certain:
                chance = line.chances[event]
                out.upper[slot] = chance * any_before(line.reach, ends, first, wide(end), wide(event))
                out.lower[slot] = chance * ends.lower[end]
        for child in range(born, children):
            brood.spans[child, 1], cursors[brood.codes[child]] = cursors[brood.codes[child]] - 1, 0
        meter[SPENT] += (
            50 + 6 * (last - first) + 2 * followers + (3 if line.certain else 12) * (written - before)
        )
    return len(batch.bounds) - 1, children, seen


@borrowing_kernel
def pack(source: Ends, spans: Ints, target: Ends) -> None:
    """Copy the ends in `spans` to `target`, end to end, and move `spans` with them.

    Their probabilities are left out if `target` has no room for them, as certain events need none.
    """
    out = 0
    for row in range(len(spans)):
        first, size = spans[row, 0], spans[row, 1] - spans[row, 0]
        for end in range(size):
            target.event[at(out + end)] = source.event[at(first + end)]
            target.start[at(out + end)] = source.start[at(first + end)]
        for end in range(size if len(target.upper) else 0):
            target.upper[at(out + end)] = source.upper[at(first + end)]
            target.lower[at(out + end)] = source.lower[at(first + end)]
        spans[row, 0], spans[row, 1] = out, out + size
        out += size
