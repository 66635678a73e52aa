"""A fetch unpacked into columns. Offsets have gaps: markers, aborted records and compacted ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.memory_records import MemoryRecords

from pfse.arrays import Ints
from stream_app.errors import Failure
from stream_app.kafka.reader import Fetch

#: A chunk ends with the batch that takes it past one of these, however well the fetch was compressed.
MOST_RECORDS = 50_000
MOST_BYTES = 16 * 2**20

_LOG_APPEND_TIME = 1


class Gap(NamedTuple):
    """Offsets from `start` up to `stop` whose records could not be read."""

    start: int
    stop: int
    reason: Literal["expired", "unreadable"]
    detail: str


@dataclass(slots=True)
class Chunk:
    """The committed records of `fetch` up to `next_offset`, in aiokafka's own compact form."""

    fetch: Fetch
    next_offset: int
    records: list[Any] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)

    @property
    def at_end(self) -> bool:
        """Whether the partition held nothing more, not even in an open transaction."""
        return self.next_offset >= self.fetch.end

    @property
    def broker_time(self) -> bool:
        """Whether the broker set the timestamps, so that they can be trusted."""
        ends = self.records[:1] + self.records[-1:]
        return all(record.timestamp_type == _LOG_APPEND_TIME for record in ends)

    def keys(self) -> list[bytes | None]:
        return [record.key for record in self.records]

    def timestamps(self) -> list[int]:
        """In milliseconds, and negative where there is none."""
        return [record.timestamp or -1 for record in self.records]

    def offsets(self) -> Ints:
        first = self.records[0].offset if self.records else 0
        if not self.records or self.records[-1].offset - first == len(self.records) - 1:
            return np.arange(first, first + len(self.records))
        return np.array([record.offset for record in self.records], np.int64)

    def whole(self) -> "Chunk":
        """This chunk, for a topic of the service's own, in which nothing may be missing."""
        for gap in self.gaps:
            topic, partition = self.fetch.place
            raise Failure(
                f"offsets {gap.start} to {gap.stop - 1} in partition {partition} of {topic} {gap.detail}. "
                "To start again from the input, use a new name"
            )
        return self


def unpack(fetch: Fetch) -> Chunk:
    chunk = Chunk(fetch, fetch.offset)
    if fetch.offset > fetch.asked:
        chunk.gaps.append(Gap(fetch.asked, fetch.offset, "expired", "were deleted before they were read"))
    size = 0
    for batch, committed in _batches(fetch):
        if committed:
            records = _records(batch, chunk)
            values = [record.value for record in records]
            chunk.records += records
            chunk.values += values
            size += sum(map(len, filter(None, values))) if batch.compression_type else 0
        chunk.next_offset = max(chunk.next_offset, batch.next_offset)
        if len(chunk.records) >= MOST_RECORDS or size >= MOST_BYTES:
            break
    return chunk


def _batches(fetch: Fetch) -> Iterator[tuple[Any, bool]]:
    """Each batch, and whether it holds committed records."""
    ahead = sorted(fetch.aborted, key=lambda pair: pair[1], reverse=True)
    aborting: set[int] = set()
    batches = MemoryRecords(fetch.data)
    while (batch := batches.next_batch()) is not None:
        if not batch.validate_crc():
            topic, partition = fetch.place
            raise Failure(f"partition {partition} of {topic} is damaged before offset {batch.next_offset}")
        while ahead and ahead[-1][1] < batch.next_offset:
            aborting.add(ahead.pop()[0])
        if batch.is_control_batch:
            if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in batch):
                aborting.discard(batch.producer_id)
            yield batch, False
        else:
            yield batch, not (batch.is_transactional and batch.producer_id in aborting)


def _records(batch: Any, chunk: Chunk) -> list[Any]:
    """The batch's records from the chunk's next offset on. A fetch can start in the middle of a batch."""
    records: list[Any] = []
    try:
        records.extend(batch)
    except UnicodeDecodeError:
        # Brokers accept such a header, and aiokafka cannot step over it to the rest of the batch.
        start = max(chunk.next_offset, records[-1].offset + 1 if records else batch.base_offset)
        detail = "are in a batch with a header name that is not UTF-8"
        chunk.gaps.append(Gap(start, batch.next_offset, "unreadable", detail))
    if records and records[0].offset < chunk.next_offset:
        return [record for record in records if record.offset >= chunk.next_offset]
    return records
