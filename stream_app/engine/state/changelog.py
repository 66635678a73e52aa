"""The engine's state as records of a compacted topic.

Each commit appends entries with what has changed. When the entries have outgrown what they describe, one
commit that holds everything replaces them, and they are tombstoned. So the state is at most a few times the
size of what the engine holds. Restoring repeats no decision and needs no old input. An entry is not deleted
when its events expire, because it mixes sources, and the events of a silent source never expire.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from stream_app.engine.engine import Engine
from stream_app.engine.state import version1, version2
from stream_app.engine.state.format import (
    HEAD,
    START_AGAIN,
    VERSION,
    Entry,
    Head,
    Shape,
    pack_part,
    part_key,
    unpack_head,
    unpack_part,
    version_of,
)
from stream_app.engine.stored import SavedEngine
from stream_app.errors import BadInput
from stream_app.model.packing import pack

#: A later stage's `save`: all its state if asked for the whole, or else what has changed, if anything.
SaveStage = Callable[[bool], bytes | None]

_PART_BYTES = 512 * 1024
#: What the broker spends on a record beside its value, roughly. It bounds the number of tiny entries.
_RECORD_BYTES = 256
_SLACK_BYTES = 256 * 1024


class Changelog:
    """`stages` has, after a restore, all that each later stage has saved since the last whole entry.

    With `rewrite` set, the next commit is whole.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._head: Head | None = None
        self._size, self._shape = 0, Shape.of(engine.config.settings)
        self.rewrite = False
        self.stages: dict[str, list[bytes]] = {}

    @property
    def position(self) -> bytes | None:
        """What the last commit was given. None for a partition that has had none."""
        return None if self._head is None else self._head.position

    @classmethod
    def restore(cls, engine: Engine, stored: Mapping[bytes, bytes], track: bool = True) -> "Changelog":
        """Fill a new `engine` from the newest value of each key, and with `track` keep its changelog."""
        changelog = cls(engine)
        if stored and HEAD not in stored:
            raise BadInput(_damaged("has records but no head"))
        try:
            entries = changelog._read(stored) if stored else []
            engine.restore((entry.engine for entry in entries if entry.engine), track)
        except (ValueError, LookupError) as error:
            raise BadInput(_damaged(f"cannot be decoded ({error})")) from None
        for entry in entries:
            for name, part in entry.stages.items():
                changelog.stages.setdefault(name, []).append(part)
        return changelog

    def commit(
        self, position: bytes, stages: Mapping[str, SaveStage] | None = None
    ) -> list[tuple[bytes, bytes | None]]:
        """The records and tombstones that bring the stored state up to date, to write in one transaction.

        If that transaction fails, this changelog and its engine are ahead of the store and must be dropped.
        """
        engine, old, shape = self._engine, self._head, self._shape
        head = (
            Head(shape, position)
            if old is None
            else msgspec.structs.replace(old, shape=shape, position=position)
        )
        records: list[tuple[bytes, bytes | None]] = []
        whole = old is None or self.rewrite or old.shape != shape or self._outgrown(old)
        if whole:
            records += [(part_key(number), None) for number in range(head.first, head.next)]
            head.first, self._size, self.rewrite = head.next, 0, False
        saved = {name: part for name, save in (stages or {}).items() if (part := save(whole)) is not None}
        for entry in _entries(engine.save(whole), saved):
            encoded = memoryview(entry)
            for start in range(0, len(encoded), _PART_BYTES):
                value = pack_part(encoded[start : start + _PART_BYTES], start + _PART_BYTES >= len(encoded))
                records.append((part_key(head.next), value))
                head.next += 1
                self._size += min(len(encoded) - start, _PART_BYTES) + _RECORD_BYTES
        if whole:
            head.whole_bytes, head.whole_load = self._size, engine.load
        self._head, self.stages = head, {}
        return [*records, (HEAD, head.pack())]

    def _read(self, stored: Mapping[bytes, bytes]) -> list[Entry]:
        """The first commit after a migration is whole, so the parts always have the version of the head."""
        head = self._head = unpack_head(stored[HEAD])
        keys = [part_key(number) for number in range(head.first, head.next)]
        if missing := [key for key in keys if key not in stored]:
            raise BadInput(_damaged(f"lacks the record {missing[0].decode()}"))
        version, encoded = version_of(stored[HEAD]), [*_join_parts([stored[key] for key in keys])]
        self._size = sum(map(len, encoded)) + _RECORD_BYTES * len(keys)
        self.rewrite = version < VERSION
        if version < 2:
            entries = [Entry(version1.migrate(encoded, self._engine.config.settings))]
        else:
            entries = [msgspec.msgpack.decode(entry, type=Entry) for entry in encoded]
        if version < 3:
            version2.migrate(entries, self._engine.config, head.shape.level)
        return entries

    def _outgrown(self, head: Head) -> bool:
        # Findings are not in the load, so they are taken to have kept their share since the last whole entry.
        load = self._engine.load
        findings = max(0, head.whole_bytes - head.whole_load) * min(1, (load + 1) / (head.whole_load + 1))
        return self._size > 2 * (load + findings) + _SLACK_BYTES


def is_whole(stored: Mapping[bytes, bytes]) -> bool:
    """Whether these records have a head, and all the parts that it names."""
    head = unpack_head(stored[HEAD]) if HEAD in stored else None
    return head is not None and all(part_key(number) in stored for number in range(head.first, head.next))


def _entries(engine: SavedEngine | None, stages: dict[str, bytes]) -> Iterator[bytes]:
    """One commit as entries of about a part each, so that a large state is never in one buffer."""
    sources: list[Any] = []
    size = 0
    for source in engine.sources if engine else ():
        sources.append(msgspec.Raw(packed := pack(source)))
        if (size := size + len(packed)) >= _PART_BYTES // 2 and engine:
            yield pack(Entry(SavedEngine(engine.evicted, sources, b"")))
            engine.evicted, sources, size = [], [], 0
    if engine or stages:
        yield pack(Entry(engine and msgspec.structs.replace(engine, sources=sources), stages))


def _join_parts(values: list[bytes]) -> Iterator[bytes]:
    parts: list[memoryview] = []
    for value in values:
        part, last = unpack_part(value)
        parts.append(part)
        if last:
            yield b"".join(parts)
            parts = []


def _damaged(fault: str) -> str:
    return f"the state topic {fault}. It must be compacted, never expired or written by others. {START_AGAIN}"
