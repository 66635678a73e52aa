"""The significance test of one link, A → B.

The events of A cut time into intervals. If B is independent of A, then where a B falls within its interval is
a matter of chance, however busy the source is at that moment. So each interval that holds a B is a trial. It
is a *hit* if a B comes within the link's maximum gap after the A, and the chance of that is known.

The test bets on a hit in each trial, at the odds that chance gives. Under independence the bets are fair, so
they multiply the stake by 1/p with probability at most p. The *evidence* is the logarithm of that factor over
the best run of consecutive trials, as in a CUSUM chart. That run starts when the link began.

For example, A comes each minute and B 1 s after it. With a maximum gap of 1.5 s a hit has a chance of 1/40,
and after a margin for error it wins 35 times the stake. Five hits have an evidence of 17.7, which is a
chance of 2e-8. If A and B both come twice a second, every trial is sure to hit, and there is no evidence.

That evidence is the best of many: each A may start the run, and up to 54 choices of bet, maximum gap and
minimum probability are tried. A p-value must allow for them all, so it is that chance times their number.

`clusters.py` then tries a second explanation by chance, and the lower evidence stands.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from pfse.arrays import LATEST, Bools, Floats, Ints
from pfse.chains.candidates import LinkCandidate
from pfse.chains.clusters import evidence_given_clusters
from pfse.chains.log import EventLog, LogIndex, first_from
from pfse.jit import FixedTypes, borrowing_kernel, inner, kernel, short_loops, tiny
from pfse.steps import Pair, Steps

#: Faint noise can hide a link. So the test is tried with only the events of at least each such probability.
_MIN_PROBABILITIES = (0.75, 0.45, 0.0)

#: The maximum gaps that are tried are the candidate's time scale multiplied by each of these.
_GAP_FACTORS = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4)

#: The shares of the stake that are bet. They suit links that hit nearly always, mostly and sometimes.
_BETS = (0.95, 0.6, 0.25)

#: The chance of a hit is overstated by this factor, so that a slight flaw in the model does not add up to
#: evidence over a day.
_MARGIN = 1.1

#: An interval is cut off at this many maximum gaps, which limits the evidence that a single hit can give.
_LONGEST_INTERVAL = 128

#: Stakes are scaled down at this size, before they can overflow.
_LARGEST_STAKE = 1e100


class Link(msgspec.Struct, frozen=True, gc=False):
    """A pair that has been tested, with the hits of its best run.

    `max_gap` is 0 for types that share a timestamp. Events below `min_probability` were left out. `rows` has
    the positions in the log of each hit's two events. `chance` is how many hits chance would give in the run.
    `evidence` is the best of so many `tests`.
    """

    first: str
    second: str
    max_gap: int
    min_probability: float
    evidence: float
    rows: Ints
    chance: float
    tests: int = 1

    @property
    def pair(self) -> Pair:
        return self.first, self.second

    @property
    def candidate(self) -> LinkCandidate:
        """What to hand to `confirm` to test it again on other events."""
        return LinkCandidate(self.first, self.second, self.max_gap)

    @property
    def steps(self) -> Steps:
        return Steps.of_link(self.first, self.second, tied=not self.max_gap)

    def allowance(self, scales: int) -> float:
        """What must come off its evidence to give a true p-value, if so many time scales were tried."""
        return math.log(self.tests * scales)

    def excess(self, log: EventLog, start: int) -> float:
        """The expected number of hits from `start` on, beyond chance."""
        chances = log.probabilities.take(self.rows[self.onsets(log).searchsorted(start) :])
        return float((chances[:, 0] * chances[:, 1]).sum()) * (1 - self.chance_share)

    def onsets(self, log: EventLog) -> Ints:
        """The time of each hit's first event, in order."""
        return log.times.take(self.rows[:, 0])

    @property
    def chance_share(self) -> float:
        """The share of its hits that chance accounts for."""
        return min(self.chance / max(len(self.rows), 1), 1.0)


def confirm(log: EventLog, candidate: LinkCandidate, start: int) -> Link:
    """Test a candidate on the events from `start` on."""
    return confirm_all(log, [candidate], start)[0][1]


def confirm_all(
    log: EventLog, candidates: Sequence[LinkCandidate], start: int, least: float = 0.0
) -> list[tuple[int, Link]]:
    """`confirm` for many candidates in one call of the kernel. A long cycle has thousands.

    It returns only the links that have the `least` evidence, each with the place of its candidate.
    """
    if not candidates:
        return []
    table, hits = _CONFIRM(log.index, as_rows(log, candidates), stretch_of(log, start), float(least))
    return [
        (
            place,
            Link(*candidates[place].pair, max_gap, probability, evidence, hits[first:stop], chance, tests),
        )
        for place, max_gap, probability, evidence, first, stop, chance, tests in table
    ]


def as_rows(log: EventLog, candidates: Sequence[LinkCandidate]) -> Ints:
    """The candidates as kernels read them: a row of two codes and a scale for each."""
    names = [each.first for each in candidates] + [each.second for each in candidates]
    code = {name: log.code(name) for name in set(names)}
    columns = [*map(code.get, names), *[each.scale for each in candidates]]
    return np.fromiter(columns, np.int64, len(columns)).reshape(3, -1).T.copy()


