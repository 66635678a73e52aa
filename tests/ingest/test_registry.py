"""Records in Confluent's wire format."""

import json
from urllib.parse import quote

import pytest

from stream_app.ingest.decoders import Decoder
from stream_app.ingest.decoders.formats import RegistryDown, SchemaRegistry
from stream_app.settings import Settings
from tests.support.cli import pfse
from tests.support.ingest import EIGHT, rows
from tests.support.kafka_feed import SMALL, START, assert_publishes, chain, replay
from tests.support.registry import PASSWORD, USER, Registry

EVENT = {"source": "pump", "type": "A", "time": EIGHT // 10**9, "probability": 0.0}
FEED = [each | {"probability": 0.9} for each in chain("pump", START, START + 900)]


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


def decoder(**options):
    settings = Settings(default_probability=1, **options)
    return Decoder(settings, SchemaRegistry.of(settings))


def test_each_format_is_read_beside_plain_json_and_a_zero_is_not_missing(registry):
    values = [write(EVENT) for write in registry.serializers().values()] + [json.dumps(EVENT).encode()]
    reader = decoder(**registry.settings)
    assert rows(reader.decode(values).batch) == [("pump", "A", EIGHT, 0)] * 4
    registry.failure = 503
    assert len(reader.decode(values).batch) == 4
    registry.failure = None
    assert set(decoder(**registry.settings, jq='.source = "fan"').decode(values).batch.sources) == {"fan"}


@pytest.mark.parametrize("options", [{}, {"jq": "."}])
def test_without_a_registry_the_dead_letter_says_what_the_record_looks_like(registry, options):
    values = [write(EVENT) for write in registry.serializers().values()]
    bad = decoder(**options).decode(values).bad
    assert [each.original for each in bad] == values
    assert all(
        "Confluent's wire format" in each.detail and "set schema_registry" in each.detail for each in bad
    )


def test_a_record_that_is_at_fault_is_a_dead_letter(registry):
    cut = [write(EVENT)[:-4] for write in registry.serializers().values()]
    asked, unknown = registry.requests, b"\0\0\0\0\x63data"
    bad = decoder(**registry.settings).decode([*cut, *[unknown] * 50]).bad
    assert [each.original for each in bad[:4]] == [*cut, unknown]
    assert ["does not fit schema" in bad[0].detail, "does not fit schema" in bad[1].detail] == [True, True]
    assert ("not valid JSON" in bad[2].detail, bad[3].detail) == (
        True,
        "the schema registry has no schema 99",
    )
    assert registry.requests - asked < 10


@pytest.mark.parametrize("fault", [404, 401, 429, 500, "closed"])
def test_a_registry_that_is_at_fault_rejects_nothing_and_its_password_stays_secret(registry, fault):
    value = registry.serializers()["avro"](EVENT)
    url = registry.url.replace("//", f"//{USER}:{quote(PASSWORD, safe='')}@")
    assert len(decoder(schema_registry=url).decode([value]).batch) == 1
    registry.failure = fault
    if fault == "closed":
        registry.__exit__()
    with pytest.raises(RegistryDown, match=registry.url) as raised:
        decoder(schema_registry=url).decode([value])
    assert (
        "s3cret" not in f"{raised.value} {Settings(schema_registry=url)!r} {Settings(**registry.settings)!r}"
    )


def test_the_password_has_no_flag():
    text = pfse("serve", "--help").stdout
    assert ("--schema-registry-password-file" in text, "--schema-registry-password " in text) == (True, False)


def test_all_three_go_through_serve_and_wait_for_a_registry_that_is_down(site, registry, caplog):
    writers = list(registry.serializers().values())
    messages = [{"key": b"pump", "value": writers[3 * at // len(FEED)](each)} for at, each in enumerate(FEED)]
    site.create()
    worker = site.worker(**SMALL, **registry.settings).ready()
    site.produce(messages[:3])
    worker.has_read(3)
    registry.failure = 503
    site.produce(messages[3:])
    worker.until(lambda: worker.monitor.blocked, "the pause")
    assert "is paused" in caplog.text
    assert sum(site.offsets().values()) < len(FEED)
    registry.failure = None
    assert worker.has_read(len(FEED)).accepted == len(FEED)
    assert_publishes(site, worker, replay(site, FEED, **SMALL), {"pump": START + 840})
    assert not site.records("dead-letter")


def test_a_worker_remembers_sources_over_a_restart_and_reports_a_misspelt_field(memory, caplog):
    first = memory.worker(**SMALL).ready()
    memory.produce({"value": json.dumps(each).encode()} for each in FEED[:4])
    first.has_read(4)
    first.stop()
    worker = memory.worker(**SMALL, id_field="uid").ready()
    memory.produce([{"value": b'{"type":"A","time":%d,"probability":1}' % START}] * 10)
    assert worker.has_read(10).rejected == {"bad_source": 10}
    assert "no event has a field 'uid'" in caplog.text
