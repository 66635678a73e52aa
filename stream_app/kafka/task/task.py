"""The task that owns one input partition, with the same partition of the forward and state topics.

1. Start the partition's transactional producer. That fences the last owner and settles its transaction.
2. Read the state partition to its true end, and rebuild the engine and the offsets from it.
3. Fetch, mine in a thread, and commit records, state and offsets in one transaction. Repeat.
4. When fenced, or unsure how a transaction ended, drop the producer and go back to 1. Memory is dropped too,
   unless the stored state turns out to be gone. Then it is all that is left, and is stored again.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import TypeVar

from pfse.plans import Dimension
from stream_app.engine.engine import Engine
from stream_app.engine.miners import Miners
from stream_app.engine.state.changelog import is_whole
from stream_app.engine.state.format import HEAD, unpack_head
from stream_app.kafka.client.interface import (
    BLOCKED_SECONDS,
    Broker,
    Interrupted,
    LogVersion,
    Reader,
    TopicPartition,
    Writer,
)
from stream_app.kafka.compacted import read_changes
from stream_app.kafka.fleet.follower import Follower
from stream_app.kafka.repartition.progress import UpstreamMarks
from stream_app.kafka.task.arrival import TICK
from stream_app.kafka.task.backlog import BacklogDetector
from stream_app.kafka.task.decoding import Decoders
from stream_app.kafka.task.outbox import Outbox
from stream_app.kafka.task.position import Offsets, Position
from stream_app.kafka.task.prefetch import Prefetcher
from stream_app.kafka.task.processor import Processor, step_items
from stream_app.kafka.topics import Topics
from stream_app.model.acceptances import Acceptance
from stream_app.model.problems import ProblemStatus
from stream_app.model.records import AlertFiring, AlertResolved, EventRejected, ProblemClosed, ProblemOpened
from stream_app.settings import Settings
from stream_app.settings.values import SECOND
from stream_app.telemetry.monitor import Monitor

log = logging.getLogger(__name__)

T = TypeVar("T")

#: How often to commit what nobody waits for, in seconds. In a backlog, each commit saves most sources.
COMMIT_EVERY, COMMIT_EVERY_IN_BACKLOG = 1.0, 4.0


@dataclass(slots=True)
class WorkerContext:
    """What a worker's partitions have in common.

    `steps` runs their blocking work, and `miners` the sources within a step. `member` is set while the
    group is not rebalancing. `capacity` is each partition's share of the sources, and `step_items` of the
    items in a step. `heard` is the monotonic time at which the broker last answered. `statuses` and
    `accepted` follow the topics that all workers share. `homes` is how many partitions have sources, or 0.
    """

    settings: Settings
    broker: Broker
    topics: Topics
    dimension: Dimension | None
    monitor: Monitor
    steps: Executor
    miners: Miners
    capacity: int
    statuses: Follower[ProblemStatus]
    accepted: Follower[Acceptance]
    step_items: int = step_items(1)
    member: asyncio.Event = field(default_factory=asyncio.Event)
    heard: float = field(default_factory=time.monotonic)
    decoders: Decoders = field(init=False)
    homes: int = 0
    _counting: asyncio.Lock = field(default_factory=asyncio.Lock)

    def __post_init__(self) -> None:
        self.decoders = Decoders(self.settings)

    async def count_homes(self) -> int:
        """For a partition with no state: the number that any other has stored, or else all partitions."""
        async with self._counting:
            for number in range(self.topics.partitions):
                if not self.homes:
                    async with self.broker.reader(TopicPartition(self.topics.names.state, number)) as reader:
                        if head := (await read_state(reader)).get(HEAD):
                            self.homes = Position.read(unpack_head(head).position).homes
            self.homes = self.homes or self.topics.partitions
        return self.homes


class PartitionTask:
    """`serving` says that the state is restored. `busy_since` is when the work now in a thread began.

    Raising `doubts` makes it read the stored state again, and store it anew if it is gone.
    """

    def __init__(self, context: WorkerContext, number: int) -> None:
        self.serving, self.doubts = False, 0
        self._processor: Processor | None = None
        self._unsent: Outbox | None = None
        self.busy_since: float | None = None
        self._context, self._number = context, number
        self._inputs: Prefetcher | None = None
        self._working_at = time.monotonic()
        self._without_registry = False
        self._finishing = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._run())

    @property
    def blocked(self) -> bool:
        """Whether the task has waited too long: for a fetch, a commit, its turn as the owner, or a schema."""
        if self._inputs and (self._inputs.overdue > BLOCKED_SECONDS or self._without_registry):
            return True
        return self.busy_since is None and time.monotonic() - self._working_at > BLOCKED_SECONDS

    def finish(self) -> None:
        """Let the task end, after it has committed what it has done."""
        self._finishing.set_result(None)
        if not self.serving:
            self.task.cancel()

    async def _run(self) -> None:
        context = self._context
        while not self._finishing.done():
            try:
                async with AsyncExitStack() as stack:
                    await self._own(stack)
            except Interrupted as cause:
                log.warning("Partition %d goes back to its stored state: %s.", self._number, cause)
                # If it has a new owner, the group will say so within this time. Going on would fence them.
                await asyncio.wait([self._finishing], timeout=context.settings.session_timeout / SECOND / 4)
                if not self._finishing.done():
                    await context.member.wait()

    async def _own(self, stack: AsyncExitStack) -> None:
        context, number, started = self._context, self._number, time.monotonic()
        settings, names, broker = context.settings, context.topics.names, context.broker
        if settings.previous_input_topic:
            async with broker.take_over(TopicPartition(settings.previous_input_topic, number)):
                pass  # That has fenced an owner which still reads the old topic.
        writer = await stack.enter_async_context(broker.take_over(TopicPartition(names.input, number)))
        doubts = self.doubts
        async with broker.reader(TopicPartition(names.state, number)) as state:
            stored = await read_state(state)
        own = await stack.enter_async_context(broker.reader(TopicPartition(names.input, number)))
        forward = await stack.enter_async_context(broker.reader(TopicPartition(names.forward, number)))
        processor = await self._restore(
            stored, Offsets(await own.first_offset(), await forward.first_offset())
        )
        engine, context.homes = processor.engine, processor.homes
        del stored
        own.version = processor.versions.get(names.input, LogVersion())
        forward.version = processor.versions.get(names.forward, LogVersion())
        await context.accepted.ready.wait()
        await context.statuses.ready.wait()
        processor.fleet.reconcile(context.statuses.values)
        views, seconds = await self._in_thread(engine.views), time.monotonic() - started
        context.decoders.census.recall(engine.sources)
        context.monitor.assigned(number, views, seconds)
        log.info(
            "Took partition %d at offset %d, with %d sources and %d events, in %.1f s.",
            *(number, processor.offsets.input, len(views), engine.buffered, seconds),
        )
        # A doubt that was raised since the state was read still stands.
        self.serving, self.doubts, self._inputs = True, self.doubts - doubts, Prefetcher(own, forward)
        try:
            await self._serve(processor, self._inputs, writer, BacklogDetector(settings, views))
        finally:
            self.serving, self._inputs = False, None
            context.monitor.revoked(number)

    async def _restore(self, stored: dict[bytes, bytes], first: Offsets) -> Processor:
        context, number, unsent, self._unsent = self._context, self._number, self._unsent, None
        settings, topics = context.settings, context.topics
        if self._processor and not is_whole(stored):
            log.warning("The stored state of partition %d is gone, and is written again from memory.", number)
            self._processor.carry_on(unsent)
            return self._processor
        self._processor = None
        position = Position(topics.names.input, first, UpstreamMarks(number, [0] * topics.partitions))
        position.homes = position.homes if stored else await context.count_homes()
        engine = Engine(settings, context.dimension, context.miners)
        self._processor = await self._in_thread(
            Processor, settings, topics, number, engine, stored, position, context.decoders
        )
        return self._processor

    async def _serve(
        self, processor: Processor, inputs: Prefetcher, writer: Writer, backlog: BacklogDetector
    ) -> None:
        context, committed_at, acceptances = self._context, 0.0, None
        try:
            processor.step_items = context.step_items
            inputs.request(processor)
            while not self._finishing.done():
                if self.doubts:
                    return
                own, forwarded = await inputs.take(not processor.behind, self._finishing)
                if own or forwarded:
                    context.heard = time.monotonic()
                if own:
                    # The step may be long, and until its end none of this is done.
                    context.monitor.lagging(self._number, own.end - own.offset)
                processor.engine.capacity, processor.step_items = context.capacity, context.step_items
                if acceptances != context.monitor.acceptances:
                    acceptances = context.monitor.acceptances
                    troubled = list(context.monitor.partitions[self._number].troubled)
                    await self._in_thread(processor.accept, acceptances, troubled)
                step = await self._in_thread(processor.step, own, forwarded)
                self._without_registry = processor.registry_wait.waiting
                inputs.request(processor)
                wall = time.time_ns()
                current = backlog.is_current(step, processor.unfinished(wall), wall)
                processor.fleet.set_current(current)
                every = COMMIT_EVERY_IN_BACKLOG if processor.lag else COMMIT_EVERY
                if processor.urgent or (processor.dirty and time.monotonic() - committed_at >= every):
                    await self._commit(processor, writer)
                    committed_at = time.monotonic()
                    inputs.release(processor.offsets.forward)
                context.monitor.progress(self._number, processor.lag, current)
            if processor.dirty:
                await self._commit(processor, writer)
        finally:
            inputs.close()

    async def _commit(self, processor: Processor, writer: Writer) -> None:
        monitor = self._context.monitor
        outbox, offsets = await self._in_thread(processor.seal)
        started = time.monotonic()
        try:
            await writer.commit(outbox.messages, offsets)
        except Interrupted:
            monitor.aborted()
            self._unsent = outbox
            raise
        monitor.committed(time.monotonic() - started)
        monitor.stepped(self._number, outbox.step, outbox.seconds)
        monitor.forwarded(outbox.forwarded)
        for gap in outbox.gaps:
            if gap.is_reset:
                monitor.reset(gap.reason)
            else:
                monitor.expired(gap.stop - gap.start)
        _log_news(outbox)

    async def _in_thread(self, function: Callable[..., T], *arguments: object) -> T:
        self.busy_since = time.monotonic()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._context.steps, function, *arguments)
        finally:
            self.busy_since, self._working_at = None, time.monotonic()


async def read_state(reader: Reader) -> dict[bytes, bytes]:
    """The newest committed value of each key, less the tombstoned. Waits for a transaction that is open."""
    changes, reset = await anext(read_changes(reader, TICK))
    if reset:
        raise Interrupted(f"the state topic was {reset.reason} while it was read")
    return {key: value for key, value in changes.items() if value is not None}


def _log_news(outbox: Outbox) -> None:
    rejected = [record for record in outbox.step.records if isinstance(record, EventRejected)]
    for reason, count in Counter(record.reason for record in rejected).items():
        first = next(record for record in rejected if record.reason == reason)
        log.warning(
            "Dead-lettered %d as %s, the first from partition %d at offset %d: %s",
            *(count, reason, first.origin["partition"], first.origin["offset"], first.detail),
        )
    if timelines := outbox.step.timelines:
        log.warning(
            "%d sources, such as %r, sent events far from their others, which are mined apart. "
            "Unless that is a backlog, the source has a wrong clock or two clocks.",
            *(len(timelines), next(iter(timelines))),
        )
    for record in (each for each in outbox.step.records if each.topic in ("alerts", "problems")):
        if isinstance(record, AlertFiring | AlertResolved):
            log.info("%s: %s", record.kind, record.summary)
        elif isinstance(record, ProblemOpened | ProblemClosed):
            # A call of its own, so that the rate limit does not drop it along with its many alerts.
            log.info("%s %s: %s", record.kind, record.problem, record.summary)
