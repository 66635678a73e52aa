"""What the service says of its problems now, in the status topic, which has no time limit."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec

from stream_app.kafka.cancelling import cancel
from stream_app.kafka.client.cluster import Cluster
from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.fleet.follower import Follower
from stream_app.kafka.repartition.placement import home
from stream_app.kafka.topics import TopicNames
from stream_app.model.problems import ProblemStatus
from stream_app.settings import Settings


class Statuses:
    """`places` are the partitions of the topics that the notifier reads."""

    def __init__(self, settings: Settings, places: list[TopicPartition]) -> None:
        names = TopicNames.of(settings)
        self._homes = sorted(place for place in places if place.topic == names.outputs["problems"])
        self._follower = Follower(Cluster(settings, ()), names.status, ProblemStatus)

    @asynccontextmanager
    async def followed(self, stop: asyncio.Event) -> AsyncIterator[None]:
        """The block begins once the topic has been read to its end, or `stop` is set."""
        self._following = asyncio.create_task(self._follower.run())
        waits = [asyncio.create_task(event.wait()) for event in (self._follower.ready, stop)]
        try:
            await asyncio.wait([self._following, *waits], return_when=asyncio.FIRST_COMPLETED)
            yield
        finally:
            await cancel(self._following, *waits)

    def paging(self, problem: str) -> bool | None:
        status = self._now().get(problem)
        return status.paging if status else None

    def open_in(self, place: TopicPartition) -> dict[str, bytes]:
        """The newest record of each open problem whose records go to that partition."""
        if place not in self._homes:
            return {}
        return {
            problem: msgspec.json.encode(status.record)
            for problem, status in self._now().items()
            if status.state == "open" and home(status.record.fleet, len(self._homes)) == place.partition
        }

    def _now(self) -> dict[str, ProblemStatus]:
        if self._following.done():
            self._following.result()
        return self._follower.values
