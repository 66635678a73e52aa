"""From events to alert records, through the engine."""

import msgspec
import numpy as np
import pytest

from benchmarks.alerts import Score, hovering, incidents_in, with_chain
from pfse.synthetic import plant
from stream_app.model.acceptances import Acceptance
from tests.support.alerts import MINUTE as M
from tests.support.alerts import QUICK, alerts, chatter, cycle, noise, story
from tests.support.detectors import only
from tests.support.engine import Worker, as_json, of_kind, replayed, stamp

BACKGROUND = noise(150 * M)


@pytest.fixture
def chains_alone(monkeypatch):
    """The faults here are of types that are new, and would otherwise be reported as rare types first."""
    only(monkeypatch, "chains", "routines")


def incidents(records):
    """The last name of each incident, and whether it resolved."""
    assert len(of_kind(records, "alert.firing")) == len({r["incident"] for r in records})
    last = {r["incident"]: r for r in records}.values()
    return sorted(("".join(r["episode"]), r["kind"] == "alert.resolved") for r in last)


@pytest.mark.parametrize("method", ["optimized", "paper-exact", "paper-optimized"])
def test_a_fault_fires_once_grows_to_its_whole_chain_and_resolves(method, chains_alone):
    records = alerts(BACKGROUND + cycle("ABCDE", 40 * M, 70 * M, probability=0.88), method=method)
    assert incidents(records) == [("ABCDE", True)]
    lengths = [len(r["episode"]) for r in records[:-1]]
    assert lengths == sorted(set(lengths))
    assert len(lengths) > 1
    assert len({r["id"] for r in records}) == len(records)


def test_the_evidence(chains_alone):
    fault = cycle("ABC", 40 * M, 70 * M)
    firing, *_, resolved = alerts(BACKGROUND + fault, min_probability=0.5, max_length=3)
    steps = {(step, stamp(at), chance) for _, step, at, chance in fault}
    for record in (firing, resolved):
        assert len(record["occurrences"]) == 3
        for occurrence in record["occurrences"]:
            assert [event["type"] for event in occurrence] == record["episode"]
            assert {tuple(event.values()) for event in occurrence} <= steps
        assert all(0.5 < gap < 3 for gap in record["typical_gaps"])
        assert record["started"] == firing["window_end"]
    assert resolved["occurrences"][-1][-1]["time"] == stamp(fault[-1][2])
    assert firing["chance_count"] < 1 < 4.5 < firing["expected_count"]
    assert firing["p_value"] <= 1e-6
    assert firing["summary"].startswith("On pump, A → ")
    assert (
        f"occurred about {firing['expected_count']:.0f} times in the last 20m, against" in firing["summary"]
    )


def test_pieces_that_surface_with_no_step_in_common_are_one_incident():
    fault = [(s, t, at, 0.55 if t == "C" else 1) for s, t, at, _ in cycle("ABCDE", 40 * M, 70 * M, 45)]
    # Without C, no episode that the search allows can join the two ends.
    ends = [event for event in fault if event[1] != "C"]
    assert len(incidents(alerts(BACKGROUND + ends, max_length=2))) == 1
    assert incidents(alerts(BACKGROUND + fault)) == [("ABCDE", True)]


@pytest.mark.parametrize("other", ["XYZ", "XBZ", "CYZ", "CBA"])
def test_two_faults_at_once_are_two_incidents(other):
    records = alerts(BACKGROUND + cycle("ABC", 40 * M, 70 * M, 50) + cycle(other, 40 * M, 70 * M, 55))
    assert incidents(records) == sorted([("ABC", True), (other, True)])


def test_faint_readings_do_not_become_steps_but_a_real_repeat_does():
    fault = cycle("ABC", 40 * M, 70 * M, 18)
    faint = [(source, step, at - 0.2, 0.3) for source, step, at, _ in fault]
    records = replayed(BACKGROUND + fault + faint, **QUICK)
    assert of_kind(records, "episode.emerged", episode=list("AABC"))
    assert incidents([r for r in records if "incident" in r]) == [("ABC", True)]
    assert incidents(alerts(BACKGROUND + cycle("AABA", 40 * M, 70 * M))) == [("AABA", True)]


