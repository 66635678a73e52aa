"""Floods of one type, of a move and of a whole source."""

import random

import pytest

from stream_app import Pipeline
from tests.support.engine import DAY, HOUR, batch_of, of_kind, stamp
from tests.support.paging import CHEAP, backtest, live, opened, working

YOUNG, OLD = 5 * HOUR, 5 * DAY + 6 * HOUR


def flood(name, at, count, length, probability=1.0):
    return [("pump", name, at + step * length / count, probability) for step in range(count)]


def firings(events, **settings):
    return [
        (r["reason"], "".join(r["episode"])) for r in of_kind(backtest(events, **settings), "alert.firing")
    ]


def test_the_figures_of_a_flood_are_those_of_the_input():
    events = working("pump", 9 * HOUR) + flood("n3", YOUNG + 600, 700, HOUR)
    records = backtest(events)
    [firing] = of_kind(records, "alert.firing")
    counted = sum(
        p
        for _, name, at, p in events
        if name == "n3" and firing["window_start"] <= stamp(round(at, 3)) < firing["window_end"]
    )
    assert firing["expected_count"] == pytest.approx(counted, abs=1)
    assert firing["summary"].startswith(
        f"On pump, n3 came about {firing['expected_count']:.0f} times in the last 45m, where about "
    )
    assert opened(records) == [("flood", "n3", ["pump"])]
    assert records[-1]["kind"] == "problem.closed" and 600 < records[-1]["peak_count"] < 710


def test_a_busy_source_that_begins_just_before_the_half_hour_is_no_flood():
    assert firings(flood("tick", 1790, 3 * HOUR, 3 * HOUR)) == []


def test_doubtful_readings_count_for_what_they_are():
    assert firings(working("pump", 9 * HOUR) + flood("n3", YOUNG, 700, 1800, probability=0.1)) == []


def test_a_small_flood_alerts_only_on_a_source_that_has_been_calm_for_days():
    assert firings(working("pump", 9 * HOUR) + flood("n3", YOUNG, 80, 600)) == []
    assert firings(working("pump", OLD + 3 * HOUR) + flood("n3", OLD, 80, 600)) == [("flood", "n3")]


def test_it_is_held_against_past_floods_of_any_type():
    past = working("pump", OLD + 3 * HOUR) + flood("n5", YOUNG, 200, 300)
    assert firings(past + flood("n3", OLD, 200, 300)) == []
    assert firings(past + flood("n3", OLD, 900, 300)) == [("flood", "n3")]


def test_short_bursts_of_the_past_do_not_hide_a_flood_that_lasts():
    past = working("pump", 12 * HOUR) + flood("n5", YOUNG, 300, 200)
    assert firings(past + flood("n3", 9 * HOUR, 500, 200)) == []
    assert firings(past + flood("n3", 9 * HOUR, 500, 1800)) == [("flood", "n3")]


def test_a_flood_that_has_alerted_is_not_learned():
    floods = [event for day in (0, 2, 4) for event in flood("n3", YOUNG + day * DAY, 600, 1200)]
    assert firings(working("pump", 5 * DAY) + floods) == [("flood", "n3")] * 3


def test_a_rise_that_is_too_slow_for_one_window_is_one_incident_for_as_long_as_it_lasts():
    records = backtest(working("pump", OLD + 2 * DAY) + flood("leak", OLD, 200, 2 * DAY))
    assert [r["kind"] for r in records] == ["alert.firing", "problem.opened"]


def test_a_whole_source_floods_with_no_one_type_far_ahead():
    dice = random.Random(0)
    storm = [("pump", f"n{dice.randrange(12)}", YOUNG + dice.uniform(0, 900), 1.0) for _ in range(2400)]
    records = backtest(working("pump", 9 * HOUR) + storm)
    [firing] = of_kind(records, "alert.firing")
    assert (firing["reason"], len(firing["episode"]), len(opened(records))) == ("flood", 3, 1)
    assert "events came in the last" in firing["summary"]


@pytest.mark.parametrize("with_ids", [False, True])
def test_readings_that_share_a_timestamp_count(with_ids):
    burst = [("pump", "n3", YOUNG + 10 + step // 750, 1.0, step + 1) for step in range(3000)]
    records = backtest(
        working("pump", 7 * HOUR) + (burst if with_ids else [e[:4] for e in burst]),
        **({"id_field": "id"} if with_ids else {}),
    )
    [firing] = of_kind(records, "alert.firing")
    assert 3000 <= firing["expected_count"] < 3020


def test_a_file_that_is_sent_twice_is_no_flood():
    events = working("pump", OLD + 3 * HOUR) + flood("tick", 0, (OLD + 3 * HOUR) // 10, OLD + 3 * HOUR)
    assert backtest(events + [event for event in events if event[2] > OLD]) == []
    pipeline = Pipeline(**CHEAP)
    steps = [step for _ in range(2) for step in pipeline.play(batch_of(events))]
    assert [r for step in steps for r in step.records if r.topic == "alerts"] == []


def test_a_state_that_is_republished_each_minute_is_no_flood():
    events = working("pump", OLD + 12 * HOUR)
    copies = [("pump", "parked", OLD + 60 * minute + 0.5, 1.0) for minute in range(700)]

    def date(event):
        return (OLD if event[2] < OLD + 2 * HOUR else OLD + 2 * HOUR) if event[1] == "parked" else event[2]

    assert backtest([(*e[:2], date(e), e[3]) for e in events + copies]) == []
    assert live(events + copies, OLD + 12 * HOUR, date) == []


@pytest.mark.parametrize("unit", [1, 60], ids=["seconds", "minutes"])
def test_a_log_with_coarse_times_gives_the_count_of_its_rows(unit):
    dice = random.Random(0)
    events = [("pump", "n3", YOUNG + dice.uniform(0, 1800), 1.0) for _ in range(500)]
    usual = [event for event in working("pump", 8 * HOUR) if event[1] != "n3"]
    records = backtest([(s, name, at // unit * unit, p) for s, name, at, p in usual + events])
    assert (opened(records), records[-1]["peak_count"]) == ([("flood", "n3", ["pump"])], 500)