def stretch_of(log: EventLog, start: int) -> tuple[int, int, int]:
    """The start and the end of the time that is tested, and the resolution of its clock."""
    return int(start), min(int(log.end), LATEST), log.resolution


def run_allowance(trials: int) -> float:
    """What must come off the evidence of `best_run` to give a true p-value."""
    return math.log(len(_BETS) * max(trials, 1))


def best_run(hits: Bools, chance: float) -> tuple[float, slice]:
    """Make the same bets on any trials that each hit with that `chance`. Returns the evidence and its run."""
    out = np.column_stack([hits, hits]).astype(np.int64) - 1
    evidence, first, stop = _best_run(out, np.full(len(hits), chance), len(hits))
    return evidence, slice(first, stop)


@inner
def _intervals(times: Ints, leaders: Ints, followers: Ints, tie: bool, end: int, intervals: Ints) -> int:
    """Fills a row for each interval that holds a B, and returns their number.

    A row has the position of the interval's A, its length, and the range of its B's in `followers`.
    `leaders` and `followers` are the positions of the A's and the B's. A B at the very time of an A belongs
    to the interval that starts there if the link is a `tie`, and else to the one that ends there.
    """
    count = next_one = 0
    for i in range(len(leaders)):
        time = times[leaders[i]]
        length = max((times[leaders[i + 1]] if i + 1 < len(leaders) else end) - time, 1)
        opens = time + (not tie)
        while next_one < len(followers) and times[followers[next_one]] < opens:
            next_one += 1
        first = next_one
        while next_one < len(followers) and times[followers[next_one]] - opens < length:
            next_one += 1
        row = intervals[count]
        row[0], row[1], row[2], row[3] = leaders[i], length, first, next_one
        count += first < next_one
    return count


@inner
def _trials(
    times: Ints, intervals: Ints, followers: Ints, max_gap: int, resolution: int, out: Ints, chances: Floats
) -> int:
    """Fills a row for each trial and returns their number.

    `out` gets the positions of the leader and of the follower that hit, or -1. `chances` gets a hit's chance.
    """
    count, width = 0, max_gap if max_gap else resolution
    for i in range(len(intervals)):
        leader, length, first, stop = intervals[i, 0], intervals[i, 1], intervals[i, 2], intervals[i, 3]
        time = times[leader]
        if length // _LONGEST_INTERVAL >= width:
            length = width * _LONGEST_INTERVAL
            while stop > first and times[followers[stop - 1]] - time - (max_gap > 0) >= length:
                stop -= 1
        if first < stop:
            hit = times[followers[first]] - time <= max_gap
            out[count, 0], out[count, 1] = leader, followers[first] if hit else -1
            # Adding up the B's chances gives an upper bound, even if they are not independent.
            chances[count] = min(_MARGIN * (stop - first) * width / length, 1.0)
            count += 1
    return count


@borrowing_kernel
def _best_run(out: Ints, chances: Floats, count: int) -> tuple[float, int, int]:
    """The evidence of the best run of trials, its first trial, and the one after its last."""
    short_loops()
    most, first, stop = 0.0, 0, 0
    for bet in _BETS:
        evidence, began, lost, chance, won = 0.0, 0, math.log(1 - bet), 1.0, 0.0
        for i in range(count):
            if evidence <= 0:
                evidence, began = 0.0, i
            # Most intervals of a sparse log are cut off at the same length, and so have the same chance.
            if out[i, 1] >= 0 and chances[i] != chance:
                chance, won = chances[i], math.log(1 - bet + bet / chances[i])
            evidence += won if out[i, 1] >= 0 else lost
            if evidence > most:
                most, first, stop = evidence, began, i + 1
    return most, first, stop


@inner
def _evidence(out: Ints, chances: Floats, count: int) -> float:
    """The evidence of `_best_run`, but for rounding. It multiplies stakes in place of adding logarithms."""
    high, middle, low = _BETS
    most = one = two = three = unit = 1.0
    banked = 0.0
    for i in range(count):
        gain = (out[i, 1] >= 0) / chances[i] - 1
        one, two = max(one, unit) * (1 + high * gain), max(two, unit) * (1 + middle * gain)
        three = max(three, unit) * (1 + low * gain)
        most = max(most, one, two, three)
        if most > _LARGEST_STAKE:
            banked += math.log(most)
            one, two, three, unit, most = one / most, two / most, three / most, unit / most, 1.0
    return banked + math.log(most)


class _TestArrays(NamedTuple):
    """Room to test one link: its A's and B's, and a row of `intervals`, `out` and `chances` for each A."""

    leaders: Ints
    followers: Ints
    intervals: Ints
    out: Ints
    chances: Floats


