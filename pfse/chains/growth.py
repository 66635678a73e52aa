"""Grows one link into the whole chain.

Each hit of the first link is taken as one *run* of the chain. A neighbouring link adds a step if, in most
runs, one of its hits uses the very same event. So two chains that only share a type stay apart. The steps are
put in the order of their median times.

For example, B → C hits at 10/11, 70/71 and 130/131 s. A → B hits at 9/10, 69/70 and 129/130 s, on the same
three B's, so A joins. X → B hits at 40/41 and 100/101 s, on other B's, so X does not.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from itertools import accumulate, pairwise
from math import fsum
from statistics import median_high
from typing import NamedTuple

import msgspec
import numpy as np

from pfse.arrays import Floats, Ints
from pfse.chains.chain import Chain
from pfse.chains.links import Link
from pfse.chains.log import EventLog, first_from
from pfse.episodes.query import TOLERANCE
from pfse.jit import quick_kernel, short_loops
from pfse.steps import Steps

#: A new step must be in this share of the runs. A step that repeats a type must be in more of them, because
#: a type that chatters would often be there by chance.
_MOSTLY = 0.55
_NEARLY_ALWAYS = 0.8

#: The link of a new step must have this share of the first link's evidence. Chance links have far less.
_COMPARABLE = 0.25

#: The maximum gap between two steps is this many times the gap that nine runs in ten stay within.
_SLACK = 1.5

_NO_HITS = np.empty((0, 2), np.int64)


class Growth(NamedTuple):
    """The chain after each step that was added, the shortest first, and the link that brought each."""

    chains: list[Chain]
    links: list[Link]


class _GrownStep(msgspec.Struct, frozen=True, gc=False):
    """A type, and its event in each run as a position in the log, or -1. `link` brought it.

    `weight` is the expected number of runs that have it.
    """

    name: str
    rows: Ints
    link: Link
    weight: float


class Neighbours:
    """The links of one type, to it or from it, with all their hits in one table.

    A step of a long cycle has hundreds of links, and is part of many chains. So this is made once for a log.
    """

    def __init__(self, name: str, links: Iterable[Link]) -> None:
        self.links = list(links)
        #: A link's hits end at its entry of `ends`, and have the event of `name` in the column of `sides`.
        self.hits = np.concatenate([_NO_HITS, *[link.rows for link in self.links]])
        self.ends = np.array([*accumulate([len(link.rows) for link in self.links])], np.int64)
        self.sides = np.array([link.second == name for link in self.links], np.int64)
        self.evidence = np.array([link.evidence for link in self.links], np.float64)


def grow(
    log: EventLog, seed: Link, neighbours: Callable[[str], Neighbours], most: int, common: Container[str] = ()
) -> Growth:
    """Extend `seed` to at most `most` types. `neighbours` gives the links that a type has.

    New types join first, then the step that most runs have, then the nearest. The `common` types join last.
    Otherwise they could use up the steps and leave out the telling types.
    """
    order = _StepOrder(log)
    for name, rows in zip(seed.pair, seed.rows.T, strict=True):
        order.add(_GrownStep(name, rows.copy(), seed, _weight(log, rows.tolist())))
    steps, growth = order.steps, Growth([order.chain()], [seed])
    # Offers sort by preference, and their number keeps equal ones in their order.
    offers: list[tuple[bool, int, int, int, _GrownStep]] = []
    asked = 0
    while len(steps) < most:
        chain = growth.chains[-1]
        for step in steps[asked:]:
            linked = _linked(log, step, neighbours(step.name), _COMPARABLE * seed.evidence)
            for each in (*linked, *_repeats(log, step, steps, max(chain.max_gaps, default=0))):
                offers.append(
                    (each.name in common, -round(each.weight), each.link.max_gap, len(offers), each)
                )
        asked, types = len(steps), {step.name for step in steps}
        offers.sort()
        in_turn = (
            each[-1] for known in (False, True) for each in offers if (each[-1].name in types) == known
        )
        if (chosen := next((each for each in in_turn if _fits(order, each, chain)), None)) is None:
            break
        order.add(chosen)
        growth.links.append(chosen.link)
        growth.chains.append(order.chain())
    return growth


def _linked(log: EventLog, step: _GrownStep, near: Neighbours, least: float) -> list[_GrownStep]:
    """The other type of each of `step`'s links that has the `least` evidence and is in most runs."""
    if not near.links:
        return []
    rows, weights = _other_ends(
        near.hits, near.ends, near.sides, near.evidence, least, step.rows, log.probabilities
    )
    return [
        _GrownStep(link.first if link.second == step.name else link.second, rows[at], link, weight)
        for at, (link, weight) in enumerate(zip(near.links, weights.tolist(), strict=True))
        if weight >= 0
    ]


