"""A fetch unpacked into columns. Offsets have gaps: markers, aborted records and compacted ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import cramjam
import numpy as np
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.memory_records import MemoryRecords

from stream_app.errors import Failure
from stream_app.kafka.client.interface import PLAIN, Fetch, Gap

#: A chunk ends with the record that takes it to one of these, however well the fetch was compressed.
MAX_RECORDS = 50_000
MAX_BYTES = 16 * 2**20
#: A producer's batch that is larger once decompressed is not read.
MAX_BATCH_BYTES = 64 * 2**20

# Places in the header of a record batch, from Kafka's message format.
_LENGTH, _MAGIC, _CODEC, _HEADER_BYTES = slice(8, 12), 16, 22, 61
#: Snappy is left to aiokafka. It cannot shrink anything to less than a twentieth or so.
_CODECS = {1: cramjam.gzip, 3: cramjam.lz4, 4: cramjam.zstd}
_LOG_APPEND_TIME = 1


@dataclass(slots=True)
class Chunk:
    """The committed records of `fetch` up to `next_offset`.

    `timestamps` are in milliseconds, and `broker_time` says that the broker set them all. `plain` says of
    each record whether `send` wrote it.
    """

    fetch: Fetch
    next_offset: int
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    timestamps: list[int] = field(default_factory=list)
    plain: list[bool] = field(default_factory=list)
    broker_time: bool = True
    gaps: list[Gap] = field(default_factory=list)

    @property
    def at_end(self) -> bool:
        """Whether the partition held nothing more, not even in an open transaction."""
        return self.next_offset >= self.fetch.end

    def __len__(self) -> int:
        return len(self.values)

    def part(self, start: int, stop: int) -> "Chunk":
        """The records at the positions from `start` up to `stop`, with the gaps that come before its end."""
        next_offset = self.offsets[stop] if stop < len(self) else self.next_offset
        rows = slice(start, stop)
        columns = self.keys[rows], self.values[rows], self.offsets[rows], self.timestamps[rows]
        gaps = [gap for gap in self.gaps if gap.resume <= next_offset]
        return Chunk(self.fetch, next_offset, *columns, self.plain[rows], self.broker_time, gaps)


def unpack(fetch: Fetch, max_records: int = MAX_RECORDS, max_bytes: int = MAX_BYTES) -> Chunk:
    """The first records of `fetch`, until either limit is reached. The rest must be fetched again."""
    chunk = Chunk(fetch, fetch.offset, gaps=[fetch.gap] if fetch.gap else [])
    for batch, packed in _batches(fetch):
        if packed is not None and (records := _decompressed(batch, packed)) is not None:
            max_bytes -= _add_records(records, chunk, max_records, max_bytes)
        else:
            if packed is not None:
                start, size = max(chunk.next_offset, batch.base_offset), MAX_BATCH_BYTES // 2**20
                detail = f"that is damaged, or over {size} MiB once decompressed"
                chunk.gaps.append(Gap.unreadable(start, batch.next_offset, detail))
            chunk.next_offset = max(chunk.next_offset, batch.next_offset)
        if len(chunk) >= max_records or max_bytes <= 0:
            break
    return chunk


def _batches(fetch: Fetch) -> Iterator[tuple[Any, memoryview | None]]:
    """Each batch, with its bytes if it holds committed records."""
    ahead = sorted(fetch.aborted, key=lambda pair: pair[1], reverse=True)
    aborting: set[int] = set()
    batches, rest = MemoryRecords(fetch.data), memoryview(fetch.data)
    while (batch := batches.next_batch()) is not None:
        size = _LENGTH.stop + int.from_bytes(rest[_LENGTH])
        packed, rest = rest[:size], rest[size:]
        if not batch.validate_crc():
            topic, partition = fetch.place
            raise Failure(f"partition {partition} of {topic} is damaged before offset {batch.next_offset}")
        while ahead and ahead[-1][1] < batch.next_offset:
            aborting.add(ahead.pop()[0])
        if batch.is_control_batch:
            if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in batch):
                aborting.discard(batch.producer_id)
            yield batch, None
        else:
            yield batch, None if batch.is_transactional and batch.producer_id in aborting else packed


def _decompressed(batch: Any, packed: memoryview) -> Any:
    """The batch ready to be read, or None if it is too large. A megabyte of zstd can hold many gigabytes."""
    codec = _CODECS.get(batch.compression_type) if packed[_MAGIC] == 2 else None
    if codec is None:
        return batch
    # The system lends only the pages that are written to.
    room = np.empty(_HEADER_BYTES + MAX_BATCH_BYTES, np.uint8)
    try:
        size = _HEADER_BYTES + codec.decompress_into(bytes(packed[_HEADER_BYTES:]), room[_HEADER_BYTES:])
    except cramjam.DecompressionError:
        return None
    room[:_HEADER_BYTES] = packed[:_HEADER_BYTES]
    room[_CODEC] &= 0b11111000
    return DefaultRecordBatch(room[:size].tobytes())


def _add_records(batch: Any, chunk: Chunk, max_records: int, max_bytes: int) -> int:
    """Add the batch's records from the chunk's next offset on, up to the limits. Returns their bytes."""
    start, stop, record, size, room = chunk.next_offset, batch.next_offset, None, 0, max_records - len(chunk)
    try:
        # No record object outlives its turn. A list of them would set off the garbage collector.
        for record in batch:
            if (offset := record.offset) >= start:
                if room <= 0 or size >= max_bytes:
                    stop = offset
                    break
                key, value = record.key, record.value
                chunk.keys.append(key)
                chunk.values.append(value)
                chunk.offsets.append(offset)
                chunk.timestamps.append(record.timestamp or -1)
                chunk.plain.append(PLAIN in record.headers)
                size += len(key or b"") + len(value or b"")
                room -= 1
    except UnicodeDecodeError:
        # Brokers accept such a header, and aiokafka cannot step over it to the rest of the batch.
        first = max(start, batch.base_offset if record is None else record.offset + 1)
        chunk.gaps.append(Gap.unreadable(first, stop, "with a header name that is not UTF-8"))
    if record is not None and record.timestamp_type != _LOG_APPEND_TIME:
        chunk.broker_time = False
    chunk.next_offset = max(start, stop)
    return size
