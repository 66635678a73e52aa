"""The distinct count in one world, between two bounds that each take one pass.

Both build occurrences in order. Each step takes the earliest event that follows the step before and is later
than the one that the same step took last. If the result is longer than the span, its start is given up.

- The lower bound passes over events that are taken, so its occurrences share none.
- The upper bound lets two steps of one type take the same event. It only demands that there are enough: if a
  type is at m of the steps from its first to this one, then any n occurrences in a row hold n × m of its
  events there. No set of distinct occurrences in order can have an earlier event at any step.

The two are equal unless a type returns after another. Then the count can lie anywhere between them.

Example: A → B → A on A2 B3 A4 B7 A7 A12, with no span. The lower bound takes A2 B3 A4, and then finds no B
after A7. The upper bound goes on to A4 B7 A12, and gives 2. That is the count: A2 B3 A7 and A4 B7 A12.
"""

from typing import NamedTuple

from pfse.arrays import Ints
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import STEP_COLUMNS, Scratch
from pfse.episodes.probability.segment import Segment
from pfse.jit import as_index, as_int64, inner, short_loops

#: Each step has a row of `World.steps`: the row of the first step of its type, how many steps of that type
#: there are up to it, and where the type's events begin and stop. The rest is for one pass: the step's
#: place among the events, and the least place that leaves room for the occurrences so far.
LEADER, _REPEATS, BEGIN, STOP, _PLACE, _FLOOR = range(STEP_COLUMNS)

UPPER, LOWER = range(2)


class World(NamedTuple):
    """The real events of a segment, grouped by type. One that an occurrence has taken is overwritten."""

    events: Ints
    steps: Ints


@inner
def full_world(index: EventIndex, segment: Segment, scratch: Scratch) -> World:
    """The world in which every event is real. It lies in the solvers' memory, so it lasts until one runs."""
    short_loops()
    episode, count = segment.episode, as_int64(0)
    events, steps = scratch.automaton.opening, scratch.solver.worlds[: STEP_COLUMNS * len(episode)]
    for step in range(len(episode)):
        row, before = step * STEP_COLUMNS, step - 1
        while before >= 0 and episode[before] != episode[step]:
            before -= 1
        if before >= 0:
            for column in range(STEP_COLUMNS):
                steps[row + column] = steps[before * STEP_COLUMNS + column] + (column == _REPEATS)
            continue
        steps[row + LEADER], steps[row + _REPEATS], steps[row + BEGIN] = row, 1, count
        for event in segment.events:
            events[as_index(count)] = event
            count += index.codes[event] == episode[step]
        steps[row + STOP] = count
    return World(events, steps)


@inner
def greedy_count(index: EventIndex, world: World, side: int) -> int:
    """The `UPPER` bound, or the `LOWER` one, which uses the world up."""
    short_loops()
    events, steps = world
    for row in range(0, len(steps), STEP_COLUMNS):
        steps[as_index(row + _PLACE)], steps[as_index(row + _FLOOR)] = steps[as_index(row + BEGIN)], -1
    count = 0
    while True:
        free = event = 0
        for row in range(0, len(steps), STEP_COLUMNS):
            place, stop = steps[as_index(row + _PLACE)], steps[as_index(row + STOP)]
            while place < stop and events[as_index(place)] < free:
                place += 1
            if place >= stop:
                return count
            steps[as_index(row + _PLACE)], event = place, events[as_index(place)]
            free = as_int64(index.after[as_index(event)])
        start = steps[_PLACE]
        while start < steps[STOP] and index.reach[as_index(max(events[as_index(start)], 0))] <= event:
            start += 1
        if start > steps[_PLACE]:
            steps[_PLACE] = start
            continue
        count += 1
        beyond = following = -1
        for row in range(len(steps) - STEP_COLUMNS, -1, -STEP_COLUMNS):
            leader, place = steps[as_index(row + LEADER)], steps[as_index(row + _PLACE)]
            # Neighbouring steps of one type can swap events so that one occurrence has them all first.
            beyond, following = beyond if leader == following else place + 1, leader
            if side == UPPER:
                repeats, first = steps[as_index(row + _REPEATS)], steps[as_index(leader + _PLACE)]
                floor = steps[as_index(row + _FLOOR)] = (
                    max(steps[as_index(row + _FLOOR)], first - 1) + repeats
                )
                steps[as_index(row + _PLACE)] = max(beyond, floor + repeats)
            else:
                events[as_index(place)], steps[as_index(row + _PLACE)] = -1, beyond
