"""Kafka in memory, for tests of a worker's logic. The fixture `memory` is a `Site` on it.

It has logs, atomic commits, fencing and a group, and no network. What depends on the real broker's behaviour
belongs in a test with the fixture `site`.
"""

import asyncio
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiokafka.record.default_records import DefaultRecordBatchBuilder

from stream_app.kafka.client.interface import Fetch, Interrupted, LogVersion, TopicPartition
from stream_app.kafka.client.reader import FETCH_BYTES
from stream_app.kafka.client.writer import partition_of
from stream_app.kafka.topic_watch import TopicWatch
from stream_app.kafka.topics import TopicNames, Topics
from stream_app.kafka.worker import work
from tests.support.kafka_site import Site

_POLL_SECONDS = 0.005


class Stored(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list

    def packed(self):
        """As a record batch of its own. The offset comes first in the header, outside the checksum."""
        builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**30)
        builder.append(0, self.timestamp, self.key, self.value, self.headers)
        return self.offset.to_bytes(8) + builder.build()[8:]


class MemoryBroker:
    """A `Broker` that workers in several threads can share.

    Nothing is read from or committed to a place in `offline`. Each commit calls `on_commit(messages)` before
    it writes, and fails if that raises `Interrupted`.
    """

    def __init__(self):
        self.partitions = None
        self.logs = defaultdict(list)
        self.offsets = {}
        self.offline = set()
        self.on_commit = lambda messages: None
        self.lock = threading.RLock()
        self.owners = Counter()
        self.members = []

    def append(self, place, key, value, headers=(), timestamp=None):
        with self.lock:
            log, timestamp = self.logs[place], timestamp or time.time_ns() // 10**6
            log.append(Stored(*place, len(log), timestamp, key, value, list(headers)))

    async def reach(self, *places):
        while not self.offline.isdisjoint(places):
            await asyncio.sleep(_POLL_SECONDS)

    @asynccontextmanager
    async def reader(self, place):
        yield MemoryReader(self, place)

    @asynccontextmanager
    async def take_over(self, place):
        with self.lock:
            self.owners[place] += 1
            writer = _Writer(self, place, self.owners[place])
        yield writer

    def join(self, topic, stable):
        return _Member(self, self.partitions, stable)

    async def probe(self):
        pass


class MemoryReader:
    def __init__(self, broker, place):
        self.version, self.fetch_bytes = LogVersion(), FETCH_BYTES
        self._broker, self._place = broker, place

    async def first_offset(self):
        return 0

    async def end_offset(self):
        return len(self._broker.logs[self._place])

    async def fetch(self, asked, wait):
        broker, deadline = self._broker, time.monotonic() + wait
        while await self.end_offset() <= asked and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        outage = self._place in broker.offline
        await broker.reach(self._place)
        with broker.lock:
            log, data = broker.logs[self._place], bytearray()
            for offset in range(asked, end := len(log)):
                data += log[offset].packed()
                if len(data) >= self.fetch_bytes:
                    break
        times = time.time_ns(), time.monotonic_ns()
        return Fetch(self._place, self.version, None, asked, bytes(data), [], end, end, *times, outage)

    async def delete_before(self, offset):
        pass


class _Writer:
    def __init__(self, broker, place, epoch):
        self._broker, self._place, self._epoch = broker, place, epoch

    async def commit(self, messages, offsets):
        broker = self._broker
        await broker.reach(*messages)
        broker.on_commit(messages)
        with broker.lock:
            if broker.owners[self._place] != self._epoch:
                raise Interrupted("it was fenced")
            for place, some in messages.items():
                for message in some:
                    broker.append(place, message.key, message.value, message.headers)
            broker.offsets.update(offsets)


class _Member:
    """The members take the partitions in turn, in the order in which they joined."""

    def __init__(self, broker, partitions, stable):
        self._partitions, self.assigned = partitions, set()
        self._members, self._stable = broker.members, stable

    async def run(self):
        self._members.append(self)
        while True:
            members = list(self._members)
            self.assigned = set(range(members.index(self), self._partitions, len(members)))
            self._stable.set()
            await asyncio.sleep(10 * _POLL_SECONDS)

    async def leave(self):
        self._members.remove(self)


class _FixedTopics(TopicWatch):
    async def run(self):
        await asyncio.Event().wait()

    async def look(self):
        pass


class MemorySite(Site):
    """Has `create`, `produce`, `worker`, `raw`, `records` and `offsets`. `kafka` is the `MemoryBroker`."""

    def __init__(self, folder):
        super().__init__("127.0.0.1:1", folder)
        self.kafka = MemoryBroker()

    def create(self, suffix="events", partitions=4, config=None):
        """As on Kafka, whoever comes first decides the number of partitions."""
        self.kafka.partitions = self.kafka.partitions or partitions

    def worker(self, **settings):
        self.create(partitions=settings.get("partitions", 4))
        return super().worker(**settings)

    async def _serve(self, settings, *rest):
        names = TopicNames.of(settings)
        topics = Topics(names, dict.fromkeys([names.input, *names.written], self.kafka.partitions))
        await work(self.kafka, _FixedTopics(settings, topics), settings, *rest)

    def produce(self, messages, topic=None, **_):
        self.create()
        dice = random.Random(0)
        with self.kafka.lock:
            for each in messages:
                key, partition = each.get("key"), each.get("partition")
                if partition is None:
                    partition = partition_of(key or dice.randbytes(4), self.kafka.partitions)
                place = TopicPartition(topic or self.input, partition)
                self.kafka.append(
                    place, key, each["value"], each.get("headers", ()), each.get("timestamp_ms")
                )

    def raw(self, *suffixes):
        topics = {f"{self.name}.{suffix}" for suffix in suffixes}
        with self.kafka.lock:
            return [
                each for place, log in list(self.kafka.logs.items()) if place.topic in topics for each in log
            ]

    def offsets(self):
        return {place.partition: offset for place, offset in self.kafka.offsets.items()}
