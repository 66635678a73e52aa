"""Times as whole numbers, for the searches that take nothing else."""

import math
from datetime import timedelta
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Ints

#: In the unit of the events' times: a number, or a `numpy.timedelta64` where they are datetimes.
Length = Any


class TimeUnit:
    """Turns the caller's times and lengths into whole ticks, and back."""

    def __init__(self, times: NDArray[Any]) -> None:
        self._dated = times.dtype.kind in "Mm"
        self._dtype = np.dtype(f"{times.dtype.kind}8[ns]") if self._dated else times.dtype
        # A float has 15 digits that can be trusted.
        fractional = times.dtype.kind == "f"
        self._scale = 10.0 ** (14 - math.floor(math.log10(np.abs(times).max() or 1))) if fractional else None

    def ticks(self, times: NDArray[Any]) -> Ints:
        exact = times.astype(self._dtype) if self._scale is None else np.round(times * self._scale)
        return exact.astype(np.int64)

    def length_in_ticks(self, name: str, length: Length) -> int:
        dated = isinstance(length, timedelta | np.timedelta64)
        if dated != self._dated or not (dated or isinstance(length, Number)):
            kind = "a timedelta, as the times are datetimes" if self._dated else "a number, as the times are"
            raise ValueError(f"{name} must be {kind}, not {length!r}")
        if self._dated:
            ticks = int(np.timedelta64(length).astype("m8[ns]").astype(np.int64))
        else:
            ticks = int(length) if self._scale is None else round(length * self._scale)
        if not 0 < ticks < 2**59:
            raise ValueError(f"{name} must be above 0 and at most some years, not {length!r}")
        return ticks

    def length(self, ticks: float) -> Length:
        if self._dated:
            return np.timedelta64(round(ticks), "ns")
        return ticks if self._scale is None else ticks / self._scale

    def time(self, ticks: Any) -> Any:
        """The time of one tick, or of each in an array."""
        return np.int64(ticks).astype(self._dtype) if self._dated else self.length(ticks)