@quick_kernel
def _other_ends(
    hits: Ints, ends: Ints, sides: Ints, evidence: Floats, least: float, events: Ints, probabilities: Floats
) -> tuple[Ints, Floats]:
    """For each link, the partner of each of `events` or -1, and their weight, or -1 if too few have one."""
    short_loops()
    others, weights = np.full((len(ends), len(events)), -1), np.full(len(ends), -1.0)
    for link in range(len(ends)):
        first, stop = ends[link - 1] if link else 0, ends[link]
        if evidence[link] < least:
            continue
        found, weight, own = 0, 0.0, hits[first:stop, sides[link]]
        for run, event in enumerate(events):
            hit = first + first_from(own, event)
            if hit < stop and hits[hit, sides[link]] == event:
                others[link, run] = hits[hit, 1 - sides[link]]
                found, weight = found + 1, weight + probabilities[others[link, run]]
        if found >= _MOSTLY * len(events):
            weights[link] = weight
    return others, weights


def _repeats(log: EventLog, step: _GrownStep, steps: list[_GrownStep], max_gap: int) -> Iterator[_GrownStep]:
    """The repeats of `step` that could join: the event of the same type just before it, and just after it.

    A type has no link to itself, so repeats are found here. Each must be within `max_gap` of one of `steps`.
    """
    same_type, runs = log.rows(step.name, step.link.min_probability), np.array([each.rows for each in steps])
    for side in (-1, 1):
        rows, found = _neighbours(log.times, same_type, step.rows, side, runs, max_gap)
        if found >= _NEARLY_ALWAYS * len(rows):
            yield _GrownStep(step.name, rows, step.link, _weight(log, rows.tolist()))


@quick_kernel
def _neighbours(
    times: Ints, same_type: Ints, events: Ints, side: int, runs: Ints, max_gap: int
) -> tuple[Ints, int]:
    """For each of `events`, the one before it (`side` -1) or after it (1) in `same_type`, and their number.

    It is -1 where that event is not within `max_gap` of any event of the run.
    """
    short_loops()
    neighbours, found = np.full(len(events), -1), 0
    for run, event in enumerate(events):
        near = same_type[(first_from(same_type, event) + side) % len(same_type)]
        for other in runs[:, run]:
            if event >= 0 and other >= 0 and abs(times[near] - times[other]) <= max_gap:
                neighbours[run], found = near, found + 1
                break
    return neighbours, found


def _weight(log: EventLog, rows: list[int]) -> float:
    """The expected number of the runs that have these events."""
    probabilities = log.probabilities.data
    return fsum([probabilities[row] for row in rows if row >= 0])


def _fits(order: "_StepOrder", step: _GrownStep, chain: Chain) -> bool:
    """Whether a step can join. No chain has both ties and repeats, as two steps could then share an event."""
    same_type = [other for other in order.steps if other.name == step.name]
    if same_type:
        if chain.steps.together:
            return False
        # A repeat needs events of its own, about as probable as those of the step that it repeats. Fainter
        # ones are a detector's echo, and events that the chain has already belong to the next run.
        taken = {row for other in same_type for row in other.rows.tolist()}
        own = [row for row in step.rows.tolist() if row not in taken]
        if _weight(order.log, own) < _NEARLY_ALWAYS * same_type[0].weight - TOLERANCE:
            return False
    repeats = bool(same_type) or len(set(chain.steps.episode)) < len(order.steps)
    return not repeats or all(map(median_high, order.gaps_to(step)))


class _StepOrder:
    """The steps so far. Each one's rank is the number of others that come before it in most runs."""

    def __init__(self, log: EventLog) -> None:
        self.log = log
        self.steps: list[_GrownStep] = []
        self._ranks: list[int] = []
        self._times: list[list[int | None]] = []
        self._gaps: dict[tuple[int, int], list[int]] = {}

    def add(self, step: _GrownStep) -> None:
        new, rank = len(self.steps), 0
        for old, gaps in enumerate(self.gaps_to(step)):
            self._gaps[old, new] = gaps
            rank += gaps[len(gaps) // 2] > 0
            self._ranks[old] += gaps[(len(gaps) - 1) // 2] < 0
        self.steps.append(step)
        self._ranks.append(rank)
        self._times.append(self._times_of(step))

    def gaps_to(self, step: _GrownStep) -> Iterator[list[int]]:
        """For each step so far, the time from it to `step` in each run that has both, sorted.

        Any two steps share a run, since each is in most.
        """
        own = self._times_of(step)
        for other in self._times:
            yield sorted([b - a for a, b in zip(other, own, strict=True) if a is not None and b is not None])

    def _times_of(self, step: _GrownStep) -> list[int | None]:
        times = self.log.times.data
        return [times[row] if row >= 0 else None for row in step.rows.tolist()]

    def chain(self) -> Chain:
        order = sorted(range(len(self.steps)), key=self._ranks.__getitem__)
        groups, max_gaps = [[self.steps[order[0]].name]], []
        for earlier, later in pairwise(order):
            gaps = self._gaps.get((earlier, later)) or [-gap for gap in self._gaps[later, earlier][::-1]]
            if gaps[len(gaps) // 2] == 0 and self.steps[later].name not in groups[-1]:
                groups[-1].append(self.steps[later].name)
            else:
                groups.append([self.steps[later].name])
                max_gaps.append(max(int(_SLACK * gaps[len(gaps) * 9 // 10]), self.log.resolution))
        min_probability = min(step.link.min_probability for step in self.steps)
        return Chain(Steps(tuple(sorted(group)) for group in groups), tuple(max_gaps), min_probability)
