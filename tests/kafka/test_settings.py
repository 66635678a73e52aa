"""Settings that change what is read or mined mean in `serve` what they mean in `replay`."""

import json

import pytest

from tests.support.kafka_feed import SMALL, START, assert_publishes, chain, message, replay

FEED = [each | {"probability": 0.9} for each in chain("pump", START, START + 900)]
ENDS = {"pump": START + 840}


@pytest.mark.parametrize(
    ("method", "frequency"),
    [("paper-exact", "distinct"), ("paper-approximate", "non-overlapped"), ("paper-optimized", "distinct")],
)
def test_the_papers_methods(memory, method, frequency):
    settings = SMALL | {"method": method, "frequency": frequency}
    expected = replay(memory, FEED, **settings)
    worker = memory.worker(**settings).ready()
    memory.produce(map(message, FEED))
    assert_publishes(memory, worker, expected, ENDS)
    assert [r["method"] for r in memory.records("episodes") if r["episode"] == ["A", "B"]] == [method]


def test_the_distinct_count_of_mapped_fields_with_the_source_and_time_from_the_record(site):
    mapping = {"type_field": "seen.label", "probability_field": "seen.percent", "probability_scale": 100}
    # A A B B comes 30 times in a window, so only the distinct count of A → B reaches 40.
    feed = [each | {"probability": 0.9} for each in chain("pump", START, START + 900, "AABB")]
    settings = SMALL | {"frequency": "distinct", "min_count": 40}
    expected = replay(site, feed, **settings)
    site.create()
    worker = site.worker(**settings, **mapping, source_from_key=True, time_from_record=True).ready()
    site.produce(
        {
            "key": b"pump",
            "value": json.dumps({"seen": {"label": each["type"], "percent": 90}}).encode(),
            "timestamp_ms": each["time"] * 1000,
        }
        for each in feed
    )
    assert worker.has_read(len(feed)).accepted == len(feed)
    assert_publishes(site, worker, expected, ENDS)
    (pair,) = [record for record in site.records("episodes") if record["episode"] == ["A", "B"]]
    assert pair["expected_count"] > 40
