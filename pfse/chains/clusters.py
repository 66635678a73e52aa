"""A second way to explain a link A → B by chance: events come in clusters, and B is just one of them.

One alarm often sets off a few others of any type, and a gateway stamps all that it has with one time. B then
follows A closely, but so does everything else. The *crowd* is the events of other types that come within the
link's maximum gap of an A. If the crowd is denser than those types' rates explain, events do cluster. The
test then asks whether B is in the clusters more often than any type as common as B would be.

For example, 20 A's have a crowd of 40 events, and there is one B for every ten events of other types. Each A
then has a B by chance with a probability of 1 − exp(−0.2) = 0.18. Five hits are no evidence, but 20 are.
"""

import math

from pfse import stats
from pfse.arrays import Ints
from pfse.chains.log import LogIndex, count_between
from pfse.jit import as_index, inner

#: Events come in clusters if the crowd is this many times larger than their rates would make it.
_CLUSTERED = 1.5

#: A type is taken to stay out of the clusters only if its rate would put at least this many events in them.
_FEWEST_EXPECTED = 2

#: B's share of the events is capped at this. On a quiet source the fault itself makes B common, and without
#: the cap that would explain the fault away.
_LARGEST_SHARE = 1 / 3


@inner
def evidence_given_clusters(
    index: LogIndex, tries: Ints, hits: Ints, max_gap: int, followers: int, room: Ints
) -> float:
    """The link's evidence once clusters are allowed for. It is infinite if events do not cluster.

    `tries` has the positions in the log of the A's that were tested, `hits` is as `Link.rows`, and there are
    that many B's as `followers` says. `room` has three rows with a place for each type.

    Two kinds of type are left out of the crowd. One comes with at least half of the A's and seldom without,
    so it may be a further step of the chain. The other stays out of the clusters, as a machine's cycle does.
    Counting its events would make B look rarer than it is among the types that do cluster.
    """
    leader, follower, times = index.codes[hits[0, 0]], index.codes[hits[0, 1]], index.times
    near, in_run, in_log = room[0], room[1], room[2]
    first, last = times[tries[0]], times[tries[-1]] + max_gap
    covered = _count_near(index, tries, max_gap, near)
    count_between(index, first, last + 1, in_run)
    count_between(index, index.whole_from[follower], times[-1] + 1, in_log)
    crowd = everyone = by_rate = others = 0
    share = covered / max(last - first, 1)
    near[leader] = near[follower] = in_run[leader] = in_run[follower] = in_log[leader] = in_log[follower] = 0
    # The conditions are multiplied in, since an `if` would often be mispredicted.
    for code in range(len(near)):
        is_no_step = (2 * near[code] < len(tries)) | (2 * near[code] < in_run[code])
        expected = in_run[code] * share
        in_crowd = is_no_step & ((expected < _FEWEST_EXPECTED) | (near[code] > _CLUSTERED * expected))
        everyone, by_rate = everyone + is_no_step * near[code], by_rate + is_no_step * in_run[code]
        crowd, others = crowd + in_crowd * near[code], others + in_crowd * in_log[code]
    if not crowd or everyone <= _CLUSTERED * by_rate * share:
        return math.inf
    chance = 1 - math.exp(-min(followers / max(others, 1), _LARGEST_SHARE) * crowd / len(tries))
    return stats.binomial_evidence(float(len(hits)), float(len(tries) - len(hits)), chance)


@inner
def _count_near(index: LogIndex, tries: Ints, max_gap: int, near: Ints) -> float:
    """Count each type's events within `max_gap` after one of `tries`. Returns the time so covered."""
    codes, times, covered = index.codes, index.times, 0.0
    for code in range(len(near)):
        near[code] = 0
    for place in range(len(tries)):
        j = tries[place]
        time = times[j]
        until = min(time + max_gap, times[tries[place + 1]]) if place + 1 < len(tries) else time + max_gap
        covered += until - time
        while j > 0 and times[j - 1] == time:
            j -= 1
        while j < len(codes) and times[as_index(j)] <= until:
            near[as_index(codes[as_index(j)])] += times[as_index(j)] > time or max_gap == 0
            j += 1
    return covered
