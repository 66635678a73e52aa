"""The kernel that finds every one-step extension of a batch of episodes at once.

One pass over the events that follow an episode's ends within the span gives the ends of all its extensions.
Those with fewer ends than the count that is asked for are never written out.
"""

from typing import NamedTuple

from pfse.arrays import Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.ends import any_before, follow, trace
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import LIMIT, SPENT, Ends, Workspace
from pfse.episodes.probability.evaluate import EpisodeBatch
from pfse.jit import as_index, as_int64, borrowing_kernel


class Extensions(NamedTuple):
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
    index: EventIndex, batch: EpisodeBatch, target: int, extensions: Extensions, space: Workspace, meter: Ints
) -> tuple[int, int, int]:
    """Extend episodes until `extensions` might overflow or the meter runs out.

    Returns how many episodes were done, how many extensions were written, and how many were seen.
    """
    ends, out = (batch.ends if len(batch.spans) else space.ends), extensions.ends
    events, nearest = space.followers
    codes, sizes, cursors = index.codes, extensions.sizes, extensions.cursors
    children = seen = written = 0
    for parent in range(len(batch.bounds) - 1):
        room = min(len(out.event) - written - len(codes), len(extensions.codes) - children - len(sizes))
        if room < 0 or meter[SPENT] > meter[LIMIT]:
            return parent, children, seen
        if len(batch.spans):
            first, last = batch.spans[parent, 0], batch.spans[parent, 1]
        else:
            episode = batch.steps[batch.bounds[parent] : batch.bounds[parent + 1]]
            first, last = trace(index, episode, as_int64(0), ends, as_int64(0), meter)
        followers = follow(index, ends, first, last, space.followers)
        for place in range(followers):
            sizes[codes[events[place]]] += 1

        # Look for the types that are common enough among the types or the followers, whichever are fewer.
        born, before, by_type = children, written, len(sizes) < followers
        for place in range(len(sizes) if by_type else followers):
            code = place if by_type else as_int64(codes[events[place]])
            size, sizes[as_index(code)] = as_int64(sizes[as_index(code)]), 0
            seen += size > 0
            if size >= target:
                extensions.parents[children], extensions.codes[children] = parent, code
                extensions.spans[children, 0], extensions.spans[children, 1] = written, written + size
                cursors[code] = written + 1
                written += size
                children += 1

        # Keep the followers of those types, and write each as an end of its extension.
        kept = 0
        for place in range(followers if children > born else 0):
            event, end = events[place], nearest[place]
            events[as_index(kept)], nearest[as_index(kept)] = event, end
            kept += cursors[codes[event]] > 0
        for place in range(kept):
            event, end = events[place], nearest[place]
            slot = as_index(cursors[codes[event]] - 1)
            cursors[codes[event]] += 1
            out.event[slot], out.start[slot] = event, ends.start[end]
            if not index.certain:
                probability = index.probabilities[event]
                out.upper[slot] = probability * any_before(
                    index.reach, ends, first, as_int64(end), as_int64(event)
                )
                out.lower[slot] = probability * ends.lower[end]
        for child in range(born, children):
            cursors[extensions.codes[child]] = 0
        meter[SPENT] += cost.SWEEP + cost.SWEEP_END * (last - first) + cost.SWEEP_FOLLOWER * followers
        meter[SPENT] += (cost.SWEEP_WRITE_CERTAIN if index.certain else cost.SWEEP_WRITE) * (written - before)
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
            target.event[as_index(out + end)] = source.event[as_index(first + end)]
            target.start[as_index(out + end)] = source.start[as_index(first + end)]
        for end in range(size if len(target.upper) else 0):
            target.upper[as_index(out + end)] = source.upper[as_index(first + end)]
            target.lower[as_index(out + end)] = source.lower[as_index(first + end)]
        spans[row, 0], spans[row, 1] = out, out + size
        out += size
