"""The `Broker` that is a real Kafka cluster."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from stream_app.kafka.client.connection import client_options, open_client, probe
from stream_app.kafka.client.group import GroupMember
from stream_app.kafka.client.interface import Member, Reader, TopicPartition, Writer
from stream_app.kafka.client.reader import PartitionReader
from stream_app.kafka.client.writer import take_over
from stream_app.settings.kafka import KafkaSettings


class Cluster:
    """`written` names the topics that transactions write to."""

    def __init__(self, settings: KafkaSettings, written: Sequence[str]) -> None:
        self._settings, self._written = settings, written

    @asynccontextmanager
    async def reader(self, place: TopicPartition) -> AsyncIterator[Reader]:
        async with open_client(client_options(self._settings)) as client:
            yield PartitionReader(client, *place)

    def take_over(self, place: TopicPartition) -> AbstractAsyncContextManager[Writer]:
        return take_over(client_options(self._settings), self._settings.name, self._written, place)

    def join(self, topic: str, stable: asyncio.Event) -> Member:
        return GroupMember(self._settings, topic, stable)

    async def probe(self) -> None:
        await probe(self._settings)
