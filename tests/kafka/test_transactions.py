"""Fence, commit, abort and restore on the real broker, with no engine in the way."""

import asyncio
import random
from contextlib import AsyncExitStack

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.record.memory_records import MemoryRecords

from stream_app.errors import Failure
from stream_app.kafka.client.chunk import unpack
from stream_app.kafka.client.connection import client_options, open_client, session
from stream_app.kafka.client.interface import Interrupted, Message
from stream_app.kafka.client.reader import PartitionReader
from stream_app.kafka.client.writer import take_over
from stream_app.kafka.task.task import read_state
from stream_app.kafka.topics import TopicNames
from stream_app.settings import KafkaSettings


class Bench:
    def __init__(self, site, stack):
        settings = KafkaSettings(**site.settings)
        self.site, self.stack, self.names = site, stack, TopicNames.of(settings)
        self.place = TopicPartition(site.input, 0)
        self.options = client_options(settings)

    async def owner(self):
        return await self.stack.enter_async_context(
            take_over(self.options, self.site.name, self.names.written, self.place)
        )

    async def commit(self, owner, offset, **state):
        messages = [Message(key.encode(), value, []) for key, value in state.items()]
        await owner.commit(
            {TopicPartition(self.names.state, 0): messages}, {TopicPartition(self.site.input, 0): offset}
        )

    async def leave_open(self, transactional_id, **state):
        producer = AIOKafkaProducer(**self.options, transactional_id=transactional_id)
        await self.stack.enter_async_context(producer)
        await producer.begin_transaction()
        for key, value in state.items():
            await producer.send_and_wait(self.names.state, value, key.encode(), 0)
        return producer

    async def reader(self):
        return PartitionReader(
            await self.stack.enter_async_context(open_client(self.options)), self.names.state, 0
        )

    async def state(self):
        return {key.decode(): value for key, value in (await read_state(await self.reader())).items()}


def on_bench(site, scenario, **config):
    site.create("events", 1)
    site.create("state", 1, {"cleanup.policy": "compact", **config})

    async def run():
        async with session(KafkaSettings(**site.settings)), AsyncExitStack() as stack:
            await scenario(Bench(site, stack))

    asyncio.run(run())


def test_a_new_owner_fences_the_old_one(site):
    async def scenario(bench):
        old = await bench.owner()
        await bench.commit(old, 1, a=b"1", b=b"1")
        new = await bench.owner()
        with pytest.raises(Interrupted, match="fenced"):
            await bench.commit(old, 99, a=b"zombie")
        await bench.commit(new, 2, b=None, c=b"2")
        assert await bench.state() == {"a": b"1", "c": b"2"}

    on_bench(site, scenario)
    assert site.offsets() == {0: 2}


@pytest.mark.parametrize(("fenced", "outcome"), [(False, Failure), (True, Interrupted)])
def test_damage_stops_only_the_true_owner(site, fenced, outcome):
    async def scenario(bench):
        with pytest.raises(outcome):
            async with take_over(bench.options, site.name, bench.names.written, bench.place):
                if fenced:
                    await bench.owner()
                raise Failure("records are missing")

    on_bench(site, scenario)
    assert site.offsets() == {}


def test_taking_over_aborts_what_the_last_owner_left_open(site):
    async def scenario(bench):
        await bench.commit(await bench.owner(), 1, a=b"1")
        await bench.leave_open(f"{site.name}:{site.input}:0", a=b"half", b=b"half")
        owner = await bench.owner()
        assert await bench.state() == {"a": b"1"}
        await bench.commit(owner, 2, b=b"2")
        assert await bench.state() == {"a": b"1", "b": b"2"}

    on_bench(site, scenario)


def test_a_restore_does_not_stop_short_at_an_open_transaction(site):
    async def scenario(bench):
        stranger = await bench.leave_open(f"{site.name}-stranger", a=b"never")
        await bench.commit(await bench.owner(), 1, a=b"1")
        restoring = asyncio.create_task(bench.state())
        assert not (await asyncio.wait([restoring], timeout=0.5))[0]
        await stranger.abort_transaction()
        assert await restoring == {"a": b"1"}

    on_bench(site, scenario)


def test_a_restore_reads_through_what_compaction_leaves(site):
    """The cleaner removes records, then empties their markers. aiokafka's own consumer fails on those."""

    async def scenario(bench):
        await bench.leave_open(f"{site.name}-gone", a=b"aborted")
        async with AIOKafkaProducer(**bench.options, transactional_id=f"{site.name}-gone"):
            pass
        owner, reader = await bench.owner(), await bench.reader()
        await bench.commit(owner, 0, kept=b"0")
        for count in range(1, 200):
            await bench.commit(owner, count, a=b"%d" % count)
            assert await bench.state() == {"kept": b"0", "a": b"%d" % count}
            fetch = await reader.fetch(0, 0)
            batches = iter(MemoryRecords(fetch.data).next_batch, None)
            emptied = any(batch.is_control_batch and not list(batch) for batch in batches)
            if emptied and len(unpack(fetch).values) < count:
                with pytest.raises(KafkaError, match="Control batch did not contain any records"):
                    await asyncio.to_thread(site.raw, "state")
                return
            await asyncio.sleep(0.2)
        pytest.fail("the cleaner emptied no marker")

    eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "100"}
    on_bench(site, scenario, **eager)


def test_a_batch_that_the_broker_refuses_takes_the_whole_transaction_with_it(site):
    async def scenario(bench):
        owner = await bench.owner()
        with pytest.raises(Failure, match="MessageSizeTooLarge"):
            await bench.commit(owner, 1, small=b"1", large=random.Random(0).randbytes(600_000))
        await bench.owner()
        assert await bench.state() == {}

    on_bench(site, scenario, **{"max.message.bytes": "10000"})
    assert site.offsets() == {}
