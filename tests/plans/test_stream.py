"""Plans in the stream: what counts as a plan, and what is worth a record."""

import random
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from pfse.plans import Dimension
from pfse.synthetic.planbase import STATIONS, workshop
from stream_app import Pipeline
from stream_app.engine.engine import Engine
from stream_app.model.batch import Batch
from stream_app.settings import Settings
from tests.support.engine import (
    Worker,
    as_json,
    assert_same_records,
    batch_of,
    chain,
    played,
    replayed,
    stamp,
)

SETTINGS = {"plans": True, "plan_gap": "5s", "window": "10m", "every": "1m", "max_length": 1}


def told(records, kind="plan.pattern"):
    return [(r["status"], r["pattern"]) for r in records if r["kind"] == kind]


def plan_records(records):
    return [record for record in records if record["kind"].startswith("plan.")]


def test_a_steady_pattern_is_told_once():
    records = plan_records(replayed(chain(0, 3600, types="ABBC"), **SETTINGS))
    assert told(records) == [("new", "A-B+-C")]
    assert (records[0]["source"], records[0]["attribute"], records[0]["support"]) == ("pump", "item", 1)
    assert records[0]["examples"] == [{"plan": stamp(0), "steps": 4, "items": list("ABBC")}]


def test_a_plan_cut_by_an_edge_of_the_window_is_not_a_plan():
    # One plan in three straddles a minute, so both edges of every window cut one.
    events = chain(18, 1800, types="ABCD")
    records = replayed(events, **SETTINGS, min_plans=1, min_support=0.001)
    assert told(records) == [("new", "A-B-C-D")]


def test_a_handful_of_plans_is_no_evidence():
    assert told(replayed(chain(0, 180), **SETTINGS)) == []
    assert told(replayed(chain(0, 200), **SETTINGS)) == [("new", "A-B")]


def test_unlikely_events_neither_join_nor_bridge_plans():
    faint = [("pump", "X", second + 0.5, 0.49) for second in range(600)]
    assert told(replayed(chain(0, 600, probability=0.5) + faint, **SETTINGS)) == [("new", "A-B")]


def test_a_pattern_that_goes_away_is_told_after_keep_for():
    records = plan_records(replayed(chain(0, 600) + chain(600, 2400, types="CD"), **SETTINGS))
    assert [pair for pair in told(records) if pair[1] == "A-B"][-1] == ("gone", "A-B")
    # Fewer than five are left from 1140 s on.
    assert [r["window_end"] for r in records if r["status"] == "gone"] == [stamp(1140 + 300)]


def test_silence_ends_a_pattern():
    worker = Worker(**SETTINGS)
    worker.feed(chain(0, 600), at=600)
    assert [record.pattern for record in worker.engine.views()["pump"].patterns] == ["A-B"]
    worker.wait_until(3600)
    assert told(worker.records) == [("new", "A-B"), ("gone", "A-B")]
    assert worker.engine.views()["pump"].patterns == ()


def test_a_wider_pattern_replaces_a_narrower_one_at_once():
    records = plan_records(replayed(chain(0, 900) + chain(310, 900, types="ABC"), **SETTINGS))
    assert told(records) == [("new", "A-B"), ("gone", "A-B"), ("new", "A-B-[C]")]
    assert records[1]["window_end"] == records[2]["window_end"]


def test_drift_is_not_news_but_a_shift_is():
    chance = random.Random(1)
    events = []
    for at in range(0, 7200, 8):
        events += chain(at, at + 1, types="AB" if chance.random() < (0.75 if at < 5400 else 0.25) else "CD")
    records = [r for r in plan_records(replayed(events, **SETTINGS)) if r["pattern"] == "A-B"]
    assert [r["status"] for r in records if r["window_end"] <= stamp(5400)] == ["new"]
    assert 1 <= sum(r["status"] == "changed" for r in records) <= 3
    assert records[-1]["support"] < 0.5


def test_a_plan_field_parts_plans_that_overlap_and_pause_for_long():
    rows = [
        (("pump", type_, at + 40 * step, 1.0), at + 1)
        for at in range(0, 1800, 10)
        for step, type_ in enumerate("ABBC")
    ]
    rows += [(("pump", "X", at + 0.5, 1.0), 0) for at in range(0, 1800, 30)]
    rows = sorted(row for row in rows if row[0][2] < 1800)
    batch = replace(batch_of([row[0] for row in rows]), plan=np.array([row[1] for row in rows], np.uint64))
    engine = Engine(Settings(**SETTINGS, plan_field="job", min_plans=2, min_support=0.01))
    assert told(played(engine, batch)) == [("new", "A-B+-C")]


def test_restarts_change_no_record():
    events = sorted(
        chain(0, 600) + chain(310, 900, types="ABC") + chain(900, 2400, types="D"), key=lambda e: e[2]
    )
    worker = Worker(**SETTINGS)
    for start in range(0, len(events), 11):
        worker.feed(events[start : start + 11], at=events[start : start + 11][-1][2])
        worker.restart()
    expected = plan_records(replayed(events, **SETTINGS))
    assert {record["status"] for record in expected} == {"new", "changed", "gone"}
    assert_same_records(plan_records(worker.finish()), expected)


def test_the_workshop_shows_a_pattern_a_rule_and_a_chain_of_classes():
    def run(**settings):
        pipeline = Pipeline(None, Dimension(STATIONS), dimension="stations.csv", every="5m", **settings)
        hours = list(islice(workshop(1), 6))
        columns = (np.concatenate([getattr(h, name) for h in hours]) for name in Batch.__slots__[2:6])
        return [
            r
            for step in pipeline.replay(Batch(hours[0].sources, hours[0].types, *columns))
            for r in as_json(step.records)
        ]

    records = run(level="kind", plans=True)
    assert ["load", "weld", "unload"] in [list(r["episode"]) for r in records if "episode" in r]
    assert all(len(r["episode"]) < 3 for r in run() if "episode" in r)
    assert told(records)[-1] == ("new", "load-weld+-[inspect]-unload")
    rule = next(r for r in reversed(records) if r.get("segment") == "load-weld")
    assert (rule["attribute"], rule["operator"], rule["status"]) == ("bay", "equals", "new")
    assert rule["confidence"] == pytest.approx(0.86, abs=0.1)
    assert [r for r in plan_records(records) if r["status"] != "new" and r["window_end"] > stamp(3600)] == []
