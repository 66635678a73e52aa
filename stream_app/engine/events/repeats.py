"""Knows a report that comes again, long after it has left every window.

A parked car is republished for hours with its first time, and a file may be sent twice. Neither must start a
timeline. So an engine keeps a 64-bit fingerprint of each recent report, in two generations of hash table.
When the young one is full the old one is dropped. A repeat renews its fingerprint.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from pfse.arrays import Hashes, Ints
from pfse.jit import kernel
from stream_app.model.batch import STATE, Batch
from stream_app.settings import Settings

#: The fingerprints in a full generation. At least this many of the latest reports are known.
REMEMBERED = 2**19

_SMALLEST_TABLE = 256
_NONE = np.zeros(0, np.uint64)


def fingerprints(batch: Batch, settings: Settings) -> Hashes:
    """Equal for rows with the same source, type and time, and the same id, plan and value. Never 0."""
    prints = np.zeros(len(batch), np.uint64)
    for names, codes in ((batch.sources, batch.source), (batch.types, batch.type)):
        prints = _mix(prints, _hash_names(names)[codes])
    prints = _mix(prints, batch.time.astype(np.uint64))
    columns = [batch.id if settings.id_field else None, batch.plan if settings.plan_field else None]
    if batch.value is not None:
        values = batch.value.view(np.uint64) + np.uint64(1)
        if batch.state is not None:
            values = np.where(batch.value == STATE, _hash_names(batch.states)[batch.state], values)
        columns.append(np.where(batch.is_reading(), values, np.uint64(0)))
    for column in columns:
        if column is not None:
            # Mixed only where there is one, so that a report without is the same with the field on or off.
            prints = np.where(column != 0, _mix(prints, column), prints)
    return prints


class RecentReports:
    def __init__(self, saved: Sequence[bytes] = (), track: bool = False) -> None:
        """`saved` is all that `save` has returned since the last whole. With `track` it notes changes."""
        self._young = np.zeros(_SMALLEST_TABLE, np.uint64)
        self._old = np.zeros(1, np.uint64)
        self._count, self._track = 0, False
        self._unsaved: list[Hashes] = []
        self.add(np.frombuffer(b"".join(saved), "<u8").astype(np.uint64))
        self._track = track

    def __len__(self) -> int:
        return self._count + len(self._old) // 2

    def first_rows(self, prints: Hashes) -> Ints:
        """For each row, the first row with its fingerprint, or -1 if that was known already."""
        firsts = np.empty(len(prints), np.int64)
        size = 2 << len(prints).bit_length()
        _find_firsts(
            prints, self._young, self._old, np.zeros(size, np.uint64), np.empty(size, np.int64), firsts
        )
        return firsts

    def add(self, prints: Hashes) -> None:
        while len(prints):
            if self._count == REMEMBERED:
                self._old, self._young, self._count = self._young, np.zeros(_SMALLEST_TABLE, np.uint64), 0
            part, prints = prints[: REMEMBERED - self._count].copy(), prints[REMEMBERED - self._count :]
            if 2 * (self._count + len(part)) > len(self._young):
                held = self._young[self._young != 0]
                self._young = np.zeros(2 << (self._count + len(part) - 1).bit_length(), np.uint64)
                _insert(self._young, held)
            added = _insert(self._young, part)
            self._count += added
            if added and self._track:
                self._unsaved.append(part[:added])

    def clear(self) -> None:
        self._young, self._old, self._count = np.zeros(_SMALLEST_TABLE, np.uint64), np.zeros(1, np.uint64), 0

    def save(self, whole: bool) -> bytes:
        parts, self._unsaved = self._unsaved, []
        if whole:
            parts = [table[table != 0] for table in (self._old, self._young)]
        return np.concatenate([_NONE, *parts]).astype("<u8").tobytes()


def _hash_names(names: Sequence[str]) -> Hashes:
    digests = b"".join([hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names])
    return np.frombuffer(digests, "<u8").astype(np.uint64)


def _mix(prints: Hashes, values: Hashes) -> Hashes:
    """`values` stirred into `prints`, with the finaliser of SplitMix64."""
    x = prints + values + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(np.maximum(x ^ (x >> 31), 1), np.uint64)


@kernel
def _slot(table: Hashes, value: np.uint64) -> int:
    """Where `value` is or would go, by linear probing. The table's size is a power of two, and 0 is free."""
    mask = len(table) - 1
    slot = np.int64(value & np.uint64(mask))
    while table[slot] and table[slot] != value:
        slot = (slot + 1) & mask
    return int(slot)


@kernel
def _insert(table: Hashes, prints: Hashes) -> int:
    """Returns how many were new, and moves those to the front of `prints`."""
    added = 0
    for value in prints:
        slot = _slot(table, value)
        if not table[slot]:
            table[slot] = prints[added] = value
            added += 1
    return added


@kernel
def _find_firsts(prints: Hashes, young: Hashes, old: Hashes, met: Hashes, rows: Ints, firsts: Ints) -> None:
    """`met` is an empty table, and `rows` gets the row that filled each of its slots."""
    for row, value in enumerate(prints):
        if young[_slot(young, value)] or old[_slot(old, value)]:
            firsts[row] = -1
            continue
        slot = _slot(met, value)
        if not met[slot]:
            met[slot], rows[slot] = value, row
        firsts[row] = rows[slot]
