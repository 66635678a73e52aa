"""A worker: a member of the consumer group, with one task for each partition that the group gives it.

The group's consumer only takes part in rebalances. Its partitions stay paused, and each task reads its own.
A partition that stays with this worker keeps running through a rebalance. That is safe whatever the group
does meanwhile, because a new owner fences the old one before it reads the state.
"""

import asyncio
import logging
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from pfse.plans import Dimension
from stream_app.errors import BadInput, Failure
from stream_app.kafka.connection import Refused, client_options, probe, session
from stream_app.kafka.partition import Partition, Shared
from stream_app.kafka.topics import check_partitions, prepare
from stream_app.settings import Settings
from stream_app.settings.values import SECOND, format_duration
from stream_app.telemetry.monitor import Monitor

log = logging.getLogger(__name__)

#: How soon a change in the number of partitions is noticed.
METADATA_SECONDS = 15

# All in seconds.
_ROUND = 0.25
_QUIET = 4
_STOP = 10
_LEAVE = 2

_MOST_STEPS_AT_ONCE = 32
#: A broker that is starting may refuse a login that it will accept a moment later.
_REFUSALS = 3


async def serve(
    settings: Settings, dimension: Dimension | None, monitor: Monitor, stop: asyncio.Event
) -> None:
    """Process this worker's share of the input until `stop` is set."""
    async with session(settings):
        topics = await prepare(settings)
        with ExitStack() as pools:
            count = settings.thread_count
            miners = pools.enter_context(ThreadPoolExecutor(count, "mine")) if count > 1 else None
            steps = pools.enter_context(ThreadPoolExecutor(_MOST_STEPS_AT_ONCE, "step"))
            shared = Shared(settings, topics, dimension, monitor, steps, miners, settings.max_sources)
            log.info("Reading %s from %s as group %s.", topics.names.input, settings.broker, settings.name)
            await Worker(shared).run(stop)
    log.info("Stopped.")


class Worker(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._assigned: set[int] = set()
        self._partitions: dict[int, Partition] = {}
        self._reachable = True
        timeout = shared.settings.session_timeout * 1000 // SECOND
        self._consumer = AIOKafkaConsumer(
            **client_options(shared.settings),
            group_id=shared.settings.name,
            enable_auto_commit=False,
            partition_assignment_strategy=[StickyPartitionAssignor],
            session_timeout_ms=timeout,
            heartbeat_interval_ms=timeout // 10,
            request_timeout_ms=timeout + 30_000,
            metadata_max_age_ms=METADATA_SECONDS * 1000,
            consumer_timeout_ms=60_000,
        )

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._shared.member.clear()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        # aiokafka swallows what a listener raises, so the work is left to `_supervise`.
        self._assigned = {place.partition for place in assigned}
        self._consumer.pause(*assigned)
        self._shared.member.set()

    async def run(self, stop: asyncio.Event) -> None:
        duties = [asyncio.create_task(duty) for duty in (self._stay_in_group(), self._watch_broker())]
        try:
            while not stop.is_set():
                for task in (*duties, *(partition.task for partition in self._partitions.values())):
                    if task.done():
                        task.result()
                await self._supervise()
                await asyncio.sleep(_ROUND)
        finally:
            self._shared.monitor.ready = False
            await self._shut_down(duties)

    async def _supervise(self) -> None:
        shared, topics = self._shared, self._shared.topics
        if found := self._consumer.partitions_for_topic(topics.names.input):
            check_partitions(topics.names, {**topics.counts, topics.names.input: len(found)})
        if lost := sorted(self._partitions.keys() - self._assigned):
            log.info("Handing over partitions %s.", ", ".join(map(str, lost)))
            await _cancel([self._partitions.pop(number).task for number in lost])
        shared.capacity = max(1, shared.settings.max_sources // max(1, len(self._assigned)))
        for number in sorted(self._assigned - self._partitions.keys()):
            self._partitions[number] = Partition(shared, number)
        partitions, now = self._partitions.values(), time.monotonic()
        shared.monitor.ready = (
            self._reachable and shared.member.is_set() and all(p.serving for p in partitions)
        )
        if all(p.busy_since is None or now - p.busy_since < _QUIET for p in partitions):
            shared.monitor.beat()

    async def _stay_in_group(self) -> None:
        settings = self._shared.settings
        await self._consumer.start()
        self._consumer.subscribe([self._shared.topics.names.input], listener=self)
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

    async def _watch_broker(self) -> None:
        """Say why the broker has gone quiet. A lost broker is waited for; one that refuses is not."""
        shared, refusals = self._shared, 0
        while True:
            await asyncio.sleep(1)
            if self._reachable and time.monotonic() - shared.heard < _QUIET:
                continue
            try:
                await probe(shared.settings)
            except Failure as failure:
                refusals = refusals + 1 if isinstance(failure, Refused) else 0
                if refusals >= _REFUSALS:
                    raise
                if self._reachable:
                    log.warning("Waiting for the broker: %s", failure)
                self._reachable = False
            else:
                if not self._reachable:
                    log.info("The broker is back.")
                self._reachable, shared.heard, refusals = True, time.monotonic(), 0

    async def _shut_down(self, duties: list[asyncio.Task[None]]) -> None:
        """Commit, then leave the group, so that the next owners start at once and repeat no work."""
        for partition in self._partitions.values():
            partition.finish()
        tasks = [partition.task for partition in self._partitions.values()]
        if tasks and self._reachable:
            await asyncio.wait(tasks, timeout=_STOP)
        await _cancel([*tasks, *duties])
        with suppress(TimeoutError, errors.KafkaError):
            await asyncio.wait_for(self._consumer.stop(), _LEAVE)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
