"""What `pfse accept` reads from Kafka and writes to it. It needs no worker to be running."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from stream_app.errors import Failure
from stream_app.kafka.client.admin import count_partitions
from stream_app.kafka.client.cluster import Cluster
from stream_app.kafka.client.connection import client_options, open_client, session
from stream_app.kafka.client.interface import Message, TopicPartition
from stream_app.kafka.client.writer import deliver, open_producer
from stream_app.kafka.fleet.follower import Follower, stored
from stream_app.kafka.topics import TopicNames
from stream_app.model.acceptances import Acceptance
from stream_app.model.problems import ProblemStatus
from stream_app.settings.kafka import KafkaSettings

_PATIENCE_SECONDS = 60


class AcceptanceStore:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._names = settings, TopicNames.of(settings)
        self._broker = Cluster(settings, ())

    async def problems(self) -> dict[str, ProblemStatus]:
        return await Follower(self._broker, self._names.status, ProblemStatus).read()

    async def acceptances(self) -> dict[str, Acceptance]:
        return await Follower(self._broker, self._names.accepted, Acceptance).read()

    async def write(self, changes: Mapping[str, Acceptance | None]) -> None:
        """None withdraws the acceptance with that key."""
        messages = [Message(key.encode(), stored(each), []) for key, each in changes.items()]
        async with open_producer(client_options(self._settings)) as producer:
            await deliver(producer, {TopicPartition(self._names.accepted, 0): messages})


@asynccontextmanager
async def open_store(settings: KafkaSettings) -> AsyncIterator[AcceptanceStore]:
    topic = TopicNames.of(settings).accepted
    async with session(settings):
        async with open_client(client_options(settings)) as client:
            if not await count_partitions(client, [topic]):
                raise Failure(
                    f"there is no topic {topic} yet. `pfse serve` creates it; check name and broker"
                )
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                yield AcceptanceStore(settings)
        except TimeoutError:
            raise Failure(f"Kafka at {settings.broker} stopped answering. Check with --list") from None