def test_an_incident_resolves_keep_for_after_its_count_falls_below_half(chains_alone):
    fault = [("pump", step, minute * M + i, 1) for minute in range(30, 60) for i, step in enumerate("AB")]
    # Reviews come every five minutes, and that at minute 80 is the first to find fewer than 2.5.
    for keep_for, minute in ((0, 80), ("7m", 87), (None, 90)):
        records = alerts(BACKGROUND + fault, keep_for=keep_for)
        assert [r["window_end"] for r in records] == [stamp(35 * M), stamp(minute * M)]


def test_a_fault_that_returns_is_the_same_incident():
    first = BACKGROUND + cycle("AB", 25 * M, 45 * M)
    assert story(alerts(first + cycle("AB", 63 * M, 80 * M))) == ["firing AB", "resolved AB"]
    records = alerts(first + cycle("AB", 90 * M, 110 * M))
    assert story(records) == ["firing AB", "resolved AB", "recurred AB", "resolved AB"]
    assert len({(r["incident"], r["started"]) for r in records}) == 1
    assert len({r["id"] for r in records}) == 4


def test_a_piece_that_outlasts_its_chain_keeps_the_incident_open():
    records = alerts(BACKGROUND + cycle("ABC", 25 * M, 45 * M) + cycle("AB", 45 * M, 100 * M), keep_for=0)
    assert incidents(records) == [("ABC", True)]
    assert records[-1]["window_end"] > stamp(100 * M)


def test_a_fault_on_types_that_are_frequent_by_chance_still_resolves():
    records = replayed(noise(130 * M, 2.2) + cycle(("n3", "n4"), 40 * M, 70 * M, 8), max_length=2, **QUICK)
    assert not of_kind(records, "episode.faded", episode=["n3", "n4"])
    assert incidents([r for r in records if "incident" in r]) == [("n3n4", True)]


def test_a_routine_is_silent_until_its_rate_rises_severalfold():
    usual = BACKGROUND + cycle("ABC", 0, 150 * M, 70)
    assert alerts(usual) == []
    assert alerts(usual + cycle("ABC", 50 * M, 80 * M, 70, seed=1)) == []
    records = alerts(usual + cycle("ABC", 50 * M, 80 * M, 18, seed=1))
    assert incidents(records) == [("ABC", True)]
    assert records[0]["reason"] == "rate"
    assert records[0]["expected_count"] >= 2.5 * records[0]["usual_count"] > 40


def test_a_routine_keeps_its_rate_when_a_restart_shortens_the_window():
    events = BACKGROUND + cycle("AB", 0, 150 * M, 70) + cycle("AB", 100 * M, 125 * M, 18, seed=1)
    events.sort(key=lambda event: event[2])
    worker = Worker(window="1h")
    worker.feed([e for e in events if e[2] < 70 * M], at=70 * M)
    worker.restart(window="20m")
    worker.feed([e for e in events if e[2] >= 70 * M], at=150 * M)
    [firing] = of_kind(worker.finish(), "alert.firing")
    assert firing["usual_count"] == pytest.approx(20 * M / 70 * 0.95**2, rel=0.15)


def test_a_routine_too_rare_to_be_frequent_in_the_warm_up_does_not_alert_later():
    events = BACKGROUND + cycle("ABC", 0, 40 * M, 170) + cycle("ABC", 40 * M, 150 * M, 85)
    assert story(alerts(events, warm_up=0))[0].startswith("firing")
    assert alerts(events) == []


def test_a_routine_that_falls_in_step_with_a_fault_for_a_while_stays_out_of_its_name():
    fault = cycle("ABC", 30 * M, 70 * M, 30)
    starts = [at for _, step, at, _ in fault if step == "A" and 52 * M < at < 59 * M]
    locked = [("pump", step, at + lag, 1) for at in starts for step, lag in (("R", -2), ("S", -1))]
    events = BACKGROUND + fault + locked + cycle("RS", 0, 52 * M, 30) + cycle("RS", 59 * M, 150 * M, 30)
    records = replayed(events, **QUICK)
    assert of_kind(records, "episode.emerged", episode=list("RSABC"))
    assert incidents([r for r in records if "incident" in r]) == [("ABC", True)]


def test_a_busy_routine_on_two_of_a_faults_types_hides_no_step():
    busy = [("pump", step, at + i, 1) for at in range(0, 150 * M, 14) for i, step in enumerate("CB")]
    assert incidents(alerts(BACKGROUND + busy + cycle("ABCD", 30 * M, 70 * M, 50))) == [("ABCD", True)]


