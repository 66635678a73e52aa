"""The loop on a scripted subscription: what the service's own backlog does to it."""

import asyncio
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.client.subscription import Bookmark, Turn
from stream_app.notify import notifier
from stream_app.notify.notice import Interest
from stream_app.notify.posting import Undelivered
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
    asyncio.run(notifier.Notifier(subscription, send, Interest(kinds).has, paging.get).run(stop))
    assert (sent, subscription.offset) == (["lasting-opened"], 3)


def test_nothing_is_sent_during_the_pause_that_a_receiver_asks_for(monkeypatch):
    clock, tries, stop = [0.0], [], asyncio.Event()
    monkeypatch.setattr(notifier, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    class Ticking:
        @asynccontextmanager
        async def turn(self, wait):
            records = [
                (PLACE, at, json.dumps(problem(name, "updated")).encode()) for at, name in enumerate("ab")
            ]
            yield Turn([], {}, [], True) if clock[0] else Turn([], {PLACE: Bookmark()}, records, True)
            clock[0] += 1
            if clock[0] > 130:
                stop.set()

        async def commit(self, bookmarks):
            pass

    async def send(_):
        tries.append(clock[0])
        raise Undelivered("busy", wait=60)

    asyncio.run(notifier.Notifier(Ticking(), send, lambda _: True, lambda _: True).run(stop))
    assert tries == [0, 60, 120]


def test_slow_refusals_crowd_out_neither_another_problem_nor_each_other(monkeypatch):
    clock, tries, stop = [1.0], [], asyncio.Event()
    monkeypatch.setattr(notifier, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    records = [(PLACE, at, json.dumps(problem(name, "updated")).encode()) for at, name in enumerate("abcd")]

    class Quiet:
        @asynccontextmanager
        async def turn(self, wait):
            yield Turn([], {}, [], True) if tries else Turn([], {PLACE: Bookmark()}, records, True)
            if len(tries) == 7:
                stop.set()

        async def commit(self, bookmarks):
            pass

    async def send(notice):
        tries.append(notice.subject)
        if notice.subject != "d":
            clock[0] += 15
            raise Undelivered("no answer", refused=True)

    asyncio.run(notifier.Notifier(Quiet(), send, lambda _: True, lambda _: True).run(stop))
    assert "".join(tries) == "abcdabc"
