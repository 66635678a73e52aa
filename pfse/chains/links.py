"""The significance test of one link, A → B.

The events of A cut time into intervals. If B is independent of A, then where a B falls within its interval is
a matter of chance, however busy the source is at that moment. So each interval that holds a B is a trial: it
is a *hit* if a B comes within the link's *reach* after the A, and the chance of that is known.

The test bets on a hit in each trial, at the odds that chance gives. Under independence the bets are fair, so
they multiply the stake by 1/p with probability at most p. The *evidence* is the logarithm of that factor,
over the best run of trials, as in a CUSUM. The run's start is when the link began.

For example, A comes each minute and B 1 s after it. With a reach of 1.5 s a hit has a chance of 1/40, and
after a margin for error it wins 35 times the stake. Five hits have an evidence of 17.7, a p-value of 2e-8.
If A and B both chatter twice a second, every interval is within reach and there is no evidence.

`clusters.py` then tries a second explanation, and the lower evidence stands.
"""

import math
from typing import NamedTuple

import numpy as np

from pfse.arrays import Bools, Floats, Ints
from pfse.chains.clusters import beyond_clusters
from pfse.chains.log import EventLog
from pfse.chains.nominees import Nominee, Pair
from pfse.jit import inner, kernel

#: The test is tried with only the events of at least these probabilities, as faint noise can hide a link.
_FLOORS = (0.75, 0.45, 0.0)

#: The reaches that are tried, as parts of the nominee's scale.
_REACHES = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4)

#: The shares of the stake that are bet, for links that hold nearly always, mostly and sometimes.
_BETS = (0.95, 0.6, 0.25)

#: Chance is overstated by this factor, so that a slight flaw in the model does not add up over a day.
_MARGIN = 1.1

#: An interval is cut off after this many reaches, which limits the evidence of a single hit.
_LONGEST_INTERVAL = 128


class Link(NamedTuple):
    """A tested pair, and the hits of its best run.

    `reach` is 0 for a tie. `floor` is the least probability of the events that were counted. `rows` has the
    positions in the log of each hit's two events, and `chance` is how many hits chance would give in the run.
    """

    first: str
    second: str
    reach: int
    floor: float
    evidence: float
    rows: Ints
    chance: float

    @property
    def pair(self) -> Pair:
        return self.first, self.second

    @property
    def nominee(self) -> Nominee:
        """What to hand to `confirm` to test it again on other events."""
        return Nominee(self.first, self.second, self.reach)

    def level(self, log: EventLog, start: int) -> float:
        """The expected number of hits from `start` on, beyond chance."""
        rows = self.rows[log.times[self.rows[:, 0]] >= start]
        return float(log.probabilities[rows].prod(axis=1).sum()) * (1 - self.chance_share)

    @property
    def chance_share(self) -> float:
        return min(self.chance / max(len(self.rows), 1), 1.0)


def confirm(log: EventLog, nominee: Nominee, start: int) -> Link:
    """Test a nominee on the events from `start` on."""
    leaders, followers = log.rows(nominee.first), log.rows(nominee.second)
    if start > log.start:
        leaders = leaders[log.times[leaders] >= start]
    evidence, reach, floor, rows, chance, tries = _strongest(
        log.times, log.probabilities, leaders, followers, nominee.scale, log.resolution, log.end
    )
    if len(rows):
        evidence = min(evidence, beyond_clusters(log, tries, rows, reach, floor))
    return Link(nominee.first, nominee.second, reach, floor, evidence, rows, chance)


def best_run(hits: Bools, chance: float) -> tuple[float, slice]:
    """The same bets on any series of trials that each have the same `chance`: the evidence, and its run."""
    out = np.column_stack([hits, hits]).astype(np.int64) - 1
    evidence, first, stop = _best_run(out, np.full(len(hits), chance), len(hits))
    return evidence, slice(first, stop)


@kernel
def _intervals(times: Ints, leaders: Ints, followers: Ints, tie: bool, end: int) -> Ints:
    """A row for each interval with a follower: its leader, its length, and its range of `followers`.

    An interval includes its start for a `tie`, and its end otherwise.
    """
    intervals, count, next_one = np.empty((len(leaders), 4), np.int64), 0, 0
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
    return intervals[:count]


