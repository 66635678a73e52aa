"""Two ways to know what has changed since the last save, so that nobody keeps a flag for it."""

from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from stream_app.model.packing import pack

K = TypeVar("K")
V = TypeVar("V")


class TrackedValues:
    """For a few small values with names. It packs each at every save, and compares that with the last."""

    __slots__ = ("_hashes",)

    def __init__(self) -> None:
        self._hashes: dict[str, int] = {}

    def save(self, values: Mapping[str, object], whole: bool) -> dict[str, bytes]:
        """The packed values: all of them, or those that have changed. None is never saved."""
        changed = {}
        for name, value in values.items():
            if value is not None:
                packed = pack(value)
                if whole or hash(packed) != self._hashes.get(name):
                    changed[name], self._hashes[name] = packed, hash(packed)
        return changed


class TrackedTable(Generic[K, V]):
    """For many rows, of which few change. Read `rows` freely, and `put` a row again after changing it.

    The row that was put longest ago comes first. Unless the table is `saved`, it does not keep track.
    """

    def __init__(self, saved: bool) -> None:
        self._saved = saved
        self.rows: dict[K, V] = {}
        self._changed: dict[K, None] = {}

    def put(self, key: K, row: V) -> None:
        self.rows.pop(key, None)
        self.rows[key] = row
        if self._saved:
            self._note(key)

    def remove(self, key: K) -> None:
        self.rows.pop(key, None)
        if self._saved:
            self._note(key)

    def _note(self, key: K) -> None:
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
