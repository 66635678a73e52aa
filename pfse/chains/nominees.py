"""The pairs of types that may be links: one cheap sweep at several time scales, with a loose test.

For each event of a leading type, the sweep looks ahead as far as the longest scale, and stops early at the
next event of that type. It adds the probability of each type that it meets to the shortest scale that holds
the gap. A pair is a nominee when that sum is well above what the two types' rates would give.

For example, A at 0, 60 and 120 s and B at 1, 61 and 122 s, all certain, give 3 hits at a scale of 2.5 s. In
an hour the three A's cover 7.5 s, so three B's at random would give 3 × 7.5 / 3600 = 0.006.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pfse.arrays import Codes, Floats, Ints
from pfse.chains.log import EventLog
from pfse.episodes.core.index import code_of
from pfse.jit import as_index, inner, kernel, quick_kernel

#: Each time scale is this many times the one before.
SCALE_STEP = 4

#: How far a nominee's hits are above chance, in standard deviations.
_SIGMAS = 3.0

#: A hit is *new* for this many times its scale plus the log's resolution. At the very end of a log it is no
#: evidence yet, since whatever follows the leader there is near it. So the next sweep must name it again.
_NEW_FOR = 2

#: The sweep looks at most this many events ahead. Further on, a flood leaves nothing to tell from chance.
_LOOK_AHEAD = 1024

#: A sweep of fewer events is over too soon to be worth releasing the GIL.
_FEW_EVENTS = 500

#: Hits and cover are totalled apart for the leading events before the sweep's `recent` time, and from it on.
_OLDER, _RECENT = range(2)

Pair = tuple[str, str]


class Nominee(NamedTuple):
    """`second` comes within `scale` after `first`. At a scale of 0 they share their timestamp.

    `excess` is the expected number of hits beyond chance, among those from the sweep's `recent` time on.
    `newest` is the time of the last hit.
    """

    first: str
    second: str
    scale: int
    excess: float = 0.0
    newest: int = 0

    @property
    def pair(self) -> Pair:
        return self.first, self.second

    def is_new_at(self, time: int, log: EventLog) -> bool:
        """Whether a look at the log as it was at `time` could not yet have weighed its last hit."""
        return self.newest + _NEW_FOR * (self.scale + log.resolution) >= time


class _Meetings(NamedTuple):
    """What the events of one leading type meet. Each hit is filed under the shortest scale that holds it."""

    #: The expected hits by age, scale and type, and the position of the last one by scale and type.
    hits: Floats
    last: Ints
    #: The time that the leading events cover, by age and scale.
    cover: Floats
    #: By type, the best probability that the leading event in hand has met. All zeros between events.
    best: Floats


def time_scales(span: int, longest: int) -> Ints:
    """0 for ties, and then from a sixteenth of `span` up to `longest`."""
    scales = [0, max(span // SCALE_STEP**2, 1)]
    while scales[-1] < longest:
        scales.append(min(scales[-1] * SCALE_STEP, longest))
    return np.array(scales, np.int64)


def nominate(
    log: EventLog, scales: Ints, least: float, new_from: int, recent: int, latest: int = 0
) -> list[Nominee]:
    """The pairs with at least `least` expected hits, and that are new at `new_from`. See `Nominee`.

    A pair is named once, at the scale where it stands out most. Tied types are named in sorted order. With
    `latest`, only that many of each leading type's latest events are looked at, which is much quicker.
    """
    starts = np.empty(len(log.names), np.int64)
    starts.fill(log.start)
    for name, start in log.complete_from.items():
        starts[code_of(log.names, name)] = start
    columns = log.codes, log.times, log.probabilities
    new_from -= _NEW_FOR * log.resolution
    sweep = _sweep_few if len(log.times) < _FEW_EVENTS else _sweep
    found = sweep(*columns, starts, log.end, scales, least, new_from, recent, latest or len(log.times))
    names = log.names
    return [Nominee(names[a], names[b], scale, excess, newest) for a, b, scale, excess, newest in found]


@quick_kernel
def _sweep_few(*arguments: Any) -> list[tuple[int, int, int, float, int]]:
    """`_sweep`, but with the GIL held."""
    return _sweep(*arguments)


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
) -> list[tuple[int, int, int, float, int]]:
    found = [(0, 0, 0, 0.0, 0)][:0]
    types, events = len(starts), len(codes)
    # For each type its expected number of events, and a list of its latest ones: `first`, then `following`.
    mass, listed, newest = np.zeros(types), np.zeros(types, np.int64), np.zeros(types, np.int64)
    first, following = np.full(types, events), np.empty(events, np.int64)
    for i in range(events - 1, -1, -1):
        code = as_index(codes[i])
        mass[code] += probabilities[i]
        listed[code] += 1
        following[i], newest[code] = first[code], max(newest[code], i)
        # As arithmetic, since a branch here would often be mispredicted.
        first[code] -= (first[code] - i) * (listed[code] <= latest)
    met = _Meetings(
        np.empty((2, len(scales), types)),
        np.empty((len(scales), types), np.int64),
        np.empty((2, len(scales))),
        np.zeros(types),
    )
    rates, seen, passes = np.empty(types), np.empty(types), np.empty(types, np.int64)
    for leader in range(types):
        if mass[leader] < least or times[newest[leader]] + _NEW_FOR * scales[-1] < new_from:
            continue
        tries = _look_ahead(codes, times, probabilities, following, first[leader], end, scales, recent, met)
        for other in range(types):
            # This allows for the leader's events from before the log has the other type.
            rates[other] = mass[other] / max(end - min(starts[leader], starts[other]), 1)
        _prefilter(met, tries, rates, least, seen, passes)
        for other in range(types):
            if passes[other] and other != leader:
                recent_rate = mass[other] / max(end - starts[other], 1)
                scale, excess, last = _best_scale(met, other, tries, rates[other], recent_rate, least)
                if scale >= 0 and times[last] + _NEW_FOR * scales[scale] >= new_from:
                    found.append((leader, other, scales[scale], excess, times[last]))
    return found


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
            reach = min(ahead, scales[scale])
            cover[age, scale] += weight * reach
            while j < limit and times[j] - time <= reach:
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
    """Count in `passes` the scales at which each type may stand out. `seen` is room for its running hits.

    Pearson's chi-square is at least the ratio that `_best_scale` takes. It needs no logarithm, so it can be
    worked out for many types at once, and it rules out nearly all.
    """
    for other in range(len(passes)):
        seen[other], passes[other] = 0.0, 0
    for scale in range(len(met.last)):
        cover = met.cover[_OLDER, max(scale, 1)] + met.cover[_RECENT, max(scale, 1)]
        older, recent = met.hits[_OLDER, scale], met.hits[_RECENT, scale]
        for other in range(len(passes)):
            # A scale holds the shorter ones, apart from ties.
            seen[other] = seen[other] * (scale > 1) + older[other] + recent[other]
            chance = rates[other] * cover + 1e-9
            spare, excess = max(tries - chance, 1e-9), max(seen[other] - chance, 0.0)
            far = excess * excess * (chance + spare) > _SIGMAS**2 / 2 * chance * spare
            passes[other] += far & (seen[other] + 1e-9 >= least)


@inner
def _best_scale(
    met: _Meetings, other: int, tries: float, rate: float, recent_rate: float, least: float
) -> tuple[int, float, int]:
    """The scale at which the type `other` stands out most, or -1. Also its recent excess and last hit."""
    hits, cover = met.hits, met.cover
    chosen, excess, newest, most = -1, 0.0, 0, _SIGMAS**2 / 2
    older, recent, last = 0.0, 0.0, 0
    for scale in range(len(met.last)):
        # A scale holds the shorter ones, apart from ties. Ties are given the shortest gaps' chance.
        if scale == 1:
            older, recent, last = 0.0, 0.0, 0
        older, recent = older + hits[_OLDER, scale, other], recent + hits[_RECENT, scale, other]
        last, seen, covered = max(last, met.last[scale, other]), older + recent, max(scale, 1)
        chance = rate * (cover[_OLDER, covered] + cover[_RECENT, covered]) + 1e-9
        missed, spare = max(tries - seen, 1e-9), max(tries - chance, 1e-9)
        if seen > chance and seen >= least:
            # A binomial likelihood ratio, as each event of the leader hits at most once.
            above = seen * math.log(seen / chance) + missed * math.log(missed / spare)
            if above > most:
                chosen, most, newest = scale, above, last
                excess = recent - recent_rate * cover[_RECENT, covered]
    return chosen, excess, newest
