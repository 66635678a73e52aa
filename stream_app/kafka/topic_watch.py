"""Notices when an administrator changes the topics under a running worker."""

import asyncio
import logging
import time

from stream_app.errors import Failure
from stream_app.kafka.client.admin import count_partitions, topic_id, try_asking
from stream_app.kafka.client.failover import Client
from stream_app.kafka.topics import Topics, prepare
from stream_app.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

#: The time between two looks. It is well within `forward_grace`, so a new partition's events are in time.
_EVERY_SECONDS = 1.5
#: How long whoever has deleted the state topic gets to create it again, before the worker does.
MISSING_SECONDS = 10


class TopicWatch:
    """`topics` is replaced once the service's topics fit an input with another number of partitions.

    `new_states` counts the times that the state topic has been found to be another than before.
    """

    def __init__(self, settings: KafkaSettings, topics: Topics) -> None:
        self.topics, self.new_states = topics, 0
        self._settings = settings
        self._state_id: bytes | None = None
        self._missing_since: float | None = None
        self._complaint = ""

    async def run(self) -> None:
        """Look again and again, until cancelled. A broker that is away is reported elsewhere."""

        async def keep_looking(client: Client) -> None:
            while True:
                await self._look(client, MISSING_SECONDS)
                await asyncio.sleep(_EVERY_SECONDS)

        while True:
            await try_asking(self._settings, keep_looking)
            await asyncio.sleep(_EVERY_SECONDS)

    async def look(self) -> None:
        """Look once, and create a missing state topic at once."""
        await try_asking(self._settings, lambda client: self._look(client, 0))

    async def _look(self, client: Client, patience: float) -> None:
        names, known = self.topics.names, self.topics.partitions
        counts = await count_partitions(client, [names.input, names.state])
        if names.state not in counts:
            self._missing_since = self._missing_since or time.monotonic()
            if time.monotonic() - self._missing_since < patience or not await self._mend():
                return
        if (found := await topic_id(client, names.state)) is not None:
            if self._missing_since or self._state_id not in (None, found):
                await self._mend()
                self.new_states += 1
            self._state_id, self._missing_since = found, None
        if counts.get(names.input, known) != known:
            self.topics = await prepare(self._settings)

    async def _mend(self) -> bool:
        """Make the state topic fit. If that fails the worker goes on, as only its memory has the state."""
        try:
            await prepare(self._settings)
        except Failure as failure:
            if self._complaint != (complaint := str(failure)):
                log.error("The state topic has been deleted. Keep this worker running, since %s.", complaint)
            self._complaint = complaint
            return False
        return True
