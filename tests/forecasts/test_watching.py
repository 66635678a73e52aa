"""Forecasts in the engine: as the manual defines them, once each, whatever the batches and restarts."""

import random

import pytest

from pfse.steps import Steps
from stream_app.engine.result import StepResult
from stream_app.settings import Settings
from stream_app.telemetry.monitor import Monitor
from tests.support.engine import DAY, HOUR, Worker, of_kind, replayed, stamp
from tests.support.forecasts import naive_forecasts, save_rules

SIMPLE = {"episode": ["A"], "target": "F", "within": "2d", "precision": 0.8}
RULES = [
    {"episode": ["A"], "target": "F", "within": 400},
    {"episode": ["B", "A"], "target": "F", "within": 30, "max_gap": 300},
    {"episode": ["C", "C", "B"], "target": "G", "within": 900, "max_gap": 500},
    {"episode": ["A", "C"], "together": [["A", "C"]], "target": "G", "within": 2000},
    {
        "episode": ["B", "A", "C"],
        "together": [["A", "C"]],
        "target": "*",
        "target_types": ["F", "G"],
        "within": 600,
    },
]


@pytest.fixture
def watching(tmp_path):
    return lambda *rules: {"forecasts": save_rules(tmp_path / "rules.jsonl", *rules)}


def noise(seed):
    rng = random.Random(seed)
    events = {
        (source, name, 30 * tick): rng.choice([0.11, 0.37, 0.83, 1.0])
        for source in "xy"
        for tick in rng.sample(range(200), 50)
        for name in rng.sample("AABCCFG", rng.randint(1, 3))
    }
    return sorted(((*key, p) for key, p in events.items()), key=lambda event: event[2])


def forecasts(records):
    return sorted((r for r in records if r["kind"].startswith("forecast.")), key=lambda r: r["source"])


