"""Holding a large fleet's events until a window is due changes no record, and makes none later."""

from pathlib import Path

import numpy as np
import pytest

from stream_app.engine import admission
from stream_app.engine.held import HeldEvents
from stream_app.settings import Settings
from stream_app.telemetry.monitor import Monitor
from tests.support.engine import Worker, assert_same_records, batch_of, chain, ns, of_kind
from tests.support.recorded import read_sample

SETTINGS = {"window": 600, "every": 60, "warm_up": 300, "min_count": 5, "threads": 1}


@pytest.fixture
def large(monkeypatch):
    """Any fleet counts as large."""
    monkeypatch.setattr(admission, "LARGE_FLEET", 0)


def untidy_feed(seed):
    """Noise with a fault, ties, repeats, delays, wrong dates and a source that stops. In order of arrival."""
    dice = np.random.default_rng(seed)
    events = chain(900, 1400, 37, "s0", "XY", 0.9)
    for source, stop in (("s0", 1800), ("s1", 1800), ("s2", 700)):
        events += [
            (source, f"t{dice.integers(5)}", at, dice.choice([0.4, 1.0])) for at in dice.integers(0, stop, 80)
        ]
    arrivals = [(e, e[2] + dice.choice([0, 1, 4, 90], p=[0.6, 0.2, 0.17, 0.03])) for e in events]
    arrivals += [((*e[:3], 1.0), at + 3) for e, at in arrivals if dice.random() < 0.05]
    for event, at in arrivals[:: len(arrivals) // 4]:
        arrivals.append(((*event[:2], event[2] + dice.choice([-5000, 100, 5000]), 1.0), at))
    return sorted(arrivals, key=lambda each: each[1])


def run(seed, restarts, forwarding, **settings):
    """The worker, and the ids of the records of each step."""
    worker, steps, feed = Worker(**SETTINGS | settings), [], untidy_feed(seed)
    for now in range(0, 2600, 3):
        events = [event for event, at in feed if now - 3 < at <= now]
        steps.append(
            {each["id"] for each in worker.feed(events, now, now - 2 if forwarding else None).records}
        )
        if restarts and now % 201 == 0:
            worker.restart()
    worker.finish()
    return worker, steps


@pytest.mark.parametrize("seed", range(12))
def test_held_events_give_the_same_records_in_the_same_steps(seed, monkeypatch):
    options = {"restarts": seed % 2, "forwarding": seed % 3 == 2} | (
        {"max_window_events": 25} if seed > 9 else {}
    )
    plain, plain_steps = run(seed, **options)
    monkeypatch.setattr(admission, "LARGE_FLEET", 0)
    hold, held = HeldEvents.hold, []
    monkeypatch.setattr(HeldEvents, "hold", lambda *all_: held.append(hold(*all_)) or held[-1])
    quick, quick_steps = run(seed, **options)
    assert sum(held) > 30
    assert_same_records(quick.records, plain.records)
    assert (quick_steps, quick.counts) == (plain_steps, plain.counts)
    assert of_kind(quick.records, "episode.emerged")
    assert seed > 9 or of_kind(quick.records, "alert.firing")


def test_a_held_event_costs_no_turn_and_no_write_of_its_source(large):
    worker = Worker(**SETTINGS)
    worker.feed([("pump", "A", 1, 1.0)], at=1)
    step = worker.engine.step(*_one("B", 10))
    saved = worker.engine.save(whole=False)
    assert (step.views, step.counts.accepted, saved.sources) == ({}, 1, [])
    assert [(each.source, each.type) for each in saved.held] == [("pump", "B")]


def test_a_pending_finding_keeps_no_event_from_being_held(large):
    """Young sources often have one, and the fleet stage drops nearly all of them."""
    worker = Worker(**SETTINGS | {"min_count": 10**6})
    worker.feed([("pump", "A", at, 1.0) for at in range(0, 900, 45)], at=900)
    worker.feed([("pump", name, 901 + place, 1.0) for place, name in enumerate("XYZ")], at=904)
    worker.feed([("pump", "A", 1000, 1.0)], at=1000)
    [incident] = worker.engine.sources["pump"].analysers.alerts.incidents.firing
    assert (incident.finding.pending, worker.engine.step(*_one("A", 1010)).held) == (True, {"pump": ns(1010)})


def test_a_source_whose_events_are_held_is_neither_late_nor_silent_on_the_page(large):
    worker, monitor = Worker(**SETTINGS), Monitor(Settings(**SETTINGS))
    monitor.assigned(0, {}, 0.0)
    for now in range(1, 400, 7):
        monitor.clock = lambda now=now: ns(now)
        monitor.stepped(0, worker.engine.step(*_one("A", now)), 0.0)
        shown = monitor.partitions[0]
        assert (shown.delay, shown.heard["pump"], shown.views["pump"].newest) == (0, ns(now), ns(now))


@pytest.mark.parametrize("changed", [{}, {"max_window_types": 2}, {"id_field": "id"}, {"window": 300}])
@pytest.mark.parametrize("whole", [False, True])
def test_held_events_survive_a_restart_with_any_settings(large, changed, whole):
    worker = Worker(**SETTINGS)
    worker.live([("pump", "A", 1, 1.0), ("pump", "B", 10, 1.0)])
    worker.changelog.rewrite = whole
    worker.live([("pump", "C", 20, 1.0)])
    for _ in range(2):
        worker.restart(**changed)
        worker.wait_until(21)
    assert [each["events"] for each in of_kind(worker.wait_until(200).records, "window.mined")] == [3]


def test_a_source_that_is_forgotten_leaves_no_held_event(large):
    worker = Worker(**SETTINGS)
    worker.live([("pump", "A", 1, 1.0), ("pump", "B", 10, 1.0)])
    worker.engine.forget("pump")
    worker.live([("pump", "C", 20, 1.0)])
    worker.restart()
    assert [each["events"] for each in of_kind(worker.finish(), "window.mined")] == [1]


def test_the_recorded_state_opens_with_its_held_events():
    """It has one source of format version 3, whose events at seconds 10 and 20 were held."""
    worker = Worker(read_sample(Path(__file__).with_name("state_v3_held.json")), **SETTINGS)
    assert [each["events"] for each in of_kind(worker.wait_until(200).records, "window.mined")] == [3]


def _one(name, seconds):
    return batch_of([("pump", name, seconds, 1.0)]), np.array([ns(seconds)]), ns(seconds)