def test_a_new_step_after_a_routine_alerts():
    events = BACKGROUND + cycle("AB", 0, 50 * M) + cycle("ABZ", 50 * M, 80 * M) + cycle("AB", 80 * M, 150 * M)
    assert incidents(alerts(events)) == [("ABZ", True)]


@pytest.mark.parametrize(
    "settings", [{"warm_up": "8m"}, {"warm_up": "1h"}, {"every": "20m"}, {"every": "20m", "warm_up": "10m"}]
)
def test_any_warm_up_learns_the_routine(settings):
    events = [event for event in BACKGROUND + cycle("ABC", 0, 150 * M) if event[2] > 17 * M]
    assert alerts(events, **settings) == []


def test_without_warm_up_the_first_window_alerts():
    records = alerts(cycle("ABC", 0, 20 * M), warm_up=0, every="20m")
    assert (story(records)[0], records[0]["window_end"]) == ("firing ABC", stamp(20 * M))


def test_a_routine_unseen_for_long_is_forgotten():
    events = BACKGROUND + cycle("AB", 0, 30 * M) + cycle("AB", 125 * M, 150 * M)
    assert alerts(events) == []
    assert story(alerts(events, remember_for="1h")) == ["firing AB"]
    assert alerts(BACKGROUND + cycle("AB", 0, 150 * M, 150), remember_for="30m") == []


@pytest.mark.parametrize(
    ("ignore", "left"),
    [
        ("A -> B -> C", ["XY"]),
        (["A→B→C", "Y"], []),
        ("X, A", ["BC"]),
        ("A -> B", ["ABC", "XY"]),
        ("Y -> X", ["ABC", "XY"]),
        ("X -> ?", ["ABC"]),
        ("*", []),
    ],
)
def test_ignore(ignore, left):
    events = BACKGROUND + cycle("ABC", 30 * M, 50 * M) + cycle("XY", 30 * M, 50 * M, 55)
    assert [name for name, _ in incidents(alerts(events, ignore=ignore))] == left


@pytest.mark.parametrize(("runs", "alerted"), [(6, []), (20, ["ABC"])])
def test_a_muted_link_lends_no_evidence_to_a_further_step(runs, alerted):
    pairs = cycle("AB", 30 * M, 50 * M, probability=1)
    after = [("pump", "C", time + 1.5, 1) for _, step, time, _ in pairs if step == "B"][:runs]
    events = BACKGROUND + pairs + after + cycle("C", 0, 60 * M, 30, probability=1)
    assert [name for name, _ in incidents(alerts(events, ignore="A -> B"))] == alerted


def test_ignoring_a_firing_incident_resolves_it():
    events = sorted(BACKGROUND + cycle("AB", 25 * M, 150 * M), key=lambda event: event[2])
    worker = Worker(**QUICK)
    worker.feed([e for e in events if e[2] < 50 * M], at=50 * M)
    worker.restart(ignore="B")
    worker.feed([e for e in events if 50 * M <= e[2] < 60 * M], at=60 * M)
    records = [r for r in worker.finish() if "incident" in r]
    assert story(records) == ["firing AB", "resolved AB"]
    assert "is now ignored" in records[-1]["summary"]


@pytest.mark.parametrize("ignored", "ABC")
def test_ignoring_one_type_of_a_firing_chain_leaves_one_incident_of_the_rest(ignored):
    events = sorted(BACKGROUND + cycle("ABC", 25 * M, 150 * M), key=lambda event: event[2])
    worker = Worker(**QUICK)
    worker.feed([e for e in events if e[2] < 50 * M], at=50 * M)
    worker.restart(ignore=ignored)
    worker.feed([e for e in events if e[2] >= 50 * M], at=150 * M)
    records = [r for r in worker.finish() if "incident" in r]
    assert incidents(records) == sorted([("ABC", True), ("ABC".replace(ignored, ""), False)])


def in_maintenance(events, start, stop):
    """The alerts, when the source is in maintenance between those minutes."""
    worker, events = Worker(**QUICK), sorted(events, key=lambda event: event[2])
    for minute in range(1, 151):
        worker.engine.config.mutes.accept(
            [Acceptance(episode=(), source="pu*")] if start <= minute < stop else []
        )
        worker.feed([e for e in events if minute - 1 <= e[2] / M < minute], at=minute * M)
    return [r for r in worker.finish() if "incident" in r], worker.engine.views()["pump"]


