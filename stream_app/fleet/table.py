"""A dictionary that knows which of its rows a commit has to store."""

from collections.abc import Iterable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class TrackedTable(Generic[K, V]):
    """Read `rows` freely, and `put` a row again after changing it. The least recently put comes first.

    Unless it is `saved`, it does not keep track.
    """

    def __init__(self, saved: bool) -> None:
        self._saved = saved
        self.rows: dict[K, V] = {}
        self._changed: dict[K, None] = {}

    def put(self, key: K, row: V) -> None:
        self.remove(key)
        self.rows[key] = row

    def remove(self, key: K) -> None:
        self.rows.pop(key, None)
        if self._saved:
            self._changed.pop(key, None)
            self._changed[key] = None

    @property
    def dirty(self) -> bool:
        return bool(self._changed)

    def save(self, whole: bool) -> list[tuple[K, V | None]]:
        """All rows, or those changed since the last call, with None for one that was removed."""
        changed, self._changed = self._changed, {}
        return [(key, self.rows.get(key)) for key in (self.rows if whole else changed)]

    def load(self, saved: Iterable[tuple[K, V | None]]) -> None:
        for key, row in saved:
            self.rows.pop(key, None)
            if row is not None:
                self.rows[key] = row
