"""A fetch unpacked into columns. Offsets have gaps: markers, aborted records and compacted ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.memory_records import MemoryRecords

from stream_app.errors import Failure
from stream_app.kafka.client.interface import PLAIN, Fetch

#: A chunk ends with the batch that takes it past one of these, however well the fetch was compressed.
MAX_RECORDS = 50_000
MAX_BYTES = 16 * 2**20

_LOG_APPEND_TIME = 1


class Gap(NamedTuple):
    """Offsets from `start` up to `stop` whose records could not be read."""

    start: int
    stop: int
    reason: Literal["expired", "unreadable"]
    detail: str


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
            before = len(chunk.values)
            _add_records(batch, chunk)
            size += sum(map(len, filter(None, chunk.values[before:]))) if batch.compression_type else 0
        chunk.next_offset = max(chunk.next_offset, batch.next_offset)
        if len(chunk.values) >= MAX_RECORDS or size >= MAX_BYTES:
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


def _add_records(batch: Any, chunk: Chunk) -> None:
    """Add the batch's records from the chunk's next offset on. A fetch can start in the middle of a batch."""
    start, record = chunk.next_offset, None
    try:
        # No record object outlives its turn. A list of them would set off the garbage collector.
        for record in batch:
            if record.offset >= start:
                chunk.keys.append(record.key)
                chunk.values.append(record.value)
                chunk.offsets.append(record.offset)
                chunk.timestamps.append(record.timestamp or -1)
                chunk.plain.append(PLAIN in record.headers)
    except UnicodeDecodeError:
        # Brokers accept such a header, and aiokafka cannot step over it to the rest of the batch.
        start = max(start, batch.base_offset if record is None else record.offset + 1)
        detail = "are in a batch with a header name that is not UTF-8"
        chunk.gaps.append(Gap(start, batch.next_offset, "unreadable", detail))
    if record is not None and record.timestamp_type != _LOG_APPEND_TIME:
        chunk.broker_time = False
