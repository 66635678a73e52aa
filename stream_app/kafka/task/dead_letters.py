"""Dead letters for the input topic: what was rejected, and at which offset it can be found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from stream_app.ingest.decoders import encode
from stream_app.kafka.client.chunk import MAX_BYTES, MAX_RECORDS, chunks
from stream_app.kafka.client.interface import Fetch, Gap, TopicPartition
from stream_app.kafka.repartition.messages import LocatedEvents
from stream_app.model.records import EventRejected, make_id
from stream_app.model.rejections import Rejection


def of_item(place: TopicPartition, offset: int, rejection: Rejection) -> EventRejected:
    letter = rejection.dead_letter(**place._asdict(), offset=offset, item=rejection.item)
    # Offsets are used again after a log is truncated or recreated, and an id must not be.
    letter.id = make_id(letter.id, rejection.original)
    return letter


def of_gaps(fetch: Fetch, gaps: Sequence[Gap]) -> Iterator[EventRejected]:
    for gap in gaps:
        origin = {**fetch.place._asdict(), "offset": gap.start, "records": gap.stop - gap.start}
        letter = Rejection(0, 0, gap.reason, gap.detail).dead_letter(**origin)
        letter.id = make_id(letter.id, fetch.version)
        yield letter


def of_events(
    topic: str, events: LocatedEvents, rejections: Sequence[Rejection], fetch: Fetch | None
) -> Iterator[EventRejected]:
    """One letter for each record and reason, for the rows of `events` that the engine did not take.

    It holds those events, as an array if there are several. It holds the record's own bytes instead if they
    say no more or are shorter. They are in `fetch`, unless the events were forwarded.
    """
    refused = events.take(np.array([each.position for each in rejections]))
    encoded, items = encode(refused.batch), refused.item.tolist()
    groups: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    for row, (offset, each) in enumerate(zip(refused.offset.tolist(), rejections, strict=True)):
        groups[offset, each.reason].append(row)
    payloads = {} if fetch is None else _values_at(fetch, {offset for offset, _ in groups})
    offsets, sizes = np.unique(events.offset, return_counts=True)
    size_of = dict(zip(offsets.tolist(), sizes.tolist(), strict=True))
    for (offset, _), rows in groups.items():
        first = rejections[rows[0]]
        original = encoded[rows[0]] if len(rows) == 1 else b"[%s]" % b",".join(encoded[row] for row in rows)
        if (payload := payloads.get(offset)) and (
            len(rows) == size_of[offset] or len(payload) < len(original)
        ):
            original = payload
        source = first.source if all(rejections[row].source == first.source for row in rows) else None
        whole = first._replace(item=items[rows[0]], original=original, source=source, count=len(rows))
        yield of_item(TopicPartition(topic, events.upstream), offset, whole)


def _values_at(fetch: Fetch, offsets: set[int]) -> dict[int, bytes | None]:
    """The fetch is unpacked again. Events are seldom refused, so their records are not kept."""
    values: dict[int, bytes | None] = {}
    for chunk in chunks(fetch, MAX_RECORDS, MAX_BYTES):
        values.update(each for each in zip(chunk.offsets, chunk.values, strict=True) if each[0] in offsets)
        if len(values) == len(offsets):
            break
    return values
