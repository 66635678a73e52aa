"""Learns a signal's *band*: the limits that stand in where none are given.

A limit is the furthest that the level has gone, plus a margin. The margin is a share of the whole range, and
room for the drift that the signal has shown. So a steady signal has a tight band, and a drifting one a band
that moves ahead of it. For example, a level that stays between 59 and 61 gets limits near 58 and 62. If it
rises by 1 in each quarter of an hour, the high limit keeps about 9 ahead.

The level is learned in *slots* of time, each one only after the next has ended. An excursion that lasts
drops the slots around it. So neither it nor the ramps on both sides of it widen the band.

Each side has two limits. One is for levels that are *held* for three readings, and a wider one is for
*spikes*. So a sensor that sends a wild value now and then does not hide a lasting fault.

The low side is kept as the high side of the negated signal.
"""

import math
from typing import Any

import numpy as np

from pfse.arrays import Floats
from pfse.jit import inner

HELD, SPIKE = 0, 1

#: The furthest level is kept for this slot, the last one, this era and the last one. An era is as long as
#: `remember_for`, so a band forgets a level after one to two eras.
_SLOT, _LAST_SLOT, _ERA, _LAST_ERA = range(4)

#: The drift is the median of this many moves from slot to slot, so that a single step is none.
_MOVES = 5

#: `furthest` is indexed by side, by `HELD` or `SPIKE`, and by slot or era. `limits` is indexed by the first
#: two, and is infinite until the warm-up is over. `dropped` is how many more slots are not learned.
#: `last_mean` is the mean level of the last slot, and `mean` that of the last one that was learned.
#: `moves` has the latest changes of that mean, and `step` is the sensor's step.
BAND = np.dtype(
    [
        *((name, "<f8") for name in ("count", "sum", "began", "era_began", "last_mean", "mean", "step")),
        *((name, "<f4") for name in ("dropped", "slots")),
        ("moves", "<f4", (_MOVES,)),
        ("levels", "<f8", (2,)),
        ("furthest", "<f8", (2, 2, 4)),
        ("limits", "<f8", (2, 2)),
    ]
)

#: A slot has at least this many readings. The first so many are not learned, as the level is still rough.
_FEWEST_READINGS = 10

#: The margin has this share of the range. A short past understates the range, so it also has `_YOUNG_SHARE`
#: divided by the number of slots.
_RANGE_SHARE, _YOUNG_SHARE = 0.25, 2.0

#: The margin has room for the drift of this many slots. Drift that is smaller than the noise counts for less.
_DRIFT_SLOTS = 20.0

#: The margin is at least the noise, and this many steps of the sensor. For spikes it is this much noise.
_LEAST_STEPS, _SPIKE_NOISE = 1.5, 6.0


@inner
def start(band: Any) -> None:
    for side in range(2):
        for kind in range(2):
            band.limits[side, kind] = math.inf
            for place in range(4):
                band.furthest[side, kind, place] = -math.inf
    band.last_mean = band.mean = math.nan


@inner
def is_ready(band: Any) -> bool:
    return bool(band.limits[0, HELD] < math.inf)


@inner
def drop_slots(band: Any) -> None:
    """Learn nothing from the last slot, this one and the next."""
    band.dropped = 3


@inner
def learn(band: Any, estimate: Any, age: float, warm_up: float, slot: float, era: float) -> None:
    """Take the level after a reading. All but `estimate` are lengths of time."""
    level, one, two = estimate.level, band.levels[0], band.levels[1]
    band.levels[0], band.levels[1] = level, one
    if estimate.count <= _FEWEST_READINGS:
        band.began = age
        return
    for side in range(2):
        sign, furthest = 1.0 - 2 * side, band.furthest
        furthest[side, SPIKE, _SLOT] = max(furthest[side, SPIKE, _SLOT], sign * level)
        held = min(sign * level, sign * one, sign * two)
        furthest[side, HELD, _SLOT] = max(furthest[side, HELD, _SLOT], held)
    band.count += 1
    band.sum += max(min(level, one), min(max(level, one), two))
    is_warm = age >= warm_up and band.slots >= 2
    if band.count >= _FEWEST_READINGS and (age - band.began >= slot or (is_warm and not is_ready(band))):
        _end_slot(band, age, era, is_warm, estimate)


@inner
def _end_slot(band: Any, age: float, era: float, is_warm: bool, estimate: Any) -> None:
    """In the warm-up a slot is learned at once. After it, the slot before is."""
    mean, is_new_era = band.sum / band.count, age - band.era_began >= era
    place, learned = (_LAST_SLOT, band.last_mean) if is_ready(band) else (_SLOT, mean)
    is_learned = not band.dropped and not math.isnan(learned)
    for side in range(2):
        for kind in range(2):
            furthest = band.furthest[side, kind]
            if is_learned:
                if is_new_era:
                    furthest[_LAST_ERA], furthest[_ERA] = furthest[_ERA], -math.inf
                furthest[_ERA] = max(furthest[_ERA], furthest[place])
            furthest[_LAST_SLOT], furthest[_SLOT] = furthest[_SLOT], -math.inf
    band.last_mean = mean if is_ready(band) else math.nan
    if is_learned:
        if not math.isnan(band.mean):
            for back in range(_MOVES - 1, 0, -1):
                band.moves[back] = band.moves[back - 1]
            band.moves[0] = abs(learned - band.mean)
        band.slots += 1
        band.era_began = age if is_new_era else band.era_began
        if is_warm:
            _set_limits(band, estimate)
    if is_learned or band.dropped:
        band.mean = learned if is_learned else math.nan
    band.count, band.sum, band.began, band.dropped = 0.0, 0.0, age, max(band.dropped - 1, 0.0)


@inner
def _set_limits(band: Any, estimate: Any) -> None:
    """One step of a coarse sensor is no excursion. A signal that has never changed may step by a tenth."""
    noise = math.sqrt(estimate.variance)
    if not is_ready(band):
        band.step = estimate.step if estimate.step < math.inf else 0.1 * abs(estimate.level)
    band.step = min(band.step, estimate.step)
    extent = max(furthest_level(band, 0, HELD) + furthest_level(band, 1, HELD), 0.0)
    # A level that really drifted would have covered the range. One that moves faster only swings within it.
    pace = extent / min(band.slots, _DRIFT_SLOTS)
    drift = min(_median(band.moves, int(min(band.slots - 1, _MOVES))), pace)
    drift *= drift / max(drift + noise, 1e-200)
    share = _RANGE_SHARE + _YOUNG_SHARE / band.slots
    margin = max(share * extent + _DRIFT_SLOTS * drift, noise, _LEAST_STEPS * band.step)
    for side in range(2):
        held, spike = furthest_level(band, side, HELD), furthest_level(band, side, SPIKE)
        band.limits[side, HELD] = held + margin
        band.limits[side, SPIKE] = spike + max(margin, _SPIKE_NOISE * noise, _RANGE_SHARE * (spike - held))


@inner
def _median(values: Floats, count: int) -> float:
    """The median of the first `count` values, or the higher of the two in the middle."""
    median = math.inf
    for one in range(count):
        not_above = 0
        for other in range(count):
            not_above += values[other] <= values[one]
        if 2 * not_above > count:
            median = min(median, values[one])
    return median


@inner
def furthest_level(band: Any, side: int, kind: int) -> float:
    """The furthest that has been learned."""
    return float(max(band.furthest[side, kind, _ERA], band.furthest[side, kind, _LAST_ERA]))
