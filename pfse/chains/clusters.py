"""A second way to explain a link A → B by chance: events come in clusters, and B is one of the crowd.

One alarm often sets off a few others of any type, and a gateway stamps all that it has with one time. B then
follows A closely, but so does everything else. The *crowd* is the events of other types within reach of the
A's. If it is denser than their rate explains, B is held against how often a type as common would be in it.

For example, 20 A's have a crowd of 40 events, and there is one B for every ten events of other types. Each A
then has a B by chance with a probability of 1 − exp(−0.2) = 0.18. Five hits are no evidence, but 20 are.
"""

import math

import numpy as np

from pfse.arrays import Codes, Floats, Ints
from pfse.chains.log import EventLog
from pfse.jit import as_index, kernel

#: Events come in clusters if the crowd is this many times what their rate gives.
_CLUSTERED = 1.5

#: A type keeps out of the clusters if it is no denser there, though its rate gives this many events.
_TELLING = 2

#: B is taken to be at most this share of the others, or a quiet source's fault would be its own excuse.
_COMMONEST = 1 / 3


def beyond_clusters(log: EventLog, tries: Ints, hits: Ints, reach: int, floor: float) -> float:
    """The evidence that is left. `tries` are the positions of the run's A's, and `hits` as in `Link.rows`."""
    leader, follower = log.codes.item(hits.item(0, 0)), log.codes.item(hits.item(0, 1))
    whole_from = log.start_of(log.names[follower])
    crowd, others = _crowd(log.codes, log.times, len(log.names), tries, leader, follower, reach, whole_from)
    if not crowd:
        return math.inf
    followers = len(log.rows(log.names[follower], floor))
    chance = 1 - math.exp(-min(followers / max(others, 1), _COMMONEST) * crowd / len(tries))
    return binomial_evidence(len(hits), len(tries) - len(hits), chance)


def binomial_evidence(hits: int, misses: int, chance: float) -> float:
    """Minus the logarithm of Chernoff's bound on the probability of so many hits. 0 if they are not many."""
    share = hits / (hits + misses)
    if share <= chance:
        return 0.0
    missed = misses * math.log((1 - share) / (1 - chance)) if misses else 0.0
    return hits * math.log(share / chance) + missed


@kernel
def _crowd(
    codes: Codes,
    times: Ints,
    types: int,
    tries: Ints,
    leader: int,
    follower: int,
    reach: int,
    whole_from: int,
) -> tuple[float, float]:
    """The size of the crowd, which is 0 if events do not cluster, and its types' events from `whole_from` on.

    A type that comes with half the A's, and mostly with them, may be a further step and is left out. So is
    one that keeps out of the clusters, such as a step of a cycle, as it would make B look rarer in them.
    """
    near, covered = _near(codes, times, types, tries, reach)
    first, last = times[tries[0]], times[tries[-1]] + reach
    in_run, in_crowd = np.zeros(types, np.int64), np.zeros(types)
    for i in range(len(codes)):
        in_run[as_index(codes[i])] += (first <= times[i]) & (times[i] <= last)
    crowd = everyone = by_rate = others = 0.0
    for code in range(types):
        is_step = 2 * near[code] >= len(tries) and 2 * near[code] >= in_run[code]
        if code != leader and code != follower and not is_step:
            expected = in_run[code] * covered / max(last - first, 1)
            everyone, by_rate = everyone + near[code], by_rate + expected
            if expected < _TELLING or near[code] > _CLUSTERED * expected:
                crowd, in_crowd[code] = crowd + near[code], 1
    if everyone <= _CLUSTERED * by_rate:
        return 0.0, 0.0
    for i in range(len(codes)):
        others += in_crowd[codes[i]] * (times[i] >= whole_from)
    return crowd, others


@kernel
def _near(codes: Codes, times: Ints, types: int, tries: Ints, reach: int) -> tuple[Floats, float]:
    """How many events of each type are within reach of one of `tries`, and how much time that covers."""
    near, covered = np.zeros(types), 0.0
    for place in range(len(tries)):
        j = tries[place]
        time = times[j]
        until = min(time + reach, times[tries[place + 1]]) if place + 1 < len(tries) else time + reach
        covered += until - time
        while j > 0 and times[j - 1] == time:
            j -= 1
        while j < len(codes) and times[j] <= until:
            near[codes[j]] += times[j] > time or reach == 0
            j += 1
    return near, covered
