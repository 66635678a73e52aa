"""The engine's state as records of a compacted topic.

Each commit appends one entry: the rows that were taken, the sources that were evicted, and the clocks and
findings that changed. When the entries have outgrown what they describe, one entry that holds everything
replaces them, and they are tombstoned. So the state is at most a few times the size of what is buffered,
however long a silent source keeps its last window. Restoring repeats no decision and needs no old input.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Self

import msgspec
import numpy as np

from stream_app.engine.engine import Changes, Engine
from stream_app.engine.source import SavedSource, Source
from stream_app.engine.state.format import (
    HEAD,
    Entry,
    Head,
    Rows,
    Shape,
    pack_part,
    part_key,
    unpack_head,
    unpack_part,
)
from stream_app.errors import BadInput
from stream_app.model.batch import Batch, concatenate

_PART_BYTES = 512 * 1024
#: What the broker spends on a record beside its value, roughly. It bounds the number of tiny entries.
_RECORD_BYTES = 256
_SLACK_BYTES = 256 * 1024


class Changelog:
    def __init__(self, engine: Engine, head: Head | None, size: int) -> None:
        self._engine = engine
        self._head = head
        self._size = size
        engine.changes = Changes()

    @property
    def position(self) -> bytes | None:
        """What the last commit was given. None for a partition that has had none."""
        return None if self._head is None else self._head.position

    @classmethod
    def restore(cls, engine: Engine, stored: Mapping[bytes, bytes]) -> Self:
        """Fill a new `engine` from the newest value of each key, and keep its changelog from now on."""
        if HEAD not in stored:
            if stored:
                raise BadInput(_damaged("has records but no head"))
            return cls(engine, None, 0)
        try:
            head = unpack_head(stored[HEAD])
            values = [stored[part_key(number)] for number in range(head.first, head.next)]
            saved, rows = _fold(_entries(values))
        except KeyError as error:
            raise BadInput(_damaged(f"lacks the record {error.args[0].decode()}")) from None
        except (ValueError, IndexError) as error:
            raise BadInput(_damaged(f"cannot be decoded ({error})")) from None
        if saved:
            head.shape.check_serves(Shape.of(engine.config.settings))
        rows_of = dict(rows.by_source())
        for name, parts in sorted(saved.items(), key=lambda pair: pair[1][-1].clock.heard):
            source = Source(name, engine.config)
            source.restore(parts, rows.take(rows_of.get(name, slice(0))))
            engine.adopt(source)
        return cls(engine, head, sum(len(value) + _RECORD_BYTES for value in values))

    def commit(self, position: bytes) -> list[tuple[bytes, bytes | None]]:
        """The records and tombstones that bring the stored state up to date, to write in one transaction.

        If that transaction fails, this changelog and its engine are ahead of the store and must be dropped.
        """
        engine, old = self._engine, self._head
        changes, engine.changes = engine.changes or Changes(), Changes()
        head = Head(Shape.of(engine.config.settings), position)
        if old is not None:
            head = msgspec.structs.replace(old, shape=head.shape, position=position)
        records: list[tuple[bytes, bytes | None]] = []
        whole = old is None or old.shape != head.shape or self._outgrown(old)
        if whole:
            records += [(part_key(number), None) for number in range(head.first, head.next)]
            head.first, self._size = head.next, 0
            changes = Changes(
                [s.buffer.as_batch(name) for name, s in engine.sources.items()], set(engine.sources)
            )
        if changes.log or changes.sources:
            encoded = memoryview(msgspec.msgpack.encode(self._entry(changes, whole)))
            for start in range(0, len(encoded), _PART_BYTES):
                value = pack_part(encoded[start : start + _PART_BYTES], start + _PART_BYTES >= len(encoded))
                records.append((part_key(head.next), value))
                head.next += 1
                self._size += len(value) + _RECORD_BYTES
        if whole:
            head.whole_bytes, head.whole_load = self._size, self._load()
        self._head = head
        return [*records, (HEAD, head.pack())]

    def _entry(self, changes: Changes, whole: bool) -> Entry:
        log: list[Rows | str] = []
        batches: list[Batch] = []
        for change in (*changes.log, None):
            if isinstance(change, Batch):
                batches.append(change)
                continue
            if batches:
                log.append(Rows.of(concatenate(batches).compacted()))
                batches = []
            if change is not None:
                log.append(change)
        return Entry(log, [self._engine.sources[name].save(whole) for name in sorted(changes.sources)])

    def _load(self) -> int:
        """About how many bytes the buffers and clocks take when stored."""
        return 24 * self._engine.buffered + 200 * len(self._engine.sources)

    def _outgrown(self, head: Head) -> bool:
        # Findings are not in the load, so they are taken to have kept their share since the last whole entry.
        findings = max(0, head.whole_bytes - head.whole_load) * min(1, self._load() / max(1, head.whole_load))
        return self._size > 2 * (self._load() + findings) + _SLACK_BYTES


def _entries(values: list[bytes]) -> Iterator[Entry]:
    parts: list[memoryview] = []
    for value in values:
        part, last = unpack_part(value)
        parts.append(part)
        if last:
            yield msgspec.msgpack.decode(b"".join(parts), type=Entry)
            parts = []


def _fold(entries: Iterator[Entry]) -> tuple[dict[str, list[SavedSource]], Batch]:
    """All that was saved of each source since its last eviction, and all the rows taken since then."""
    saved: dict[str, list[SavedSource]] = defaultdict(list)
    batches: list[Batch] = []
    evicted_at: dict[str, int] = {}
    taken = 0
    for entry in entries:
        for change in entry.log:
            if isinstance(change, str):
                saved.pop(change, None)
                evicted_at[change] = taken
            else:
                batches.append(change.batch())
                taken += len(batches[-1])
        for source in entry.sources:
            saved[source.name].append(source)
    rows = concatenate(batches)
    first_row = np.array([evicted_at.get(name, 0) for name in rows.sources], np.int64)
    return saved, rows.take(np.arange(len(rows)) >= first_row[rows.source])


def _damaged(fault: str) -> str:
    return (
        f"the state topic {fault}. It must be compacted, never expired or written by others. "
        "To start again from the input, use a new name"
    )
