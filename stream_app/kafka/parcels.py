"""What partitions tell each other through the forward topic: events as columns, and progress marks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from pfse.arrays import Bools, Ints
from stream_app.engine.state.format import Rows
from stream_app.errors import BadInput
from stream_app.model.batch import Batch

_LARGEST_PARCEL = 512 * 1024


@dataclass(frozen=True, slots=True)
class Located:
    """Events that came in on one lane, each with its arrival time, record offset and place in that record."""

    lane: int
    batch: Batch
    arrival: Ints
    offset: Ints
    item: Ints

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(
            self.lane, self.batch.take(rows), self.arrival[rows], self.offset[rows], self.item[rows]
        )


# A tag names the format, so a change of format takes a new tag.
class Mark(msgspec.Struct, tag="mark-1", array_like=True):
    lane: int
    until: int
    time: int


class Parcel(msgspec.Struct, tag="parcel-1", array_like=True):
    """`clock` is the lane's arrival time. `places` is the three columns of `Located`, little-endian."""

    lane: int
    until: int
    clock: int
    rows: Rows
    places: bytes

    def events(self) -> Located:
        arrival, offset, item = np.frombuffer(self.places, "<i8").reshape(3, -1)
        return Located(self.lane, self.rows.batch(), arrival, offset, item)


_decoder = msgspec.msgpack.Decoder(Mark | Parcel)


def pack(events: Located, until: int, clock: int) -> Iterator[bytes]:
    """`events` in order, as few parcels as fit in a record each."""
    places = np.stack((events.arrival, events.offset, events.item)).astype("<i8").tobytes()
    packed = msgspec.msgpack.encode(
        Parcel(events.lane, until, clock, Rows.of(events.batch.compacted()), places)
    )
    if len(packed) <= _LARGEST_PARCEL:
        yield packed
        return
    size = -(-len(events) // (len(packed) // _LARGEST_PARCEL + 1))
    for start in range(0, len(events), size):
        yield from pack(events.take(slice(start, start + size)), until, clock)


def open_parcel(value: bytes | None) -> Mark | Parcel:
    try:
        opened: Mark | Parcel = _decoder.decode(value or b"")
    except msgspec.DecodeError as error:
        raise BadInput(
            f"the forward topic holds a record that this release cannot read ({error}). Run the release that "
            "wrote it, or use a new name to start again from the input"
        ) from None
    return opened
