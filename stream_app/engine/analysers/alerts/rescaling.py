"""What becomes of a count in a window when the window's length changes."""

import math
from collections.abc import Iterable

import numpy as np

from pfse import Events
from pfse.arrays import Ints


class Rescaling:
    """The window has become `factor` times as long. `logs` have a source's recent events.

    A highest count grows by that factor at most. But it need not shrink with the window. If a job sends 20
    events in a burst each hour, a quarter of an hour can have all 20, while a steady type has only 5. So for
    a shorter window, each type's own factor is measured on the logs, less one standard deviation for luck.
    """

    def __init__(self, old: int, new: int, logs: Iterable[Events]) -> None:
        self.factor = new / old
        self._measured: dict[str, float] = {}
        for log in logs if new < old else ():
            for code in np.unique(log.codes).tolist():
                times, name = log.times[log.codes == code], log.names[code]
                highest = _highest_count(times, new)
                own = (highest - math.sqrt(highest)) / _highest_count(times, old)
                self._measured[name] = max(own, self._measured.get(name, 0.0))

    def of(self, types: Iterable[str]) -> float:
        """The factor for the highest count of a chain of these types."""
        return max(self.factor, *(self._measured.get(name, 1.0) for name in types))


def _highest_count(times: Ints, length: int) -> int:
    return int((times.searchsorted(times + length) - np.arange(len(times))).max())
