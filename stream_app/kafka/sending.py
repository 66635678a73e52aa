"""Produces events to the input topic, each to its source's home."""

import asyncio
from collections.abc import Callable

import numpy as np

from stream_app.errors import Failure
from stream_app.ingest.decoders import encode
from stream_app.kafka.client.connection import client_options, session
from stream_app.kafka.client.interface import PLAIN, Message, TopicPartition
from stream_app.kafka.client.writer import deliver, open_producer
from stream_app.kafka.repartition.placement import homes
from stream_app.kafka.topics import TopicNames, prepare_input
from stream_app.model.batch import Batch
from stream_app.settings.kafka import KafkaSettings

_ROWS_AT_ONCE = 20_000
_PATIENCE_SECONDS = 30


async def send(settings: KafkaSettings, batch: Batch, progress: Callable[[float], None]) -> None:
    """Write `batch` in its order, one event a record. `progress` is told how many the broker has."""
    topic = TopicNames.of(settings).input
    async with session(settings):
        partitions = await prepare_input(settings)
        async with open_producer(client_options(settings)) as producer:
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                part = batch.take(slice(start, start + _ROWS_AT_ONCE))
                try:
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        await deliver(producer, _messages(part.compacted(), topic, partitions))
                except TimeoutError:
                    raise Failure(
                        f"Kafka at {settings.broker} stopped answering after {start:,} events "
                        f"of {len(batch):,}"
                    ) from None
                progress(start + len(part))


def _messages(batch: Batch, topic: str, partitions: int) -> dict[TopicPartition, list[Message]]:
    keys, headers = [source.encode() for source in batch.sources], [PLAIN]
    home_of = homes(batch.sources, partitions)[batch.source]
    messages = {}
    for home in np.unique(home_of).tolist():
        part = batch.take(home_of == home)
        pairs = zip(part.source.tolist(), encode(part), strict=True)
        messages[TopicPartition(topic, home)] = [Message(keys[code], value, headers) for code, value in pairs]
    return messages
