"""A fault that comes back is in an open problem, and one that comes and goes pages twice."""

import random

import pytest

from tests.support.engine import DAY, HOUR, of_kind, stamp
from tests.support.paging import backtest, live, lives, machine


def assert_in_open_problems(records):
    """While an incident fires, so does a problem."""
    spans = [
        (life[0]["window_end"], life[-1]["window_end"] if "cause" in life[-1] else "9")
        for life in lives(records)
    ]
    firing = None
    for record in (each for each in records if "incident" in each):
        if record["kind"] in ("alert.firing", "alert.recurred"):
            firing = record["window_end"]
        assert any(opened <= firing and record["window_end"] <= closed for opened, closed in spans), record


def test_a_weekly_fault_pages_every_week():
    records = backtest(
        machine("pump", 36 * DAY, *((DAY / 2 + week * 7 * DAY, 1800) for week in range(6))), every="15m"
    )
    problems = lives(records)
    assert [life[-1]["cause"] for life in problems] == ["stopped"] * 6
    assert [life[0].get("previous") for life in problems] == [
        None,
        *(life[0]["problem"] for life in problems[:-1]),
    ]


def test_a_short_fault_that_returns_for_days_is_open_at_the_end():
    records = backtest(machine("pump", 3 * DAY, (3 * HOUR, 540), (15 * HOUR, 57 * HOUR)))
    assert [life[-1]["kind"] == "problem.closed" for life in lives(records)] == [True, False]


@pytest.mark.parametrize("run", [backtest, lambda events: live(events, 30 * HOUR)], ids=["replayed", "live"])
def test_twenty_minutes_on_and_two_hours_off_pages_twice_and_then_closes(run):
    records = run(machine("pump", 30 * HOUR, *((3 * HOUR + turn * 8400, 1200) for turn in range(8))))
    assert len(of_kind(records, "alert.resolved")) == 8
    assert [life[-1]["kind"] for life in lives(records)] == ["problem.closed"] * 2
    assert stamp(23 * HOUR) < records[-1]["window_end"] < stamp(25 * HOUR)
    assert_in_open_problems(records)


def test_a_night_shift_pages_on_two_nights_and_is_never_learned():
    records = backtest(
        machine("pump", 6 * DAY, *((day * DAY + 12 * HOUR, 8 * HOUR) for day in range(6))), every="15m"
    )
    _, second = lives(records)
    assert "It comes daily" in second[0]["summary"] and "cause" not in second[-1]
    assert len(of_kind(records, "alert.recurred")) == 5


def test_a_fault_that_goes_on_through_an_outage_of_its_feed_is_open_afterwards():
    events = [e for e in machine("pump", 9 * HOUR, (2 * HOUR, 7 * HOUR)) if not 3 * HOUR <= e[2] < 8 * HOUR]
    assert [life[-1].get("cause") for life in lives(live(events, 9 * HOUR))] == ["silent", None]


@pytest.mark.parametrize("seed", range(12))
def test_every_spell_of_any_pattern_is_in_an_open_problem(seed):
    dice, spells, now = random.Random(seed), [], 2 * HOUR
    for _ in range(7):
        spells.append((now, dice.choice([600, 1200, 2 * HOUR])))
        now += spells[-1][1] + round(HOUR * 2 ** dice.uniform(0, 5.5))
    stop = sum(spells[-1])
    events = machine("pump", stop, *spells)
    records = live(events, stop + 1800, period=1800) if seed % 2 else backtest(events)
    assert_in_open_problems(records)
    assert "cause" not in lives(records)[-1][-1], "the last spell is at the end"
    fired = [r["window_end"] for r in records if r["kind"] in ("alert.firing", "alert.recurred")]
    resolved = [r["window_end"] for r in of_kind(records, "alert.resolved")]
    for start, length in spells:
        end = stamp(start + length + 900)
        assert sum(time <= end for time in fired) > sum(time <= end for time in resolved), (
            "no spell is missed"
        )
