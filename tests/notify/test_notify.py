"""`pfse notify` in a process of its own, between a real broker and a receiver on loopback."""

import json
import os
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from stream_app.kafka.repartition.placement import home
from stream_app.model.problems import ProblemStatus, TrendPoint
from stream_app.model.records import ProblemClosed, ProblemOpened, ProblemUpdated
from tests.support.cli import PFSE, pfse
from tests.support.kafka_site import flags, wait_for
from tests.support.monitoring import running
from tests.support.receiver import SECRET, Receiver, problem


def create(site, partitions):
    site.create("status", 1)
    site.create("problems", partitions)


def publish(site, *records, topic="problems"):
    values = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in records]
    site.produce([{"key": b"default", "value": value} for value in values], f"{site.name}.{topic}")


@contextmanager
def notifying(site, url, *more):
    command = [*PFSE, "notify", *flags(site.settings), "--session-timeout", "3s", *more]
    with running(command, site.folder / "notify.log", env=os.environ | {"PFSE_NOTIFY_URL": url}) as process:
        yield process


def test_each_record_arrives_through_an_outage_a_crash_and_a_restart(site):
    create(site, 2)
    log = site.folder / "notify.log"
    publish(site, problem("old", "opened"), problem("a", "opened"), b"junk", problem("old", "closed"))
    with Receiver() as hook:
        with notifying(site, hook.url) as process:
            wait_for(lambda: hook.taken, "the problem that is still open")
            hook.stop()
            publish(site, problem("a", "closed"))
            wait_for(lambda: "Connection refused" in log.read_text(), "a failed attempt")
            # It dies after the receiver has heard of b, and before it learns that.
            heard = threading.Event()

            def crash(body):
                if body["id"] == "b-opened":
                    process.kill()
                    heard.set()
                return 200

            hook.answer = crash
            hook.start()
            publish(site, problem("b", "opened"))
            wait_for(heard.is_set, "the crash")
        hook.answer = lambda body: 422 if body["problem"] == "refused" else 200
        publish(site, problem("b", "closed"), problem("missed", "opened"), problem("missed", "closed"))
        publish(site, problem("refused", "opened"), problem("c", "opened"))
        with notifying(site, hook.url) as process:
            wait_for(lambda: "c-opened" in hook.ids, "the record behind the refused one")
            process.terminate()
            assert process.wait(60) == 0
        hook.answer = lambda _: 200
        publish(site, problem("c", "closed"))
        with notifying(site, hook.url):
            wait_for(lambda: "c-closed" in hook.ids, "the next record")

    assert hook.ids == [
        *("a-opened", "a-closed", "b-opened"),
        *("b-opened", "b-closed", "c-opened"),
        *("refused-opened", "c-closed"),
    ]
    assert SECRET not in log.read_text()
    assert str(hook.port) not in log.read_text().replace(site.broker, "")


def test_two_receivers_each_get_all_that_they_ask_for(site):
    raised = {
        "kind": "forecast.raised",
        "id": "f",
        "forecast": "f",
        "source": "pump",
        "summary": "Trip ahead",
    }
    with Receiver() as one, Receiver() as other:
        chat = f"json://127.0.0.1:{other.port}/"
        with (
            notifying(site, one.url),
            notifying(site, chat, "--kind", "problems", "--kind", "forecast.raised"),
        ):
            create(site, 2)
            site.create("forecasts", 2)
            publish(site, raised, topic="forecasts")
            publish(site, problem("a", "opened"))
            wait_for(lambda: one.taken and len(other.taken) == 2, "the deliveries")
    assert one.ids == ["a-opened"]
    assert "Trip ahead\nhttp://127.0.0.1:6066/#source=pump\nid f" in [body["message"] for body in other.taken]


def test_tail_since_a_time_or_a_duration(site):
    def letter(name):
        return {"kind": "event.rejected", "id": name, "reason": "late", "detail": "", "origin": {}}

    def tailed(since):
        result = pfse("tail", "dead-letter", "--no-follow", "--since", since, *flags(site.settings))
        return [json.loads(line)["id"] for line in result.stdout.splitlines()]

    site.create("dead-letter", 2)
    publish(site, letter("early"), topic="dead-letter")
    time.sleep(0.01)
    between = datetime.now(UTC).isoformat()
    publish(site, letter("late"), topic="dead-letter")
    assert (tailed(between), tailed("1h"), tailed("0s")) == (["late"], ["early", "late"], [])
    assert "neither a duration" in pfse("tail", "--since", "noon").stderr


