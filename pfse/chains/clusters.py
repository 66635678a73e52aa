"""A second way to explain a link A → B by chance: events come in clusters, and B is just one of them.

One alarm often sets off a few others of any type, and a gateway stamps all that it has with one time. B then
follows A closely, but so does everything else. The *crowd* is the events of other types that come within the
link's maximum gap of an A. If the crowd is denser than those types' rates explain, events do cluster. The
test then asks whether B is in the clusters more often than any type as common as B would be.

For example, 20 A's have a crowd of 40 events, and there is one B for every ten events of other types. Each A
then has a B by chance with a probability of 1 − exp(−0.2) = 0.18. Five hits are no evidence, but 20 are.
"""

import math

import numpy as np

from pfse.arrays import Codes, Floats, Ints
from pfse.chains.log import EventLog
from pfse.jit import as_index, kernel
from pfse.stats import binomial_evidence

#: Events come in clusters if the crowd is this many times larger than their rates would make it.
_CLUSTERED = 1.5

#: A type is taken to stay out of the clusters only if its rate would put at least this many events in them.
_FEWEST_EXPECTED = 2

#: B's share of the events is capped at this. On a quiet source the fault itself makes B common, and without
#: the cap that would explain the fault away.
_LARGEST_SHARE = 1 / 3


def evidence_given_clusters(
    log: EventLog, tries: Ints, hits: Ints, max_gap: int, min_probability: float
) -> float:
    """The link's evidence once clusters are allowed for. It is infinite if events do not cluster.

    `tries` has the positions in the log of the A's that were tested, and `hits` is as `Link.rows`.
    """
    leader, follower = log.codes.item(hits.item(0, 0)), log.codes.item(hits.item(0, 1))
    whole_from = log.start_of(log.names[follower])
    crowd, others = _crowd(log.codes, log.times, len(log.names), tries, leader, follower, max_gap, whole_from)
    if not crowd:
        return math.inf
    followers = len(log.rows(log.names[follower], min_probability))
    chance = 1 - math.exp(-min(followers / max(others, 1), _LARGEST_SHARE) * crowd / len(tries))
    return binomial_evidence(len(hits), len(tries) - len(hits), chance)


@kernel
def _crowd(
    codes: Codes,
    times: Ints,
    types: int,
    tries: Ints,
    leader: int,
    follower: int,
    max_gap: int,
    whole_from: int,
) -> tuple[float, float]:
    """The size of the crowd, and how many events its types have from `whole_from` on. Zeros if no clusters.

    Two kinds of type are left out of the crowd. One comes with at least half of the A's and seldom without,
    so it may be a further step of the chain. The other stays out of the clusters, as a machine's cycle does.
    Counting its events would make B look rarer than it is among the types that do cluster.
    """
    near, covered = _near(codes, times, types, tries, max_gap)
    first, last = times[tries[0]], times[tries[-1]] + max_gap
    in_run, in_crowd = np.zeros(types, np.int64), np.zeros(types)
    for i in range(len(codes)):
        in_run[as_index(codes[i])] += (first <= times[i]) & (times[i] <= last)
    crowd = everyone = by_rate = others = 0.0
    for code in range(types):
        is_step = 2 * near[code] >= len(tries) and 2 * near[code] >= in_run[code]
        if code != leader and code != follower and not is_step:
            expected = in_run[code] * covered / max(last - first, 1)
            everyone, by_rate = everyone + near[code], by_rate + expected
            if expected < _FEWEST_EXPECTED or near[code] > _CLUSTERED * expected:
                crowd, in_crowd[code] = crowd + near[code], 1
    if everyone <= _CLUSTERED * by_rate:
        return 0.0, 0.0
    for i in range(len(codes)):
        others += in_crowd[codes[i]] * (times[i] >= whole_from)
    return crowd, others


@kernel
def _near(codes: Codes, times: Ints, types: int, tries: Ints, max_gap: int) -> tuple[Floats, float]:
    """How many events of each type come within `max_gap` after one of `tries`, and the time so covered."""
    near, covered = np.zeros(types), 0.0
    for place in range(len(tries)):
        j = tries[place]
        time = times[j]
        until = min(time + max_gap, times[tries[place + 1]]) if place + 1 < len(tries) else time + max_gap
        covered += until - time
        while j > 0 and times[j - 1] == time:
            j -= 1
        while j < len(codes) and times[j] <= until:
            near[codes[j]] += times[j] > time or max_gap == 0
            j += 1
    return near, covered
