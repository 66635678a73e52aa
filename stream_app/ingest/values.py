"""Python's own values as input: events as dictionaries or a data frame, and a moment in time."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from pfse.frames import is_frame, read_frame
from stream_app.errors import BadInput
from stream_app.ingest.decoders import Decoder
from stream_app.settings import Settings


def payloads_of(events: Any) -> list[bytes]:
    """Each event as the JSON that it would be on Kafka, so that it is read by the very same rules."""
    if isinstance(events, Mapping | str | bytes):
        events = [events]
    elif is_frame(events):
        columns = read_frame(events).to_dict()
        rows = zip(*map(_cells, columns.values()), strict=True)
        events = (dict(zip(columns, row, strict=True)) for row in rows)
    return [
        each.encode() if isinstance(each, str) else each if isinstance(each, bytes) else _encode(each)
        for each in events
    ]


def read_moment(value: object, name: str, settings: Settings) -> int:
    """The nanoseconds of a datetime, of RFC 3339 text, or of a number such as the events have."""
    plain = Settings.model_validate({"time_unit": settings.time_unit, "timezone": settings.timezone})
    times = Decoder(plain).decode([_encode({"type": name, "time": value, "probability": 1})]).batch.time
    if not len(times):
        raise BadInput(f"{name} {value!r} is not a time such as 2026-03-01T08:00:00Z")
    return int(times[0])


def _cells(column: Any) -> list[Any]:
    """Datetimes go by way of NumPy, since Python's own would lose their nanoseconds."""
    if not hasattr(column.dtype, "time_zone"):
        return list(column.to_list())
    texts = np.datetime_as_string(column.to_numpy(), timezone="UTC" if column.dtype.time_zone else "naive")
    return [None if text == "NaT" else text for text in texts.tolist()]


def _plain(value: Any) -> object:
    """A value of NumPy's or pandas' as one that JSON has. Their times are spelled as RFC 3339 has them."""
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64):
        return value.item()
    return None if str(value) in ("<NA>", "NaT") else str(value)


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
