"""Membership of the consumer group, which only decides who owns which input partition.

The group's consumer reads nothing. Its partitions stay paused, and each task reads its own.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from aiokafka import ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from stream_app.errors import BadInput, Failure
from stream_app.kafka.client.connection import client_options, new_consumer
from stream_app.settings.kafka import KafkaSettings
from stream_app.settings.values import SECOND, format_duration

_LEAVE_SECONDS = 2


class GroupMember(ConsumerRebalanceListener):  # type: ignore[misc]
    """The `Member` of a real group."""

    def __init__(self, settings: KafkaSettings, topic: str, stable: asyncio.Event) -> None:
        self.assigned: set[int] = set()
        self._settings, self._topic, self._stable = settings, topic, stable
        timeout = settings.session_timeout * 1000 // SECOND
        self._consumer = new_consumer(
            # A join waits for the other members for up to a session.
            client_options(settings) | {"request_timeout_ms": timeout + 30_000},
            group_id=settings.name,
            enable_auto_commit=False,
            partition_assignment_strategy=[StickyPartitionAssignor],
            session_timeout_ms=timeout,
            heartbeat_interval_ms=timeout // 10,
            consumer_timeout_ms=60_000,
        )

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._stable.clear()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        # aiokafka swallows what a listener raises, so the worker acts on the change and not this.
        self.assigned = {place.partition for place in assigned}
        self._consumer.pause(*assigned)
        self._stable.set()

    async def run(self) -> None:
        settings = self._settings
        await self._consumer.start()
        self._consumer.subscribe([self._topic], listener=self)
        while True:
            try:
                await self._consumer.getmany(timeout_ms=1000)
            except errors.InvalidSessionTimeoutError:
                raise BadInput(
                    f"the broker does not allow session_timeout {format_duration(settings.session_timeout)}"
                ) from None
            except errors.GroupAuthorizationFailedError:
                raise Failure(f"the broker does not let this client join group {settings.name}") from None
            except errors.InconsistentGroupProtocolError:
                raise BadInput(
                    f"group {settings.name} belongs to another program. Use another name"
                ) from None

    async def leave(self) -> None:
        with suppress(TimeoutError, errors.KafkaError):
            await asyncio.wait_for(self._consumer.stop(), _LEAVE_SECONDS)
