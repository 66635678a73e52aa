"""A chunk of the input topic as events: decoded, stamped with their arrival, and traced to their records."""

import logging
from collections.abc import Iterator
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from pfse.arrays import Ints
from stream_app.ingest.decoders import Decoder
from stream_app.ingest.decoders.formats import SchemaRegistry
from stream_app.kafka.client.chunk import Chunk
from stream_app.kafka.repartition.messages import LocatedEvents
from stream_app.kafka.task.arrival import ArrivalClock
from stream_app.model.batch import Batch, concatenate
from stream_app.model.rejections import Rejection
from stream_app.settings import Settings

log = logging.getLogger(__name__)

_SLICE_BYTES = 2**20


class DecodedChunk(NamedTuple):
    """`chunk` is what was decoded. `bad` pairs each with its record's offset.

    `keyed` says that every event had its source as its key.
    """

    chunk: Chunk
    events: LocatedEvents
    bad: list[tuple[int, Rejection]]
    keyed: bool


class Decoders:
    """Reads what `send` wrote as plain events, and all else as the settings say. A worker has one."""

    def __init__(self, settings: Settings) -> None:
        self._mapped, self._plain = Decoder(settings, SchemaRegistry.of(settings)), Decoder.plain(settings)
        self.census = self._mapped.census

    def read(self, chunk: Chunk, arrival: ArrivalClock, max_items: int) -> DecodedChunk:
        """Decode the start of `chunk`, until there are `max_items` events and rejections.

        A record can hold any number of them, and only decoding tells how many. So it goes slice by slice.
        Raises `RegistryDown` before `arrival` has seen any record.
        """
        batches, records, items, bad, count, stop = [], [], [], [], 0, 0
        for start, stop in _slices(chunk):
            batch, record, item, rejected = self._decode(chunk.part(start, stop))
            batches.append(batch)
            records.append(record + start)
            items.append(item)
            bad += [(chunk.offsets[start + each.position], each) for each in rejected]
            if (count := count + len(batch) + len(rejected)) >= max_items:
                break
        if warning := self.census.warning():
            log.error("%s.", warning)
        chunk = chunk if stop == len(chunk) else chunk.part(0, stop)
        batch, record, item = concatenate(batches), np.concatenate(records), np.concatenate(items)
        arrived = arrival.stamp(chunk.timestamps, chunk.broker_time, chunk.fetch.wall)
        offsets = np.array(chunk.offsets, np.int64)
        events = LocatedEvents(chunk.fetch.place.partition, batch, arrived[record], offsets[record], item)
        return DecodedChunk(chunk, events, bad, _keyed(batch, record, chunk.keys))

    def _decode(self, chunk: Chunk) -> tuple[Batch, Ints, Ints, list[Rejection]]:
        if any(chunk.plain) and not all(chunk.plain):
            return self._read_mixed(chunk)
        decoder = self._plain if all(chunk.plain) else self._mapped
        return decoder.decode(chunk.values, chunk.keys, chunk.timestamps)[:4]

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


def _slices(chunk: Chunk) -> Iterator[tuple[int, int]]:
    """Ranges of records with about `_SLICE_BYTES` each. An empty chunk has one."""
    ends = np.cumsum([len(value or b"") for value in chunk.values], dtype=np.int64)
    cuts = np.flatnonzero(np.diff(ends // _SLICE_BYTES)) + 1
    return pairwise([0, *cuts.tolist(), len(chunk)])


def _keyed(batch: Batch, record: Ints, keys: list[bytes | None]) -> bool:
    codes: dict[bytes | None, int] = {source.encode(): code for code, source in enumerate(batch.sources)}
    named = np.fromiter(map(codes.get, keys, repeat(-1)), np.int32, len(keys))
    return bool((named[record] == batch.source).all())
