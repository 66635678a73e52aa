"""Grows one link into the whole chain.

Each hit of the first link is taken as one *run* of the chain. A neighbouring link adds a step if, in most
runs, one of its hits uses the very same event. So two chains that only share a type stay apart. The steps are
put in the order of their median times.

For example, B → C hits at 10/11, 70/71 and 130/131 s. A → B hits at 9/10, 69/70 and 129/130 s, on the same
three B's, so A joins. X → B hits at 40/41 and 100/101 s, on other B's, so X does not.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pfse.arrays import Ints
from pfse.chains.chain import Chain
from pfse.chains.links import Link
from pfse.chains.log import EventLog
from pfse.jit import quick_kernel
from pfse.steps import Steps

#: A new step must be in this share of the runs. A step that repeats a type must be in more of them, because
#: a type that chatters would often be there by chance.
_MOSTLY = 0.55
_NEARLY_ALWAYS = 0.8

#: The link of a new step must have this share of the first link's evidence. Chance links have far less.
_COMPARABLE = 0.25

#: The maximum gap between two steps is this many times the gap that nine runs in ten stay within.
_SLACK = 1.5


class Growth(NamedTuple):
    """The chain after each step that was added, the shortest first, and the link that brought each."""

    chains: list[Chain]
    links: list[Link]


class _GrownStep(NamedTuple):
    """A type, and its event in each run as a position in the log, or -1. `link` brought it."""

    name: str
    rows: Ints
    link: Link


def grow(
    log: EventLog,
    seed: Link,
    links_of: Callable[[str], Iterable[Link]],
    most: int,
    common: Container[str] = (),
) -> Growth:
    """Extend `seed` to at most `most` types. `links_of` gives the links that a type has, to or from it.

    The `common` types join last. Otherwise they could use up the steps and leave out the telling types.
    """
    steps = [_GrownStep(name, rows.copy(), seed) for name, rows in zip(seed.pair, seed.rows.T, strict=True)]
    growth = Growth([_chain(log, steps)], [seed])
    offers: list[tuple[float, _GrownStep]] = []
    asked = 0
    while len(steps) < most:
        chain = growth.chains[-1]
        for step in steps[asked:]:
            strong = (link for link in links_of(step.name) if link.evidence >= _COMPARABLE * seed.evidence)
            near = _repeats(log, step, steps, max(chain.max_gaps, default=0))
            offers += ((_weight(log, offer), offer) for offer in (*_offers(step, strong), *near))
        asked = len(steps)
        # New types go first, then the step that most runs have, then the nearest.
        offers.sort(key=lambda each: (-round(each[0]), each[1].link.max_gap))
        offers.sort(key=lambda each: (each[1].name in chain.steps.episode, each[1].name in common))
        chosen = next((offer for _, offer in offers if _fits(log, offer, steps, chain)), None)
        if chosen is None:
            break
        steps.append(chosen)
        growth.links.append(chosen.link)
        growth.chains.append(_chain(log, steps))
    return growth


def _offers(step: _GrownStep, links: Iterable[Link]) -> Iterator[_GrownStep]:
    """The steps that could join: the other type of each of `step`'s links, if most runs have it."""
    for link in links:
        own = int(link.second == step.name)
        rows, runs = _other_ends(link.rows, own, step.rows)
        if runs >= _MOSTLY * len(rows):
            yield _GrownStep(link.pair[1 - own], rows, link)


@quick_kernel
def _other_ends(hits: Ints, own: int, events: Ints) -> tuple[Ints, int]:
    """Look each of `events` up in column `own` of `hits`. Returns its partner or -1, and how many had one."""
    others, found, column = np.full(len(events), -1), 0, hits[:, own]
    for run, event in enumerate(events):
        hit = np.searchsorted(column, event)
        if hit < len(hits) and column[hit] == event:
            others[run], found = hits[hit, 1 - own], found + 1
    return others, found


