"""A worker: a member of the consumer group, with one task for each partition that the group gives it.

A partition that stays with this worker keeps running through a rebalance. That is safe whatever the group
does meanwhile, because a new owner fences the old one before it reads the state. When the input gains
partitions, the worker commits, leaves the group and starts again.
"""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pfse.plans import Dimension
from stream_app.engine.miners import Miners
from stream_app.errors import Failure
from stream_app.kafka.cancelling import cancel
from stream_app.kafka.client.cluster import Cluster
from stream_app.kafka.client.connection import session
from stream_app.kafka.client.interface import Broker, LoginRefused
from stream_app.kafka.fleet.follower import Follower
from stream_app.kafka.following import follow_deployment
from stream_app.kafka.task.processor import step_items
from stream_app.kafka.task.task import PartitionTask, WorkerContext
from stream_app.kafka.topic_watch import TopicWatch
from stream_app.kafka.topics import prepare
from stream_app.model.acceptances import Acceptance, in_force
from stream_app.model.problems import ProblemStatus
from stream_app.settings import Settings
from stream_app.telemetry.monitor import Monitor

log = logging.getLogger(__name__)

# All in seconds.
_ROUND = 0.25
_QUIET = 4
_LAST_LOOK = 3
_STOP = 10

_MAX_STEPS_AT_ONCE = 32
#: A broker that is starting may refuse a login that it will accept a moment later.
_REFUSALS = 3


async def serve(
    settings: Settings, dimension: Dimension | None, monitor: Monitor, stop: asyncio.Event
) -> None:
    """Process this worker's share of the input until `stop` is set."""
    async with session(settings):
        watch = TopicWatch(settings, await prepare(settings))
        await watch.look()
        names = watch.topics.names
        log.info("Reading %s from %s as group %s.", names.input, settings.broker, settings.name)
        following = asyncio.create_task(follow_deployment(settings, monitor))
        try:
            while not stop.is_set():
                await work(Cluster(settings, names.written), watch, settings, dimension, monitor, stop)
        finally:
            await cancel(following)
    log.info("Stopped.")


async def work(
    broker: Broker,
    watch: TopicWatch,
    settings: Settings,
    dimension: Dimension | None,
    monitor: Monitor,
    stop: asyncio.Event,
) -> None:
    """`serve` on any broker, once its topics exist. It also returns when the input's partitions change."""
    topics = watch.topics
    with Miners(settings.thread_count) as miners, ThreadPoolExecutor(_MAX_STEPS_AT_ONCE, "step") as steps:
        statuses = Follower(broker, topics.names.status, ProblemStatus)
        accepted = Follower(broker, topics.names.accepted, Acceptance)
        context = WorkerContext(
            settings,
            broker,
            topics,
            dimension,
            monitor,
            steps,
            miners,
            settings.max_sources,
            statuses,
            accepted,
        )
        await Worker(context, watch).run(stop)


class Worker:
    def __init__(self, context: WorkerContext, watch: TopicWatch) -> None:
        self._context, self._watch, self._new_states = context, watch, watch.new_states
        self._group = context.broker.join(context.topics.names.input, context.member)
        self._partitions: dict[int, PartitionTask] = {}
        self._reachable = True

    async def run(self, stop: asyncio.Event) -> None:
        statuses, accepted, monitor = self._context.statuses, self._context.accepted, self._context.monitor

        def read_acceptances() -> None:
            monitor.acceptances = in_force(accepted.values.values(), time.time_ns())

        following = (
            statuses.run(lambda: monitor.heard_problems(statuses.values)),
            accepted.run(read_acceptances),
        )
        watching = self._watch_broker(), self._watch.run()
        duties = [asyncio.create_task(duty) for duty in (self._group.run(), *watching, *following)]
        try:
            while not stop.is_set() and self._watch.topics is self._context.topics:
                for task in (*duties, *(partition.task for partition in self._partitions.values())):
                    if task.done():
                        task.result()
                await self._supervise()
                await asyncio.sleep(_ROUND)
            await self._secure_state()
        finally:
            self._context.monitor.ready = False
            await self._shut_down(duties)

    async def _supervise(self) -> None:
        context, topics = self._context, self._context.topics
        self._heed_new_state()
        if lost := sorted(self._partitions.keys() - self._group.assigned):
            log.info("Handing over partitions %s.", ", ".join(map(str, lost)))
            await cancel(*(self._partitions.pop(number).task for number in lost))
        homes = context.homes or topics.partitions
        with_sources = sum(number < homes for number in self._group.assigned)
        context.capacity = max(1, context.settings.max_sources // max(1, with_sources))
        context.step_items = step_items(len(self._group.assigned))
        for number in sorted(self._group.assigned - self._partitions.keys()):
            # The group may hear of a new partition before the watch does.
            if number < topics.partitions:
                self._partitions[number] = PartitionTask(context, number)
        partitions, now = self._partitions.values(), time.monotonic()
        blocked = {number for number, partition in self._partitions.items() if partition.blocked}
        context.monitor.blocked, context.monitor.reachable = blocked, self._reachable
        context.monitor.partition_count = homes
        restored = context.member.is_set() and all(p.serving for p in partitions)
        context.monitor.ready = self._reachable and restored and not blocked
        # In a backlog some step is always under way. Only one that does not end is a stall.
        context.monitor.last_beat = min((p.busy_since or now for p in partitions), default=now)

    def _heed_new_state(self) -> None:
        if self._new_states != self._watch.new_states:
            self._new_states = self._watch.new_states
            for partition in self._partitions.values():
                partition.doubts += 1

    async def _secure_state(self) -> None:
        """The worker is about to give up its memory, so it makes sure that the state topic is still there."""
        if self._reachable:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_LOOK):
                    await self._watch.look()
        self._heed_new_state()
        deadline = time.monotonic() + _STOP
        while any(each.doubts for each in self._partitions.values()) and time.monotonic() < deadline:
            await asyncio.sleep(_ROUND)

    async def _watch_broker(self) -> None:
        """Say why the broker has gone quiet. A lost broker is waited for; one that refuses is not."""
        context, refusals = self._context, 0
        while True:
            await asyncio.sleep(1)
            if self._reachable and time.monotonic() - context.heard < _QUIET:
                continue
            try:
                await context.broker.probe()
            except Failure as failure:
                refusals = refusals + 1 if isinstance(failure, LoginRefused) else 0
                if refusals >= _REFUSALS:
                    raise
                if self._reachable:
                    log.warning("Waiting for the broker: %s", failure)
                self._reachable = False
            else:
                if not self._reachable:
                    log.info("The broker is back.")
                self._reachable, context.heard, refusals = True, time.monotonic(), 0

    async def _shut_down(self, duties: list[asyncio.Task[None]]) -> None:
        """Commit, then leave the group, so that the next owners start at once and repeat no work."""
        for partition in self._partitions.values():
            partition.finish()
        tasks = [partition.task for partition in self._partitions.values()]
        if tasks and self._reachable:
            await asyncio.wait(tasks, timeout=_STOP)
        await cancel(*tasks, *duties)
        await self._group.leave()
