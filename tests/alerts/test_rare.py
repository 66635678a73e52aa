"""Rare types, from the score to the problem."""

import math
import random

import pytest

from pfse.rarity import Rarity
from stream_app import Pipeline
from tests.support.engine import DAY, HOUR, as_json, of_kind, stamp
from tests.support.paging import CHEAP, backtest, lives, once, opened, working

PUMP = working("pump", 20 * HOUR)
AT = 14 * HOUR + 100


@pytest.mark.parametrize("seed", range(20))
def test_shares_are_those_of_the_definition(seed):
    dice = random.Random(seed)
    counts = [
        dice.choice([dice.random(), dice.randrange(1, 5), dice.uniform(0, 200)]) for _ in range(seed * 3)
    ]
    rarity = Rarity(counts, newcomers=seed % 4)
    for count in (0, 0.5, 1, 3, 50, 500):
        arrivals = max(sum(each for each in counts if each <= count + 1), seed % 4)
        share = min((arrivals + 1) / (sum(counts) + 1), 1)
        assert rarity.share(count) == pytest.approx(share)
        assert (count >= rarity.least_count_with(0.05)) == (share > 0.05)


def test_the_example_of_the_docstring():
    rarity = Rarity([50] * 20 + [1])
    assert math.exp(-rarity.evidence([(rarity.share(0), 1.0)] * 3)) == pytest.approx(1002 / 501**3)


def test_three_new_types_that_come_once_alert_in_their_window_and_then_resolve():
    records = backtest(PUMP + once("pump", "XYZ", AT))
    [firing], [resolved] = of_kind(records, "alert.firing"), of_kind(records, "alert.resolved")
    assert (firing["reason"], firing["episode"], firing["window_end"]) == (
        "rare",
        [*"XYZ"],
        stamp(14 * HOUR + 300),
    )
    assert firing["summary"] == "On pump, rare events came within 4s: X (new), Y (new), Z (new)."
    assert [event["time"] for event in firing["occurrences"][0]] == [stamp(AT + lag) for lag in (0, 2, 4)]
    assert (firing["expected_count"], firing["typical_gaps"], resolved["cause"]) == (1, [2, 2], "stopped")
    assert opened(records) == [("rare", "XYZ", ["pump"])]


@pytest.mark.parametrize(
    "events",
    [
        once("pump", "XYZ", AT, probability=0.3),
        once("pump", "X", AT) + once("pump", "X", AT + 600) + once("pump", "X", AT + 1200),
        [("pump", name, AT + 2 * HOUR * step, 1.0) for step, name in enumerate("XYZ")],
    ],
    ids=["doubtful readings", "one type", "hours apart"],
)
def test_weak_evidence_raises_nothing(events):
    assert backtest(PUMP + events) == []


def test_the_same_types_alert_each_time_and_the_alert_says_how_seldom_they_have_come():
    days = [event for day in range(4) for event in once("pump", "XYZ", AT + 2 * day * DAY)]
    chatter = [("pump", "X", AT + 10 + second, 1.0) for second in range(15)]
    records = backtest(working("pump", 7 * DAY) + days + chatter)
    assert len(of_kind(records, "problem.opened")) == 4
    assert "X (in 3 earlier periods of 5m), Y (in 3" in of_kind(records, "alert.firing")[-1]["summary"]


def test_types_that_come_again_while_their_incident_fires_update_it():
    records = backtest(PUMP + once("pump", "XYZ", AT) + once("pump", "XYZ", AT + HOUR))
    assert [r["kind"] for r in records if "incident" in r] == [
        "alert.firing",
        "alert.updated",
        "alert.resolved",
    ]
    assert "rare events came again within 4s" in of_kind(records, "alert.updated")[0]["summary"]


def test_the_same_types_in_any_order_are_one_problem_in_a_fleet():
    fleet = [
        e
        for name, types in zip("abc", ("XYZ", "ZXY", "YZX"), strict=True)
        for e in (*working(name, 17 * HOUR), *once(name, types, AT))
    ]
    assert opened(backtest(fleet)) == [("rare", "XYZ", [*"abc"])]