def test_maintenance_resolves_what_fires_and_what_came_in_it_neither_alerts_nor_is_learned(chains_alone):
    work = cycle("XY", 50 * M, 77 * M, 20)
    records, view = in_maintenance(BACKGROUND + cycle("AB", 25 * M, 60 * M) + work, 45, 80)
    assert (story(records), records[-1]["cause"], view.routines) == (
        ["firing AB", "resolved AB"],
        "accepted",
        (),
    )
    records, _ = in_maintenance(BACKGROUND + work + cycle("XY", 100 * M, 150 * M), 45, 80)
    assert story(records) == ["firing XY"] and records[0]["occurrences"][0][0]["time"] > stamp(100 * M)


def test_a_warm_up_waits_for_the_end_of_maintenance():
    records, view = in_maintenance(
        BACKGROUND + cycle("XY", 0, 55 * M, 20) + cycle("RS", 60 * M, 150 * M), 0, 60
    )
    assert (records, [routine.steps.episode for routine in view.routines]) == ([], [("R", "S")])


def test_a_flood_that_cuts_the_search_neither_resolves_nor_hides_nor_raises_a_chain(chains_alone):
    random = np.random.default_rng(1)
    flood = [
        ("pump", f"n{random.integers(30)}", round(start + random.uniform(0, 10), 3), random.uniform(0.01, 1))
        for start in (35 * M, 50 * M)
        for _ in range(2500)
    ]
    events = noise(75 * M) + flood + cycle("ABC", 21 * M, 75 * M) + cycle("XYZ", 40 * M, 75 * M, 55)
    records = replayed(events, window_budget=200_000, keep_for=0, **QUICK)
    assert sum(r.get("complete_to_length", 9) < 3 for r in records) > 30
    assert incidents([r for r in records if "incident" in r]) == [("ABC", False), ("XYZ", False)]


def test_restarts_and_batching_change_no_record():
    events = BACKGROUND + cycle("RS", 0, 150 * M, 70) + cycle("ABCD", 30 * M, 60 * M, probability=0.85)
    events += cycle("RS", 70 * M, 95 * M, 15, seed=1) + chatter("X", 3000, 3200) + chatter("Y", 3000, 3200)
    events.sort(key=lambda event: event[2])
    expected = alerts(events)
    assert incidents(expected) == [("ABCD", True), ("RS", True)]
    worker = Worker(**QUICK)
    for start in range(0, len(events), 37):
        worker.feed(events[start : start + 37], at=events[start][2])
        worker.restart()
    actual = [r for r in worker.finish() if "incident" in r]
    assert msgspec.json.encode(actual) == msgspec.json.encode(expected)


def test_the_view_shows_incidents_and_routines():
    worker = Worker(**QUICK)
    events = noise(50 * M) + cycle("RST", 0, 50 * M, 70) + cycle("ABC", 30 * M, 50 * M)
    view = worker.feed(sorted(events, key=lambda event: event[2]), at=50 * M).views["pump"]
    assert story(as_json(view.incidents))[0].endswith("ABC")
    assert ["".join(each.steps.episode) for each in (*view.findings.values(), view.routines[0])] == [
        "ABC",
        "RST",
    ]


def test_a_plant_feed():
    score = Score()
    score.add(7, plant.generate(7, sources=3))
    assert (score.counts["faults"], score.wrongs) == (4, [])


def test_a_chain_that_hovers_at_the_threshold_fires_once():
    fired, crossings = hovering(7)
    assert fired == 1
    assert crossings >= 6


@pytest.mark.parametrize("seed", [1004, 3006], ids=["of its own types", "with a type of a routine"])
def test_a_rare_fault_on_a_source_too_busy_for_a_long_log_is_still_news(seed):
    assert hovering(seed)[0] == 1


def test_a_rare_branch_of_a_routine_is_no_news_there_once_any_of_its_links_has_been_noted():
    feed, random = plant.generate(203, sources=1, hours=14, faults=False), np.random.default_rng(203)
    others = random.choice(np.argsort(-np.bincount(feed.type))[10:], 2, replace=False)
    steps = [feed.types.index(feed.routines[0].episode[0]), *others]
    twice_an_hour = np.sort(random.uniform(0, 14, 28))
    assert incidents_in(with_chain(feed, steps, twice_an_hour, random)) == []


