"""Python's own values as input: events as dictionaries or a data frame, and a moment in time."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from stream_app.errors import BadInput
from stream_app.ingest.decoders import Decoder
from stream_app.settings import Settings


def payloads_of(events: Any) -> list[bytes]:
    """Each event as the JSON that it would be on Kafka, so that it is read by the very same rules."""
    if isinstance(events, Mapping | str | bytes):
        events = [events]
    elif hasattr(events, "columns"):
        import narwhals

        events = narwhals.from_native(events, eager_only=True).iter_rows(named=True)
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


def _plain(value: Any) -> object:
    """A value of NumPy's or pandas' as one that JSON has. Their times are spelled as RFC 3339 has them."""
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64):
        return value.item()
    return None if str(value) in ("<NA>", "NaT") else str(value)


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
