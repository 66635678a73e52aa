"""The thresholds that decide what alerts, apart from the settings.

Evidence is minus the logarithm of a p-value: 7 is about 1 in 1,000, and 14 about 1 in a million.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

from pfse import Query
from pfse.arrays import Ints
from pfse.chains import time_scales
from pfse.episodes.surprise import LEVEL
from stream_app.settings import Settings
from stream_app.settings.values import HOUR

#: What a link needs to be a routine.
BEYOND_CHANCE = -math.log(LEVEL)

#: What a chain needs to be surprising, and a routine's bad runs to be a break. A source with more than
#: `MANY_TYPES` types has more pairs that can be lucky, so its chains need more.
SURPRISING, MANY_TYPES = 18.0, 40

#: What a link needs to be a step of a chain, to be learned, or to keep its incident open.
LINKED = 7.0

#: What a link needs to be grown into a chain and judged.
PROMISING = 10.0

#: What a chain needs against its own past: if it was never seen, if it is a new turn in a running routine,
#: and if it has only become commoner. A source with many routines will have many rare ones that it has yet
#: to show, so there `FIRST_SEEN` grows towards `NEW_TURN`.
FIRST_SEEN, NEW_TURN, COMMONER = 2.0, 7.0, 10.0

#: A routine alerts at this many times its usual count, and is back to normal below `CALM` times.
RISE, CALM = 2.5, 1.75

#: A run of a routine is slow when it takes this many times the median, and longer than nearly all did.
SLOWER = 1.5

#: Healthy runs are taken to be slow, or to lack a step, at least `SOMETIMES`. A step that they lack `OFTEN`
#: is not watched.
SOMETIMES, OFTEN = 0.1, 0.35

#: Occurrences that no one window holds need to be this many times `alert_count`.
SLOW_COUNT = 2

#: A chain that returns within this time, for each day on which it has come, is a recurrence.
RECURRENCE = 30 * HOUR

#: A chain that has come on this many days is always a recurrence. Days are at least `NEXT_DAY` apart.
HABITUAL_DAYS, NEXT_DAY = 3, 20 * HOUR

#: A chain has at most this many steps when `max_length` sets no limit.
MOST_STEPS = 12


@dataclass(frozen=True, slots=True)
class AlertThresholds:
    """What follows from the settings. Times are in nanoseconds.

    Each window is swept at the `fast_scales`, up to `fast_reach`. A review comes every `review_every`, and
    sweeps the `horizon` at all `scales`. A firing incident is counted every `watch_every`. `query` asks for
    Pr(count ≥ alert_count), and a link with fewer expected hits than `least_hits` cannot meet it. `memory`
    is `remember_for`.
    """

    query: Query
    least_hits: float
    window: int
    warm_up: int
    review_every: int
    watch_every: int
    horizon: int
    memory: int
    fast_reach: int
    fast_scales: Ints
    scales: Ints
    most_steps: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        window = settings.window
        fast_reach = min(settings.max_span or max(window // 360, 1), window)
        review_every = max(window // 4 // settings.every, 1) * settings.every
        return cls(
            query=replace(settings.query(settings.window_budget), min_count=settings.alert_count),
            least_hits=0.7 * settings.alert_count * settings.min_probability,
            window=window,
            warm_up=window if settings.warm_up is None else settings.warm_up,
            review_every=review_every,
            watch_every=max(review_every // 3, 1),
            horizon=min(24 * window, 2**62),
            memory=5 * settings.forget_after if settings.remember_for is None else settings.remember_for,
            fast_reach=fast_reach,
            fast_scales=time_scales(fast_reach, fast_reach),
            scales=time_scales(fast_reach, max(window // 8, fast_reach)),
            most_steps=settings.max_length or MOST_STEPS,
        )


def has_risen(count: float, usual: float) -> bool:
    """Whether `count` is severalfold `usual`, and by more than a small count varies."""
    return count >= RISE * usual and count * math.log(count / usual) - count + usual >= LINKED
