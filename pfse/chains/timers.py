"""Tells two timers that drift past each other from a chain.

While two polled tags happen to be in step, one follows the other every time, and no test of chance can
object. What gives them away is that both ticked steadily before the link began, and slid into it. A real
chain brings new events, or moves them abruptly.
"""

import numpy as np

from pfse.arrays import Floats
from pfse.chains.log import EventLog
from pfse.chains.nominees import Pair

#: A timer's ticks are this close to one period apart, as a share of the period, for this share of the time.
_JITTER = 0.06
_STEADY = 0.7

#: How many ticks are compared on either side of the link's start.
_TICKS = 6


def are_timers(log: EventLog, pair: Pair, onset: int | None) -> bool:
    """Whether both types tick steadily, and went on undisturbed when their link began at `onset`.

    Without an `onset`, they only need to have ticked steadily throughout the log.
    """
    if onset is not None and any(
        onset < log.complete_from.get(name, onset) + _margin(log, name)
        for name in pair
        if name in log.complete_from
    ):
        onset = None
    one = _ticks(log, pair[0], onset)
    other = None if one is None else _ticks(log, pair[1], onset)
    if one is None or other is None:
        return False
    return onset is None or not _jumps(one, other, onset - log.start, log.resolution)


def _margin(log: EventLog, name: str) -> int:
    """How long the first few of a type's events in the log take."""
    times = log.times[log.rows(name)[: _TICKS + 1]]
    return int(times[-1] - times[0])


def _ticks(log: EventLog, name: str, onset: int | None) -> Floats | None:
    """A timer's ticks as times since the log's start, or None if the type is no timer around `onset`."""
    rows = log.rows(name)
    rows = rows[log.probabilities[rows] >= 0.6 * np.median(log.probabilities[rows])]
    times = (log.times[rows] - log.start).astype(np.float64)
    if len(times) < _TICKS:
        return None
    period = float(np.median(np.diff(times)))
    tolerance = _JITTER * period + min(log.resolution, period / 4)
    # An event is a tick if another came one period before it, whatever came in between.
    before = times[times.searchsorted(times - period - tolerance)]
    ticks = times[np.abs(times - before - period) <= tolerance]
    if onset is None:
        stretches = [(times[0], times[-1])]
    else:
        moment = onset - log.start
        lead = np.clip(moment - (log.start_of(name) - log.start) - period, 2 * period, _TICKS * period)
        stretches = [(moment - lead, moment), (moment, times[-1])]
    for start, end in stretches:
        if np.count_nonzero((ticks >= start) & (ticks <= end)) < _STEADY * (end - start) / period - 0.5:
            return None
    return np.asarray(ticks) if len(ticks) > 2 else None


def _jumps(one: Floats, other: Floats, onset: int, resolution: int) -> bool:
    """Whether the lag between two timers changes at `onset` by more than their drift and jitter explain."""
    ticks = one[max(int(one.searchsorted(onset)) - 5 * _TICKS, 0) :]
    middle = int(ticks.searchsorted(onset))
    if not 1 < middle < len(ticks):
        return False
    ticks = ticks[: middle + _TICKS]
    following = other[other.searchsorted(ticks).clip(max=len(other) - 1)]
    lags = np.unwrap(following - ticks, period=float(np.median(np.diff(other))))
    steps = np.diff(lags[:middle])
    change = abs(np.median(lags[middle:]) - np.median(lags[:middle][-_TICKS:]))
    return bool(change > 1.5 * _TICKS * abs(steps.mean()) + 2 * steps.std() + resolution)
