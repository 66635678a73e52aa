"""The format of the state topic's records.

Every value starts with the format version, as two big-endian bytes. What a release stored must open in
every later one: a change to these structures, or to those that they hold, needs a default for old
records, or a new version and a migration.
"""

from typing import Self

import cramjam
import msgspec

from stream_app.engine.stored import SavedEngine
from stream_app.errors import BadInput
from stream_app.model.lessons import terms_of
from stream_app.settings import Settings

VERSION = 3
HEAD = b"head"

#: The way out of a state that cannot be read.
START_AGAIN = (
    "To start again from the input, stop all workers and delete the state topic. "
    "That closes the open problems, and keeps what was accepted"
)

_PREFIX = VERSION.to_bytes(2)

#: The flags of a part, and the size from which it is compressed.
_LAST, _COMPRESSED, _COMPRESSED_FROM = 1, 2, 1024


class Shape(msgspec.Struct, frozen=True):
    """The settings that decide what the state holds. The first commit after a change of them is whole."""

    window: int
    level: str | None
    #: What a history must be learned with.
    terms: dict[str, str] = {}

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.window, settings.level, terms_of(settings))


class Head(msgspec.Struct):
    """The changelog is the parts numbered `first` up to `next`. `whole_*` size its last whole entry."""

    shape: Shape
    position: bytes
    first: int = 0
    next: int = 0
    whole_bytes: int = 0
    whole_load: int = 0

    def pack(self) -> bytes:
        return _PREFIX + msgspec.msgpack.encode(self)


class Entry(msgspec.Struct):
    """One commit: what changed in the engine, and in each later stage that shares its changelog, by name."""

    engine: SavedEngine | None
    stages: dict[str, bytes] = {}


def part_key(number: int) -> bytes:
    return b"part/%d" % number


def pack_part(part: memoryview, last: bool) -> bytes:
    """The value of the record that holds a piece of an encoded entry. The entry ends with the `last` piece.

    A piece is compressed unless it is too small to gain from that.
    """
    flags = _LAST if last else 0
    if len(part) >= _COMPRESSED_FROM:
        part, flags = memoryview(cramjam.zstd.compress(part, level=1)), flags | _COMPRESSED
    return b"".join((_PREFIX, bytes([flags]), part))


def unpack_part(value: bytes) -> tuple[memoryview, bool]:
    flags, part = _body(value)[0], _body(value)[1:]
    if flags & _COMPRESSED:
        try:
            part = memoryview(cramjam.zstd.decompress(part))
        except cramjam.DecompressionError as error:
            raise ValueError(error) from None
    return part, bool(flags & _LAST)


def unpack_head(value: bytes) -> Head:
    return msgspec.msgpack.decode(_body(value), type=Head)


def version_of(value: bytes) -> int:
    return int.from_bytes(value[:2])


def _body(value: bytes) -> memoryview:
    if (version := version_of(value)) > VERSION:
        raise BadInput(
            f"the state topic has format version {version}, and this release reads up to {VERSION}. "
            f"Run the newer release that wrote it. {START_AGAIN}"
        )
    return memoryview(value)[2:]
