"""Events to plain JSON, which `Decoder.plain` reads back unchanged."""

import msgspec
import numpy as np

from stream_app.ingest.columns import HASHED
from stream_app.model.batch import Batch

_encode = msgspec.json.Encoder().encode


class _Plain(msgspec.Struct, omit_defaults=True, gc=False):
    source: str
    type: str
    time: str
    probability: float
    id: str | None = None
    plan: str | None = None
    fleet: str | None = None


def encode(batch: Batch) -> list[bytes]:
    """One plain JSON event a row. Ids and plans are written as their hashes."""
    unit = next(
        name for name, size in (("ms", 10**6), ("us", 10**3), ("ns", 1)) if not (batch.time % size).any()
    )
    times = np.datetime_as_string(batch.time.astype("M8[ns]"), unit, "UTC").tolist()  # type: ignore[call-overload]
    hashes = (
        [None] * len(batch)
        if each is None
        else [HASHED.format(value) if value else None for value in each.tolist()]
        for each in (batch.id, batch.plan)
    )
    sources = map(batch.sources.__getitem__, batch.source.tolist())
    types = map(batch.types.__getitem__, batch.type.tolist())
    fleets = [None] * len(batch) if batch.fleet is None else [batch.fleets[at] for at in batch.fleet.tolist()]
    events = map(_Plain, sources, types, times, batch.probability.tolist(), *hashes, fleets)
    return list(map(_encode, events))
