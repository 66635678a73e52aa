"""Reads output topics from the start, `read_committed` and outside any group, as any consumer could."""

import heapq
import logging
import time
from collections.abc import Callable, Sequence

from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_app.errors import Failure
from stream_app.kafka.client.admin import count_partitions
from stream_app.kafka.client.connection import client_options, new_consumer, open_client, probe, session
from stream_app.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

#: How long to wait at the end for an open transaction, which hides the committed records behind it.
_OPEN_SECONDS = 3
_QUIET_SECONDS = 5


async def tail(
    settings: KafkaSettings, topics: Sequence[str], follow: bool, show: Callable[[list[bytes]], None]
) -> None:
    """Pass values to `show`, in order within each partition. Without `follow`, return at the end."""
    async with session(settings):
        async with open_client(client_options(settings)) as client:
            counts = await count_partitions(client, topics)
        if missing := [topic for topic in topics if topic not in counts]:
            raise Failure(
                f"there is no topic {missing[0]} yet. `pfse serve` creates it; check name and broker"
            )
        places = [TopicPartition(topic, number) for topic in topics for number in range(counts[topic])]
        async with new_consumer(
            client_options(settings), isolation_level="read_committed", auto_offset_reset="earliest"
        ) as consumer:
            consumer.assign(places)
            if follow:
                await _follow(consumer, settings, show)
            else:
                await _read_to_end(consumer, settings, places, show)


async def _poll(consumer: AIOKafkaConsumer, show: Callable[[list[bytes]], None]) -> bool:
    fetched = await consumer.getmany(timeout_ms=100)
    merged = heapq.merge(*fetched.values(), key=lambda record: record.timestamp)
    show([record.value for record in merged if record.value])
    return bool(fetched)


async def _follow(
    consumer: AIOKafkaConsumer, settings: KafkaSettings, show: Callable[[list[bytes]], None]
) -> None:
    heard, lost = time.monotonic(), False
    while True:
        if await _poll(consumer, show):
            heard, lost = time.monotonic(), False
        elif time.monotonic() - heard > _QUIET_SECONDS:
            try:
                await probe(settings)
                lost = False
            except Failure as failure:
                if not lost:
                    log.warning("Waiting for the broker: %s", failure)
                lost = True
            heard = time.monotonic()


async def _read_to_end(
    consumer: AIOKafkaConsumer,
    settings: KafkaSettings,
    places: list[TopicPartition],
    show: Callable[[list[bytes]], None],
) -> None:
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
                return
            if waited > _OPEN_SECONDS and all(
                at >= consumer.last_stable_offset(p) for p, at in short.items()
            ):
                log.warning("A transaction is still open, so the newest records may be missing.")
                return
        if waited > _QUIET_SECONDS:
            await probe(settings)
            heard = time.monotonic()