def test_only_a_fleets_severe_problems_are_sent_from_when_they_become_so(site):
    def record(name, what, fleet, severity):
        return problem(name, what) | {"fleet": fleet, "severity": severity}

    create(site, 1)
    publish(site, record("a", "updated", "fans", "critical"), record("b", "updated", "pumps", "info"))
    publish(site, record("b", "closed", "pumps", "critical"), record("c", "updated", "pumps", "warning"))
    with Receiver() as hook, notifying(site, hook.url, "--fleet", "pumps", "--severity", "warning"):
        wait_for(lambda: len(hook.taken) == 2, "both problems")
    assert hook.ids == ["b-closed", "c-updated"]


def report(site, name, kind=ProblemOpened, fleet="pumps", severity="critical", paging=True):
    """Write a record and its status as the service does, to a problems topic of two partitions."""
    times = ("window_start", "window_end", "started", "first_occurrence", "last_occurrence")
    closed = kind is ProblemClosed
    record = kind(
        **dict.fromkeys(times, "2026-01-01T00:00:00Z"),
        **dict.fromkeys(("source_count", "expected_count", "usual_count"), 1),
        **dict.fromkeys(("episode", "sources", "occurrences", "typical_gaps"), ()),
        **dict.fromkeys(("problem", "summary", "example_source", "reason"), name),
        **({"cause": "cleared", "peak_count": 1} if closed else {}),
        id=f"{name}-{kind.__name__.removeprefix('Problem').lower()}",
        fleet=fleet,
        severity=severity,
    )
    status = ProblemStatus(
        **dict.fromkeys(("as_of", "count", "usual", "first_occurrence", "last_occurrence"), 1),
        **dict.fromkeys(("source_count", "active_count"), 1),
        **dict.fromkeys(("trend", "sources", "forms"), ()),
        record=record,
        state="closed" if closed else "open",
        paging=paging and not closed,
        peak=TrendPoint(1, 1),
    )
    site.produce(
        [{"value": msgspec.json.encode(record), "partition": home(fleet, 2)}], f"{site.name}.problems"
    )
    site.produce([{"key": name.encode(), "value": msgspec.json.encode(status)}], f"{site.name}.status")


def expire(site):
    everything = {TopicPartition(f"{site.name}.problems", n): RecordsToDelete(-1) for n in range(2)}
    site.admin(lambda client: client.delete_records(everything))
    assert not site.raw("problems")


def test_a_new_url_hears_once_of_each_open_problem_whose_records_have_expired(site):
    other = next(name for name in "abcdefgh" if home(name, 2) != home("pumps", 2))
    create(site, 2)
    report(site, "a")
    report(site, "b", ProblemUpdated, fleet=other)
    report(site, "earlier-release", severity=None)
    report(site, "mild", severity="info")
    report(site, "elsewhere", fleet="fans")
    report(site, "over", ProblemClosed)
    report(site, "backlog", paging=False)
    expire(site)
    report(site, "retained")
    choice = ("--fleet", "pumps", "--fleet", other, "--severity", "warning")
    with Receiver() as hook, notifying(site, hook.url, *choice), notifying(site, hook.url, *choice):
        wait_for(lambda: len(hook.taken) >= 4, "the open problems")
        report(site, "a", ProblemClosed)
        report(site, "b", ProblemClosed, fleet=other)
        wait_for(lambda: {"a-closed", "b-closed"} <= set(hook.ids), "their closings")
    assert sorted(hook.ids[:4]) == ["a-opened", "b-updated", "earlier-release-opened", "retained-opened"]
    assert sorted(hook.ids[4:]) == ["a-closed", "b-closed"]


def test_expired_problems_are_neither_lost_nor_repeated_by_a_crash_or_a_restart(site):
    create(site, 2)
    for name in "abcd":
        report(site, name)
    expire(site)
    with Receiver() as hook:
        with notifying(site, hook.url) as process:

            def crash(body):
                if body["problem"] == "c":
                    process.kill()
                return 422 if body["problem"] == "a" else 200

            hook.answer = crash
            wait_for(lambda: "c-opened" in hook.ids, "the crash")
        hook.answer = lambda _: 200
        report(site, "c", ProblemClosed)
        with notifying(site, hook.url) as process:
            wait_for(lambda: "c-closed" in hook.ids, "the closing")
            process.terminate()
            assert process.wait(60) == 0
        report(site, "b", ProblemClosed)
        with notifying(site, hook.url):
            wait_for(lambda: "b-closed" in hook.ids, "the next closing")
    assert hook.ids == ["b-opened", "c-opened", "a-opened", "d-opened", "c-closed", "b-closed"]
