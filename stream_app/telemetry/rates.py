"""The last few minutes of events a second, for the page."""

from collections import deque
from typing import NamedTuple

#: Seconds that one point covers, and how many are kept.
WIDTH = 2
POINTS = 90


class Rate(NamedTuple):
    read: float
    dropped: float


class Rates:
    """`now` is in seconds, on a clock that never goes back."""

    def __init__(self, now: float) -> None:
        self._slot = int(now // WIDTH)
        self._read = self._dropped = 0
        self._closed: deque[Rate] = deque(maxlen=POINTS)

    def add(self, now: float, read: int, dropped: int) -> None:
        self._advance(now)
        self._read += read
        self._dropped += dropped

    def points(self, now: float) -> list[Rate]:
        """Oldest first, without the unfinished one."""
        self._advance(now)
        return list(self._closed)

    def _advance(self, now: float) -> None:
        slot = int(now // WIDTH)
        for _ in range(min(slot - self._slot, POINTS + 1)):
            self._closed.append(Rate(self._read / WIDTH, self._dropped / WIDTH))
            self._read = self._dropped = 0
        self._slot = slot
