"""Bad records are counted and dead-lettered with their origin, and the stream goes on."""

import base64
import json
import logging
import random
from collections import Counter

from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from stream_app.kafka.logs import BURST, PERIOD, RateLimit
from tests.support.kafka_feed import SMALL, START, chain, event, message


def good(**changed):
    return json.dumps(event("pump", "A", START) | changed).encode()


BAD = {
    good()[:-9]: "malformed",
    b'{"source": "\xff\xfe", "type": "A", "time": 1, "probability": 1}': "malformed",
    b"[]": "empty",
    None: "empty",
    good(probability=float("nan")): "bad_probability",
    good(probability=True): "bad_probability",
    good(probability=-1): "bad_probability",
    b'{"source": "pump", "time": 1, "probability": 1}': "bad_type",
    b"[" * 100_000: "too_large",
}


def original(letter):
    return (
        letter["original"].encode() if "original" in letter else base64.b64decode(letter["original_base64"])
    )


def test_each_kind_of_bad_record(site):
    worker = site.worker(partitions=1, **SMALL).ready()
    array = b"[%s, %s, %s]" % (good(time=START + 1), good(probability=87), good(time=START + 2))
    site.produce({"key": b"pump", "value": value} for value in [*BAD, array, good(time=START + 3)])
    tally = worker.has_read(len(BAD) + 4)
    assert (tally.accepted, tally.rejected) == (3, Counter([*BAD.values(), "bad_probability"]))

    *letters, of_array = site.records("dead-letter")
    assert [(letter["origin"], letter["reason"], original(letter)) for letter in letters] == [
        ({"topic": site.input, "partition": 0, "offset": offset, "item": 0}, reason, value[: 64 * 1024])
        for offset, (value, reason) in enumerate(BAD.items())
        if reason != "empty"
    ]
    assert (of_array["origin"]["item"], original(of_array)) == (1, good(probability=87))
    assert "probability_scale" in of_array["detail"]


def test_bad_records_at_the_size_limit_do_not_wedge_the_dead_letters(site):
    """Control bytes grow sixfold as JSON, and random ones do not compress."""
    worker = site.worker(partitions=1, **SMALL).ready()
    size = 2**20 - 100
    values = [b"\x01" * size, random.Random(0).randbytes(size)] * 4
    site.produce([{"value": value} for value in [*values, good()]])
    assert worker.has_read(9).accepted == 1
    assert [letter["original_length"] for letter in site.records("dead-letter")] == [size] * 8


def test_a_refused_event_keeps_its_bytes_and_a_repeat_is_merged(site):
    worker = site.worker(partitions=1, max_window_types=2, **SMALL).ready()
    events = chain("pump", START, START + 900)
    refused = good(type="C", time=START + 899, note="from the attic")
    site.produce([*map(message, events), message(events[-1]), {"key": b"pump", "value": refused}])
    tally = worker.has_read(182)
    assert (tally.accepted, tally.merged, tally.rejected) == (180, 1, {"too_many_types": 1})
    (letter,) = site.records("dead-letter")
    assert (letter["origin"]["offset"], original(letter)) == (181, refused)


def test_a_flood_of_bad_records_is_all_dead_lettered_but_hardly_logged(site, caplog):
    site.create(partitions=1)
    site.produce([{"value": b"%d?" % number} for number in range(5000)])
    assert site.worker().has_read(5000).rejected == {"malformed": 5000}
    assert [letter["origin"]["offset"] for letter in site.records("dead-letter")] == list(range(5000))
    assert caplog.text.count("Dead-lettered") == 1


def test_a_header_name_that_is_not_utf8_is_reported_and_passed(site, monkeypatch):
    class Name(str):
        def encode(self, *_):
            return b"\xff\xfe"

    worker = site.worker(partitions=1).ready()
    for module in ("producer", "message_accumulator"):
        monkeypatch.setattr(
            f"aiokafka.producer.{module}.DefaultRecordBatchBuilder", _DefaultRecordBatchBuilderPy
        )
    site.produce([{"value": good(), "headers": [(Name("x"), b"")]}])
    monkeypatch.undo()
    site.produce([{"value": good(time=START + 1)}])
    assert worker.has_read(1).accepted == 1
    (letter,) = site.records("dead-letter")
    assert (letter["reason"], letter["origin"]["offset"], worker.monitor.lost) == ("unreadable", 0, 1)


def test_the_log_is_rate_limited_and_says_what_it_left_out():
    now = [0.0]
    limit = RateLimit(lambda: now[0])

    def line(number=1):
        record = logging.LogRecord("x", logging.WARNING, "x.py", number, "bad %s", ("thing",), None)
        return record.getMessage() if limit.filter(record) else None

    assert [line() for _ in range(1000)] == ["bad thing"] * BURST + [None] * (1000 - BURST)
    assert line(number=2) == "bad thing"
    now[0] += PERIOD
    assert [line(), line()] == ["bad thing (990 lines like this were left out)", "bad thing"]
