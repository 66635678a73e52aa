"""One source's dates never decide for its fleet."""

import random

import pytest

from stream_app import Pipeline
from tests.support.alerts import cycle
from tests.support.engine import DAY, HOUR, ORIGIN, as_json, batch_of, ns, of_kind, stamp
from tests.support.fleet import Driver, incident, sighted
from tests.support.forecasts import save_rules
from tests.support.paging import CHEAP, backtest, live, lives, machine, on

YEAR, STOP = 365 * DAY, 16 * HOUR
PUMPS = ["pump-1", "pump-2", "pump-3"]


def thin_fault(start):
    """X → Y → Z, once on each of twelve quiet sources."""
    return [
        (f"fan-{n}", name, start + 100 * n + lag, 1.0) for n in range(12) for lag, name in enumerate("XYZ")
    ]


#: Three spells on the pumps, of which the last goes on at the end, and a fault that only the fleet can see.
FLEET = [
    *(
        e
        for name in PUMPS
        for e in machine(name, STOP, (2 * HOUR, 1800), (5 * HOUR, 1800), (15 * HOUR, HOUR))
    ),
    *((f"fan-{n}", name, 100 * n + lag, 1.0) for n in range(12) for lag, name in enumerate(["on", "up"])),
    *thin_fault(8 * HOUR),
]
ODD = machine("odd", STOP, (2 * HOUR + 600, 1800), (15 * HOUR + 600, 3000)) + on(
    "odd", thin_fault(8 * HOUR + 900)[:3]
)


