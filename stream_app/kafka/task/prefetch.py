"""A partition's two inputs, each with at most one fetch under way while the partition mines and commits."""

import asyncio
import time
from typing import Any

from stream_app.kafka.client.interface import Fetch, Reader
from stream_app.kafka.task.arrival import LONG_TICK, TICK
from stream_app.kafka.task.processor import Processor
from stream_app.settings.values import SECOND

#: The least time between two fetches at a partition's end. A trickle is cheaper in batches. A partition
#: with many sources waits about as long as one window of each takes to mine, so that at most doubles a delay.
LINGER, _MOST_LINGER, _LINGER_A_SOURCE = 0.1, 0.8, 0.00015
#: How long a fetch waits for forwarded events, and how often those that were committed are deleted.
FORWARD_WAIT = 5.0
DELETE_EVERY = 60.0

#: A step and each of its sources have fixed costs, so a fetch is sized for this many plain events in all, or
#: for each source. More would only take memory. What a step leaves of a fetch has to be fetched again.
_RECORDS, _RECORDS_A_SOURCE = 14_000, 20
_RECORD_BYTES, _LEAST_BYTES = 150, 2**19


class _Input:
    def __init__(self, reader: Reader, wait: float) -> None:
        self.reader = reader
        self.task: asyncio.Task[Fetch] | None = None
        self.last: Fetch | None = None
        self.deletable: int | None = None
        self.wait, self.linger, self._due = wait, LINGER, 0.0

    @property
    def overdue(self) -> float:
        """For how many seconds the fetch under way should have been answered."""
        return time.monotonic() - self._due if self.task and not self.task.done() else 0

    def request(self, offset: int) -> None:
        if self.task is None:
            self.task, self._due = asyncio.create_task(self._fetch(offset)), time.monotonic() + self.wait

    def take(self) -> Fetch | None:
        if self.task is None or not self.task.done():
            return None
        self.last, self.task = self.task.result(), None
        if self.last.gap:
            self.deletable = None
        return self.last

    async def _fetch(self, offset: int) -> Fetch:
        if self.deletable is not None:
            before, self.deletable = self.deletable, None
            await self.reader.delete_before(before)
        if self.last is None:
            return await self.reader.fetch(offset, 0)
        if offset >= self.last.stable:
            await asyncio.sleep(self.linger - (time.monotonic_ns() - self.last.steady) / 1e9)
        # Lingering must not lengthen the time between two looks, or that could pass for an outage.
        return await self.reader.fetch(offset, self.wait - (self.linger - LINGER))


class Prefetcher:
    def __init__(self, own: Reader, forward: Reader) -> None:
        self._inputs = self._own, self._forward = _Input(own, TICK), _Input(forward, FORWARD_WAIT)
        self._released, self._next_release = 0, time.monotonic()

    @property
    def overdue(self) -> float:
        return max(each.overdue for each in self._inputs)

    def request(self, processor: Processor) -> None:
        """Fetch what the processor needs next, where no fetch is under way."""
        own = self._own
        self._forward.request(processor.offsets.forward)
        if own.task is None and not (own.last and processor.paused):
            records = max(_RECORDS, _RECORDS_A_SOURCE * len(processor.engine.sources))
            own.reader.fetch_bytes = max(_RECORD_BYTES * min(records, processor.step_items), _LEAST_BYTES)
            own.wait = LONG_TICK if processor.can_rest(int(LONG_TICK * SECOND)) else TICK
            own.linger = min(max(LINGER, _LINGER_A_SOURCE * len(processor.engine.sources)), _MOST_LINGER)
            own.request(processor.offsets.input)

    async def take(self, wait: bool, until: asyncio.Future[None]) -> tuple[Fetch | None, Fetch | None]:
        """What has come from the input and from the forward topic. May `wait` for some, or for `until`."""
        tasks: list[asyncio.Future[Any]] = [each.task for each in self._inputs if each.task]
        if self._own.last is None:
            # Before the clocks first move, the partition must know whether events were forwarded to it.
            both: asyncio.Future[Any] = asyncio.ensure_future(asyncio.wait(tasks))
            await asyncio.wait([both, until], return_when=asyncio.FIRST_COMPLETED)
            if both.cancel():
                return None, None
        elif wait:
            await asyncio.wait(
                [*tasks, until], timeout=self._own.wait + TICK, return_when=asyncio.FIRST_COMPLETED
            )
        return self._own.take(), self._forward.take()

    def release(self, offset: int) -> None:
        """The forward topic is committed up to `offset`. Now and then, the broker is told to drop that."""
        if offset != self._released and time.monotonic() >= self._next_release:
            self._forward.deletable = self._released = offset
            self._next_release = time.monotonic() + DELETE_EVERY

    def close(self) -> None:
        for each in self._inputs:
            if each.task:
                each.task.cancel()
