"""Values as MessagePack, which is how state is stored and how summaries travel between partitions."""

from functools import cache
from typing import Any

import msgspec

pack = msgspec.msgpack.Encoder().encode


def unpack(data: bytes | msgspec.Raw, kind: Any) -> Any:
    """The value of the type `kind` that was packed as `data`."""
    return _decoder(kind).decode(data)


def convert(value: object, kind: Any) -> Any:
    """Give the type `kind` to a value that was unpacked as plain lists and dictionaries."""
    return msgspec.convert(value, kind, dec_hook=_steps)


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    """Making a decoder takes longer than reading a small value with it, so each type gets only one."""
    return msgspec.msgpack.Decoder(kind, dec_hook=_steps)


def _steps(kind: Any, value: Any) -> Any:
    """`Steps` is the only stored type that msgspec cannot build by itself."""
    return kind(map(tuple, value))
