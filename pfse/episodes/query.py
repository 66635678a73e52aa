"""What a search is asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np

from pfse.events import Events

Method = Literal["optimized", "paper-exact", "paper-approximate", "paper-optimized"]
Frequency = Literal["non-overlapped", "distinct"]
Span = int | float | timedelta | np.timedelta64 | None

#: Told the length being searched, and the share of it that is done.
Progress = Callable[[int, float], None]

#: A probability this close below the threshold still passes.
TOLERANCE = 1e-12

#: The default budget for the search of a whole sequence. A unit of work is about a nanosecond.
WORK_BUDGET = 20_000_000_000

STATE_BUDGET = 2048
MOST_STATES = 1_000_000

#: NumPy's own conversion between units overflows silently.
_ATTOSECONDS = {unit: 1000**power for power, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms", "s"))} | {
    unit: seconds * 10**18 for unit, seconds in (("m", 60), ("h", 3600), ("D", 86_400), ("W", 604_800))
}


@dataclass(frozen=True, slots=True)
class Query:
    """Thresholds, method and budgets. `max_span` is in the times' unit, or a timedelta for datetimes."""

    min_count: int = 10
    min_probability: float = 0.9
    max_span: Span = None
    max_length: int | None = 5
    method: Method = "optimized"
    frequency: Frequency = "non-overlapped"
    work_budget: int | None = None
    state_budget: int = STATE_BUDGET
    normal_above: int = 50
    gamma_normal: float = 0.5
    gamma_binomial: float = 0.7

    def __post_init__(self) -> None:
        for name in ("min_count", "max_length", "work_budget", "state_budget"):
            value = getattr(self, name)
            if value is not None or name in ("min_count", "state_budget"):
                self._need(name, _is(value, Integral) and value >= 1, "a whole number of at least 1")
        self._need("state_budget", self.state_budget <= MOST_STATES, f"at most {MOST_STATES:,}")
        probability = self.min_probability
        self._need(
            "min_probability", _is(probability, Real) and 0 < probability <= 1, "above 0 and at most 1"
        )
        for name in ("max_span", "normal_above", "gamma_normal", "gamma_binomial"):
            value = getattr(self, name)
            if name != "max_span" or not (value is None or isinstance(value, timedelta | np.timedelta64)):
                self._need(name, _is(value, Real) and value >= 0, "a number of at least 0")
        for name, choices in (("method", get_args(Method)), ("frequency", get_args(Frequency))):
            self._need(name, getattr(self, name) in choices, f"one of {', '.join(choices)}")

    @property
    def threshold(self) -> float:
        """The least probability that passes."""
        return self.min_probability - TOLERANCE

    @property
    def is_default_count(self) -> bool:
        """Whether it asks for the true probability of the non-overlapped count."""
        return self.method == "optimized" and self.frequency == "non-overlapped"

    @property
    def least_mass(self) -> float:
        """A type with fewer expected events than this is in no frequent episode, by Markov's inequality."""
        return self.min_count * max(self.threshold, 0.0) * (1 - 1e-9)

    def _need(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {rule}, not {getattr(self, name)!r}")


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def span_in_ticks(events: Events, span: Span) -> int | float | None:
    """`span` as a number in the unit of the events' times. It raises if the two are of different kinds."""
    dated = events.times.dtype.kind in "Mm"
    if isinstance(span, int) and not dated:
        return span
    if span is None or not len(events):
        return None
    if not isinstance(span, timedelta | np.timedelta64):
        if dated:
            raise ValueError(f"the times are datetimes, so max_span must be a timedelta, not {span!r}")
        return float(str(span)) if isinstance(span, np.floating) else span
    if not dated:
        raise ValueError("the times are numbers, so max_span must be a number in their unit, not a timedelta")
    length = getattr(span, "asm8", span)
    if isinstance(length, timedelta):
        attoseconds = length // timedelta(microseconds=1) * _ATTOSECONDS["us"]
    elif np.datetime_data(length.dtype)[0] in _ATTOSECONDS:
        attoseconds = int(length.astype(np.int64)) * _tick(length.dtype)
    else:
        attoseconds = -1
    if attoseconds < 0:
        raise ValueError(f"max_span must be a fixed length of time of at least 0, not {span!r}")
    return attoseconds // _tick(events.times.dtype)


def _tick(dtype: np.dtype[Any]) -> int:
    unit, size = np.datetime_data(dtype)
    return size * _ATTOSECONDS[unit]