@kernel
def confirm_rows(
    index: LogIndex, asked: Ints, stretch: tuple[int, int, int], least_evidence: float
) -> tuple[list[tuple[int, int, float, float, int, int, float, int]], Ints]:
    """`confirm_all` for what `as_rows` and `stretch_of` give. Returns the links' figures, and their hits."""
    short_loops()
    start, end, resolution = stretch
    members, groups, sizes, most, total = index.members, index.groups, index.before[-1], 0, 0
    for link in range(len(asked)):
        most = max(most, sizes[asked[link, 0]], sizes[asked[link, 1]])
        total += min(sizes[asked[link, 0]], sizes[asked[link, 1]])
    events, out, chances = np.empty((2, most), np.int64), np.empty((most, 2), np.int64), np.empty(most)
    room = _TestArrays(events[0], events[1], np.empty((most, 4), np.int64), out, chances)
    hits, counts = np.empty((total, 2), np.int64), np.empty((3, len(sizes)), np.int64)
    table, stop, first_row = [(0, 0, 0.0, 0.0, 0, 0, 0.0, 0)][:0], 0, first_from(index.times, start)
    for link in range(len(asked)):
        leader, follower, scale = asked[link, 0], asked[link, 1], asked[link, 2]
        a, b = members[groups[leader] : groups[leader + 1]], members[groups[follower] : groups[follower + 1]]
        a, variants = a[first_from(a, first_row) :], len(_GAP_FACTORS) if scale else 1
        tests = len(_MIN_PROBABILITIES) * len(_BETS) * variants * max(min(len(a), len(b)), 1)
        max_gap, least, (leaders, followers, count) = _strongest(index, a, b, scale, resolution, end, room)
        a, b, intervals = room.leaders[:leaders], room.followers[:followers], room.intervals[:count]
        count = _trials(index.times, intervals, b, max_gap, resolution, out, chances)
        (evidence, began, ended), first, chance = _best_run(out, chances, count), stop, 0.0
        for i in range(began, ended):
            chance += chances[i]
            if out[i, 1] >= 0:
                hits[stop, 0], hits[stop, 1], stop = out[i, 0], out[i, 1], stop + 1
        if stop > first and evidence >= least_evidence:
            tries = a[first_from(a, hits[first, 0]) : first_from(a, hits[stop - 1, 0] + 1)]
            given = evidence_given_clusters(index, tries, hits[first:stop], max_gap, len(b), counts)
            evidence = min(evidence, max(given, 0.0))
        if evidence >= least_evidence:
            table.append((link, max_gap, least, evidence, first, stop, chance, tests))
    return table, hits


_CONFIRM = FixedTypes(confirm_rows)


@tiny
def _gap(scale: int, part: float, resolution: int) -> int:
    return max(int(scale * part) // resolution, 1) * resolution if scale else 0


@tiny
def gap_range(scale: int, resolution: int) -> tuple[int, int]:
    """The shortest and the longest maximum gap that the link of a candidate at that scale can get."""
    return _gap(scale, _GAP_FACTORS[0], resolution), _gap(scale, _GAP_FACTORS[-1], resolution)


@inner
def _strongest(
    index: LogIndex, leaders: Ints, followers: Ints, scale: int, resolution: int, end: int, room: _TestArrays
) -> tuple[int, float, tuple[int, int, int]]:
    """The maximum gap and the minimum probability that give the most evidence. Of equals, the first.

    It leaves `room` filled for that probability, and also returns what `_fill` gave for it.
    """
    short_loops()
    times, out, chances = index.times, room.out, room.chances
    most, max_gap, min_probability, least, filled = -1.0, scale, 0.0, 0.0, (0, 0, 0)
    for least in _MIN_PROBABILITIES:
        filled, tried = _fill(index, leaders, followers, least, scale == 0, end, room), -1
        b, intervals = room.followers[: filled[1]], room.intervals[: filled[2]]
        for part in _GAP_FACTORS:
            gap = _gap(scale, part, resolution)
            hits = 0
            for row in range(len(intervals)):
                hits += times[b[intervals[row, 2]]] - times[intervals[row, 0]] <= gap
            # A longer gap that brings no further hit only makes each hit likelier by chance.
            if hits != tried:
                evidence = _evidence(
                    out, chances, _trials(times, intervals, b, gap, resolution, out, chances)
                )
                if evidence > most + 1e-9:
                    most, max_gap, min_probability = evidence, gap, least
            tried = hits
        if filled[0] + filled[1] == len(leaders) + len(followers):
            break
    if least != min_probability:
        filled = _fill(index, leaders, followers, min_probability, scale == 0, end, room)
    return max_gap, min_probability, filled


@inner
def _fill(
    index: LogIndex, leaders: Ints, followers: Ints, least: float, tie: bool, end: int, room: _TestArrays
) -> tuple[int, int, int]:
    """Put into `room` the A's and B's of at least that probability, and their intervals. Returns how many."""
    a = room.leaders[: _above(index, leaders, least, room.leaders)]
    b = room.followers[: _above(index, followers, least, room.followers)]
    return len(a), len(b), _intervals(index.times, a, b, tie, end, room.intervals)


@inner
def _above(index: LogIndex, rows: Ints, min_probability: float, kept: Ints) -> int:
    """Put into `kept` those of `rows` that have at least `min_probability`. Returns their number."""
    count = 0
    for row in rows:
        kept[count] = row
        count += index.probabilities[row] >= min_probability
    return count
