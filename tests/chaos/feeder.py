"""Writes a seeded plant feed, the waves, the mixers and a boiler's readings, a minute a transaction.

Some transactions hold false events and are aborted. Some hold a bad record, which must be dead-lettered once.
"""

import asyncio
import itertools
import random
import threading
from contextlib import suppress
from dataclasses import replace

import numpy as np
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from pfse.synthetic import plant
from pfse.synthetic.feed import START
from stream_app.ingest.decoders import encode
from stream_app.kafka.client.interface import Message
from stream_app.kafka.client.writer import deliver, open_producer
from stream_app.kafka.repartition.placement import home
from stream_app.model.batch import Batch, concatenate
from stream_app.settings.values import MINUTE, SECOND
from tests.chaos import mixers
from tests.chaos.waves import WAVE_SOURCES
from tests.support.engine import batch_of, ns
from tests.support.readings import in_time, polled, steady

_PLANT_SOURCES = 8
SOURCES = _PLANT_SOURCES + len(WAVE_SOURCES) + len(mixers.MIXERS) + 1
BAD = b"{not json"

#: The feed's first fault starts just after this many minutes, which are written as fast as they can be.
_BACKLOG = 65
_SECONDS_A_MINUTE = 1


def _boiler(seed):
    """Minutes of readings. A valve opens in each. After the warm-up, two signals keep leaving their bands."""
    for minute in itertools.count():
        spells = [(20, 30, 90)] if minute > 61 and minute % 7 == 0 else []
        names = enumerate(("heat", "steam"))
        signals = (
            steady(60, *spells, signal=each, source="boiler", seed=[seed, minute, n]) for n, each in names
        )
        batch = batch_of(in_time(*signals, polled(["open", "shut"], "valve", "boiler", 5, 30)))
        yield replace(batch, time=batch.time - ns(0) + START + minute * MINUTE)


class Feeder(threading.Thread):
    """It spreads each minute over as many partitions as `partitions` says by then."""

    def __init__(self, site, partitions, seed, keyed, waves):
        super().__init__(daemon=True)
        self.aborted, self.partitions = 0, partitions
        self._site, self._seed, self._keyed = site, seed, keyed
        self._random, self._waves = random.Random(seed), waves
        self._sent = []
        self._enough = threading.Event()
        self._done = False

    @property
    def newest(self):
        """In seconds, the end of the minute that may be on its way to the broker."""
        return (START + (len(self._sent) + 1) * MINUTE) / SECOND

    def fed(self):
        """The partitions that go on getting input."""
        if self._keyed:
            return {home(source, self.partitions) for source in self._sent[-1].sources}
        return set(range(self.partitions))

    def finish(self):
        """Stop, and return all the events that were committed."""
        self._enough.set()
        self.join()
        assert self._done, "the feeder failed"
        return concatenate(self._sent)

    def abandon(self):
        self._enough.set()

    def run(self):
        asyncio.run(self._feed())

    def _minutes(self):
        others = self._waves.minutes(), _boiler(self._seed), mixers.minutes(self._seed)
        for hour in map(Batch.of, plant.endless(self._seed, _PLANT_SOURCES)):
            minute = hour.time // MINUTE
            for value in np.unique(minute):
                yield concatenate([hour.take(minute == value), *map(next, others)])

    async def _feed(self):
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        options = {"bootstrap_servers": self._site.broker, "transactional_id": f"{self._site.name}-feeder"}
        minutes = self._minutes()
        minute = next(minutes)
        # A minute whose commit may have failed is sent again. The engine merges events that come twice.
        for _ in range(1000):
            with suppress(KafkaError, TimeoutError, AssertionError):
                async with asyncio.timeout(None) as limit, open_producer(options) as producer:
                    while not self._done:
                        limit.reschedule(asyncio.get_running_loop().time() + 60)
                        await self._write(producer, minute)
                        self._sent.append(minute)
                        self._done = self._enough.is_set()
                        minute = next(minutes)
                        await asyncio.sleep(_SECONDS_A_MINUTE * (len(self._sent) > _BACKLOG))
            if self._done:
                return
            await asyncio.sleep(0.5)

    async def _write(self, producer, minute):
        partitions = self.partitions
        while len(await producer.partitions_for(self._site.input)) < partitions:
            await producer.client.force_metadata_update()
        if self._random.random() < 0.15:
            false = replace(minute, time=minute.time + 1)
            await producer.begin_transaction()
            await deliver(producer, self._messages(false, partitions))
            await producer.abort_transaction()
            self.aborted += 1
        await producer.begin_transaction()
        await deliver(producer, self._messages(minute, partitions))
        await producer.commit_transaction()

    def _messages(self, batch, partitions):
        pairs = [
            (batch.sources[code], value) for code, value in zip(batch.source, encode(batch), strict=True)
        ]
        if self._random.random() < 0.2:
            pairs.append((pairs[0][0], BAD))
        messages = {}
        for source, value in pairs:
            partition = home(source, partitions) if self._keyed else self._random.randrange(partitions)
            message = Message(source.encode() if self._keyed else None, value, [])
            messages.setdefault(TopicPartition(self._site.input, partition), []).append(message)
        return messages
