"""Fetches one partition, `read_committed`, and says exactly what each fetch showed.

This uses aiokafka's client and not its consumer. The consumer does not tell a fetch that found nothing from
one that failed, which is the difference between silence and a lost broker. It also makes an object of each
record on the event loop, and it fails on the empty transaction markers that compaction leaves behind.
"""

import asyncio
import logging
import time
from typing import Any

from aiokafka import AIOKafkaClient, errors
from aiokafka.protocol.admin import DeleteRecordsRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from stream_app.errors import Failure
from stream_app.kafka.client.connection import describe
from stream_app.kafka.client.interface import Fetch, TopicPartition
from stream_app.settings.values import SECOND

log = logging.getLogger(__name__)

FETCH_BYTES = 4 * 2**20

_READ_UNCOMMITTED, _READ_COMMITTED = 0, 1
_LATEST, _EARLIEST = -1, -2
_RETRY_SECONDS = 0.25
_OUTAGE = 3 * SECOND


class PartitionReader:
    """Waits for the broker however long it takes. Needs a client of its own: a fetch blocks a connection."""

    def __init__(self, client: AIOKafkaClient, topic: str, partition: int) -> None:
        self.place = TopicPartition(topic, partition)
        self._client = client
        self._failures = 0
        client.set_topics([topic])

    async def first_offset(self) -> int:
        return await self._offset(_EARLIEST)

    async def end_offset(self) -> int:
        """The true end, which counts transactions that are still open."""
        return await self._offset(_LATEST)

    async def fetch(self, asked: int, wait: float) -> Fetch:
        """The records from offset `asked` on. If there are none, waits up to `wait` seconds for some."""
        topic, partition = self.place
        offset, failures = asked, self._failures
        while True:
            wanted = [(topic, [(partition, offset, FETCH_BYTES)])]
            sent = time.monotonic_ns()
            response = await self._send(
                FetchRequest(int(wait * 1000), 1, FETCH_BYTES, _READ_COMMITTED, wanted)
            )
            if response is None:
                continue
            _, code, end, stable, *rest, data = response.topics[0][1][0]
            if errors.for_code(code) is errors.OffsetOutOfRangeError:
                offset = await self._resume_from(offset)
            elif await self._accept(code):
                # If this process was suspended, the answer is older than its arrival here suggests.
                overdue = max(0, time.monotonic_ns() - sent - int(wait * SECOND))
                wall, steady = time.time_ns() - overdue, time.monotonic_ns() - overdue
                aborted = rest[-2 if response.API_VERSION >= 11 else -1] or []
                outage = self._failures > failures or overdue > _OUTAGE
                return Fetch(
                    self.place, asked, offset, data or b"", aborted, stable, end, wall, steady, outage
                )

    async def delete_before(self, offset: int) -> None:
        """Ask the broker to drop the records before `offset`. One try: a later call covers them too."""
        topic, partition = self.place
        response = await self._send(DeleteRecordsRequest([(topic, [(partition, offset)])], 5_000))
        code = 0 if response is None else response.topics[0][1][0][2]
        if code and not errors.for_code(code).retriable:
            log.warning("Cannot delete what was read from %s: %s.", topic, errors.for_code(code).__name__)

    async def _offset(self, which: int) -> int:
        topic, partition = self.place
        while True:
            response = await self._send(OffsetRequest(-1, _READ_UNCOMMITTED, [(topic, [(partition, which)])]))
            if response is not None and await self._accept(response.topics[0][1][0][1]):
                return int(response.topics[0][1][0][-1])

    async def _resume_from(self, offset: int) -> int:
        if offset > (end := await self.end_offset()):
            topic, partition = self.place
            raise Failure(
                f"partition {partition} of {topic} ends at offset {end}, but was read up to {offset}, so the "
                "topic was recreated or has lost records. To start again from the input, use a new name"
            )
        return max(offset, await self.first_offset())

    async def _send(self, request: object) -> Any:
        """The leader's response. None, after a pause, when it has to be asked again."""
        try:
            if (leader := self._client.cluster.leader_for_partition(self.place)) in (None, -1):
                await self._client.force_metadata_update()
                leader = self._client.cluster.leader_for_partition(self.place)
            if leader in (None, -1):
                raise errors.LeaderNotAvailableError
            response = await self._client.send(leader, request)
        except errors.KafkaError as error:
            await self._back_off(error)
            return None
        if not response.topics:  # A quota is in force.
            await asyncio.sleep(_RETRY_SECONDS)
            return None
        return response

    async def _accept(self, code: int) -> bool:
        error = errors.for_code(code)
        if error is errors.TopicAuthorizationFailedError:
            raise Failure(
                f"the broker does not let this client read topic {self.place.topic}. Check its ACLs"
            )
        if code:
            await self._back_off(error())
        return not code

    async def _back_off(self, error: Exception) -> None:
        self._failures += 1
        if self._failures % 40 == 0:
            log.warning("Waiting to read partition %d of %s: %s", *self.place[::-1], describe(error))
        await asyncio.sleep(_RETRY_SECONDS)
        await self._client.force_metadata_update()
