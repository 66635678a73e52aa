"""The loop on a scripted subscription: what the service's own backlog does to it."""

import asyncio
import json
from contextlib import asynccontextmanager

from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.client.subscription import Bookmark, Turn
from stream_app.notify import notifier
from tests.support.receiver import problem

PLACE = TopicPartition("pfse.problems", 0)


def test_a_problem_waits_until_the_service_says_that_it_pages(monkeypatch):
    monkeypatch.setattr(notifier, "_SETTLE", 0)
    paging, sent, stop = {"history": False, "lasting": False}, [], asyncio.Event()

    def turn(*records, gained=None):
        values = [(PLACE, offset, json.dumps(problem(*each)).encode()) for offset, *each in records]
        return Turn([], gained or {}, values, True)

    def script():
        yield turn((0, "history", "opened"), (1, "lasting", "opened"), gained={PLACE: Bookmark()})
        yield turn()
        yield turn((2, "history", "closed"))
        assert not sent
        paging["lasting"] = True
        yield turn()
        stop.set()
        yield turn()

    class Scripted:
        turns = script()

        @asynccontextmanager
        async def turn(self, wait):
            yield next(self.turns)

        async def commit(self, bookmarks):
            self.offset = bookmarks[PLACE].offset

    async def send(notice):
        sent.append(notice.id)

    subscription = Scripted()
    kinds = ["problem.opened", "problem.closed"]
    asyncio.run(notifier.Notifier(subscription, send, kinds, paging.get).run(stop))
    assert (sent, subscription.offset) == (["lasting-opened"], 3)
