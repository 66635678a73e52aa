"""What goes through the forward topic: events, progress marks, summaries, and the orders of commands."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import cramjam
import msgspec
import numpy as np

from pfse.arrays import Bools, Ints
from stream_app.engine.state.version2 import migrate_summary
from stream_app.errors import BadInput
from stream_app.model import packing
from stream_app.model.batch import Batch
from stream_app.model.lessons import Lesson
from stream_app.model.rows import Rows
from stream_app.model.summaries import Summary

MAX_BATCH_BYTES = 512 * 1024


@dataclass(frozen=True, slots=True)
class LocatedEvents:
    """Events that were read from the input partition `upstream`.

    Each has its arrival time, the offset of its record, and its place in that record.
    """

    upstream: int
    batch: Batch
    arrival: Ints
    offset: Ints
    item: Ints

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(
            self.upstream, self.batch.take(rows), self.arrival[rows], self.offset[rows], self.item[rows]
        )


# A tag names the format, so a change of format takes a new tag.
class ProgressMark(msgspec.Struct, tag="mark-1", array_like=True):
    upstream: int
    until: int
    time: int


class RepartitionBatch(msgspec.Struct, tag="parcel-1", array_like=True):
    """`clock` is the sender's arrival time. `places` is `LocatedEvents`' three columns, little-endian."""

    upstream: int
    until: int
    clock: int
    rows: Rows
    places: bytes

    def events(self) -> LocatedEvents:
        arrival, offset, item = np.frombuffer(self.places, "<i8").reshape(3, -1)
        return LocatedEvents(self.upstream, self.rows.batch(), arrival, offset, item)


class SummaryBatch(msgspec.Struct, tag="summaries-2", array_like=True):
    """Summaries for the fleets of the receiver. `current` says that the sender is not in a backlog."""

    upstream: int
    current: bool
    summaries: list[msgspec.Raw]

    def read(self) -> list[Summary]:
        return [packing.unpack(each, Summary) for each in self.summaries]


class SummaryBatchV1(SummaryBatch, tag="summaries-1"):
    """The same, as release 0.2.0 wrote it."""

    def read(self) -> list[Summary]:
        migrated = (migrate_summary(packing.unpack(each, Any)) for each in self.summaries)
        return [packing.unpack(packing.pack(each), Summary) for each in migrated]


class Forget(msgspec.Struct, tag="forget-1", array_like=True):
    """`pfse forget` retires the source `name`."""

    name: str


class Learn(msgspec.Struct, tag="learn-1", array_like=True):
    """`pfse learn` has a compressed lesson for the source or fleet `name`, made with the settings `terms`."""

    name: str
    terms: dict[str, str]
    lesson: bytes

    @classmethod
    def of(cls, lesson: Lesson, terms: dict[str, str]) -> Self:
        packed = bytes(cramjam.zstd.compress(packing.pack(lesson)))
        if len(packed) > MAX_BATCH_BYTES:
            raise BadInput(f"{lesson.name} has so many types that what was learned does not fit in a record")
        return cls(lesson.name, terms, packed)

    def read(self) -> Lesson:
        lesson: Lesson = packing.unpack(bytes(cramjam.zstd.decompress(self.lesson)), Lesson)
        return lesson


Forwarded = ProgressMark | RepartitionBatch | SummaryBatch | SummaryBatchV1 | Forget | Learn

_decoder = msgspec.msgpack.Decoder(Forwarded)


def pack(events: LocatedEvents, until: int, clock: int) -> Iterator[bytes]:
    """`events` in order, in as few batches as fit in a record each."""
    places = np.stack((events.arrival, events.offset, events.item)).astype("<i8").tobytes()
    packed = msgspec.msgpack.encode(
        RepartitionBatch(events.upstream, until, clock, Rows.of(events.batch.compacted()), places)
    )
    if len(packed) <= MAX_BATCH_BYTES:
        yield packed
        return
    size = -(-len(events) // (len(packed) // MAX_BATCH_BYTES + 1))
    for start in range(0, len(events), size):
        yield from pack(events.take(slice(start, start + size)), until, clock)


def read_message(value: bytes | None) -> Forwarded:
    try:
        opened: Forwarded = _decoder.decode(value or b"")
    except msgspec.DecodeError as error:
        raise BadInput(
            f"the forward topic holds a record that this release cannot read ({error}). Run the release that "
            "wrote it. Or stop all workers and delete the forward topic, which loses only the unread part"
        ) from None
    return opened
