"""The loop of `pfse notify`: read, decide what is news, note that in Kafka, send, and note that too.

Nothing is judged before the topics are read to their end, where a backlog's closings are. The service may
also be working off a backlog of its own. It then says of each open problem that it is not paging, and the
problem is held until it pages or closes.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.client.subscription import Subscription
from stream_app.notify.notice import Notice
from stream_app.notify.pending import Pending
from stream_app.notify.posting import Undelivered
from stream_app.notify.receivers import Receiver

log = logging.getLogger(__name__)

# All in seconds.
#: How long to hold an opening of which the service says nothing, in case its closing follows.
_SETTLE = 3
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 15
#: How long a refused notice steps aside for the others.
_AFTER_REFUSAL = 15


class Notifier:
    """`paging` says whether the problem with an id should page now, or None if that is not known.

    `open_in` gives the newest record of each open problem of a partition, by the problem's id.
    """

    def __init__(
        self,
        subscription: Subscription,
        send: Receiver,
        wanted: Callable[[Notice], bool],
        paging: Callable[[str], bool | None],
        open_in: Callable[[TopicPartition], Mapping[str, bytes]] = lambda _: {},
    ) -> None:
        self._subscription, self._send, self._wanted, self._paging = subscription, send, wanted, paging
        self._open_in = open_in
        self._pending: dict[TopicPartition, Pending] = {}
        self._held_since: dict[str, float] = {}
        self._retry_at: dict[str, float] = {}
        self._pause = self._resume_at = 0.0

    async def run(self, stop: asyncio.Event) -> None:
        """A notice that is on its way when `stop` is set is seen through, so a restart repeats nothing."""
        busy = False
        while not stop.is_set():
            async with self._subscription.turn(wait=not busy) as turn:
                for place in turn.lost:
                    self._pending.pop(place, None)
                for place, bookmark in turn.gained.items():
                    self._pending[place] = Pending(bookmark, self._open_in(place))
                for place, offset, value in turn.records:
                    self._take(place, offset, value)
                if turn.at_end:
                    self._release()
                    await self._commit()
                    busy = await self._send_next()
                    await self._commit()
                else:
                    busy = False

    def _take(self, place: TopicPartition, offset: int, value: bytes) -> None:
        with suppress(ValueError, RecursionError):
            return self._pending[place].add(Notice.read(offset, value))
        log.warning("Skipped a record that the service did not write.")
        return None

    def _release(self) -> None:
        now, since = time.monotonic(), {}
        for pending in self._pending.values():
            for subject in pending.held:
                paging, began = self._paging(subject), self._held_since.get(subject, now)
                if paging or (paging is None and now - began >= _SETTLE):
                    pending.release(subject)
                else:
                    since[subject] = began
        self._held_since = since

    async def _send_next(self) -> bool:
        """Whether a notice was finished. Refused problems go last and take turns, so none is crowded out."""
        now = time.monotonic()
        due = [(pending, notice) for pending in self._pending.values() for notice in pending.due]
        if now < self._resume_at or not due:
            return False
        pending, notice = min(due, key=lambda each: self._retry_at.get(each[1].subject, 0))
        if now < self._retry_at.get(notice.subject, 0):
            return False
        if finished := not self._wanted(notice) or await self._deliver(notice):
            pending.finish(notice)
            self._retry_at.pop(notice.subject, None)
        return finished

    async def _deliver(self, notice: Notice) -> bool:
        try:
            await self._send(notice)
        except Undelivered as failure:
            log.warning("Could not send %s %s, and will try again: %s.", notice.kind, notice.id, failure)
            self._resume_at = time.monotonic() + failure.wait
            if failure.refused:
                self._retry_at[notice.subject] = time.monotonic() + _AFTER_REFUSAL
            else:
                self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
                self._resume_at = time.monotonic() + max(self._pause, failure.wait)
            return False
        log.info("Sent %s %s: %s", notice.kind, notice.id, notice.summary)
        self._pause = 0
        return True

    async def _commit(self) -> None:
        bookmarks = {place: pending.bookmark() for place, pending in self._pending.items()}
        await self._subscription.commit({place: mark for place, mark in bookmarks.items() if mark})
