"""Writes records in batches, and for the service in transactions.

There is one transactional id for each input partition, not for each worker. aiokafka cannot fence by group
generation, so starting the partition's producer is what shuts out its last owner.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

import aiokafka
from aiokafka import AIOKafkaProducer, errors
from aiokafka.partitioner import murmur2
from aiokafka.producer.message_accumulator import BatchBuilder

from stream_app.errors import Failure
from stream_app.kafka.client.connection import describe, warn_if_slow
from stream_app.kafka.client.failover import Client, Options
from stream_app.kafka.client.interface import Interrupted, Message, Messages, TopicPartition

#: How long the broker lets a dead worker's open transaction hold up readers, if nobody takes over.
TRANSACTION_SECONDS = 30

#: Azure Event Hubs takes requests of 1,046,528 bytes. Beside its batch, a partition needs its topic's name.
_REQUEST_BYTES, _BYTES_A_PARTITION = 1_040_000, 300
_BATCH_BYTES = 500_000
_CLOSE_SECONDS = 2
_ASK_SECONDS = 10
_NO_PRODUCER = (
    "Waiting for the cluster's transaction coordinator. If this lasts, check that as many brokers are up as "
    "its transaction.state.log.min.isr asks for."
)
_NO_COMMIT = (
    "Waiting to commit. If this lasts, check that the topics have leaders and min.insync.replicas copies."
)
_INCURABLE = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.ClusterAuthorizationFailedError,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.InvalidTransactionTimeout,
    errors.IncompatibleBrokerVersion,
)


@asynccontextmanager
async def open_producer(options: Options) -> AsyncIterator[AIOKafkaProducer]:
    # Not compressed: that would run on the event loop, and a topic's compression.type can do it instead.
    producer = AIOKafkaProducer(**options, enable_idempotence=True, max_batch_size=_BATCH_BYTES)
    Client.adopt(producer.client, options)
    try:
        with warn_if_slow(lambda: _NO_PRODUCER):
            await producer.start()
        yield producer
    finally:
        # Stopping waits to deliver what is pending, which with no broker is for ever.
        with suppress(TimeoutError, errors.KafkaError):
            await asyncio.wait_for(producer.stop(), _CLOSE_SECONDS)
        await producer.client.close()


def partition_of(key: bytes, partitions: int) -> int:
    """Where Java's default partitioner puts a record with this key."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


async def deliver(producer: AIOKafkaProducer, messages: Messages) -> None:
    """Write each partition's messages in order, and wait until the broker has them all.

    aiokafka puts all the batches that wait for one broker into one request, however large that gets. So they
    are handed over in rounds that each fit in a request.
    """
    receipts: list[asyncio.Future[object]] = []
    size = 0
    for place, some in messages.items():
        for batch in _batches(producer, some):
            if size + batch.size() > _REQUEST_BYTES:
                await asyncio.gather(*receipts)
                receipts, size = [], 0
            size += batch.size() + _BYTES_A_PARTITION
            receipts.append(await producer.send_batch(batch, place.topic, partition=place.partition))
    await asyncio.gather(*receipts)


def _batches(producer: AIOKafkaProducer, messages: Sequence[Message]) -> Iterator[BatchBuilder]:
    # A future for each batch. aiokafka's `send` makes one for each record, at several times the cost.
    batch = producer.create_batch()
    for each in messages:
        while batch.append(timestamp=None, key=each.key, value=each.value, headers=each.headers) is None:
            yield batch
            batch = producer.create_batch()
    yield batch


class TransactionalWriter:
    """The transactions of one input partition."""

    def __init__(self, producer: AIOKafkaProducer, group: str) -> None:
        self._producer, self._group = producer, group

    async def commit(self, messages: Messages, offsets: Mapping[TopicPartition, int]) -> None:
        """Publish all of `messages` and move the group's `offsets`, or do nothing of the kind."""
        try:
            async with asyncio.timeout(2 * TRANSACTION_SECONDS):
                with warn_if_slow(lambda: _NO_COMMIT):
                    await self._transact(messages, offsets)
        except Exception as error:
            # A producer whose background task has died fails with assertions as well as with Kafka's errors.
            raise _verdict(error) from error

    async def _transact(self, messages: Messages, offsets: Mapping[TopicPartition, int]) -> None:
        # 1. Open the transaction only now, after mining, so that it holds up readers for milliseconds.
        await self._producer.begin_transaction()
        # 2. Write records, forwarded events and state. aiokafka would commit past a batch that had failed.
        await deliver(self._producer, messages)
        # 3. Add the group's offsets. They serve lag tools; the offsets that count are in the state.
        await self._send_offsets(offsets)
        # 4. Commit. After a failure in any step, the next producer with this id aborts what is open.
        await self._producer.commit_transaction()

    async def _send_offsets(self, offsets: Mapping[TopicPartition, int]) -> None:
        converted = {aiokafka.TopicPartition(*place): offset for place, offset in offsets.items()}
        await self._producer.send_offsets_to_transaction(converted, self._group)

    async def is_fenced(self, place: TopicPartition) -> bool:
        """Ask the broker, with a transaction that is aborted, whether `place` has a newer owner."""
        try:
            async with asyncio.timeout(_ASK_SECONDS):
                await self._producer.begin_transaction()
                await self._send_offsets({place: 0})
                await self._producer.abort_transaction()
        except Exception as error:
            return isinstance(error, errors.ProducerFenced)
        return False


def transactional_id(group: str, place: TopicPartition) -> str:
    return f"{group}:{place.topic}:{place.partition}"


@asynccontextmanager
async def take_over(
    options: Options, group: str, written: Sequence[str], place: TopicPartition
) -> AsyncIterator[TransactionalWriter]:
    """Fence the partition's last owner and finish or abort the transaction that it left open."""
    own = {
        "transactional_id": transactional_id(group, place),
        "transaction_timeout_ms": TRANSACTION_SECONDS * 1000,
    }
    try:
        async with open_producer(options | own) as producer:
            await producer.client.set_topics(written)
            transactions = TransactionalWriter(producer, group)
            try:
                yield transactions
            except Failure:
                # A newer owner deletes state, which to the old one looks like damage.
                if await transactions.is_fenced(place):
                    raise errors.ProducerFenced from None
                raise
    except errors.KafkaError as error:
        raise _verdict(error) from error


def _verdict(error: Exception) -> Exception:
    if isinstance(error, _INCURABLE) or isinstance(error.__cause__, _INCURABLE):
        return Failure(f"the broker refuses the service's transactions: {describe(error)}")
    if isinstance(error, errors.ProducerFenced):
        return Interrupted("it was fenced, by a newer owner or for a transaction that took too long")
    return Interrupted(describe(error))
