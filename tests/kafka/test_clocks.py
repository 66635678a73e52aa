"""Wrong dates, silence and backlogs on the real broker."""

import time

from stream_app.kafka.task.processor import Processor
from tests.support.kafka_feed import (
    SMALL,
    START,
    assert_publishes,
    chain,
    event,
    in_order,
    message,
    replay,
    seconds,
)

DAY = 86_400

#: Windows so short that silence runs through them within a test.
BRIEF = {
    "window": "2s",
    "every": "500ms",
    "lateness": "500ms",
    "min_count": 5,
    "max_span": "40ms",
    "threads": 1,
}


def stamped(events):
    """As a producer that sets each record's timestamp to the event's time."""
    return [message(each, timestamp_ms=int(each["time"] * 1000)) for each in events]


def burst(source, start, count, types="AB"):
    return [
        event(source, t, round(start + n * 0.1 + s * 0.01, 3))
        for n in range(count)
        for s, t in enumerate(types)
    ]


def test_wrong_dates_and_timestamps_in_an_old_backlog_harm_nobody(site):
    """The topic keeps producers' timestamps. One event is a day ahead, and so is one record of another."""
    site.create(partitions=1, config={"retention.ms": "-1"})
    events = in_order(chain("ahead", START, START + 1800), chain("other", START + 5, START + 1800))
    messages = stamped(events)
    messages[201]["timestamp_ms"] += DAY * 1000
    messages[301]["timestamp_ms"] = 1
    messages[400:400] = stamped([event("ahead", "A", START + DAY)])
    site.produce(messages[:202])
    worker = site.worker(**SMALL)
    worker.has_read(202)
    site.produce(messages[202:])
    assert worker.has_read(len(messages)).rejected == {}
    assert_publishes(
        site, worker, replay(site, events, **SMALL), {"ahead": START + 1740, "other": START + 1740}
    )
    assert [r["events"] for r in site.records("metrics") if seconds(r["window_end"]) > START + 1900] == [1]


def test_an_event_a_day_ahead_in_a_live_feed_moves_no_clock(site):
    worker = site.worker(partitions=1, **SMALL).ready()
    now = int(time.time()) // 60 * 60
    events = chain("pump", now - 900, now)
    site.produce([*map(message, events[:90]), message(event("pump", "A", now + DAY))])
    worker.has_read(91)
    site.produce(map(message, events[90:]))
    assert worker.has_read(181).rejected == {}
    assert_publishes(site, worker, replay(site, events, **SMALL), {"pump": now - 60})
    assert max(seconds(record["window_end"]) for record in site.records()) <= now + 120


def test_a_stale_repeat_and_ten_wrong_dates_cost_no_event(site):
    worker = site.worker(partitions=1, **SMALL).ready()
    parked, events = event("pump", "car", START - 5400), chain("pump", START, START + 1800)
    wrong = [event("pump", "X", START + 3650 * DAY + i) for i in range(10)]
    sent = [each for first in range(0, len(events), 12) for each in (parked, *events[first : first + 12])]
    site.produce(map(message, sent[:100] + wrong + sent[100:]))
    counts = worker.has_read(len(sent) + 10)
    assert (counts.accepted, counts.merged, counts.rejected) == (len(events) + 11, 29, {})
    assert_publishes(site, worker, replay(site, [parked, *events], **SMALL), {"pump": START + 1740})


def test_an_outage_is_not_silence_when_a_neighbour_is_heard_first(site):
    """For an hour nothing reaches the broker. Then one source resumes, and later the other flushes."""
    site.create(partitions=1, config={"retention.ms": "-1"})
    settings = SMALL | {"warm_up": "0s"}
    worker = site.worker(**settings).ready()
    before, held = chain("pump", START, START + 600), chain("pump", START + 600, START + 4200)
    neighbour = chain("other", START + 4200, START + 4220)
    site.produce(stamped(before + neighbour))
    worker.has_read(len(before + neighbour))
    site.produce(message(each, timestamp_ms=(START + 4220) * 1000) for each in held)
    assert_publishes(site, worker, replay(site, before + held, **settings), {"pump": START + 4140})
    assert [record["kind"] for record in site.records("alerts")] == ["alert.firing"]


def test_a_source_may_return_after_a_day_and_after_years(site):
    worker = site.worker(partitions=1, **SMALL).ready()
    starts = [START - 1000 * DAY, START, START + DAY]
    events = [each for start in starts for each in chain("pump", start, start + 400)]
    site.produce(map(message, events))
    assert worker.has_read(len(events)).accepted == len(events)
    assert_publishes(site, worker, replay(site, events, **SMALL), {"pump": START + DAY + 360})
    assert len(site.records("metrics")) < 60


def test_a_gateway_that_flushes_after_two_hours_loses_nothing(site):
    site.create(partitions=1, config={"retention.ms": "-1"})
    worker = site.worker(**SMALL).ready()
    before, buffered = chain("gateway", START, START + 600), chain("gateway", START + 600, START + 7800)
    site.produce(stamped(in_order(before, chain("other", START, START + 7800, period=60))))
    worker.until(lambda: any(r["kind"] == "episode.faded" for r in site.records("episodes")), "silence")
    site.produce(message(each, timestamp_ms=(START + 7800) * 1000) for each in buffered)
    assert worker.has_read(1560 + 260).rejected == {}

    def newest():
        return {
            seconds(r["window_end"]): r["events"] for r in site.records("metrics") if r["source"] == "gateway"
        }

    worker.until(lambda: START + 7740 in newest(), "the flushed events to be mined")
    assert {newest()[end] for end in range(START + 300, START + 7741, 60)} == {60}
    ids = [record["id"] for record in site.records()]
    assert len(ids) == len(set(ids))


def test_a_quiet_source_is_mined_to_its_end_and_its_incident_resolves(site):
    """Three of the four partitions never see a record."""
    worker = site.worker(**BRIEF, warm_up="0s").ready()
    site.produce(map(message, burst("pump", time.time() - 2, 20)))
    worker.until(lambda: any(r["kind"] == "alert.resolved" for r in site.records("alerts")), "the resolution")
    assert site.records("alerts")[0]["kind"] == "alert.firing"
    worker.until(lambda: site.records("episodes")[-1]["kind"] == "episode.faded", "the episode to fade")
    assert site.records("metrics")[-1]["events"] == 0


def test_a_backlog_and_a_stopped_worker_are_not_silence(site, monkeypatch):
    """Each fetch takes longer than `lateness`, and the worker is away for longer than a window."""
    step = Processor.step

    def slow_step(*arguments):
        time.sleep(0.6)
        return step(*arguments)

    monkeypatch.setattr(Processor, "step", slow_step)
    monkeypatch.setattr("stream_app.kafka.task.processor.MAX_RECORDS", 20)
    site.create(partitions=1, config={"retention.ms": "-1"})
    events = burst("pump", START, 60)
    for start in range(0, 120, 20):
        site.produce(stamped(events[start : start + 20]), linger_ms=50)
    first = site.worker(**BRIEF)
    first.until(lambda: first.monitor.counts.read, "a commit")
    first.stop()
    assert first.monitor.counts.read < 120
    time.sleep(2)
    assert_publishes(site, site.worker(**BRIEF), replay(site, events, **BRIEF), {"pump": START + 5})


def test_an_idle_partition_commits_nothing(site):
    worker = site.worker(partitions=1).ready()
    site.produce([message(event("pump", "A", START))])
    worker.has_read(1)
    time.sleep(2.5)
    stored = len(site.raw("state"))
    time.sleep(2.5)
    assert len(site.raw("state")) == stored
