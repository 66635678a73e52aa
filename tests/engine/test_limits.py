import gc
import random
import threading
import weakref
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from pfse.synthetic import plant
from stream_app.engine.engine import Engine
from stream_app.engine.miners import Miners
from stream_app.engine.source import Source
from stream_app.model.batch import Batch
from stream_app.settings import Settings
from tests.support.engine import (
    DAY,
    HOUR,
    Worker,
    as_json,
    assert_same_records,
    batch_of,
    chain,
    ns,
    of_kind,
    played,
    replayed,
)

NOW = 30 * DAY


@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_a_full_window_refuses_events_until_it_has_room_again(size):
    events = [("pump", "A", at, 1.0) for at in range(300)]
    worker = Worker(window=100, every=10, max_window_events=60)
    for first in range(0, len(events), size):
        worker.feed(events[first : first + size], at=NOW)
    assert (worker.counts.accepted, worker.counts.rejected) == (180, {"too_many_events": 120})
    assert max(record["events"] for record in of_kind(worker.finish(), "window.mined")) == 60


@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_a_window_with_all_its_types_refuses_new_ones_only(size):
    events = [event for at in range(300) for event in [("pump", "old", at, 1.0), ("pump", f"t{at}", at, 1.0)]]
    worker = Worker(window=100, every=10, max_window_types=21, max_length=1)
    for first in range(0, len(events), size):
        worker.feed(events[first : first + size], at=NOW)
    assert (worker.counts.accepted, worker.counts.rejected) == (360, {"too_many_types": 240})


@pytest.mark.parametrize("size", [2, 10**6])
def test_repeats_take_no_room_in_a_window(size):
    events = [("pump", "A", at, 1.0) for at in range(80) for _ in range(2)]
    worker = Worker(max_window_events=80)
    for first in range(0, len(events), size):
        worker.feed(events[first : first + size], at=NOW)
    worker.feed(events)
    assert (worker.counts.accepted, worker.counts.merged) == (80, 240)


@pytest.mark.parametrize("size", [2, 10**6])
def test_a_repeat_of_a_refused_event_is_refused_too(size):
    events = [("pump", "A", at, 1.0) for at in range(80) for _ in range(2)]
    worker = Worker(max_window_events=50)
    for first in range(0, len(events), size):
        worker.feed(events[first : first + size], at=NOW)
    assert (worker.counts.accepted, worker.counts.merged) == (50, 50)
    assert worker.counts.rejected == {"too_many_events": 60}


def test_types_that_come_and_go_are_not_kept():
    worker = Worker(window=60)
    for at in range(0, 3000, 10):
        worker.feed([("pump", f"t{at + i}", at + i, 1.0) for i in range(10)], at=NOW)
    assert not worker.counts.rejected
    assert len(worker.engine.sources["pump"].timelines.current.buffer.names) < 400


def test_at_the_source_limit_the_longest_idle_source_makes_room_and_busy_ones_stay():
    worker = Worker(max_sources=3)
    worker.live([("a", "X", 0, 1.0), ("b", "X", 600, 1.0), ("c", "X", 1200, 1.0)])
    (refusal,) = worker.feed([("d", "X", 1800, 1.0)], at=1800).rejections
    assert refusal.reason == "too_many_sources"
    assert "max_sources (3)" in refusal.detail
    worker.wait_until(HOUR + 900)
    worker.restart()
    step = worker.feed([("d", "X", HOUR + 900, 1.0)])
    assert step.views["a"] is None
    worker.restart()
    assert set(worker.engine.sources) == {"b", "c", "d"}


def test_a_silent_source_keeps_its_last_window_until_forget_after():
    worker = Worker()
    worker.live(chain(0, 600))
    worker.wait_until(7 * DAY)
    assert worker.engine.buffered == 60
    assert worker.wait_until(7 * DAY + 700).views == {"pump": None}
    worker.restart()
    assert (worker.engine.views(), worker.engine.buffered) == ({}, 0)


def test_an_event_after_a_gap_longer_than_forget_after_is_mined():
    events = [("pump", "A", day * DAY, 1.0) for day in (0, 10, 20, 30)]
    worker = Worker()
    worker.feed(events, at=40 * DAY)
    for second in range(0, 120, 5):
        worker.wait_until(40 * DAY + second)
    assert_same_records(worker.records, replayed(events))


def flood(at):
    pick = random.Random(1)
    return [("flood", f"t{pick.randrange(30)}", at + i / 500, pick.uniform(0.05, 1)) for i in range(5000)]


def test_a_flood_is_flagged_and_takes_one_window_a_step_while_others_are_mined_in_full():
    calm = chain(0, HOUR, period=60, types="ABC")
    events = sorted(calm + flood(100) + chain(0, HOUR, source="flood"), key=lambda event: event[2])
    engine = Engine(Settings(warm_up=0))
    step = engine.step(batch_of(events), np.full(len(events), ns(NOW)), ns(NOW))
    mined = of_kind(step.records, "window.mined", source="flood")
    assert ["complete_to_length" in record for record in mined] == [False, True]
    assert step.behind
    assert step.views["flood"].over_budget
    calm_records = [record for record in as_json(step.records) if record["source"] == "pump"]
    assert of_kind(calm_records, "alert.firing")
    assert_same_records(calm_records, replayed(calm, warm_up=0)[: len(calm_records)])
    assert len(of_kind(calm_records, "window.mined")) == 58
    following = engine.step(Batch.empty(), np.empty(0, np.int64), ns(NOW))
    assert len(of_kind(following.records, "window.mined")) == 1


def test_a_search_that_ran_out_of_budget_fades_nothing_that_it_did_not_examine():
    worker = Worker(window=300, keep_for=0)
    worker.feed(chain(0, 400, source="flood", types="ABCDE"), at=NOW)
    assert of_kind(worker.records, "episode.emerged", episode=list("ABCDE"))
    worker.restart(window_budget=5_000_000)
    worker.feed(flood(400) + [("flood", "Z", at, 1.0) for at in range(420, 900, 5)])
    cut = [record for record in of_kind(worker.records, "window.mined") if "complete_to_length" in record]
    (faded,) = of_kind(worker.records, "episode.faded", episode=list("ABCDE"))
    (single,) = of_kind(worker.records, "episode.faded", episode=["A"])
    assert single["window_end"] <= cut[-1]["window_end"] < faded["window_end"]


def test_an_engine_that_is_dropped_frees_its_memory_without_the_garbage_collector():
    engine = Engine(Settings())
    played(engine, Batch.of(plant.generate(1, sources=1, hours=1)).take(slice(900)))
    watcher = weakref.ref(engine)
    gc.disable()
    try:
        del engine
        assert watcher() is None
    finally:
        gc.enable()


def test_small_sources_of_all_engines_share_one_thread(monkeypatch):
    threads, mine = defaultdict(set), Source.mine

    def note(source, now, resumed):
        threads[source.name].add(threading.current_thread().name)
        return mine(source, now, resumed)

    monkeypatch.setattr(Source, "mine", note)
    large = Batch.of(plant.generate(1, sources=1, hours=1)).take(slice(900))
    small = [replace(large.take(slice(0, 900, 30)), sources=[f"small-{n}"]) for n in range(4)]
    with Miners(4) as miners, ThreadPoolExecutor(5) as partitions:
        list(partitions.map(lambda batch: played(Engine(Settings(), miners=miners), batch), [large, *small]))
    large_threads = threads.pop(large.sources[0])
    [shared] = set.union(*threads.values())
    assert large_threads - {shared}
