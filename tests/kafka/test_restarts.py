"""Restarts are quiet, history pages nobody, and one source's flood holds up no other."""

import asyncio
import random
import time
from contextlib import asynccontextmanager, suppress

from stream_app.engine.result import SourceView, StepResult
from stream_app.kafka.task.backlog import PERIOD, BacklogDetector
from stream_app.model.records import WindowMined
from stream_app.settings import Settings
from stream_app.telemetry.monitor import Monitor
from tests.support.kafka_feed import SMALL, START, assert_publishes, chain, event, in_order, message, replay

SECOND = 10**9
DAY = 86_400


def paging(worker):
    return b"pfse_incident_firing{" in worker.monitor.exposition()


def with_fault(start, fault, stop, source="pump"):
    """A routine all along, and a new chain from `fault[0]` to `fault[1]`."""
    return in_order(chain(source, start, stop, period=20), chain(source, fault[0] + 5, fault[1], "XYZ"))


def test_a_restart_repeats_nothing_and_keeps_paging(site):
    now = int(time.time()) // 60 * 60
    events = with_fault(now - 1200, (now - 600, now), now)
    first, cut = site.worker(partitions=1, **SMALL).ready(), len(events) - 30
    site.produce(map(message, events[:cut]))
    first.has_read(cut)
    first.until(lambda: paging(first), "the incident to be listed")
    first.stop()

    second = site.worker(**SMALL)
    second.until(lambda: paging(second), "the incident to be listed again")
    site.produce(map(message, events[cut:]))
    assert second.has_read(30).accepted == 30
    assert_publishes(site, second, replay(site, events, **SMALL), {"pump": now - 60})
    assert [record["kind"] for record in site.records("alerts")].count("alert.firing") == 1


def test_a_partition_is_handed_over_even_if_the_client_swallows_the_cancellation(memory, monkeypatch):
    """aiokafka does, about once in 150 times, while a producer starts."""
    take_over, starting = memory.kafka.take_over, []

    @asynccontextmanager
    async def start_slowly(place):
        if place.partition == 1 and not starting:
            starting.append(place)
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
        async with take_over(place) as writer:
            yield writer

    monkeypatch.setattr(memory.kafka, "take_over", start_slowly)
    first = memory.worker(partitions=2, **SMALL)
    first.until(lambda: starting, "the second partition to be started")
    second = memory.worker(partitions=2, **SMALL).ready()
    first.ready()
    assert (set(first.monitor.partitions), set(second.monitor.partitions)) == ({0}, {1})


def test_a_new_threshold_applies_from_the_next_window(site):
    first = site.worker(partitions=1, **SMALL | {"min_count": 100}).ready()
    site.produce(map(message, chain("pump", START, START + 600)))
    first.has_read(120)
    first.stop()
    assert site.records("episodes") == []
    last_end = site.records("metrics")[-1]["window_end"]

    second = site.worker(**SMALL)
    site.produce(map(message, chain("pump", START + 600, START + 800)))
    second.has_read(40)
    following = min(r["window_end"] for r in site.records("metrics") if r["window_end"] > last_end)
    assert [r["window_end"] for r in site.records("episodes") if r["episode"] == ["A", "B"]] == [following]


def test_a_days_backlog_publishes_its_incident_but_pages_nobody(site, monkeypatch):
    """It is sent just now, in pieces that the worker keeps up with. The metrics are read after every step."""
    progress, seen = Monitor.progress, []

    def scrape(monitor, *arguments):
        progress(monitor, *arguments)
        text = monitor.exposition()
        seen.append((b"pfse_incidents 1" in text, b"pfse_incident_firing{" in text))

    monkeypatch.setattr(Monitor, "progress", scrape)
    settings = SMALL | {"window": "20m", "every": "5m"}
    worker = site.worker(partitions=1, **settings).ready()
    start = int(time.time()) - DAY
    events = with_fault(start, (start + DAY // 3, start + DAY // 2), start + DAY)
    for first in range(0, len(events), 2000):
        site.produce(map(message, events[first : first + 2000]))
        worker.has_read(min(first + 2000, len(events)))
    kinds = [record["kind"] for record in site.records("alerts")]
    assert (kinds[0], kinds[-1]) == ("alert.firing", "alert.resolved")
    assert set(seen) == {(False, False), (True, False)}
    worker.until(lambda: worker.monitor.partitions[0].current, "the partition to be current")


def step_at(end, windows=1, incident=True):
    view = SourceView("pump", 0, None, end * SECOND, incidents=({},) * incident)
    counts = {"events": 1, "candidates": 1, "pruned": 1, "frequent": 0}
    mined = WindowMined(id="", source="pump", window_start="", window_end="", **counts)
    return StepResult([mined] * windows, views={"pump": view})


def test_what_counts_as_current():
    def is_current(step, unfinished):
        return BacklogDetector(Settings(), {}).is_current(step, unfinished, START * SECOND)

    assert is_current(step_at(START - 100), unfinished=True), "a few seconds behind"
    assert is_current(step_at(START - DAY), unfinished=False), "a device whose clock is a day slow"
    assert is_current(step_at(START, windows=120, incident=False), unfinished=False), "a gateway that flushes"
    assert not is_current(step_at(START - DAY), unfinished=True), "a backlog"
    backlog = BacklogDetector(Settings(), {})
    assert not backlog.is_current(step_at(START - DAY, windows=120), False, START * SECOND), "a bulk send"
    assert backlog.is_current(StepResult(), False, START * SECOND + PERIOD), "and after it"


def test_a_flood_is_flagged_and_its_neighbour_still_alerts_at_once(site):
    """Ten of the flood's windows are costly, and the neighbour's events come after them all."""
    site.create(partitions=1)
    dice = random.Random(0)
    flood = [
        event("flood", f"T{dice.randrange(30)}", START + 60 * minute + n / 100, probability=0.9)
        for minute in range(10)
        for n in range(500)
    ]
    calm = with_fault(START, (START + 400, START + 900), START + 900)
    site.produce(map(message, flood + chain("flood", START + 600, START + 700) + calm))
    worker = site.worker(window="20m", warm_up="5m", window_budget=50_000_000, threads=1)

    def flooded():
        return [record for record in site.records("metrics") if record["source"] == "flood"]

    worker.until(lambda: len(flooded()) >= 10, "the flood's windows")
    mined = site.records("metrics")
    assert {record["source"] for record in mined if "complete_to_length" in record} == {"flood"}
    assert b"pfse_windows_cut_total 0" not in worker.monitor.exposition()
    assert any(record["source"] == "pump" for record in site.records("alerts"))
    assert [record["source"] for record in mined].index("pump") < 5
