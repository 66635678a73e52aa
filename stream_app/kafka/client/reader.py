"""Fetches one partition, `read_committed`, and says exactly what each fetch showed.

This uses aiokafka's client and not its consumer. The consumer does not tell a fetch that found nothing from
one that failed, which is the difference between silence and a lost broker. It also makes an object of each
record on the event loop, and it fails on the empty transaction markers that compaction leaves behind.

An offset means something only in the version of the log that it came from. Say that 1,000 records were read
under leader epoch 4, and then a replica that held only 500 becomes leader and takes 1,000 more. Offset 1,000
exists again, but going on from there would skip 500 records. So the new leader is first asked where epoch 4
ends in its log. It says 500, and reading resumes there, with a `Gap` that tells of it.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from aiokafka import errors
from aiokafka.protocol.admin import DeleteRecordsRequest
from aiokafka.protocol.offset import OffsetRequest

from stream_app.errors import Failure
from stream_app.kafka.client.connection import describe, warn_if_slow
from stream_app.kafka.client.failover import Client
from stream_app.kafka.client.interface import Fetch, Gap, LogVersion, TopicPartition
from stream_app.kafka.client.protocol import EpochEndRequest, FencedFetchRequest, LeaderRequest
from stream_app.settings.values import SECOND

log = logging.getLogger(__name__)

T = TypeVar("T")

FETCH_BYTES = 4 * 2**20
#: How often the topic's id is checked, in seconds. A fetch names its topic, so it cannot tell a new one.
RECHECK_SECONDS = 5

_READ_UNCOMMITTED = 0
_LATEST, _EARLIEST = -1, -2
_RETRY_SECONDS = 0.25
_OUTAGE = 3 * SECOND


class _Leader(NamedTuple):
    node: int
    version: LogVersion
    checked_at: float


class PartitionReader:
    """The `Reader` of a real broker. Needs a client of its own, since a fetch blocks a connection."""

    def __init__(self, client: Client, topic: str, partition: int) -> None:
        self.place = TopicPartition(topic, partition)
        self.version, self.fetch_bytes = LogVersion(), FETCH_BYTES
        self._client = client
        self._leader: _Leader | None = None
        self._failures = 0

    async def first_offset(self) -> int:
        return await self._retry(lambda leader: self._offset(leader, _EARLIEST))

    async def end_offset(self) -> int:
        return await self._retry(lambda leader: self._offset(leader, _LATEST))

    async def fetch(self, asked: int, wait: float) -> Fetch:
        failures = self._failures

        async def attempt(leader: _Leader) -> Fetch:
            gap = await self._check_version(leader, asked)
            try:
                return await self._fetch(leader, asked, gap, wait, self._failures > failures)
            except errors.OffsetOutOfRangeError:
                leader = await self._find_leader(leader.node)
                gap = await self._check_version(leader, asked) or await self._check_range(leader, asked)
                return await self._fetch(leader, asked, gap, 0, self._failures > failures)

        return await self._retry(attempt, wait)

    async def delete_before(self, offset: int) -> None:
        topic, partition = self.place
        if self._leader is None or self._leader.version != self.version:
            return
        try:
            # The offset would delete unread records of a log that has changed since it was read.
            if (leader := await self._find_leader(self._leader.node)).version == self.version:
                request = DeleteRecordsRequest([(topic, [(partition, offset)])], 5_000)
                _check((await self._ask(leader, request))[2])
        except errors.KafkaError as error:
            if not error.retriable:
                log.warning("Cannot delete what was read from %s: %s.", topic, describe(error))

    async def _retry(self, attempt: Callable[[_Leader], Awaitable[T]], wait: float = 0) -> T:
        """The result of the first `attempt` that succeeds, however long that takes."""
        topic, partition = self.place
        cause = "its leader does not answer"
        with warn_if_slow(lambda: f"Waiting to read partition {partition} of {topic}: {cause}.", wait):
            while True:
                try:
                    leader = self._leader
                    if leader is None or time.monotonic() - leader.checked_at > RECHECK_SECONDS:
                        leader = await self._find_leader(None if leader is None else leader.node)
                    return await attempt(leader)
                except errors.TopicAuthorizationFailedError:
                    raise Failure(
                        f"the broker does not let this client read topic {topic}. Check its ACLs"
                    ) from None
                except errors.KafkaError as error:
                    self._leader, self._failures = None, self._failures + 1
                    cause = _CAUSES.get(type(error)) or describe(error)
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _find_leader(self, node: int | None) -> _Leader:
        """Only the leader's own word counts, since another broker may not have heard the news yet."""
        request = LeaderRequest(self.place)
        if node is None:
            code, node, _ = request.read(await self._client.ask_any(request))
            _check(code)
        if node < 0:
            raise errors.LeaderNotAvailableError
        code, leader, version = request.read(await self._client.send(node, request))
        _check(code)
        # A broker that wakes from a freeze believes for a moment that it still leads, in an old epoch.
        same_topic = version.topic_id and version.topic_id == self.version.topic_id
        if leader != node or (same_topic and version.epoch < self.version.epoch):
            raise errors.NotLeaderForPartitionError
        self._leader = _Leader(node, version, time.monotonic())
        return self._leader

    async def _check_version(self, leader: _Leader, offset: int) -> Gap | None:
        """The gap, if the leader's log is not the one that was read up to `offset`."""
        old, new = self.version, leader.version
        if old.topic_id and new.topic_id and old.topic_id != new.topic_id:
            return Gap.recreated(await self._offset(leader, _EARLIEST), offset)
        if 0 <= old.epoch < new.epoch:
            code, _, _, end = await self._ask(leader, EpochEndRequest(self.place, new.epoch, old.epoch))
            _check(code)
            if 0 <= end < offset:
                return Gap.truncated(max(end, await self._offset(leader, _EARLIEST)), offset)
        return None

    async def _check_range(self, leader: _Leader, offset: int) -> Gap | None:
        """The gap, if `offset` is outside the log."""
        if offset < (first := await self._offset(leader, _EARLIEST)):
            return Gap.expired(offset, first)
        # No version tells where the log was cut, so any of its records may be unread.
        return Gap.truncated(first, offset) if offset > await self._offset(leader, _LATEST) else None

    async def _fetch(self, leader: _Leader, asked: int, gap: Gap | None, wait: float, failed: bool) -> Fetch:
        offset, sent = asked if gap is None else gap.resume, time.monotonic_ns()
        request = FencedFetchRequest(self.place, leader.version.epoch, offset, self.fetch_bytes, wait)
        _, code, end, stable, *rest, data = await self._ask(leader, request, wait)
        _check(code)
        # If this process was suspended, the answer is older than its arrival here suggests.
        overdue = max(0, time.monotonic_ns() - sent - int(wait * SECOND))
        self.version = leader.version
        return Fetch(
            place=self.place,
            version=self.version,
            gap=gap,
            offset=offset,
            data=data or b"",
            # Which fields are around this one depends on the version of the protocol. It is the only list.
            aborted=next((each for each in rest if isinstance(each, list)), []),
            stable=stable,
            end=end,
            wall=time.time_ns() - overdue,
            steady=time.monotonic_ns() - overdue,
            after_outage=failed or overdue > _OUTAGE,
        )

    async def _offset(self, leader: _Leader, which: int) -> int:
        topic, partition = self.place
        request = OffsetRequest(-1, _READ_UNCOMMITTED, [(topic, [(partition, which)])])
        _, code, *_, offset = await self._ask(leader, request)
        _check(code)
        return int(offset)

    async def _ask(self, leader: _Leader, request: object, wait: float = 0) -> Any:
        """The partition's part of the leader's answer."""
        # An answer without it says that a quota is in force.
        while not (response := await self._client.send(leader.node, request, wait=wait)).topics:
            await asyncio.sleep(_RETRY_SECONDS)
        return response.topics[0][1][0]


_CAUSES = {
    errors.LeaderNotAvailableError: "it has no leader",
    errors.UnknownTopicOrPartitionError: "the topic does not exist",
}


def _check(code: int) -> None:
    if code:
        raise errors.for_code(code)