def test_alert_count_decides_when_it_fires_and_min_count_has_no_say(chains_alone):
    fault = [("pump", step, minute * M + i, 1) for minute in range(30, 60) for i, step in enumerate("AB")]
    usual = alerts(BACKGROUND + fault)
    assert alerts(BACKGROUND + fault, min_count=1000) == usual
    later = alerts(BACKGROUND + fault, alert_count=10)
    assert (usual[0]["expected_count"], later[0]["expected_count"]) == (5, 10)


def test_steps_that_share_a_timestamp_are_shown_together():
    starts = [round(at) for _, _, at, _ in cycle("A", 40 * M, 60 * M)]
    fault = [("pump", step, at + lag, 0.9) for at in starts for step, lag in (("C", 0), ("A", 0), ("B", 2))]
    events = [(s, t, round(at), p) for s, t, at, p in BACKGROUND] + fault
    assert alerts(events, ignore="C + A -> B") == []
    last = alerts(events)[-2]
    assert (last["episode"], last["together"], last["typical_gaps"]) == (list("ACB"), [list("AC")], [0, 2])
    assert "A + C → B" in last["summary"]


def test_timers_whose_jitter_adds_up_are_no_chain():
    waits = np.random.default_rng(0).normal(30, 0.3, (6, 700))
    assert alerts([("pump", f"T{i}", at, 1) for i in range(6) for at in 2 * i + waits[i].cumsum()]) == []


def test_timers_that_drift_past_each_other_are_no_chain():
    ticks = [("pump", "X", 30.0 * i, 1) for i in range(900)]
    ticks += [("pump", "Y", round(14 + 29.97 * i, 3), 1) for i in range(900)]
    assert alerts(ticks) == []


def test_a_fault_that_begins_in_step_with_another_by_chance_is_an_incident_of_its_own():
    first = cycle("AB", 25 * M, 90 * M, 40)
    lucky = [at + 1.5 for _, step, at, _ in first if step == "A" and at > 60 * M][:3]
    second = [("pump", step, at + lag, 1) for at in lucky for lag, step in enumerate("XY")]
    events = BACKGROUND + first + second + cycle("XY", lucky[-1] + 20, 90 * M, 40)
    assert [name for name, _ in incidents(alerts(events))] == ["AB", "XY"]


def test_a_routine_with_two_of_a_faults_steps_does_not_keep_it_open():
    events = BACKGROUND + cycle("RBC", 0, 150 * M, 150) + cycle("ABC", 40 * M, 70 * M, 20)
    assert incidents(alerts(events)) == [("ABC", True)]


@pytest.mark.parametrize("busy", [True, False])
@pytest.mark.parametrize("minute", [53, 55], ids=["between reviews", "at a review"])
@pytest.mark.parametrize("before_the_end", [0.01, 0.1, 20])
def test_an_occurrence_just_before_a_window_ends_counts_by_the_next(busy, minute, before_the_end):
    """So near the end, any B would be near its A. Only the time that follows shows that it was no chance."""
    last = minute * M - before_the_end
    ends = [last - 61 * number - number**2 for number in range(10)]
    fault = [("pump", step, end - lead, 1.0) for end in ends for step, lead in (("A", 1), ("B", 0))]
    others = BACKGROUND if busy else [("pump", "X", M * number + 30, 1.0) for number in range(150)]
    firing = of_kind(alerts(others + fault, alert_count=10), "alert.firing")
    assert story(firing) == ["firing AB"]
    assert firing[0]["window_end"] <= stamp((minute + 1) * M)


@pytest.mark.parametrize("minute", [590, 600], ids=["between reviews", "at a review"])
def test_so_does_a_tie_in_the_last_minute_of_a_clock_that_has_no_seconds(minute):
    starts = [(minute - 1 - 14 * number - number**2) * M for number in range(10)]
    fault = [("pump", step, start, 1.0) for start in starts for step in "AB"]
    others = [("pump", f"X{number % 7}", M * number, 1.0) for number in range(750)]
    firing = of_kind(alerts(others + fault, alert_count=10, window="4h"), "alert.firing")
    assert story(firing) == ["firing AB"]
    assert firing[0]["window_end"] <= stamp((minute + 2) * M)
