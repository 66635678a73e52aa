"""The topics of a deployment change, and it loses and repeats nothing."""

import asyncio
import random
import time

import pytest
from aiokafka.admin import NewPartitions
from aiokafka.protocol.admin import CreateAclsRequest

from stream_app.errors import BadInput
from stream_app.kafka.client.admin import count_partitions
from stream_app.kafka.client.connection import client_options, open_client
from stream_app.kafka.client.group import GroupMember
from stream_app.kafka.client.writer import open_producer
from stream_app.kafka.repartition.placement import home
from stream_app.kafka.repartition.progress import UpstreamMarks
from stream_app.kafka.task.position import Offsets, Position
from stream_app.kafka.topics import TopicNames, Topics
from stream_app.settings import KafkaSettings
from stream_app.settings.values import SECOND
from tests.support.cli import pfse
from tests.support.kafka import local_kafka, require_java
from tests.support.kafka_feed import SMALL, START, assert_publishes, chain, in_order, message, replay
from tests.support.kafka_site import Site, ask, flags, wait_for

SOURCES = [f"pump-{number}" for number in range(6)]
FEED = in_order(
    *(chain(source, START + n, START + 1800, "ABC"[: 2 + n % 2]) for n, source in enumerate(SOURCES))
)
THIRD = len(FEED) // 3
EARLY, MIDDLE, LATE = FEED[:THIRD], FEED[THIRD : 2 * THIRD], FEED[2 * THIRD :]
QUICK = SMALL | {"forward_grace": "1s", "session_timeout": "2s"}
COMPACT = {"cleanup.policy": "compact"}


def count(site, suffix):
    topic = f"{site.name}.{suffix}"
    return ask(site.broker, lambda client: count_partitions(client, [topic])).get(topic, 0)


def assert_carries_on(site):
    """A new worker reads the last events, and has every source at its first home."""
    site.produce(map(message, LATE))
    worker = site.worker(**QUICK)
    assert worker.has_read(len(LATE)).accepted == len(LATE)
    assert_whole(site, worker)
    assert homes_held(worker) == {source: home(source, 2) for source in SOURCES}


def grow(site, partitions):
    site.admin(lambda client: client.create_partitions({site.input: NewPartitions(partitions)}))
    wait_for(lambda: count(site, "events") == partitions, "the new partitions")


def delete_state(site):
    site.admin(lambda client: client.delete_topics([f"{site.name}.state"]))
    wait_for(lambda: not count(site, "state"), "the deletion")


def with_state(site, **settings):
    """A worker that has read the first third of the feed from two partitions."""
    site.create(partitions=2)
    site.produce(map(message, EARLY))
    worker = site.worker(**QUICK | settings)
    worker.has_read(THIRD)
    return worker


def assert_whole(site, worker):
    assert_publishes(site, worker, replay(site, FEED, **SMALL), dict.fromkeys(SOURCES, START + 1740))
    assert site.records("dead-letter") == []


def homes_held(*workers):
    held = (each for worker in workers for each in worker.monitor.partitions.items())
    return {source: number for number, partition in held for source in partition.views}


@pytest.mark.parametrize("running", [True, False])
def test_added_partitions_are_read_and_sources_keep_their_state(site, running):
    worker = with_state(site)
    if not running:
        worker.stop()
    grow(site, 5)
    site.produce(map(message, MIDDLE))
    assert {record.partition for record in site.raw("events")} - {0, 1}
    worker = worker if running else site.worker(**QUICK)
    worker.has_read(THIRD + THIRD * running)
    worker.stop()
    assert worker.failure is None

    assert_carries_on(site)
    assert [count(site, suffix) for suffix in ("state", "forward", "metrics")] == [5, 5, 2]


