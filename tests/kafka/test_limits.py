"""No input makes a step or a commit large, and a partition's state of work shows in its metrics."""

import json
import re
import time
from pathlib import Path

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from stream_app.kafka.client.chunk import chunks, unpack
from stream_app.kafka.client.interface import Fetch, Interrupted, LogVersion, TopicPartition
from stream_app.kafka.task.arrival import LONG_TICK, TICK
from stream_app.kafka.task.processor import Processor
from stream_app.telemetry.monitor import Monitor
from tests.support.kafka_feed import SMALL, START, assert_publishes, chain, event, message, replay
from tests.support.memory_broker import MemoryReader

GIB = 2**30


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="caps and reads memory as Linux does")
def test_millions_of_bad_items_take_less_than_a_gibibyte(site):
    import resource

    site.create(partitions=1)
    value = b'[{"unit":"g"}' + b",0" * 99_999 + b"]"
    site.produce([{"value": value}] * 20, compression_type="zstd", max_batch_size=2**23, linger_ms=50)
    site.produce([{"value": b"?"}] * 60_000 + [message(event("pump", "A", START))], compression_type="gzip")
    worker = site.serve(**SMALL)
    resource.prlimit(worker.popen.pid, resource.RLIMIT_DATA, (GIB, GIB))
    worker.until(lambda: worker.metric("pfse_events_accepted_total"), "the good event at the end")
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{worker.popen.pid}/status").read_text())
    assert int(peak[1]) * 1024 < GIB
    assert worker.metric("pfse_events_rejected_total") == 2_060_000
    of_arrays = [raw.value for raw in site.raw("dead-letter") if b'"?"' not in raw.value]
    assert len(of_arrays) <= 40
    assert sum(json.loads(letter).get("count", 1) for letter in of_arrays) == 2_000_000
    assert max(map(len, of_arrays)) <= 2 * len(value)


def test_the_refused_events_of_a_record_are_one_dead_letter(memory):
    worker = memory.worker(partitions=1, max_window_types=2, **SMALL)
    memory.produce(map(message, chain("pump", START, START + 10)))
    worker.has_read(2)
    whole = json.dumps([event("pump", f"T{n}", START + 10) for n in range(300)]).encode()
    mixed = json.dumps([event("pump", type_, START + 11) for type_ in "AXYBB"]).encode()
    memory.produce([{"key": b"pump", "value": value} for value in (whole, mixed)])
    assert worker.has_read(307).rejected == {"too_many_types": 302}
    first, second = memory.records("dead-letter")
    assert (first["count"], first["source"], first["original"].encode()) == (300, "pump", whole)
    assert (second["count"], second["origin"]["item"]) == (2, 1)
    assert [each["type"] for each in json.loads(second["original"])] == ["X", "Y"]


def test_lag_counts_a_backlog_that_is_read_but_not_mined(memory, monkeypatch):
    progress, seen = Monitor.progress, []

    def note(monitor, partition, lag, current):
        progress(monitor, partition, lag, current)
        seen.append(lag)

    monkeypatch.setattr(Monitor, "progress", note)
    monkeypatch.setattr("stream_app.engine.source._WINDOWS_A_TURN", 100)
    memory.create(partitions=1)
    events = chain("pump", START, START + 60_000, period=30)
    memory.produce([{"key": b"pump", "value": json.dumps(events).encode()}])
    worker = memory.worker(**SMALL)
    worker.until(lambda: seen and seen[-1] == 0, "the backlog to be mined")
    assert seen[0] > len(events) / 2
    assert seen == sorted(seen, reverse=True)


def test_evictions_are_counted(memory):
    worker = memory.worker(partitions=1, max_sources=2, window="1s", every="1s", lateness="0s", threads=1)
    memory.produce(message(event(source, "A", time.time())) for source in "ab")
    worker.has_read(2)

    def third_is_accepted():
        read = worker.monitor.counts.read
        memory.produce([message(event("c", "A", time.time()))])
        return worker.has_read(read + 1).accepted == 3

    worker.until(third_is_accepted, "one of the two to fall silent")
    worker.until(lambda: b"pfse_sources_evicted_total 1" in worker.monitor.exposition(), "the count")


def test_steps_and_commits_are_bounded_and_change_no_result(memory, monkeypatch):
    monkeypatch.setattr("stream_app.kafka.task.processor.MAX_RECORDS", 50)
    monkeypatch.setattr("stream_app.kafka.task.processor.COMMIT_BYTES", 1)
    monkeypatch.setattr("stream_app.kafka.task.decoding._CHUNK_BYTES", 500)
    events, letters = chain("pump", START, START + 1800), []
    memory.create(partitions=1)
    memory.produce({"value": json.dumps([*events[n : n + 9], {}]).encode()} for n in range(0, 360, 9))
    dead = TopicPartition(f"{memory.name}.dead-letter", 0)
    memory.kafka.on_commit = lambda messages: letters.append(len(messages.get(dead, ())))
    worker = memory.worker(**SMALL)
    assert worker.has_read(400).accepted == 360
    assert (sum(letters), max(letters)) == (40, 5)
    assert_publishes(memory, worker, replay(memory, events, **SMALL), {"pump": START + 1740})


def test_a_failed_commit_is_done_again_from_the_stored_state(memory):
    events, failed = chain("pump", START, START + 900), []

    def fail_once(messages):
        if not failed and any(place.topic.endswith(".episodes") for place in messages):
            failed.append(messages)
            raise Interrupted("as the test asks")

    memory.kafka.on_commit = fail_once
    worker = memory.worker(partitions=1, session_timeout="1s", **SMALL)
    memory.produce(map(message, events))
    assert_publishes(memory, worker, replay(memory, events, **SMALL), {"pump": START + 840})
    assert b"pfse_aborts_total 1" in worker.monitor.exposition()


