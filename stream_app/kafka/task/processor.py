"""One partition's work between fetch and commit. It does no I/O and blocks, so it runs in a thread.

Memory may run ahead of the stored state by a few steps. Their records wait in the outbox, and go out in one
transaction with the state that follows them. So a restart repeats only work that nobody has seen.
"""

import logging
import time
from bisect import bisect_left
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from stream_app.engine.engine import Engine
from stream_app.engine.result import StepResult
from stream_app.engine.state.changelog import Changelog
from stream_app.kafka.client.chunk import MAX_RECORDS, unpack
from stream_app.kafka.client.interface import Fetch, TopicPartition
from stream_app.kafka.fleet.exchange import Exchange
from stream_app.kafka.repartition.messages import (
    Forget,
    Learn,
    LocatedEvents,
    ProgressMark,
    SummaryBatch,
    pack,
    read_message,
)
from stream_app.kafka.repartition.placement import home, homes
from stream_app.kafka.repartition.progress import MARKS_FOR
from stream_app.kafka.task.arrival import ArrivalClock, Outages
from stream_app.kafka.task.decoding import Decoders
from stream_app.kafka.task.outbox import Outbox
from stream_app.kafka.task.position import Position
from stream_app.kafka.task.registry_wait import RegistryWait
from stream_app.kafka.topics import Topics
from stream_app.model.acceptances import Acceptance
from stream_app.model.batch import concatenate
from stream_app.model.lessons import FleetLesson, disagreement, terms_of
from stream_app.settings import Settings
from stream_app.settings.values import MINUTE

#: How many items a worker's partitions together take in one step each. It bounds the memory of bad input.
WORKER_ITEMS = 200_000
#: A commit is due once it would hold this many bytes of records, or the state of this many items.
COMMIT_BYTES = 8 * 2**20
COMMIT_ITEMS = 500_000

_BYTES_AN_ITEM = 256
log = logging.getLogger(__name__)

_FLEET_STAGE = "fleet"