def test_types_that_are_usual_on_siblings_alert_and_open_no_problem():
    dice = random.Random(0)
    siblings = [(name, kind, dice.uniform(0, 20 * HOUR), 1.0) for name in "ab" for kind in "XYZ" * 150]
    records = backtest(PUMP + once("pump", "XYZ", AT) + siblings)
    assert ([r["source"] for r in of_kind(records, "alert.firing")], opened(records)) == (["pump"], [])


def test_the_fleets_past_stands_in_for_a_source_that_has_hardly_any():
    records = backtest([*PUMP, ("meter", "n0", 0, 1.0), *once("meter", "XYZ", AT)])
    assert (of_kind(records, "alert.firing"), opened(records)) == ([], [("rare", "XYZ", ["meter"])])
    assert [r["kind"] for r in records] == ["problem.opened", "problem.closed"]
    assert backtest([*PUMP, ("meter", "n0", 0, 1.0), *once("meter", ["n1", "n2", "n3"], AT)]) == []


def test_an_ignored_type_does_not_hide_the_others():
    assert opened(backtest(PUMP + once("pump", "WXYZ", AT), ignore="W")) == [("rare", "XYZ", ["pump"])]
    assert backtest(PUMP + once("pump", "ZYX", AT), ignore="X -> Y -> Z") == []


def test_a_type_that_lags_behind_the_others_is_still_seen():
    pipeline, events = Pipeline(**CHEAP), sorted(PUMP, key=lambda event: event[2])
    late = [
        *(e for e in events if e[2] < AT + 900),
        *once("pump", "XYZ", AT),
        *(e for e in events if AT + 900 <= e[2] < AT + 1500),
    ]
    rows = [{"source": s, "type": t, "time": stamp(at), "probability": p} for s, t, at, p in late]
    cut = len(rows) - sum(e[2] >= AT + 900 for e in late) - 3
    records = pipeline.push(rows[:cut]) + pipeline.push(rows[cut:])
    assert [r["episode"] for r in of_kind(records, "alert.firing")] == [[*"XYZ"]]


def test_a_job_that_takes_its_steps_in_another_order_alerts_although_jobs_interleave():
    dice, rows = random.Random(0), []
    for job in range(900):
        at = job * 60.0
        for step in "ACBD" if job == 850 else "ABCD":
            at += dice.uniform(20, 90)
            rows.append({"source": "line", "type": step, "time": stamp(at), "probability": 1, "job": job})

    def told(**settings):
        pipeline = Pipeline(**CHEAP, **settings)
        return as_json([r for r in pipeline.push(rows) + pipeline.finish() if r.topic == "problems"])

    [life] = lives(told(plan_field="job"))
    assert (life[0]["reason"], life[0]["episode"]) == ("rare", ["A", "C"])
    assert "the move A → C (new), the move C → B (new)" in life[0]["summary"]
    assert told() == []


def test_setting_plan_field_on_a_running_source_raises_no_storm_of_new_moves():
    rows = [
        {"source": "line", "type": name, "time": stamp(job * 60 + 10 * step), "probability": 1, "job": job}
        for job in range(1500)
        for step, name in enumerate("ABCDE")
    ]
    before = Pipeline(**CHEAP)
    before.push(rows[:6000])
    after = Pipeline.restore(before.save(), **CHEAP, plan_field="job")
    assert [r for r in after.push(rows[6000:]) + after.finish() if r.topic in ("alerts", "problems")] == []


def test_rare_types_that_come_again_within_the_window_keep_their_first_arrivals():
    past = [e for hour, name in enumerate("XYXY", 3) for e in once("pump", name, hour * HOUR)]
    events = [*working("pump", 13 * HOUR), *past, *once("pump", "XY", 12 * HOUR - 10)]
    [(reason, name, _)] = opened(backtest([*events, *once("pump", "ZXY", 12 * HOUR + 5)]))
    assert (reason, set(name) >= set("XY")) == ("rare", True)
