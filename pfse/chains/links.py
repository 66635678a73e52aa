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
from typing import NamedTuple

import numpy as np

from pfse.arrays import Bools, Floats, Ints
from pfse.chains.candidates import LinkCandidate
from pfse.chains.clusters import evidence_given_clusters
from pfse.chains.log import EventLog
from pfse.jit import inner, kernel
from pfse.steps import Pair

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


class Link(NamedTuple):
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

    def allowance(self, scales: int) -> float:
        """What must come off its evidence to give a true p-value, if so many time scales were tried."""
        return math.log(self.tests * scales)

    def excess(self, log: EventLog, start: int) -> float:
        """The expected number of hits from `start` on, beyond chance."""
        rows = self.rows[log.times[self.rows[:, 0]] >= start]
        return float(log.probabilities[rows].prod(axis=1).sum()) * (1 - self.chance_share)

    @property
    def chance_share(self) -> float:
        """The share of its hits that chance accounts for."""
        return min(self.chance / max(len(self.rows), 1), 1.0)


def confirm(log: EventLog, candidate: LinkCandidate, start: int) -> Link:
    """Test a candidate on the events from `start` on."""
    leaders, followers = log.rows(candidate.first), log.rows(candidate.second)
    if start > log.start:
        leaders = leaders[log.times[leaders] >= start]
    evidence, max_gap, min_probability, rows, chance, tries = _strongest(
        log.times, log.probabilities, leaders, followers, candidate.scale, log.resolution, log.end
    )
    if len(rows):
        evidence = min(evidence, evidence_given_clusters(log, tries, rows, max_gap, min_probability))
    variants = len(_MIN_PROBABILITIES) * len(_BETS) * (len(_GAP_FACTORS) if candidate.scale else 1)
    tests = variants * max(min(len(leaders), len(followers)), 1)
    return Link(candidate.first, candidate.second, max_gap, min_probability, evidence, rows, chance, tests)


def run_allowance(trials: int) -> float:
    """What must come off the evidence of `best_run` to give a true p-value."""
    return math.log(len(_BETS) * max(trials, 1))


def best_run(hits: Bools, chance: float) -> tuple[float, slice]:
    """Make the same bets on any trials that each hit with that `chance`. Returns the evidence and its run."""
    out = np.column_stack([hits, hits]).astype(np.int64) - 1
    evidence, first, stop = _best_run(out, np.full(len(hits), chance), len(hits))
    return evidence, slice(first, stop)


@kernel
def _intervals(times: Ints, leaders: Ints, followers: Ints, tie: bool, end: int) -> Ints:
    """A row for each interval that holds a B: the position of its A, its length, and its B's in `followers`.

    `leaders` and `followers` are the positions of the A's and the B's. A B at the very time of an A belongs
    to the interval that starts there if the link is a `tie`, and else to the one that ends there.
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
    """Whether some run may have more than that evidence. This is a quick check before `_best_run`.

    It multiplies stakes in place of adding logarithms. A stake that overflows is infinite, and passes.
    """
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
    """Try each maximum gap and minimum probability, and keep the two that give the most evidence.

    Returns that evidence, those two, `Link.rows`, `Link.chance`, and the positions of the best run's A's.
    """
    out, chances = np.empty((len(leaders), 2), np.int64), np.empty(len(leaders))
    most, max_gap, min_probability, before = -1.0, scale, 0.0, -1
    for threshold in _MIN_PROBABILITIES:
        a, b = _above(leaders, probabilities, threshold), _above(followers, probabilities, threshold)
        if len(a) + len(b) == before:
            continue
        before, intervals = len(a) + len(b), _intervals(times, a, b, scale == 0, end)
        for part in _GAP_FACTORS:
            gap = max(int(scale * part) // resolution, 1) * resolution if scale else 0
            count = _trials(times, intervals, b, gap, resolution, out, chances)
            evidence = _best_run(out, chances, count)[0] if _may_beat(out, chances, count, most) else -1.0
            if evidence > most:
                most, max_gap, min_probability = evidence, gap, threshold
            if not scale:
                break
    a, b = _above(leaders, probabilities, min_probability), _above(followers, probabilities, min_probability)
    intervals = _intervals(times, a, b, scale == 0, end)
    _, first, stop = _best_run(out, chances, _trials(times, intervals, b, max_gap, resolution, out, chances))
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
    return most, max_gap, min_probability, out[:hits], chance, a[:tries]


@kernel
def _above(rows: Ints, probabilities: Floats, min_probability: float) -> Ints:
    kept, count = np.empty(len(rows), np.int64), 0
    for row in rows:
        kept[count] = row
        count += probabilities[row] >= min_probability
    return kept[:count]