def wrong_dates(seed):
    """A function that gives the odd source's events wrong dates, in one of several ways."""
    dice = random.Random(seed)
    shift = dice.choice([-1, 1]) * dice.choice([3 * DAY, 40 * DAY, YEAR, ORIGIN])
    start, stop = sorted(dice.uniform(0, STOP) for _ in range(2))
    ways = [
        lambda at: shift,
        lambda at: shift * (at > start),
        lambda at: shift * (start < at < stop),
        lambda at: shift * (random.Random(at).random() < 0.02),
        lambda at: random.Random(at // 600).uniform(2, 400) * DAY * (-1) ** int(at // 600),
    ]
    return lambda event: event[2] + ways[seed % len(ways)](event[2]) * (event[0] == "odd")


def others_problems(records):
    """When each problem of the other sources opened and closed, to the hour, and what it was."""
    theirs = (life for life in lives(records) if set(life[-1]["sources"]) - {"odd"})
    return [
        (
            life[0]["window_end"][:13],
            life[-1]["episode"],
            sorted(set(life[-1]["sources"]) - {"odd"}),
            life[-1].get("cause"),
        )
        for life in theirs
    ]


@pytest.fixture(scope="module")
def expected():
    problems = others_problems(backtest(FLEET))
    assert [("".join(episode), cause) for _, episode, _, cause in problems] == [
        ("ABC", "stopped"),
        ("ABC", "stopped"),
        ("XYZ", "stopped"),
        ("ABC", None),
    ]
    return problems


@pytest.mark.parametrize("seed", range(15))
def test_in_a_replay_the_others_problems_stay_as_they_were(expected, seed):
    date = wrong_dates(seed)
    assert others_problems(backtest([(*e[:2], date(e), e[3]) for e in FLEET + ODD])) == expected


@pytest.mark.parametrize("seed", range(15))
def test_live_the_others_problems_stay_as_they_were_and_none_is_dated_in_the_future(expected, seed):
    records = live(FLEET + ODD, STOP + 300, wrong_dates(seed))
    assert others_problems(records) == expected
    assert max(record["window_end"] for life in lives(records) for record in life) <= stamp(STOP + 300)


@pytest.mark.parametrize("shift", [-YEAR, -DAY, 3 * DAY])
def test_a_source_with_a_wrong_clock_has_its_own_problems_at_the_fleets_time(shift):
    spells = [(3 * HOUR + turn * 8400, 1200) for turn in range(4)]
    events = [e for name in PUMPS for e in machine(name, STOP)] + machine("odd", STOP, *spells)
    records = live(events, STOP, lambda event: event[2] + shift * (event[0] == "odd"))
    assert [(life[0]["window_end"][:13], life[-1].get("cause")) for life in lives(records)] == [
        (stamp(3 * HOUR)[:13], "stopped"),
        (stamp(5 * HOUR)[:13], "stopped"),
    ]


def test_in_history_a_source_that_is_ahead_neither_dates_the_closing_nor_hides_the_next_fault():
    """All of it arrives at once and long afterwards, so nothing shows at first that the dates are wrong."""
    fleet, ahead = Driver(), 3 * 24 * 60
    fleet.now = ns(YEAR)
    fleet.feed(*(incident(name, "AB", 100) for name in PUMPS), incident("odd", "AB", ahead + 100))
    fleet.feed(*(incident(name, "AB", 200, 100, "stopped") for name in PUMPS))
    assert fleet.feed(incident("odd", "AB", ahead + 200, ahead + 100, "stopped")) == ["closed"]
    assert fleet.records[-1]["window_end"] == stamp(200 * 60)
    assert fleet.feed(incident("another", "AB", 210)) == ["opened"]


def test_in_history_a_pooled_problem_closes_though_a_source_that_is_ahead_has_joined():
    fleet = Driver()
    fleet.now = ns(YEAR)
    assert fleet.feed(*(sighted(f"s{n}", "AB", 300) for n in range(12))) == ["opened"]
    fleet.feed(sighted("odd", "AB", 5000))
    assert fleet.feed(*(sighted(f"s{n}", "CD", 500) for n in range(3)))[-1:] == ["closed"]


def valves(sources=60, hours=5):
    """Each source now and then opens and closes a valve, which is normal and too rare to be a routine."""
    dice = random.Random(0)
    starts = [(f"m{n}", dice.uniform(0, hours * HOUR)) for n in range(sources) for _ in range(hours)]
    return [
        (source, name, at + lag, 1.0) for source, at in starts for lag, name in enumerate(["open", "close"])
    ]


@pytest.mark.parametrize(("sources", "date"), [(1, -ORIGIN), (30, -ORIGIN), (1, -3 * DAY)])
def test_boots_with_old_dates_do_not_age_the_fleet(sources, date):
    boots = [
        (f"m{n}", name, date + 5 + lag, 1.0)
        for n in range(sources)
        for lag, name in enumerate(["boot", "ntp"])
    ]
    assert backtest(boots + valves()) == backtest(valves()) == []


@pytest.mark.parametrize(("others", "age"), [(0, 26 * YEAR), (0, 36 * DAY), (2, 26 * YEAR), (2, 3 * DAY)])
@pytest.mark.parametrize("rows", [1, 40])
def test_old_dates_do_not_use_up_a_warm_up(others, age, rows):
    events = [event for name in PUMPS[:others] for event in on(name, cycle("PQ", 0, 5 * HOUR))]
    events += machine("odd", 5 * HOUR, (3 * HOUR, HOUR))
    strays = [("odd", "R", 10 * row - age, 1.0) for row in range(rows)]
    assert [r["summary"] for r in backtest(strays + events)] == [r["summary"] for r in backtest(events)] != []


@pytest.mark.parametrize(("others", "silence"), [(0, 30 * DAY), (2, 100 * DAY)])
def test_a_quiet_source_that_began_in_its_time_gets_no_second_warm_up(others, silence):
    events = [(name, "tick", at, 1.0) for name in PUMPS[:others] for at in range(0, silence + DAY, DAY // 2)]
    events += [("odd", "on", 3 * HOUR, 1.0), *on("odd", cycle("AB", silence, silence + 1200))]
    assert of_kind(backtest(events), "problem.opened", sources=["odd"])


@pytest.mark.parametrize("sources", [1, 2, 3])
@pytest.mark.parametrize("stray", [PUMPS[0], "ghost"])
@pytest.mark.parametrize("apart", [False, True], ids=["in one push", "in its own push"])
def test_a_row_dated_next_year_closes_nothing_at_the_end_of_a_backtest(sources, stray, apart):
    events = [event for name in PUMPS[:sources] for event in machine(name, 3 * HOUR, (2 * HOUR, HOUR))]
    row, pipeline = [(stray, "R", YEAR, 1.0)], Pipeline(**CHEAP)
    steps = [
        step
        for part in ([events, row] if apart else [events + row])
        for step in pipeline.play(batch_of(part))
    ]
    records = as_json([record for step in steps for record in step.records] + pipeline.finish())
    assert of_kind(records, "problem.opened") and not [record for record in records if "cause" in record]


def test_a_source_that_outlives_all_the_others_of_a_file_still_has_its_problems_closed():
    events = [e for name in PUMPS for e in machine(name, 2 * HOUR)]
    events += machine("last", STOP, (3 * HOUR, 1200), (6 * HOUR, 1200))
    ends = [(life[0]["window_end"][:13], life[-1].get("cause")) for life in lives(backtest(events))]
    assert ends == [(stamp(3 * HOUR)[:13], "stopped"), (stamp(6 * HOUR)[:13], "stopped")]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("late", [0, YEAR], ids=["live", "history"])
def test_every_forecast_closes_whatever_the_dates(seed, late, tmp_path):
    rules = save_rules(tmp_path / "rules.jsonl", {"episode": ["warning"], "target": "trip", "within": "1h"})
    dice, pipeline, records = random.Random(seed), Pipeline(forecasts=rules, **CHEAP), []
    for minute in range(0, 600, 3):
        wrong = (
            dice.choice([-YEAR, -5 * HOUR, 1200, 5 * HOUR, 3 * DAY])
            if minute < 200 and dice.random() < 0.2
            else 0
        )
        name = "warning" if wrong or minute == 300 else "tick"
        records += pipeline.step(
            batch_of([("pump", name, 60 * minute + wrong, 1.0)]), ns(late + 60 * minute)
        ).records
        records += pipeline.step(batch_of([]), ns(late + 60 * minute + 120)).records
    raised, closed = (
        {r["forecast"] for r in of_kind(records, kind)} for kind in ("forecast.raised", "forecast.closed")
    )
    assert raised == closed
    assert of_kind(records, "forecast.raised", raised_at=stamp(300 * 60)), "nor is the next warning hidden"
