"""The kernel that finds every one-step extension of a batch of episodes at once.

One pass over the events that follow an episode's ends within the span gives each extension's ends, and its
count in the world where all events are real. Extensions that fall short even there are never written out.
"""

from typing import NamedTuple

import numpy as np

from pfse.arrays import Codes, Ints
from pfse.episodes.ends import any_before, follow, trace
from pfse.episodes.judge import Batch
from pfse.episodes.timeline import Timeline
from pfse.episodes.workspace import LIMIT, SPENT, Ends, Workspace
from pfse.jit import kernel

#: Columns of the table of types.
_ENDS, _COUNT, _FREE, _LATEST, _SEEN = range(5)


class Brood(NamedTuple):
    """Room for extensions: of which episode, by which type, and their ends. They come in no set order."""

    parents: Ints
    codes: Codes
    spans: Ints
    ends: Ends


def type_table(types: int) -> Ints:
    return np.zeros((types + 1, 5), np.int64)


@kernel
def sweep(
    line: Timeline, batch: Batch, target: int, brood: Brood, types: Ints, space: Workspace, meter: Ints
) -> tuple[int, int, int]:
    """Extend episodes until `brood` might overflow or the meter runs out.

    Returns how many episodes were done, how many extensions were written, and how many were seen.
    """
    ends, out = (batch.ends if len(batch.spans) else space.ends), brood.ends
    events, nearest, codes = space.stretch, space.marks, line.codes
    children = seen = written = 0
    for parent in range(len(batch.bounds) - 1):
        room = min(len(out.event) - written - len(codes), len(brood.codes) - children - len(types))
        if room < 0 or meter[SPENT] > meter[LIMIT]:
            return parent, children, seen
        if len(batch.spans):
            first, last = batch.spans[parent, 0], batch.spans[parent, 1]
        else:
            episode = batch.steps[batch.bounds[parent] : batch.bounds[parent + 1]]
            first, last = trace(line, episode, parent - parent, ends, meter)
        followers = follow(line, ends, first, last, space)

        touched = 0
        for place in range(followers):
            event, start = events[place], ends.start[nearest[place]]
            code = codes[event]
            types[touched, _SEEN] = code
            touched += types[code, _ENDS] == 0
            types[code, _ENDS] += 1
            fits = start >= types[code, _FREE]
            types[code, _COUNT] += fits
            types[code, _FREE] = line.after[event] if fits else types[code, _FREE]

        born, before = children, written
        for place in range(touched):
            code = types[place, _SEEN]
            if types[code, _COUNT] >= target:
                brood.parents[children], brood.codes[children] = parent, code
                brood.spans[children, 0] = written
                # From here on `_FREE` is where the type's next end goes.
                types[code, _FREE], types[code, _LATEST] = written, -1
                written += types[code, _ENDS]
                children += 1

        kept = 0
        for place in range(followers if children > born else 0):
            events[kept], nearest[kept] = events[place], nearest[place]
            kept += types[codes[events[place]], _COUNT] >= target
        for place in range(kept):
            event, end = int(events[place]), int(nearest[place])
            code = codes[event]
            slot = types[code, _FREE]
            out.event[slot], out.start[slot] = event, ends.start[end]
            if line.certain:
                # Among certain events, an end that has the same start as the last adds nothing.
                types[code, _FREE] += ends.start[end] != types[code, _LATEST]
                types[code, _LATEST] = ends.start[end]
            else:
                out.upper[slot] = line.chances[event] * any_before(line, ends, first, end, event)
                out.lower[slot] = line.chances[event] * ends.lower[end]
                types[code, _FREE] += 1

        for child in range(born, children):
            brood.spans[child, 1] = types[brood.codes[child], _FREE]
        for place in range(touched):
            code = types[place, _SEEN]
            types[code, _ENDS] = types[code, _COUNT] = types[code, _FREE] = 0
        seen += touched
        meter[SPENT] += (
            30 + 8 * (last - first) + 4 * followers + (3 if line.certain else 15) * (written - before)
        )
    return len(batch.bounds) - 1, children, seen