def _repeats(log: EventLog, step: _GrownStep, steps: list[_GrownStep], max_gap: int) -> Iterator[_GrownStep]:
    """The repeats of `step` that could join: the event of the same type just before it, and just after it.

    A type has no link to itself, so repeats are found here. Each must be within `max_gap` of one of `steps`.
    """
    same_type, runs = log.rows(step.name, step.link.min_probability), np.array([each.rows for each in steps])
    for side in (-1, 1):
        rows, found = _neighbours(log.times, same_type, step.rows, side, runs, max_gap)
        if found >= _NEARLY_ALWAYS * len(rows):
            yield step._replace(rows=rows)


@quick_kernel
def _neighbours(
    times: Ints, same_type: Ints, events: Ints, side: int, runs: Ints, max_gap: int
) -> tuple[Ints, int]:
    """For each of `events`, the one before it (`side` -1) or after it (1) in `same_type`, and their number.

    It is -1 where that event is not within `max_gap` of any event of the run.
    """
    neighbours, found = np.full(len(events), -1), 0
    for run, event in enumerate(events):
        near = same_type[(np.searchsorted(same_type, event) + side) % len(same_type)]
        for other in runs[:, run]:
            if event >= 0 and other >= 0 and abs(times[near] - times[other]) <= max_gap:
                neighbours[run], found = near, found + 1
                break
    return neighbours, found


def _weight(log: EventLog, step: _GrownStep) -> float:
    """The expected number of runs that have the step."""
    return float(log.probabilities[step.rows[step.rows >= 0]].sum())


def _fits(log: EventLog, step: _GrownStep, steps: list[_GrownStep], chain: Chain) -> bool:
    """Whether a step can join. No chain has both ties and repeats, as two steps could then share an event."""
    same_type = [other for other in steps if other.name == step.name]
    if same_type:
        # A repeat needs events of its own, about as probable as those of the step that it repeats. Fainter
        # ones are a detector's echo, and events that the chain has already belong to the next run.
        taken = {row for other in same_type for row in other.rows.tolist()}
        own = step._replace(rows=np.array([row for row in step.rows.tolist() if row not in taken], np.int64))
        if chain.steps.together or _weight(log, own) < _NEARLY_ALWAYS * _weight(log, same_type[0]):
            return False
    repeats = bool(same_type) or len(set(chain.steps.episode)) < len(steps)
    return not repeats or all(_offset(log, other, step) for other in steps)


def _gaps(log: EventLog, one: _GrownStep, other: _GrownStep) -> Ints:
    """The time from one step to the other, in each run that has both, sorted."""
    gaps = _differences(log.times, one.rows, other.rows)
    gaps.sort()
    return gaps


@quick_kernel
def _differences(times: Ints, one: Ints, other: Ints) -> Ints:
    gaps, count = np.empty(len(one), np.int64), 0
    for run in range(len(one)):
        if one[run] >= 0 and other[run] >= 0:
            gaps[count], count = times[other[run]] - times[one[run]], count + 1
    return gaps[:count]


def _offset(log: EventLog, one: _GrownStep, other: _GrownStep) -> int:
    """The median time from one step to the other. Any two steps share a run, since each is in most."""
    gaps = _gaps(log, one, other)
    return int(gaps[len(gaps) // 2])


def _chain(log: EventLog, steps: list[_GrownStep]) -> Chain:
    ordered = sorted(steps, key=lambda step: sum(_offset(log, o, step) > 0 for o in steps if o is not step))
    groups, max_gaps = [[ordered[0].name]], []
    for earlier, later in pairwise(ordered):
        gaps = _gaps(log, earlier, later)
        if gaps[len(gaps) // 2] == 0 and later.name not in groups[-1]:
            groups[-1].append(later.name)
        else:
            groups.append([later.name])
            max_gaps.append(max(int(_SLACK * gaps[len(gaps) * 9 // 10]), log.resolution))
    min_probability = min(step.link.min_probability for step in steps)
    return Chain(Steps(tuple(sorted(group)) for group in groups), tuple(max_gaps), min_probability)
