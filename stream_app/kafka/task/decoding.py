"""A chunk of the input topic as events: decoded, stamped with their arrival, and traced to their records."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from pfse.arrays import Ints
from stream_app.ingest.decoders import Decoder
from stream_app.kafka.client.chunk import Chunk
from stream_app.kafka.repartition.messages import LocatedEvents
from stream_app.kafka.task.arrival import ArrivalClock
from stream_app.model.batch import Batch, concatenate
from stream_app.model.rejections import Rejection
from stream_app.settings import Settings


class DecodedChunk(NamedTuple):
    """`bad` pairs each with its record's offset. `keyed` says that every event had its source as its key."""

    events: LocatedEvents
    bad: list[tuple[int, Rejection]]
    keyed: bool


class Decoders:
    """Reads what `send` wrote as plain events, and all else as the settings say."""

    def __init__(self, settings: Settings) -> None:
        self._mapped, self._plain = Decoder(settings), Decoder.plain(settings)

    def read(self, chunk: Chunk, arrival: ArrivalClock) -> DecodedChunk:
        keys, timestamps, plain = chunk.keys, chunk.timestamps, chunk.plain
        offsets = np.array(chunk.offsets, np.int64)
        arrived = arrival.stamp(timestamps, chunk.broker_time, chunk.fetch.wall)
        if all(plain) or not any(plain):
            decoder = self._plain if all(plain) else self._mapped
            batch, record, item, bad = decoder.decode(chunk.values, keys, timestamps)[:4]
        else:
            batch, record, item, bad = self._read_mixed(chunk)
        events = LocatedEvents(chunk.fetch.place.partition, batch, arrived[record], offsets[record], item)
        return DecodedChunk(
            events, [(int(offsets[each.position]), each) for each in bad], _keyed(batch, record, keys)
        )

    def _read_mixed(self, chunk: Chunk) -> tuple[Batch, Ints, Ints, list[Rejection]]:
        values, keys, timestamps, plain = chunk.values, chunk.keys, chunk.timestamps, np.array(chunk.plain)
        batches, records, items, bad = [], [], [], []
        for decoder, chosen in ((self._plain, np.flatnonzero(plain)), (self._mapped, np.flatnonzero(~plain))):
            rows = chosen.tolist()
            part = decoder.decode(
                [values[i] for i in rows], [keys[i] for i in rows], [timestamps[i] for i in rows]
            )
            batches.append(part.batch)
            records.append(chosen[part.record])
            items.append(part.item)
            bad += [each._replace(position=rows[each.position]) for each in part.bad]
        record = np.concatenate(records)
        order = np.argsort(record, kind="stable")
        bad.sort(key=lambda each: each[:2])
        return concatenate(batches).take(order), record[order], np.concatenate(items)[order], bad


def _keyed(batch: Batch, record: Ints, keys: list[bytes | None]) -> bool:
    codes: dict[bytes | None, int] = {source.encode(): code for code, source in enumerate(batch.sources)}
    named = np.fromiter(map(codes.get, keys, repeat(-1)), np.int32, len(keys))
    return bool((named[record] == batch.source).all())
