"""What `pfse accept` reads from Kafka and writes to it. It needs no worker to be running."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from stream_app.errors import Failure
from stream_app.kafka.client.admin import count_partitions
from stream_app.kafka.client.chunk import unpack
from stream_app.kafka.client.cluster import Cluster
from stream_app.kafka.client.connection import client_options, open_client, session
from stream_app.kafka.client.interface import Message, TopicPartition
from stream_app.kafka.client.tailing import find_partitions
from stream_app.kafka.client.writer import deliver, open_producer
from stream_app.kafka.fleet.follower import Follower, stored
from stream_app.kafka.topics import TopicNames
from stream_app.model.acceptances import Acceptance
from stream_app.model.problems import ProblemStatus
from stream_app.settings.kafka import KafkaSettings

_TIMEOUT_SECONDS = 60

#: How many records of each partition are read to learn the names of the sources.
_RECENT_RECORDS = 100_000


class AcceptanceStore:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._names = settings, TopicNames.of(settings)
        self._broker = Cluster(settings, ())

    async def problems(self) -> dict[str, ProblemStatus]:
        return await Follower(self._broker, self._names.status, ProblemStatus).read()

    async def acceptances(self) -> dict[str, Acceptance]:
        return await Follower(self._broker, self._names.accepted, Acceptance).read()

    async def recent_sources(self) -> set[str]:
        """The sources of the newest `window.mined` records. A source that is seldom heard may be missing."""
        topic, keys = self._names.outputs["metrics"], set[bytes | None]()
        for place in await find_partitions(self._settings, [topic]):
            async with self._broker.reader(place) as reader:
                end = await reader.end_offset()
                offset = max(await reader.first_offset(), end - _RECENT_RECORDS)
                while offset < end:
                    chunk = unpack(fetch := await reader.fetch(offset, 0))
                    offset, end = chunk.next_offset, min(end, fetch.stable)
                    keys.update(chunk.keys)
        return {key.decode(errors="replace") for key in keys if key}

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
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                yield AcceptanceStore(settings)
        except TimeoutError:
            raise Failure(f"Kafka at {settings.broker} stopped answering. Check with --list") from None
