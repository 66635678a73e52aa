"""When events arrive changes nothing about a fault: it fires once, and a dead feed is not a recovery."""

import pytest

from tests.support.alerts import cycle, story
from tests.support.engine import DAY, HOUR, Worker, of_kind, stamp

#: With the default window of an hour, the warm-up is over when the fault begins.
ONSET = 90 * 60


def machine(stop, fault_until, onset=ONSET):
    """A routine from second 0, and a fault from `onset`."""
    events = cycle("RS", 0, stop, period=120) + cycle("AB", onset, fault_until, period=120)
    return sorted(events, key=lambda event: event[2])


def upload(worker, events, start, stop, period):
    """Send what has gathered, once a period."""
    for at in range(start + period, stop + 1, period):
        worker.wait_until(at)
        worker.feed([event for event in events if at - period <= event[2] < at])


def alerts(worker):
    return [record for record in worker.records if record["kind"].startswith("alert.")]


def test_a_dead_feed_resolves_as_silent_and_says_since_when():
    worker, events = Worker(), machine(3 * HOUR, fault_until=3 * HOUR)
    upload(worker, events, 0, 3 * HOUR + 300, 300)
    worker.wait_until(DAY)
    assert story(alerts(worker)) == ["firing AB", "resolved AB"]
    resolved, since = alerts(worker)[-1], stamp(events[-1][2])
    assert (resolved["cause"], resolved["silent_since"]) == ("silent", since)
    assert f"pump has been silent since {since}" in resolved["summary"]


def test_a_fault_that_ends_on_a_live_feed_resolves_as_stopped():
    worker = Worker()
    upload(worker, machine(6 * HOUR, fault_until=3 * HOUR), 0, 6 * HOUR, 300)
    assert story(alerts(worker)) == ["firing AB", "resolved AB"]
    assert alerts(worker)[-1]["cause"] == "stopped"
    assert "silent_since" not in alerts(worker)[-1]


@pytest.mark.parametrize(
    ("onset", "told"),
    [(3 * HOUR, ["firing AB"]), (ONSET, ["firing AB", "resolved AB", "recurred AB"])],
    ids=["later", "in its first upload"],
)
def test_a_logger_that_uploads_every_two_hours_fires_once(onset, told):
    """Nothing tells its first pause from a dead feed."""
    worker = Worker()
    upload(worker, machine(12 * HOUR, 12 * HOUR, onset), 0, 12 * HOUR, 2 * HOUR)
    assert story(alerts(worker)) == told


def test_a_broker_outage_resolves_no_fault_though_a_neighbour_is_heard_first():
    worker, events = Worker(), machine(7 * HOUR, fault_until=7 * HOUR)
    upload(worker, events, 0, 3 * HOUR, 300)
    worker.resumed = 6 * HOUR
    worker.feed([("other", "A", 6 * HOUR, 1.0)], at=6 * HOUR)
    worker.feed([event for event in events if 3 * HOUR <= event[2] < 6 * HOUR], at=6 * HOUR + 60)
    upload(worker, events, 6 * HOUR, 7 * HOUR, 300)
    assert story(alerts(worker)) == ["firing AB"]


def test_ten_events_dated_a_day_ahead_hide_no_fault():
    worker, events = Worker(), machine(3 * HOUR, fault_until=3 * HOUR)
    upload(worker, events, 0, ONSET, 300)
    worker.feed([("pump", "R", ONSET + DAY + second, 0.9) for second in range(10)])
    upload(worker, events, ONSET, 3 * HOUR, 300)
    assert story(alerts(worker)) == ["firing AB"]


def test_a_sparse_backlog_is_a_warm_up_as_it_is_in_a_replay():
    events = [("pump", "R", at, 1.0) for at in range(0, 3 * HOUR, 300)]
    events += [("pump", step, at + i, 1.0) for at in range(10_000, 10_700, 47) for i, step in enumerate("AB")]
    worker = Worker()
    worker.feed(sorted(events, key=lambda event: event[2]), at=3 * HOUR)
    worker.wait_until(3 * HOUR + 600)
    assert story(alerts(worker)) == ["firing AB"]


def test_a_backlog_shorter_than_a_window_counts_towards_the_warm_up():
    worker, events = Worker(), machine(2 * HOUR, fault_until=2 * HOUR, onset=65 * 60)
    worker.feed([event for event in events if event[2] < 50 * 60], at=50 * 60)
    upload(worker, events, 50 * 60, 2 * HOUR, 60)
    assert story(alerts(worker)) == ["firing AB"]


@pytest.mark.parametrize("age", [50 * 60, 3 * HOUR, 5 * DAY, 400 * DAY])
@pytest.mark.parametrize("lead", [0, 120])
def test_an_old_retained_event_does_not_use_up_a_new_sources_warm_up(age, lead):
    """The old event arrives `lead` seconds before the first live one."""
    worker = Worker()
    worker.feed([("pump", "R", -age, 0.9)], at=-lead)
    worker.wait_until(0)
    worker.restart()
    upload(worker, machine(3 * HOUR, fault_until=3 * HOUR), 0, 3 * HOUR, 60)
    assert story(alerts(worker)) == ["firing AB"]
    assert of_kind(worker.records, "episode.emerged", episode=["R", "S"])
