"""Picks the pairs of types that may be links, in one quick pass at several time scales and with a loose test.

Each type in turn is the *leader*. From each of its events the pass looks ahead as far as the longest scale,
or to the leader's next event if that comes first. Each event that it meets is a hit for that event's type, at
the shortest scale that holds the gap. A pair is a candidate when its expected number of hits is well above
what the two types' rates would give.

For example, A at 0, 60 and 120 s and B at 1, 61 and 122 s, all certain, give 3 hits at a scale of 2.5 s. In
an hour the three A's cover 7.5 s, so three B's at random would give 3 × 7.5 / 3600 = 0.006.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from pfse import stats
from pfse.arrays import Codes, Floats, Ints
from pfse.chains.log import EventLog
from pfse.jit import as_index, inner, kernel
from pfse.steps import Pair, Steps

#: Each time scale is this many times the one before.
SCALE_STEP = 4

#: A candidate's hits must be this many standard deviations above chance.
_SIGMAS = 3.0

#: A hit counts as *new* for this many times its scale. At the very end of a log a hit is no evidence yet,
#: because anything that follows the leader there is close to it. So the next pass must offer the pair again.
_NEW_FOR = 2

#: The pass looks at most this many events ahead. Events that dense cannot be told from chance anyway.
_LOOK_AHEAD = 1024

#: A pass gives about this many candidates at most. Types that all come together have a link for each pair.
MOST_CANDIDATES = 8192

#: Totals are kept apart for the leader's events before the time `recent`, and for those from then on.
_OLDER, _RECENT = range(2)


class LinkCandidate(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """`second` often comes within `scale` after `first`. At a scale of 0 they share their timestamp.

    `excess` is the expected number of recent hits beyond chance. `newest` is the time of the last hit.
    """

    first: str
    second: str
    scale: int
    excess: float = 0.0
    newest: int = 0

    @property
    def pair(self) -> Pair:
        return self.first, self.second

    @property
    def orders(self) -> list[Pair]:
        """Its pair, and for tied types the reverse too, because they sometimes fall just apart."""
        pair = self.first, self.second
        return [pair] if self.scale else [pair, pair[::-1]]

    @property
    def steps(self) -> Steps:
        return Steps.of_link(self.first, self.second, tied=not self.scale)


class _Meetings(NamedTuple):
    """The totals for one leader. Each hit is counted under the shortest scale that holds it."""

    #: The expected number of hits, as [older or recent, scale, follower's type].
    hits: Floats
    #: The position of the last hit, as [scale, follower's type].
    last: Ints
    #: How much time was looked through, as [older or recent, scale].
    cover: Floats
    #: For each type, the highest probability met from the current event. It is reset for each event.
    best: Floats


def time_scales(span: int, longest: int) -> Ints:
    """The scales to try: 0 for shared timestamps, and then from a sixteenth of `span` up to `longest`."""
    scales = [0, max(span // SCALE_STEP**2, 1)]
    while scales[-1] < longest:
        scales.append(min(scales[-1] * SCALE_STEP, longest))
    return np.array(scales, np.int64)


def find_candidates(
    log: EventLog, scales: Ints, least: float, new_from: int, recent: int, latest: int = 0
) -> list[LinkCandidate]:
    """The pairs that have at least `least` expected hits, and whose last hit is new at `new_from`.

    Each pair is returned once, at the scale where it stands out most, and tied types are in sorted order. Its
    `excess` is counted from the time `recent`. With `latest`, the pass starts from only that many of each
    leader's latest events, which is much quicker.

    If there are over `MOST_CANDIDATES`, each leader gets an equal share for its strongest pairs, and each
    follower keeps its strongest. So a crowd of types that come together cannot push out another's link.
    """
    starts, columns = log.whole_from[:-1], (log.codes, log.times, log.probabilities)
    new_from -= _NEW_FOR * log.resolution
    arguments = *columns, starts, log.end, scales, least, new_from, recent, latest or len(log.times)
    if len(found := _sweep(*arguments, len(starts))) > MOST_CANDIDATES:
        found = _sweep(*arguments, max(MOST_CANDIDATES // log.type_count, 1))
    names = log.names
    return [LinkCandidate(names[a], names[b], scale, excess, newest) for a, b, scale, excess, newest in found]


def new_at(time: int, candidates: list[LinkCandidate], log: EventLog) -> list[LinkCandidate]:
    """Those whose last hit came too late to count in a test that was made at `time`."""
    time -= _NEW_FOR * log.resolution
    return [each for each in candidates if each.newest + _NEW_FOR * each.scale >= time]


@kernel
def _sweep(
    codes: Codes,
    times: Ints,
    probabilities: Floats,
    starts: Ints,
    end: int,
    scales: Ints,
    least: float,
    new_from: int,
    recent: int,
    latest: int,
    share: int,
) -> list[tuple[int, int, int, float, int]]:
    """Each leader gives at most `share` pairs. If that is no limit, it stops once it has found too many."""
    found = [(0, 0, 0, 0.0, 0)][:0]
    types, events = len(starts), len(codes)
    # `mass` is each type's expected number of events. Its latest events form a linked list, which starts at
    # `first` and goes on through `following`.
    mass, listed, newest = np.zeros(types), np.zeros(types, np.int64), np.zeros(types, np.int64)
    first, following = np.full(types, events), np.empty(events, np.int64)
    for i in range(events - 1, -1, -1):
        code = as_index(codes[i])
        mass[code] += probabilities[i]
        listed[code] += 1
        following[i], newest[code] = first[code], max(newest[code], i)
        # This sets `first` to i while the list has room. An `if` here would often be mispredicted.
        first[code] -= (first[code] - i) * (listed[code] <= latest)
    met = _Meetings(
        np.empty((2, len(scales), types)),
        np.empty((len(scales), types), np.int64),
        np.empty((2, len(scales))),
        np.zeros(types),
    )
    rates, seen, passes = np.empty(types), np.empty(types), np.empty(types, np.int64)
    # The evidence of the leader's pair with each type, and of the strongest pair that each type follows in.
    evidence, strongest = np.empty(types), np.zeros(types)
    pairs, left_out = [(0, 0, 0, 0.0, 0)] * types, [(-1, 0, 0, 0.0, 0)] * types
    for leader in range(types):
        if share == types and len(found) > MOST_CANDIDATES:
            break
        if mass[leader] < least or times[newest[leader]] + _NEW_FOR * scales[-1] < new_from:
            continue
        tries = _look_ahead(codes, times, probabilities, following, first[leader], end, scales, recent, met)
        for other in range(types):
            # A full log may have lost one type's early events. The rate is taken over the longer stretch.
            rates[other] = mass[other] / max(end - min(starts[leader], starts[other]), 1)
        _prefilter(met, tries, rates, least, seen, passes)
        count = 0
        for other in range(types):
            evidence[other] = 0.0
            if passes[other] and other != leader:
                recent_rate = mass[other] / max(end - starts[other], 1)
                scale, excess, last, above = _best_scale(met, other, tries, rates[other], recent_rate, least)
                if scale >= 0 and times[last] + _NEW_FOR * scales[scale] >= new_from:
                    pairs[other], evidence[other] = (leader, other, scales[scale], excess, times[last]), above
                    count += 1
        if count > share:
            _negate_weakest(evidence, share)
        for other in range(types if count else 0):
            if evidence[other] > 0:
                found.append(pairs[other])
            if abs(evidence[other]) > strongest[other]:
                strongest[other] = abs(evidence[other])
                left_out[other] = pairs[other] if evidence[other] < 0 else (-1, 0, 0, 0.0, 0)
    for pair in left_out:
        if pair[0] >= 0:
            found.append(pair)
    return found


@inner
def _negate_weakest(evidence: Floats, kept: int) -> None:
    """Turn all but the `kept` highest negative."""
    for place in range(len(evidence)):
        evidence[place] = -evidence[place]
    for _ in range(kept):
        highest = 0
        for place in range(len(evidence)):
            if evidence[place] < evidence[highest]:
                highest = place
        evidence[highest] = -evidence[highest]


@inner
def _look_ahead(
    codes: Codes,
    times: Ints,
    probabilities: Floats,
    following: Ints,
    i: int,
    end: int,
    scales: Ints,
    recent: int,
    met: _Meetings,
) -> float:
    """Fill `met` from event `i` and the later ones of its type. Returns their expected number."""
    hits, last, cover, best = met
    hits[:], last[:], cover[:], tries = 0.0, 0, 0.0, 0.0
    while i < len(codes):
        time, weight, limit = times[i], probabilities[i], as_index(min(len(codes), i + _LOOK_AHEAD))
        # A much fainter event of the same type, such as an echo, does not end the look ahead.
        stop = following[i]
        while as_index(stop) < limit and 2 * probabilities[stop] < weight:
            stop = following[stop]
        ahead = times[stop] - time if stop < len(codes) else end - time
        age, j = as_index(time >= recent), as_index(i + 1)
        for scale in range(len(scales)):
            max_gap = min(ahead, scales[scale])
            cover[age, scale] += weight * max_gap
            while j < limit and times[j] - time <= max_gap:
                # Only the likeliest event of each type counts.
                other = as_index(codes[j])
                before = best[other]
                best[other] = better = probabilities[j] if probabilities[j] > before else before
                hits[age, scale, other] += weight * (better - before)
                last[scale, other] = j
                j += as_index(1)
        for code in range(len(best)):
            best[code] = 0.0
        tries, i = tries + weight, following[i]
    return tries


@inner
def _prefilter(met: _Meetings, tries: float, rates: Floats, least: float, seen: Floats, passes: Ints) -> None:
    """Count in `passes` the scales at which each type may stand out. `seen` is scratch space.

    This uses Pearson's chi-square, which is never below the evidence that `_best_scale` works out. It needs
    no logarithm, so it can be computed for many types at once, and it rules out nearly all of them.
    """
    for other in range(len(passes)):
        seen[other], passes[other] = 0.0, 0
    for scale in range(len(met.last)):
        cover = met.cover[_OLDER, max(scale, 1)] + met.cover[_RECENT, max(scale, 1)]
        older, recent = met.hits[_OLDER, scale], met.hits[_RECENT, scale]
        for other in range(len(passes)):
            # The hits of a scale include those of the shorter scales, but not the ties.
            seen[other] = seen[other] * (scale > 1) + older[other] + recent[other]
            chance = rates[other] * cover + 1e-9
            spare, excess = max(tries - chance, 1e-9), max(seen[other] - chance, 0.0)
            far = excess * excess * (chance + spare) > _SIGMAS**2 / 2 * chance * spare
            passes[other] += far & (seen[other] + 1e-9 >= least)


@inner
def _best_scale(
    met: _Meetings, other: int, tries: float, rate: float, recent_rate: float, least: float
) -> tuple[int, float, int, float]:
    """The scale at which `other` stands out most, or -1, with its recent excess, last hit and evidence."""
    hits, cover = met.hits, met.cover
    chosen, excess, newest, most = -1, 0.0, 0, _SIGMAS**2 / 2
    older, recent, last = 0.0, 0.0, 0
    for scale in range(len(met.last)):
        # The hits of a scale include those of the shorter scales, but not the ties. A tie covers no time, so
        # it is given the chance of the shortest scale.
        if scale == 1:
            older, recent, last = 0.0, 0.0, 0
        older, recent = older + hits[_OLDER, scale, other], recent + hits[_RECENT, scale, other]
        last, seen, covered = max(last, met.last[scale, other]), older + recent, max(scale, 1)
        chance = rate * (cover[_OLDER, covered] + cover[_RECENT, covered]) + 1e-9
        if seen > chance and seen >= least:
            # Each event of the leader hits at most once, so the hits are binomial.
            above = stats.binomial_evidence(seen, max(tries - seen, 1e-9), chance / tries)
            if above > most:
                chosen, most, newest = scale, above, last
                excess = recent - recent_rate * cover[_RECENT, covered]
    return chosen, excess, newest, most