def test_two_workers_share_added_partitions(site):
    """The records have no keys, and are written to the new partitions as soon as those exist."""
    dice, settings = random.Random(0), QUICK | {"forward_grace": "5s"}
    site.create(partitions=2)
    workers = [site.worker(**settings), site.worker(**settings)]

    def shares():
        return [len(worker.monitor.partitions) for worker in workers]

    wait_for(lambda: shares() == [1, 1], "each worker to have a partition")
    for events, partitions in ((EARLY, 2), (MIDDLE, 3), (LATE, 6)):
        if partitions > 2:
            grow(site, partitions)
        site.produce(message(each, key=None, partition=dice.randrange(partitions)) for each in events)
        wait_for(lambda n=partitions: sum(shares()) == n and all(shares()), "the partitions to be shared")
    assert_whole(site, workers[0])
    assert sum(worker.monitor.counts.accepted for worker in workers) == len(FEED)
    assert homes_held(*workers) == {source: home(source, 2) for source in SOURCES}


def test_added_partitions_take_no_share_of_max_sources(site):
    room = 2 * max(sum(home(source, 2) == number for source in SOURCES) for number in range(2))
    with_state(site, max_sources=room).stop()
    grow(site, 8)
    site.produce(map(message, MIDDLE + LATE))
    worker = site.worker(**QUICK, max_sources=room)
    assert worker.has_read(len(FEED) - THIRD).accepted == len(FEED) - THIRD
    assert_whole(site, worker)


def test_a_partition_that_waits_for_an_added_one_asks_it_for_marks():
    """Its own mark may not have moved since it last sent one, and it cannot move while it waits."""
    names, now = TopicNames.of(KafkaSettings()), START * SECOND
    position = Position(names.input, Offsets(0, 0), UpstreamMarks(0, [now, now], now, now + SECOND))
    position.fit(Topics(names, {names.input: 3}), None, 0, now)
    assert position.progress.slowest() == 0
    assert position.progress.take_mark() == now


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
@pytest.mark.parametrize("recreated", [True, False], ids=["recreated", "deleted"])
def test_a_lost_state_topic_is_written_again_from_memory(site, monkeypatch, caplog, recreated, busy):
    monkeypatch.setattr("stream_app.kafka.topic_watch.MISSING_SECONDS", 60 if recreated else 3)
    worker, half = with_state(site), THIRD // 2
    delete_state(site)
    if busy:
        site.produce(map(message, MIDDLE[:half]))
    if recreated:
        site.create("state", 1, COMPACT)
    if busy:
        site.produce(map(message, MIDDLE[half:]))
    worker.until(lambda: caplog.text.count("is written again from memory") == 2, "the loss to be noticed")
    worker.until(lambda: {record.partition for record in site.raw("state")} == {0, 1}, "the state")
    read = worker.has_read(THIRD + THIRD * busy).read
    worker.stop()
    assert worker.failure is None

    site.produce(map(message, FEED[read:]))
    worker = site.worker(**QUICK)
    assert worker.has_read(len(FEED) - read).accepted == len(FEED) - read
    assert_whole(site, worker)


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
def test_a_worker_that_is_stopped_just_after_the_deletion_stores_its_state_first(site, busy):
    worker = with_state(site)
    delete_state(site)
    site.produce(map(message, MIDDLE if busy else []))
    worker.stop()
    read = worker.monitor.counts.read
    site.produce(map(message, LATE if busy else MIDDLE + LATE))
    worker = site.worker(**QUICK)
    assert worker.has_read(len(FEED) - read).accepted == len(FEED) - read
    assert_whole(site, worker)


def test_two_workers_both_store_their_state_again_after_partitions_were_added(site, monkeypatch):
    monkeypatch.setattr("stream_app.kafka.topic_watch.MISSING_SECONDS", 1)
    workers = [with_state(site), site.worker(**QUICK)]
    grow(site, 4)
    wait_for(lambda: [len(each.monitor.partitions) for each in workers] == [2, 2], "an even share")
    delete_state(site)
    site.produce(map(message, MIDDLE))
    wait_for(lambda: sum(each.monitor.counts.read for each in workers) == 2 * THIRD, "the events to be read")
    for each in workers:
        each.stop()
        assert each.failure is None
    assert_carries_on(site)


