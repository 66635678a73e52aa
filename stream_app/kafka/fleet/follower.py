"""Keeps the newest value of each key of a small compacted topic in memory, like a global table."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from stream_app.kafka.cancelling import cancel
from stream_app.kafka.client.interface import Broker, TopicPartition
from stream_app.kafka.compacted import read_changes

log = logging.getLogger(__name__)

V = TypeVar("V")

#: A fetch returns as soon as there is a record. This only sets how often an idle worker asks again.
_WAIT_SECONDS = 3.0


def stored(value: msgspec.Struct | None) -> bytes | None:
    """A value as such a topic holds it. None is a tombstone."""
    return None if value is None else msgspec.json.encode(value)


class Follower(Generic[V]):
    """Reads partition 0 of `topic`, whose values are JSON.

    `values` is replaced only when the topic has been read to its end, so it never shows history on the way.
    `heard` is the monotonic time at which that last happened, and `ready` is set from the first time on.
    """

    def __init__(self, broker: Broker, topic: str, kind: type[V]) -> None:
        self.values: dict[str, V] = {}
        self.heard: float | None = None
        self.ready = asyncio.Event()
        self._broker, self._place = broker, TopicPartition(topic, 0)
        self._decode = msgspec.json.Decoder(kind).decode

    async def run(self, on_read: Callable[[], None] = lambda: None) -> None:
        """Follow the topic until cancelled, and call `on_read` each time that it has been read to its end."""
        async with self._broker.reader(self._place) as reader:
            async for changes, reset in read_changes(reader, _WAIT_SECONDS):
                self._apply(changes, afresh=reset is not None and reset.reason == "recreated")
                self.heard = time.monotonic()
                on_read()
                self.ready.set()

    async def read(self) -> dict[str, V]:
        """The values as they are now."""
        following = asyncio.create_task(self.run())
        waiting = asyncio.create_task(self.ready.wait())
        try:
            await asyncio.wait((following, waiting), return_when=asyncio.FIRST_COMPLETED)
            if following.done():
                following.result()
        finally:
            await cancel(following, waiting)
        return self.values

    def _apply(self, changes: dict[bytes, bytes | None], afresh: bool) -> None:
        values = {} if afresh else dict(self.values) if changes else self.values
        for packed, value in changes.items():
            key = packed.decode(errors="replace")
            values.pop(key, None)
            try:
                if value is not None:
                    values[key] = self._decode(value)
            except ValueError as error:
                log.warning("Skipped a record of %s that cannot be read: %s.", self._place.topic, error)
        self.values = values