@kernel
def _trials(
    times: Ints, intervals: Ints, followers: Ints, reach: int, resolution: int, out: Ints, chances: Floats
) -> int:
    """Fills a row for each trial and returns their number.

    `out` gets the positions of the leader and of the follower that hit, or -1. `chances` gets a hit's chance.
    """
    count, width = 0, reach if reach else resolution
    for i in range(len(intervals)):
        leader, length, first, stop = intervals[i, 0], intervals[i, 1], intervals[i, 2], intervals[i, 3]
        time = times[leader]
        if length // _LONGEST_INTERVAL >= width:
            length = width * _LONGEST_INTERVAL
            while stop > first and times[followers[stop - 1]] - time - (reach > 0) >= length:
                stop -= 1
        if first < stop:
            hit = times[followers[first]] - time <= reach
            out[count, 0], out[count, 1] = leader, followers[first] if hit else -1
            # The sum over the followers holds however evenly they are spaced.
            chances[count] = min(_MARGIN * (stop - first) * width / length, 1.0)
            count += 1
    return count


@kernel
def _best_run(out: Ints, chances: Floats, count: int) -> tuple[float, int, int]:
    """The evidence of the best run of trials, its first trial, and the one after its last."""
    most, first, stop = 0.0, 0, 0
    for bet in _BETS:
        evidence, began, lost = 0.0, 0, math.log(1 - bet)
        for i in range(count):
            if evidence <= 0:
                evidence, began = 0.0, i
            evidence += math.log(1 - bet + bet / chances[i]) if out[i, 1] >= 0 else lost
            if evidence > most:
                most, first, stop = evidence, began, i + 1
    return most, first, stop


@inner
def _may_beat(out: Ints, chances: Floats, count: int, evidence: float) -> bool:
    """Whether some run may have more than that evidence. Stakes need no logarithms, but can overflow."""
    most = 1.0
    for bet in _BETS:
        stake = 1.0
        for i in range(count):
            stake = max(stake, 1.0) * (1 - bet + bet * (out[i, 1] >= 0) / chances[i])
            most = max(most, stake)
    return math.log(most) > evidence - 1e-6


@kernel
def _strongest(
    times: Ints, probabilities: Floats, leaders: Ints, followers: Ints, scale: int, resolution: int, end: int
) -> tuple[float, int, float, Ints, float, Ints]:
    """The best floor and reach: evidence, reach, floor, hits, hits by chance, and the run's leaders."""
    out, chances = np.empty((len(leaders), 2), np.int64), np.empty(len(leaders))
    most, reach, floor, before = -1.0, scale, 0.0, -1
    for each_floor in _FLOORS:
        a, b = _above(leaders, probabilities, each_floor), _above(followers, probabilities, each_floor)
        if len(a) + len(b) == before:
            continue
        before, intervals = len(a) + len(b), _intervals(times, a, b, scale == 0, end)
        for part in _REACHES:
            each_reach = max(int(scale * part) // resolution, 1) * resolution if scale else 0
            count = _trials(times, intervals, b, each_reach, resolution, out, chances)
            evidence = _best_run(out, chances, count)[0] if _may_beat(out, chances, count, most) else -1.0
            if evidence > most:
                most, reach, floor = evidence, each_reach, each_floor
            if not scale:
                break
    a, b = _above(leaders, probabilities, floor), _above(followers, probabilities, floor)
    intervals = _intervals(times, a, b, scale == 0, end)
    _, first, stop = _best_run(out, chances, _trials(times, intervals, b, reach, resolution, out, chances))
    hits, chance = 0, 0.0
    for i in range(first, stop):
        chance += chances[i]
        if out[i, 1] >= 0:
            out[hits, 0], out[hits, 1] = out[i, 0], out[i, 1]
            hits += 1
    tries = 0
    for row in a:
        if hits and out[0, 0] <= row <= out[hits - 1, 0]:
            a[tries] = row
            tries += 1
    return most, reach, floor, out[:hits], chance, a[:tries]


@kernel
def _above(rows: Ints, probabilities: Floats, floor: float) -> Ints:
    kept, count = np.empty(len(rows), np.int64), 0
    for row in rows:
        kept[count] = row
        count += probabilities[row] >= floor
    return kept[:count]
