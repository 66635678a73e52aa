"""Reads a partition of a compacted topic, in which only the newest value of each key matters."""

from collections.abc import AsyncIterator

from stream_app.kafka.client.chunk import unpack
from stream_app.kafka.client.interface import Gap, Reader


async def read_changes(
    reader: Reader, wait: float
) -> AsyncIterator[tuple[dict[bytes, bytes | None], Gap | None]]:
    """Each time that the end is reached, the newest value of each key that has changed. None is a tombstone.

    If the topic was truncated or recreated meanwhile, that gap comes with them. `wait` is how many seconds a
    fetch waits for new records.
    """
    offset, changes, reset = await reader.first_offset(), dict[bytes, bytes | None](), None
    # An open transaction hides what follows it. So the first read goes on to where the topic ends now.
    end = await reader.end_offset()
    while True:
        if offset >= end:
            yield changes, reset
            changes, reset = {}, None
        chunk = unpack(fetch := await reader.fetch(offset, wait))
        if fetch.gap and fetch.gap.is_reset:
            reset, changes = fetch.gap, {} if fetch.gap.reason == "recreated" else changes
        changes.update(zip((key or b"" for key in chunk.keys), chunk.values, strict=True))
        offset, end = chunk.next_offset, max(fetch.stable, min(end, fetch.end))
