"""The pairs of types that may be links: one cheap sweep at several time scales, with a loose test.

For each event of a leading type, the sweep looks ahead as far as the longest scale, and stops early at the
next event of that type. It adds the probability of each type that it meets to the shortest scale that holds
the gap. A pair is a nominee when that sum is well above what the two types' rates would give.

For example, A at 0, 60 and 120 s and B at 1, 61 and 122 s, all certain, give 3 hits at a scale of 2.5 s. In
an hour the three A's cover 7.5 s, so three B's at random would give 3 × 7.5 / 3600 = 0.006.
"""

import math
from typing import NamedTuple

import numpy as np

from pfse.arrays import Codes, Floats, Ints
from pfse.chains.log import EventLog
from pfse.jit import as_index, inner, kernel

#: Each time scale is this many times the one before.
SCALE_STEP = 4

#: How far a nominee's hits are above chance, in standard deviations.
_SIGMAS = 3.0

#: The sweep looks at most this many events ahead. Further on, a flood leaves nothing to tell from chance.
_LOOK_AHEAD = 1024

#: The columns of the sweep's tables. A pair has all its hits, the recent ones and the position of the last.
#: A type has the leading event that last met it, its best probability since, and its hits at any scale.
_ALL, _RECENT, _LAST = range(3)
_MET_BY, _BEST, _TOTAL = range(3)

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


def time_scales(span: int, longest: int) -> Ints:
    """0 for ties, and then from a sixteenth of `span` up to `longest`."""
    scales = [0, max(span // SCALE_STEP**2, 1)]
    while scales[-1] < longest:
        scales.append(min(scales[-1] * SCALE_STEP, longest))
    return np.array(scales, np.int64)


def nominate(
    log: EventLog, scales: Ints, least: float, new_from: int, recent: int, latest: int = 0
) -> list[Nominee]:
    """The pairs with at least `least` expected hits, one of them at `new_from` or later.

    A pair is named once, at the scale where it stands out most. Tied types are named in sorted order. With
    `latest`, only that many of each leading type's latest events are looked at, which is much quicker.
    """
    starts = np.full(len(log.names), log.start, np.int64)
    for name, start in log.complete_from.items():
        starts[log.code[name]] = start
    columns = log.codes, log.times, log.probabilities
    found = _sweep(*columns, starts, log.end, scales, least, new_from, recent, latest or len(log.times))
    return [Nominee(log.names[each[0]], log.names[each[1]], *each[2:]) for each in found]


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
        if listed[code] < latest:
            following[i], first[code], newest[code] = first[code], i, max(newest[code], i)
            listed[code] += 1
    hits, cover = np.zeros((types, len(scales), 3)), np.empty((len(scales), 2))
    met = np.empty((types, 3))
    for leader in range(types):
        if mass[leader] < least or times[newest[leader]] + scales[-1] < new_from:
            continue
        tries = _look_ahead(
            codes, times, probabilities, following, first[leader], end, scales, recent, hits, cover, met
        )
        for other in range(types):
            if other != leader and met[other, _TOTAL] >= least:
                # The first rate allows for the leader's events from before the log has the other type.
                rate = mass[other] / max(end - min(starts[leader], starts[other]), 1)
                recent_rate = mass[other] / max(end - starts[other], 1)
                scale, excess, last = _best_scale(hits[other], cover, tries, rate, recent_rate, least)
                if scale >= 0 and times[last] >= new_from:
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
    hits: Floats,
    cover: Floats,
    met: Floats,
) -> float:
    """Look ahead from event `i` and the later ones of its type. Returns their expected number.

    `hits` gets what they meet, by type and by the shortest scale that holds the gap. `cover` gets the time
    that they cover at each scale. Both have a column for all and one for the recent.
    """
    hits[:], cover[:], met[:], tries = 0.0, 0.0, 0.0, 0.0
    while i < len(codes):
        time, weight, scale, limit = times[i], probabilities[i], as_index(0), min(len(codes), i + _LOOK_AHEAD)
        recent_weight = weight * (time >= recent)
        # A much fainter event of the same type, such as an echo, does not end the look ahead.
        stop = following[i]
        while stop < limit and 2 * probabilities[stop] < weight:
            stop = following[stop]
        ahead = min(times[stop] - time if stop < len(codes) else end - time, scales[-1])
        for each in range(len(scales)):
            cover[each, _ALL] += weight * min(ahead, scales[each])
            cover[each, _RECENT] += recent_weight * min(ahead, scales[each])
        for j in range(as_index(i + 1), as_index(limit)):
            gap, other = times[j] - time, as_index(codes[j])
            if gap > ahead:
                break
            while gap > scales[scale]:
                scale += as_index(1)
            # Only the likeliest event of each type counts.
            best = met[other, _BEST] * (met[other, _MET_BY] == i + 1)
            gain = max(probabilities[j] - best, 0.0)
            met[other, _MET_BY], met[other, _BEST] = i + 1, best + gain
            met[other, _TOTAL] += weight * gain
            hits[other, scale, _ALL] += weight * gain
            hits[other, scale, _RECENT] += recent_weight * gain
            hits[other, scale, _LAST] = j
        tries, i = tries + weight, following[i]
    return tries


@inner
def _best_scale(
    hits: Floats, cover: Floats, tries: float, rate: float, recent_rate: float, least: float
) -> tuple[int, float, int]:
    """The scale at which one pair stands out most, or -1. Also its recent excess and last hit there."""
    chosen, excess, newest, most = -1, 0.0, 0, _SIGMAS**2 / 2
    seen = recent = last = 0.0
    for scale in range(len(hits)):
        # A scale holds the shorter ones, apart from ties. Ties are given the shortest gaps' chance.
        if scale == 1:
            seen = recent = last = 0.0
        seen, recent, last = (
            seen + hits[scale, _ALL],
            recent + hits[scale, _RECENT],
            max(last, hits[scale, _LAST]),
        )
        chance = rate * cover[max(scale, 1), _ALL] + 1e-9
        if seen >= least and seen > chance:
            # A binomial likelihood ratio, as each event of the leader hits at most once.
            missed = max(tries - seen, 1e-9)
            above = seen * math.log(seen / chance) + missed * math.log(missed / max(tries - chance, 1e-9))
            if above > most:
                chosen, most, newest = scale, above, int(last)
                excess = recent - recent_rate * cover[max(scale, 1), _RECENT]
    return chosen, excess, newest