def step_items(partitions: int) -> int:
    """How many items each of a worker's `partitions` takes in one step."""
    return min(MAX_RECORDS, max(2_000, WORKER_ITEMS // max(1, partitions)))


class Processor:
    """`stored` is the state partition's content. With none, it begins at the position `first`."""

    def __init__(
        self,
        settings: Settings,
        topics: Topics,
        partition: int,
        engine: Engine,
        stored: Mapping[bytes, bytes],
        first: Position,
        decoders: Decoders,
    ) -> None:
        self.engine = engine
        self._settings, self._topics, self._partition = settings, topics, partition
        self._changelog = Changelog.restore(engine, stored)
        position = first if self._changelog.position is None else Position.read(self._changelog.position)
        is_stored = position is not first and position.topic == first.topic
        position.fit(topics, settings.previous_input_topic, first.offsets.input, time.time_ns())
        self.offsets, self._progress = position.offsets, position.progress
        self.versions, self.homes = position.versions, position.homes
        self._arrival = ArrivalClock(position.arrival, position.last_timestamp)
        self._outages = Outages(
            settings.window, max(position.arrival, self._progress.newest), position.resumed
        )
        # A new partition commits where it starts, so that input which expires from there on is missed.
        self._committed = (self.offsets, self.versions) if is_stored else None
        saved = self._changelog.stages.get(_FLEET_STAGE, ())
        self.fleet = Exchange(engine.config, saved, position.peers, topics, partition, self.homes)
        self._decoders = decoders
        self.registry_wait = RegistryWait(partition)
        self._outbox = Outbox(settings.name, topics, partition)
        self._unread, self._wall = False, 0
        self.behind = False
        self._unread_records = 0
        self.step_items = MAX_RECORDS

    @property
    def lag(self) -> int:
        """What is left to do. Reading is faster than mining, so most of a backlog waits in the engine."""
        return self._unread_records + self.engine.waiting

    @property
    def urgent(self) -> bool:
        """Whether to commit at once. While more work waits, only alerts, marks and bulk are worth that."""
        outbox = self._outbox
        full = outbox.bytes >= COMMIT_BYTES or outbox.step.counts.read >= COMMIT_ITEMS
        if full or outbox.alerts or self._progress.mark_due():
            return True
        return bool(self._outbox.messages) and not (self.behind or self._unread)

    @property
    def dirty(self) -> bool:
        """Whether a commit would store anything new."""
        moved = (self.offsets, self.versions) != self._committed
        return moved or self.fleet.dirty or bool(self._outbox.messages or self._outbox.step.views)

    @property
    def paused(self) -> bool:
        """Whether the input should wait. The forward topic never does, since its marks end the wait."""
        saturated = self.engine.saturated
        return (
            self.registry_wait.waiting
            or (saturated and self.behind)
            or self._progress.should_pause(saturated)
        )

    def unfinished(self, wall: int) -> bool:
        """Whether events are known to wait: in the input, in the engine, or upstream."""
        slowest = self._progress.slowest()
        return self._unread or self.behind or (slowest is not None and wall - slowest > MINUTE)

    def can_rest(self, duration: int) -> bool:
        """Whether nothing is due for that long, unless input comes: no window, no commit and no mark."""
        return not self.dirty and self._progress.slowest() is None and self.engine.can_rest(duration)

    def step(self, own: Fetch | None, forwarded: Fetch | None) -> StepResult:
        """Take in what was fetched from the input topic and from the forward topic, and mine what is due."""
        parts = [] if forwarded is None else self._receive(forwarded)
        fetches: list[Fetch | None] = [None] * len(parts)
        if (own := own or self.registry_wait.due()) is not None:
            with self.registry_wait.trying(own):
                parts.append(self._read(own))
                fetches.append(own)
        if self.registry_wait.waiting:
            self._arrival.lose_sight()
            self._unread = True
        arrival = np.concatenate([np.empty(0, np.int64), *(part.arrival for part in parts)])
        now, slowest = max(self._arrival.time, self._progress.newest), self._progress.slowest()
        settled = None if slowest is None else slowest - self._settings.forward_grace
        started = time.perf_counter()
        self._outages.advance(arrival, now)
        batch = concatenate([part.batch for part in parts])
        more = own is not None and self._unread and not self.paused
        step = self.engine.step(batch, arrival, now, settled, self._outages.resumed, more)
        # A partition that has never had input has no arrival time, but may own a fleet whose sources do.
        self._wall = max([self._wall, *(fetch.wall for fetch in (own, forwarded) if fetch)])
        self.fleet.step(step, now or self._wall)
        self._outbox.add_step(step, time.perf_counter() - started)
        self._dead_letter(step, parts, fetches)
        self.behind = step.behind
        return step

    def accept(self, acceptances: Sequence[Acceptance], troubled: Sequence[str]) -> None:
        """Put these acceptances in force, just before a step. `troubled` are the sources with an incident."""
        self.engine.config.accept(acceptances)
        self.fleet.stage.apply_accepted()
        step = self.engine.revisit(troubled)
        self.fleet.route(step)
        self._outbox.add_step(step, 0.0)

    def seal(self) -> tuple[Outbox, dict[TopicPartition, int]]:
        """The content of the next transaction. If that fails, memory is ahead of the stored state."""
        outbox, names, progress = self._outbox, self._topics.names, self._progress
        if (mark := progress.take_mark()) is not None:
            value = msgspec.msgpack.encode(ProgressMark(self._partition, progress.until, mark))
            for other in range(self._topics.partitions):
                if other != self._partition:
                    outbox.write(names.forward, other, None, value)
        self.fleet.seal(outbox)
        arrival = self._arrival
        position = Position(
            names.input,
            self.offsets,
            progress,
            arrival.time,
            arrival.last,
            self.versions,
            self._outages.resumed,
            self.fleet.peers,
            self.homes,
        )
        stages = {_FLEET_STAGE: self.fleet.stage.save}
        for key, stored in self._changelog.commit(msgspec.msgpack.encode(position), stages):
            outbox.write(names.state, self._partition, key, stored)
        self._outbox = Outbox(self._settings.name, self._topics, self._partition)
        self._committed = self.offsets, self.versions
        return outbox, {TopicPartition(names.input, self._partition): self.offsets.input}

    def carry_on(self, unsent: Outbox | None) -> None:
        """The stored state is gone, so the next commit must hold all of it. `unsent` is one that failed."""
        if unsent:
            unsent.messages.pop(TopicPartition(self._topics.names.state, self._partition))
            self._outbox = unsent
        self._changelog.rewrite, self._committed = True, None

    @property
    def _step_limits(self) -> tuple[int, int]:
        """The most items and bytes that a step takes from one fetch."""
        return self.step_items, self.step_items * _BYTES_AN_ITEM

    def _receive(self, fetch: Fetch) -> list[LocatedEvents]:
        chunk, progress, parts = unpack(fetch, *self._step_limits), self._progress, []
        self._outbox.add_gaps(fetch, chunk.gaps)
        learned = 0
        for message in map(read_message, chunk.values):
            if isinstance(message, SummaryBatch):
                self.fleet.receive(message)
                continue
            if isinstance(message, Forget | Learn):
                learned += self._obey(message, fetch.wall)
                continue
            progress.request(message.until)
            if isinstance(message, ProgressMark):
                progress.receive(message.upstream, message.time)
            else:
                progress.newest = max(progress.newest, message.clock)
                parts.append(message.events())
        if learned:
            log.info("Learned the history of %d sources.", learned)
        self.offsets = self.offsets._replace(forward=chunk.next_offset)
        self.fleet.caught_up = chunk.next_offset >= fetch.stable
        self.versions = self.versions | {fetch.place.topic: fetch.version}
        return parts

    def _obey(self, order: Forget | Learn, wall: int) -> bool:
        """Returns whether a source has been learned. An order that is not at its home is passed on."""
        step = None
        if (owner := home(order.name, self.homes)) != self._partition:
            self._outbox.write(self._topics.names.forward, owner, None, msgspec.msgpack.encode(order))
        elif isinstance(order, Forget):
            log.info("Forgetting the source %s.", order.name)
            step = self.engine.forget(order.name)
        elif difference := disagreement(order.terms, terms_of(self._settings)):
            log.error("The history of %s is not learned: %s.", order.name, difference)
        elif isinstance(lesson := order.read(), FleetLesson):
            self.fleet.stage.learn(lesson)
        elif (step := self.engine.learn(lesson, wall)) is None:
            log.error("The history of %s is not learned: the worker has max_sources.", order.name)
        if step:
            self.fleet.route(step)
            self._outbox.add_step(step, 0.0)
        return step is not None and isinstance(order, Learn)

    def _read(self, fetch: Fetch) -> LocatedEvents:
        """Of as much of the fetch as one step takes, the events that are at home. Others are forwarded."""
        arrival, progress = self._arrival, self._progress
        next_offset, events, bad, gaps, keyed = self._decoders.read(fetch, arrival, *self._step_limits)
        self._outbox.add_gaps(fetch, gaps)
        self._outbox.add_bad(bad)
        self._outages.fetched(fetch.steady, fetch.after_outage)
        at_end = next_offset >= fetch.end
        if fetch.after_outage or not at_end:
            arrival.lose_sight()
        if at_end:
            # A forwarded batch may be newer than this fetch. Partitions would hand that gain back and forth.
            arrival.reach_end(fetch.steady, min(progress.newest, fetch.wall))
        progress.advance(max(arrival.time, fetch.wall) if at_end else arrival.time)
        self.offsets = self.offsets._replace(input=next_offset)
        self.versions = self.versions | {fetch.place.topic: fetch.version}
        self._unread_records = max(0, fetch.end - next_offset)
        self._unread = next_offset < fetch.stable
        return events if self._topics.partitions == 1 else self._forward(events, keyed, fetch.wall)

    def _forward(self, events: LocatedEvents, keyed: bool, wall: int) -> LocatedEvents:
        home_of = homes(events.batch.sources, self.homes)[events.batch.source]
        at_home = home_of == self._partition
        if keyed and at_home.all():
            return events
        self._progress.request(max(self._progress.mark, wall) + MARKS_FOR)
        for other in np.unique(home_of[~at_home]).tolist():
            for packed in pack(events.take(home_of == other), self._progress.until, self._arrival.time):
                self._outbox.write(self._topics.names.forward, other, None, packed)
        self._outbox.forwarded += int((~at_home).sum())
        return events.take(at_home)

    def _dead_letter(self, step: StepResult, parts: list[LocatedEvents], fetches: list[Fetch | None]) -> None:
        rows, start = [each.position for each in step.rejections], 0
        for part, fetch in zip(parts, fetches, strict=True):
            chosen = step.rejections[bisect_left(rows, start) : bisect_left(rows, start + len(part))]
            if chosen:
                self._outbox.add_rejections(
                    part, [each._replace(position=each.position - start) for each in chosen], fetch
                )
            start += len(part)
