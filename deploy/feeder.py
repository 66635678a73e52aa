"""Sends the simulated plant's events to the input topic in real time, for the compose stack.

An empty topic first gets the last hour and a half, which covers the warm-up and the start of a fault, so
there is an incident to look at right away. After a restart only new events are sent.
"""

import asyncio
import time

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from pfse.synthetic import plant
from stream_app.cli.options import load_settings
from stream_app.ingest.decoders import encode
from stream_app.kafka.topics import TopicNames
from stream_app.model.batch import Batch
from stream_app.settings.values import MINUTE

HISTORY = 90 * MINUTE


async def is_empty(broker: str, topic: str, partitions: set[int]) -> bool:
    async with AIOKafkaConsumer(bootstrap_servers=broker) as consumer:
        ends = await consumer.end_offsets([TopicPartition(topic, partition) for partition in partitions])
        return not any(ends.values())


async def feed(broker: str, topic: str) -> None:
    async with AIOKafkaProducer(bootstrap_servers=broker, enable_idempotence=True) as producer:
        now = time.time_ns() // 10**6 * 10**6
        since = now - HISTORY if await is_empty(broker, topic, await producer.partitions_for(topic)) else now
        for hour in plant.endless(seed=1, start=now - HISTORY):
            rest = Batch.of(hour)
            rest = rest.take(rest.time >= since)
            while len(rest):
                due = rest.time <= time.time_ns()
                batch, rest = rest.take(due), rest.take(~due)
                for source, value in zip(batch.source, encode(batch), strict=True):
                    await producer.send(topic, value, key=batch.sources[source].encode())
                await asyncio.sleep(0.5)


if __name__ == "__main__":
    settings = load_settings({}, None, {})
    asyncio.run(feed(settings.broker, TopicNames.of(settings).input))
