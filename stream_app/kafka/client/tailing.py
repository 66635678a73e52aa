"""Reads output topics, `read_committed` and outside any group, as any consumer could."""

import heapq
import logging
import time
from collections.abc import Callable, Sequence

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from stream_app.errors import Failure
from stream_app.kafka.client.admin import count_partitions
from stream_app.kafka.client.connection import (
    client_options,
    describe,
    new_consumer,
    open_client,
    probe,
    session,
)
from stream_app.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

#: How long to wait at the end for an open transaction, which hides the committed records behind it.
_OPEN_SECONDS = 3
_QUIET_SECONDS = 5


class BrokerWatch:
    """Says in the log, once, why the broker has gone quiet. A consumer would wait for it without a word."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._heard, self._lost = settings, time.monotonic(), False

    async def heard(self, anything: bool) -> None:
        """Call this after each poll."""
        if not anything and time.monotonic() - self._heard < _QUIET_SECONDS:
            return
        try:
            if not anything:
                await probe(self._settings)
            self._lost = False
        except Failure as failure:
            if not self._lost:
                log.warning("Waiting for the broker: %s", failure)
            self._lost = True
        self._heard = time.monotonic()


async def find_partitions(settings: KafkaSettings, topics: Sequence[str]) -> list[TopicPartition]:
    """Raises `Failure` if one of the topics is missing."""
    async with open_client(client_options(settings)) as client:
        counts = await count_partitions(client, topics)
    if missing := [topic for topic in topics if topic not in counts]:
        raise Failure(f"there is no topic {missing[0]} yet. `pfse serve` creates it; check name and broker")
    return [TopicPartition(topic, number) for topic in topics for number in range(counts[topic])]


async def tail(
    settings: KafkaSettings,
    topics: Sequence[str],
    wait: bool,
    show: Callable[[list[bytes]], None],
    since: int | None = None,
) -> None:
    """Pass values to `show`, in order within each partition. Without `wait`, return at the end.

    `since` leaves out what was published before that time, in nanoseconds since the epoch.
    """
    async with session(settings):
        places = await find_partitions(settings, topics)
        async with _consumer(settings) as consumer:
            consumer.assign(places)
            if since is not None:
                await _seek(consumer, places, since)
            if wait:
                watch = BrokerWatch(settings)
                while True:
                    await watch.heard(await _poll(consumer, show))
            if not await _read_to_end(consumer, settings, places, show):
                log.warning("A transaction is still open, so the newest records may be missing.")


async def follow(
    settings: KafkaSettings,
    topics: Sequence[str],
    show: Callable[[list[bytes]], None],
    caught_up: Callable[[], None],
) -> None:
    """Pass all values to `show` until cancelled, and call `caught_up` when it first reaches the end."""
    try:
        places = await find_partitions(settings, topics)
        # Fetches and polls return as soon as there is a record, and each empty one costs an idle worker.
        async with _consumer(settings, wait=2) as consumer:
            consumer.assign(places)
            await _read_to_end(consumer, settings, places, show)
            caught_up()
            while True:
                await _poll(consumer, show, seconds=10)
    except errors.KafkaError as error:
        raise Failure(describe(error)) from None


def _consumer(settings: KafkaSettings, wait: float = 0.5) -> AIOKafkaConsumer:
    """`wait` is how many seconds a fetch waits for records."""
    return new_consumer(
        client_options(settings),
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        fetch_max_wait_ms=int(1000 * wait),
        consumer_timeout_ms=int(2000 * wait),
    )


async def _seek(consumer: AIOKafkaConsumer, places: list[TopicPartition], since: int) -> None:
    # The ends are asked for first, so that nothing published in between is passed over.
    ends = await consumer.end_offsets(places)
    found = await consumer.offsets_for_times(dict.fromkeys(places, max(0, since // 10**6)))
    for place, first in found.items():
        consumer.seek(place, ends[place] if first is None else first.offset)


async def _poll(
    consumer: AIOKafkaConsumer, show: Callable[[list[bytes]], None], seconds: float = 0.1
) -> bool:
    fetched = await consumer.getmany(timeout_ms=1000 * seconds)
    merged = heapq.merge(*fetched.values(), key=lambda record: record.timestamp)
    show([record.value for record in merged if record.value])
    return bool(fetched)


async def _read_to_end(
    consumer: AIOKafkaConsumer,
    settings: KafkaSettings,
    places: list[TopicPartition],
    show: Callable[[list[bytes]], None],
) -> bool:
    """False if an open transaction hid the last records."""
    ends: dict[TopicPartition, int] = {}
    heard = time.monotonic()
    while True:
        if await _poll(consumer, show):
            heard = time.monotonic()
        # The first answer for each partition fixes its end, so a busy service cannot keep this going.
        ends = {place: end for place in places if (end := consumer.highwater(place)) is not None} | ends
        waited = time.monotonic() - heard
        if len(ends) == len(places):
            short = {place: at for place in places if (at := await consumer.position(place)) < ends[place]}
            if not short:
                return True
            if waited > _OPEN_SECONDS and all(
                at >= consumer.last_stable_offset(p) for p, at in short.items()
            ):
                return False
        if waited > _QUIET_SECONDS:
            await probe(settings)
            heard = time.monotonic()
