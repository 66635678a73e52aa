"""Tells two timers that drift past each other from a chain.

While two polled tags happen to be in step, one follows the other every time, so the link passes any test
against chance. What gives timers away is that both ticked steadily before the link began, and slid into step
gradually. A real chain brings new events, or moves them abruptly.

For example, A ticks every 30 s and B every 29.97 s. B's lag behind A shrinks by 0.03 s at each tick, and did
so too when the link began: they are timers. Had the lag jumped from 12 s to 1 s, something has changed.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pfse.arrays import Floats
from pfse.chains.log import EventLog
from pfse.steps import Pair

#: A tick may be early or late by `_JITTER` of the period. A timer has at least `_STEADY` of its ticks.
_JITTER = 0.06
_STEADY = 0.7

#: An event is faint if its probability is below this share of the median of its type.
_FAINT = 0.6

#: How many ticks are compared on either side of the link's start.
_TICKS = 6

#: The lag has jumped if its change is `_JUMP` standard deviations from that of the last `_MEASURED` ticks.
_JUMP, _MEASURED = 6, 120


def are_timers(log: EventLog, pair: Pair, onset: int | None) -> bool:
    """Whether both types tick steadily, and went on undisturbed when their link began at `onset`.

    Without an `onset`, they only need to have ticked steadily throughout the log.
    """
    times = [_likely_times(log, name) for name in pair]
    if min(map(len, times)) < _TICKS:
        return False
    end, ticks = max(each[-1] for each in times), []
    moment = None if onset is None else onset - log.start
    for name, each in zip(pair, times, strict=True):
        ticks.append(_ticks(each, log.resolution, log.start_of(name) - log.start, moment, end))
        if len(ticks[-1]) < _TICKS - 1:
            return False
    return moment is None or not _jumps(ticks, moment, log.resolution)


def _likely_times(log: EventLog, name: str) -> Floats:
    """A type's times, counted from the log's start. Faint events are left out, as they are mostly noise."""
    rows = log.rows(name)
    if len(rows) and log.lowest < _FAINT:
        rows = rows[log.probabilities[rows] >= _FAINT * np.median(log.probabilities[rows])]
    return np.asarray(log.times[rows] - log.start, np.float64)


def _period(times: Floats) -> float:
    return float(np.median(np.diff(times)))


def _ticks(times: Floats, resolution: int, start: float, moment: float | None, end: float) -> Floats:
    """The events among `times` that are a timer's ticks. The log has all of the type's events from `start`.

    The result is empty unless the type ticks steadily from a while before `moment` up to `end`.
    """
    period = _period(times)
    tolerance = _JITTER * period + min(resolution, period / 4)
    # An event is a tick if another came one period before it, whatever came in between.
    before = times[times.searchsorted(times - period - tolerance)]
    ticks: Floats = times[np.abs(times - before - period) <= tolerance]
    stretches = [(times[0], end)]
    if moment is not None:
        stretches = [(max(moment - _TICKS * period, start + 2 * period), moment), (max(moment, start), end)]
    for first, last in stretches:
        if np.count_nonzero((ticks >= first) & (ticks <= last)) < _STEADY * (last - first) / period - 1:
            return ticks[:0]
    return ticks


def _jumps(ticks: list[Floats], moment: float, resolution: int) -> bool:
    """Whether the lag between two timers changes at `moment` by far more than it does at other times."""
    fast, slow = sorted(ticks, key=_period)
    slow = slow[(slow >= fast[0]) & (slow <= fast[-1])]
    middle = int(slow.searchsorted(moment))
    if middle < 4 * _TICKS or middle + _TICKS > len(slow):
        return False
    slow = slow[max(middle - _MEASURED, 0) : middle + _TICKS]
    lags = np.unwrap(fast[fast.searchsorted(slow)] - slow, period=_period(fast))
    medians = np.median(sliding_window_view(lags, _TICKS), axis=1)
    changes = medians[_TICKS:] - medians[:-_TICKS]
    usual = changes[:-_TICKS]
    return bool(abs(changes[-1] - usual.mean()) > _JUMP * usual.std() + resolution)