def outcome(forecast, every, lateness=30):
    published = (forecast.time // every + 1) * every + lateness
    return "miss" if forecast.credit < 0.5 else "late" if forecast.closes < published else "hit"


def told(records):
    return [(r.get("outcome", "raised"), r.get("closed_at", r["raised_at"])) for r in forecasts(records)]


@pytest.mark.parametrize(("seed", "window", "every"), [(1, 60, 60), (2, 120, 20), (3, 3600, 600)])
def test_the_records_are_those_of_the_definition(watching, seed, window, every):
    events = [*noise(seed), ("x", "end", 9000, 1.0)]
    records = replayed(events, window=window, every=every, max_length=1, **watching(*RULES))
    closed = of_kind(records, "forecast.closed")
    assert sorted(r["forecast"] for r in of_kind(records, "forecast.raised")) == sorted(
        {r["forecast"] for r in closed}
    )
    for rule in RULES:
        steps, targets = (
            Steps.of(rule["episode"], rule.get("together", ())),
            rule.get("target_types", [rule["target"]]),
        )
        made = sorted(
            naive_forecasts(events, steps, rule.get("max_gap", rule["within"]), targets, rule["within"])
        )
        own = sorted(
            (r for r in closed if r["episode"] == rule["episode"]),
            key=lambda r: (r["source"], r["raised_at"]),
        )
        assert own
        assert [(r["source"], r["raised_at"], r["closed_at"], r["outcome"]) for r in own] == [
            (f.source, stamp(f.time), stamp(f.closes), outcome(f, every)) for f in made
        ]
        assert [r["precursor_probability"] for r in own] == pytest.approx([f.weight for f in made])
        assert [r["target_probability"] for r in own] == pytest.approx([f.credit for f in made])


@pytest.mark.parametrize("seed", range(3))
def test_restarts_and_batches_change_no_record(watching, seed):
    events, rng = [*noise(seed), ("x", "end", 9000, 1.0)], random.Random(seed)
    settings = {"window": 120, "every": 60, "max_length": 1, **watching(*RULES)}
    worker, first = Worker(**settings), 0
    while first < len(events):
        part = events[first : first + rng.randint(1, 12)]
        worker.feed(part, at=part[-1][2])
        first += len(part)
        if rng.random() < 0.5:
            worker.restart()
    assert forecasts(worker.finish()) == forecasts(replayed(events, **settings))


def test_silence_closes_a_forecast_long_after_its_window_and_after_forget_after(watching):
    worker = Worker(forget_after="1d", **watching(SIMPLE))
    worker.feed([("pump", "A", 0, 0.5)], at=0)
    [raised] = forecasts(worker.wait_until(HOUR).records)
    assert (raised["due"], raised["probability"]) == (stamp(2 * DAY), 0.4)
    assert raised["summary"] == "pump: A has occurred. F follows within 2d with probability 40%."
    worker.restart()
    assert not forecasts(worker.wait_until(2 * DAY - 60).records)
    assert told(worker.wait_until(2 * DAY + HOUR).records) == [("miss", stamp(2 * DAY))]


def test_a_chain_is_remembered_across_days_of_silence(watching):
    worker = Worker(forget_after="1d", **watching(SIMPLE | {"episode": ["A", "B"], "max_gap": "20d"}))
    for name, day in (("A", 0), ("B", 15), ("F", 16)):
        worker.feed([("pump", name, day * DAY, 1.0)], at=day * DAY)
        worker.wait_until((day + 0.9) * DAY)
        worker.restart()
    assert told(worker.records) == [("raised", stamp(15 * DAY)), ("hit", stamp(16 * DAY))]


def test_events_that_are_sent_hours_late_count_once(watching):
    worker = Worker(**watching(SIMPLE))
    worker.feed([("pump", "A", 0, 1.0)], at=0)
    worker.wait_until(10 * HOUR)
    worker.feed(
        [("pump", "A", 600, 1.0), ("pump", "F", 3 * HOUR, 1.0), ("pump", "A", 4 * HOUR, 1.0)], at=10 * HOUR
    )
    worker.wait_until(11 * HOUR)
    assert told(worker.records) == [
        ("raised", stamp(0)),
        ("hit", stamp(3 * HOUR)),
        ("raised", stamp(4 * HOUR)),
    ]


def test_a_delayed_event_completes_a_chain_and_a_target_before_that_makes_it_late(watching):
    worker = Worker(**watching(SIMPLE | {"episode": ["A", "B"]}))
    beats = [("pump", "beat", at, 1.0) for at in range(0, 1500, 30)]
    worker.live(sorted([*beats[:20], ("pump", "B", 200, 1.0)], key=lambda event: event[2]))
    worker.feed([("pump", "A", 100, 1.0)])
    worker.live(beats[20:40])
    worker.feed([("pump", "F", 300, 1.0)])
    worker.live(beats[40:])
    assert told(worker.records) == [("raised", stamp(200)), ("late", stamp(300))]


def test_an_open_forecast_closes_after_its_rule_is_taken_out(watching):
    worker = Worker(**watching(SIMPLE))
    worker.feed([("pump", "A", 0, 1.0)], at=0)
    worker.wait_until(HOUR)
    worker.restart(**watching(SIMPLE | {"episode": ["B"], "target": "G"}))
    worker.feed([("pump", "F", DAY, 1.0), ("pump", "A", DAY + 1, 1.0)], at=DAY + 1)
    worker.wait_until(4 * DAY)
    assert told(worker.records) == [("raised", stamp(0)), ("hit", stamp(DAY))]


def test_the_running_precision_is_in_the_metrics_after_a_restart(watching):
    worker = Worker(forget_after="1d", **watching(SIMPLE))
    worker.feed([(source, "A", 0, 1.0) for source in "wxyz"], at=0)
    worker.feed([("x", "F", DAY, 1.0)], at=DAY)
    worker.feed([("y", "A", 3 * DAY, 1.0)], at=3 * DAY)
    worker.wait_until(4 * DAY)
    worker.restart()
    monitor = Monitor(Settings())
    monitor.assigned(0, worker.engine.views(), 0)
    monitor.stepped(0, StepResult(views=dict(worker.engine.views())), 0)
    lines = monitor.exposition().decode().splitlines()
    assert 'pfse_forecast_precision{episode="A",max_gap="",target="F",within="2d"} 0.25' in lines
    assert 'pfse_forecast_misses{episode="A",max_gap="",target="F",within="2d"} 3.0' in lines
    assert "pfse_forecasts_open 1.0" in lines


def test_a_delayed_target_that_came_after_the_forecast_was_published_is_a_hit(watching):
    worker = Worker(**watching(SIMPLE))
    beats = [("pump", "beat", at, 1.0) for at in range(0, 1500, 30)]
    worker.live(sorted([*beats[:30], ("pump", "A", 200, 1.0)], key=lambda event: event[2]))
    worker.feed([("pump", "F", 400, 1.0)])
    worker.live(beats[30:])
    assert told(worker.records) == [("raised", stamp(200)), ("hit", stamp(400))]


def test_a_rule_with_few_hits_promises_no_certainty(watching):
    rule = SIMPLE | {"precision": 1.0, "hits": 3, "misses": 0}
    [raised] = forecasts(replayed([("pump", "A", 0, 1.0)], **watching(rule)))
    assert raised["probability"] == 0.8