def test_a_backlog_of_passing_sources_is_not_read_so_far_ahead_that_they_run_out_of_room(memory, monkeypatch):
    """Each sends one event and is idle long before its room is needed, provided that it has had its turn."""
    monkeypatch.setattr("stream_app.kafka.worker.step_items", lambda partitions: 200)
    monkeypatch.setattr("stream_app.engine.engine._RECORDS_A_STEP", 1)
    times = {f"visitor-{number}": START + 60 * number for number in range(3000)}
    memory.create(partitions=1)
    memory.produce(
        message(event(name, "A", time)) | {"timestamp_ms": 1000 * time} for name, time in times.items()
    )
    counts = memory.worker(partitions=1, max_sources=1000, **SMALL).has_read(len(times))
    assert (counts.accepted, +counts.rejected) == (len(times), {})


def test_a_commit_that_is_stuck_shows_as_blocked_until_it_ends(memory, monkeypatch):
    monkeypatch.setattr("stream_app.kafka.task.task.BLOCKED_SECONDS", 1.5)
    worker = memory.worker(partitions=1, **SMALL).ready()
    memory.kafka.offline.add(TopicPartition(f"{memory.name}.state", 0))
    memory.produce(map(message, chain("pump", START, START + 100)))
    worker.until(lambda: worker.monitor.blocked == {0} and not worker.monitor.ready, "the partition to block")
    memory.kafka.offline.clear()
    assert worker.ready().has_read(20).accepted == 20


@pytest.mark.parametrize(("seconds", "stalls"), [(0.6, False), (4, True)])
def test_steps_that_overlap_without_a_pause_are_no_stall_but_one_that_does_not_end_is(
    memory, monkeypatch, seconds, stalls
):
    step, seen, until = Processor.step, set(), []

    def slow(processor, own, forwarded):
        result = step(processor, own, forwarded)
        if until and time.monotonic() < until[0]:
            time.sleep(seconds)
            seen.add(worker.monitor.stalled)
            processor.behind = True
        return result

    monkeypatch.setattr(Processor, "step", slow)
    worker = memory.worker(partitions=3, stall_after="2s", **SMALL).ready()
    until.append(time.monotonic() + 4)
    worker.until(lambda: seen and time.monotonic() > until[0], "the slow steps")
    assert max(seen) == stalls


def fetch_of(values, codec):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, GIB)
    for offset, value in enumerate(values):
        builder.append(offset, 1, None, value, [])
    data, end = bytes(builder.build()), len(values)
    return Fetch(TopicPartition("t", 0), LogVersion(), None, 0, data, [], end, end, 0, 0, False)


@pytest.mark.parametrize("codec", range(5), ids=["none", "gzip", "snappy", "lz4", "zstd"])
def test_a_chunk_can_end_inside_a_batch(codec):
    values = [b"%04d" % number * 25 for number in range(100)]
    fetch = fetch_of(values, codec)
    assert (unpack(fetch).values, unpack(fetch).next_offset) == (values, 100)
    for chunk in (unpack(fetch, max_records=7), unpack(fetch, max_bytes=700)):
        assert (chunk.values, chunk.next_offset) == (values[:7], 7)
    parts = [(chunk.values, chunk.next_offset) for chunk in chunks(fetch, 40, GIB)]
    assert parts == [(values[:40], 40), (values[40:80], 80), (values[80:], 100)]


@pytest.mark.parametrize("codec", [1, 3, 4], ids=["gzip", "lz4", "zstd"])
def test_a_batch_that_decompresses_past_the_limit_is_reported_and_passed(codec, monkeypatch):
    monkeypatch.setattr("stream_app.kafka.client.chunk.MAX_BATCH_BYTES", 2**20)
    chunk = unpack(fetch_of([bytes(2**19)] * 3, codec))
    assert (chunk.values, chunk.next_offset) == ([], 3)
    assert [gap[:3] for gap in chunk.gaps] == [("unreadable", 0, 3)]


@pytest.fixture
def input_fetches(memory, monkeypatch):
    """The wait and the size that each fetch of the input asks for."""
    fetch, asked = MemoryReader.fetch, []

    async def note(reader, offset, wait):
        if reader._place.topic == memory.input:
            asked.append((wait, reader.fetch_bytes))
        return await fetch(reader, offset, wait)

    monkeypatch.setattr(MemoryReader, "fetch", note)
    return asked


def test_a_partition_waits_longer_for_input_unless_a_window_is_about_to_be_due(memory, input_fetches):
    worker = memory.worker(partitions=1, window="10s", every="1s", lateness="0s").ready()
    worker.until(lambda: input_fetches[-1][0] == LONG_TICK, "the longer wait")
    input_fetches.clear()
    memory.produce(message(event("pump", "A", time.time() + second)) for second in range(3))
    worker.until(lambda: TICK in dict(input_fetches), "the shorter wait")


def test_fetches_grow_with_the_number_of_sources(memory, input_fetches):
    worker = memory.worker(partitions=1, **SMALL).ready()
    memory.produce(message(event(f"pump-{number}", "A", START)) for number in range(2000))
    worker.has_read(2000)
    worker.until(lambda: input_fetches[-1][1] > 2 * input_fetches[0][1], "larger fetches")


def test_the_longer_wait_is_no_outage_so_silence_still_closes_a_short_window(memory):
    worker = memory.worker(partitions=1, window="1s", every="1s", lateness="6s").ready()
    memory.produce([message(event("pump", "A", time.time()))])
    worker.until(lambda: memory.records("metrics"), "the window")
