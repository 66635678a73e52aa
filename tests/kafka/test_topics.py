"""Topics are created to fit. What does not fit, or no longer does, stops the service with advice."""

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_app.engine.state.format import HEAD, VERSION
from stream_app.errors import BadInput, Failure
from stream_app.kafka import topics
from tests.support.kafka_feed import SMALL, START, chain, message
from tests.support.kafka_site import wait_for


def config_of(site, suffix):
    resource = ConfigResource(ConfigResourceType.TOPIC, f"{site.name}.{suffix}")
    (response,) = site.admin(lambda client: client.describe_configs([resource]))
    return {key: value for key, value, *_ in response.resources[0][4]}


def assert_refuses(worker, text, kind=BadInput):
    assert isinstance(worker.failed(), kind)
    assert text in str(worker.failure)


def with_state(site):
    site.create(partitions=1)
    site.produce(map(message, chain("pump", START, START + 200)))
    worker = site.worker(**SMALL)
    worker.has_read(40)
    worker.stop()


def test_missing_topics_follow_the_input_topic(site):
    site.create(partitions=3)
    site.worker(partitions=7).ready()
    suffixes = ["state", "forward", "episodes", "alerts", "problems", "metrics", "plans", "dead-letter"]
    described = site.admin(lambda client: client.describe_topics([f"{site.name}.{s}" for s in suffixes]))
    assert [len(topic["partitions"]) for topic in described] == [3] * len(suffixes)
    assert {config_of(site, name)["cleanup.policy"] for name in ("status", "accepted")} == {"compact"}
    assert config_of(site, "state")["cleanup.policy"] == "compact"
    assert config_of(site, "forward")["retention.ms"] == "-1"


def test_a_new_input_topic_has_the_brokers_time(site):
    site.worker(partitions=2).ready()
    assert config_of(site, "events")["message.timestamp.type"] == "LogAppendTime"


@pytest.mark.parametrize(
    ("suffix", "partitions", "config", "text"),
    [
        ("state", 4, {"cleanup.policy": "delete"}, "has cleanup.policy=delete, which would lose records"),
        ("state", 4, {"cleanup.policy": "compact,delete"}, "Set it to compact"),
        ("alerts", 1, {"cleanup.policy": "compact"}, "Set it to delete"),
        ("forward", 4, {"retention.ms": "1000"}, "has retention.ms=1000, so its records could be deleted"),
        ("forward", 4, {"retention.bytes": "1048576"}, "has retention.bytes=1048576"),
        ("dead-letter", 4, {"max.message.bytes": "9000"}, "has max.message.bytes=9000"),
    ],
)
def test_a_topic_that_does_not_fit_is_refused(site, suffix, partitions, config, text):
    site.create(suffix, partitions, config)
    assert_refuses(site.worker(), text)


def test_more_copies_than_brokers_are_refused(site):
    assert_refuses(site.worker(replication_factor=3), "replication factor of 3 cannot be reached", Failure)


def test_the_service_will_not_read_its_own_output(site):
    assert_refuses(
        site.worker(input_topic=f"{site.name}.alerts"), "one of the topics that the service writes"
    )


def test_the_state_of_another_input_is_refused_and_left_intact(site):
    with_state(site)
    site.create("other", 1)
    assert_refuses(site.worker(**SMALL, input_topic=f"{site.name}.other"), f"is of topic {site.input}, not")
    assert site.worker(**SMALL).ready().monitor.partitions[0].buffered == 40


def test_a_longer_window_keeps_the_state(site):
    with_state(site)
    assert site.worker(**SMALL | {"window": "1h"}).ready().monitor.partitions[0].buffered == 40


def test_state_and_forward_topics_get_at_least_the_partitions_of_the_input(site):
    site.create("state", 2, {"cleanup.policy": "compact"})
    site.create("forward", 5)
    worker = site.worker()
    worker.until(lambda: len(worker.monitor.partitions) == 4, "all partitions to be served")
    names = [f"{site.name}.state", f"{site.name}.forward"]
    described = site.admin(lambda client: client.describe_topics(names))
    assert {each["topic"]: len(each["partitions"]) for each in described} == {names[0]: 4, names[1]: 5}


def test_state_from_a_newer_release_is_refused(site):
    with_state(site)
    head = [record.value for record in site.raw("state") if record.key == HEAD][-1]
    site.produce([{"key": HEAD, "value": (VERSION + 1).to_bytes(2) + head[2:]}], f"{site.name}.state")
    assert_refuses(site.worker(**SMALL), "newer release")


def recreate(site, suffix):
    topic = f"{site.name}.{suffix}"
    site.admin(lambda client: client.delete_topics([topic]))
    wait_for(lambda: topic not in site.admin(lambda client: client.list_topics()), "the deletion")
    site.create(suffix, 1)


@pytest.mark.parametrize(("running", "events"), [(False, 20), (False, 60), (True, 60)])
def test_a_recreated_input_topic_is_reported_once_and_read_whole(site, running, events):
    """The old topic had 40 records, so the stored offset may or may not exist in the new one."""
    with_state(site)
    worker = site.worker(**SMALL).ready() if running else None
    recreate(site, "events")
    site.produce(map(message, chain("pump", START + 200, START + 200 + 5 * events)))
    worker = worker or site.worker(**SMALL)
    assert worker.has_read(events).accepted == events
    assert b'pfse_log_resets_total{reason="recreated"} 1' in worker.monitor.exposition()
    worker.stop()
    site.produce(map(message, chain("pump", START + 600, START + 610)))
    site.worker(**SMALL).has_read(2)
    (letter,) = site.records("dead-letter")
    assert (letter["reason"], letter["origin"]["offset"]) == ("recreated", 40)


def test_a_recreated_forward_topic_is_reported_and_stops_nothing(site):
    with_state(site)
    recreate(site, "forward")
    site.produce(map(message, chain("pump", START + 200, START + 210)))
    site.worker(**SMALL).has_read(2)
    (letter,) = site.records("dead-letter")
    assert (letter["reason"], letter["origin"]["topic"]) == ("recreated", f"{site.name}.forward")


def test_tuning_that_the_broker_refuses_is_left_out(site, monkeypatch, caplog):
    """This broker has no policy, so it is offered values that no broker takes."""
    caplog.set_level("INFO", "stream_app")
    monkeypatch.setitem(topics._STATE.tuning, "segment.bytes", "1")
    monkeypatch.setitem(topics._STATE.tuning, "min.cleanable.dirty.ratio", "7")
    site.worker(partitions=1).ready()
    config = config_of(site, "state")
    assert (config["cleanup.policy"], config["segment.ms"]) == ("compact", "600000")
    assert f"{site.name}.state does without segment.bytes=1, min.cleanable.dirty.ratio=7," in caplog.text


def test_input_that_expired_unread_is_reported_once_and_the_rest_is_read(site, caplog):
    with_state(site)
    site.produce(map(message, chain("pump", START + 200, START + 400)))
    site.admin(lambda client: client.delete_records({TopicPartition(site.input, 0): RecordsToDelete(70)}))
    worker = site.worker(**SMALL)
    assert worker.has_read(10).accepted == 10
    assert worker.monitor.lost == 30
    assert "offsets 40 to 69 were deleted before they were read" in caplog.text
    worker.stop()
    assert site.worker(**SMALL).ready().monitor.lost == 0
    (letter,) = site.records("dead-letter")
    assert letter["reason"] == "expired"
    assert letter["origin"] == {"topic": site.input, "partition": 0, "offset": 40, "records": 30}