def test_a_worker_that_may_not_add_partitions_ends_with_advice_and_loses_nothing(tmp_path):
    require_java()
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
    }
    topic, literal, allow, read, write, alter, describe_configs = 2, 3, 3, 3, 4, 7, 10
    with local_kafka(tmp_path, properties) as kafka, Site(kafka.address, tmp_path) as site:

        def grant(*operations):
            for operation in operations:
                acl = CreateAclsRequest(topic, f"{site.name}.state", literal, "User:*", "*", operation, allow)
                site.admin(lambda client, acl=acl: client._send_request(acl))
            time.sleep(0.3)

        with_state(site).stop()
        grant(read, write, describe_configs)
        worker = site.worker(**QUICK).ready()
        grow(site, 3)
        assert "allow this client the operation Alter" in str(worker.failed())
        grant(alter)
        site.produce(map(message, MIDDLE + LATE))
        assert_whole(site, site.worker(**QUICK))


def test_a_deployment_moves_to_another_input_topic(site):
    with_state(site).stop()
    site.create("narrow", 1)
    narrow = site.worker(**QUICK, input_topic=f"{site.name}.narrow", previous_input_topic=site.input)
    assert isinstance(narrow.failed(), BadInput)
    assert "has fewer partitions than the 2" in str(narrow.failure)

    site.create("moved", 3)
    moved = QUICK | {"input_topic": f"{site.name}.moved"}
    site.produce(map(message, MIDDLE), moved["input_topic"])
    unconfirmed = site.worker(**moved)
    assert isinstance(unconfirmed.failed(), BadInput)
    assert f"set previous_input_topic to {site.input}" in str(unconfirmed.failure)

    worker = site.worker(**moved, previous_input_topic=site.input)
    assert worker.has_read(THIRD).accepted == THIRD
    worker.stop()
    site.produce(map(message, LATE), moved["input_topic"])
    worker = site.worker(**moved)
    assert worker.has_read(len(LATE)).accepted == len(LATE)
    assert_whole(site, worker)


def test_send_and_serve_fit_the_requests_of_event_hubs(tmp_path):
    """The file and the dead letters are each several megabytes, spread over many partitions."""
    require_java()
    events = in_order(*(chain(f"{n:03}{'x' * 100}", START, START + 600) for n in range(200)))
    properties = {"socket.request.max.bytes": 1_046_528}
    with local_kafka(tmp_path, properties) as kafka, Site(kafka.address, tmp_path) as site:
        expected = replay(site, events, **SMALL)
        sent = pfse("send", site.folder / "replayed.jsonl", *flags(site.settings))
        assert sent.exit_code == 0, sent.stderr
        grow(site, 8)
        site.produce(
            ({"value": b"{" + b"x" * 5000, "partition": n % 8} for n in range(4000)), max_batch_size=50_000
        )
        worker = site.worker(**QUICK)
        assert worker.has_read(len(events) + 4000).accepted == len(events)
        assert_publishes(site, worker, expected, {each["source"]: START + 540 for each in events})
        assert len(site.records("dead-letter")) == 4000
    assert "InvalidReceiveException" not in (tmp_path / "kafka.log").read_text()


def test_the_clients_times_suit_event_hubs(broker):
    settings = KafkaSettings(broker=broker)

    async def clients():
        options, member = client_options(settings), GroupMember(settings, "events", asyncio.Event())
        await member.leave()
        async with open_client(options) as client, open_producer(options) as producer:
            return client, producer.client, member._consumer._client

    for client in asyncio.run(clients()):
        assert client._request_timeout_ms > 20_000
        assert max(client._connections_max_idle_ms, client._metadata_max_age_ms) < 240_000
