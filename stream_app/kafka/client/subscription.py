"""A member of a consumer group that reads output topics, `read_committed`, and commits when it is told to."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, errors
from aiokafka.structs import OffsetAndMetadata

from stream_app.errors import Failure
from stream_app.kafka.client.connection import client_options, describe, new_consumer
from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.client.tailing import BrokerWatch
from stream_app.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

# In seconds.
_WAIT = 0.2
_PATIENCE = 5


class Bookmark(NamedTuple):
    """Where the group's next reader starts, and a note for it of at most 4,096 bytes."""

    offset: int = 0
    note: str = ""


class Turn(NamedTuple):
    """What has happened since the last turn. `at_end` says that all that is committed has been read."""

    lost: list[TopicPartition]
    gained: dict[TopicPartition, Bookmark]
    records: list[tuple[TopicPartition, int, bytes]]
    at_end: bool


class Subscription(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings, consumer: AIOKafkaConsumer) -> None:
        self._consumer, self._watch = consumer, BrokerWatch(settings)
        self._in_turn = asyncio.Lock()
        self._assigned: set[TopicPartition] = set()
        self._committed: dict[TopicPartition, Bookmark] = {}
        self._lost: list[TopicPartition] = []
        self._commit_after = 0.0

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        async with self._in_turn:
            self._lost += self._committed
            self._assigned, self._committed = set(), {}

    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._assigned = set(assigned)

    @asynccontextmanager
    async def turn(self, wait: bool) -> AsyncIterator[Turn]:
        """Yields the news. No partition is handed over before the block ends, so it can commit its work."""
        consumer = self._consumer
        # While the group rebalances, which lasts as long as the broker is away, this would not return.
        fetched = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * _WAIT):
                fetched = await consumer.getmany(timeout_ms=1000 * _WAIT * wait)
        async with self._in_turn:
            await self._watch.heard(bool(fetched))
            lost, self._lost = self._lost, []
            gained = await self._bookmarks(self._assigned - self._committed.keys())
            self._committed |= gained
            records = []
            for place, some in fetched.items():
                if place in self._committed:
                    records += [(place, record.offset, record.value or b"") for record in some]
                elif place in self._assigned:
                    consumer.seek(place, some[0].offset)
            yield Turn(lost, gained, records, self._at_end())

    async def commit(self, bookmarks: Mapping[TopicPartition, Bookmark]) -> None:
        """Store those that have changed. If the broker does not take them now, a later call will."""
        changed = {place: mark for place, mark in bookmarks.items() if self._committed.get(place) != mark}
        if not changed or time.monotonic() < self._commit_after:
            return
        try:
            async with asyncio.timeout(_PATIENCE):
                await self._consumer.commit({p: OffsetAndMetadata(*mark) for p, mark in changed.items()})
        except errors.GroupAuthorizationFailedError:
            raise
        except (TimeoutError, errors.KafkaError) as error:
            log.warning("Could not commit, so a restart now would repeat messages: %s.", describe(error))
            self._commit_after = time.monotonic() + _PATIENCE
        else:
            self._committed |= changed

    async def _bookmarks(self, places: set[TopicPartition]) -> dict[TopicPartition, Bookmark]:
        """Nothing, if the broker does not say in time. The consumer's own method leaves out the notes."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                found = await self._consumer._coordinator.fetch_committed_offsets(places) if places else {}
            return {place: Bookmark(*found.get(place, ())) for place in places}
        return {}

    def _at_end(self) -> bool:
        assignment = self._consumer._subscription.subscription.assignment
        states = [assignment and assignment.state_value(place) for place in self._committed]
        return all(s and s.has_valid_position and s.lso is not None and s.position >= s.lso for s in states)


@asynccontextmanager
async def subscribe(
    settings: KafkaSettings, group: str, topics: Sequence[str]
) -> AsyncIterator[Subscription]:
    """A group that is new starts at the oldest records."""
    timeout = settings.session_timeout // 10**6
    consumer = new_consumer(
        client_options(settings),
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        session_timeout_ms=timeout,
        heartbeat_interval_ms=timeout // 4,
        rebalance_timeout_ms=60_000,
    )
    try:
        await consumer.start()
        subscription = Subscription(settings, consumer)
        consumer.subscribe(topics, listener=subscription)
        yield subscription
    except errors.GroupAuthorizationFailedError:
        raise Failure(f"the broker does not let this client use group {group}. Check its ACLs") from None
    finally:
        with suppress(TimeoutError, errors.KafkaError):
            await asyncio.wait_for(consumer.stop(), _PATIENCE)
