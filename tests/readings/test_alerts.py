"""What readings page, and what is said of them."""

import numpy as np
import pytest

from benchmarks import labelled
from stream_app import Pipeline
from stream_app.model.acceptances import Acceptance
from tests.support.engine import HOUR, batch_of, of_kind, stamp
from tests.support.needs import data_folder
from tests.support.paging import CHEAP, backtest, lives, opened, told
from tests.support.readings import in_time, polled, steady

HIGH = {"temp": {"high": 80, "noise": 1}}


def kinds(records):
    return [record["kind"] for record in records if "incident" in record]


def test_a_lasting_excursion_is_one_problem_with_its_value_and_limit():
    readings = steady(12 * HOUR, (3 * HOUR, 5 * HOUR, 95))
    records = backtest(readings, signal=HIGH)
    [[first, last]] = lives(records)
    peak = max(each.value for each in readings if each.seconds < 3 * HOUR + 300)
    event = {"type": "temp_high", "time": stamp(3 * HOUR), "probability": 1, "value": peak, "limit": 80}
    assert first["occurrences"] == of_kind(records, "alert.firing")[0]["occurrences"] == [[event]]
    assert first["summary"] == f"On pump, temp rose to {peak:.4g}, above its limit of 80."
    assert last["summary"] == "On pump, the excursion temp_high is over. It lasted 5h."
    assert (last["first_occurrence"], last["last_occurrence"]) == (stamp(3 * HOUR), stamp(8 * HOUR))


@pytest.mark.parametrize("minutes", [25, 44, 100, 170])
def test_a_level_that_swings_is_not_taken_to_drift_and_so_hides_no_step(minutes):
    minute = np.arange(10 * 60)
    swing = 1.5 * np.sin(2 * np.pi * minute / minutes) + np.random.default_rng(0).normal(0, 0.4, len(minute))
    readings = polled(60 + swing + np.clip(minute - 9 * 60, 0, 9), period=60)
    [alert] = of_kind(backtest(readings, window="2h", every="2m"), "alert.firing")
    assert alert["episode"] == ["temp_high"]
    assert stamp(9 * HOUR) < alert["window_end"] < stamp(9 * HOUR + 20 * 60)


def test_one_wild_value_pages_only_past_a_limit_that_was_set():
    readings = steady(5 * HOUR, (3 * HOUR, 10, 95))
    assert not backtest(readings)
    assert opened(backtest(readings, signal=HIGH)) == [("excursion", "temp_high", ["pump"])]


def test_one_far_value_that_stands_pages_and_is_not_learned():
    changes = [each for at in (3, 7) for each in polled([10, 60], "level", start=at * HOUR, period=2 * HOUR)]
    records = backtest(in_time(steady(12 * HOUR), steady(3 * HOUR, signal="level"), changes))
    assert [each["window_end"] for each in of_kind(records, "problem.opened")] == [
        stamp(3.5 * HOUR),
        stamp(7.5 * HOUR),
    ]


def test_readings_and_events_make_one_chain_whose_evidence_has_values():
    trips = np.cumsum(np.random.default_rng(0).integers(15, 45, 20)) * 10 + 3 * HOUR
    feed = in_time(
        steady(6 * HOUR, *((at, 30, 95) for at in trips)),
        [("pump", "trip", at + 4, 0.9) for at in trips.tolist()],
    )
    [life] = lives(backtest(feed))
    assert [(each["reason"], each["episode"]) for each in life[:2]] == [
        ("excursion", ["temp_high"]),
        ("new", ["temp_high", "trip"]),
    ]
    for excursion, trip in life[1]["occurrences"]:
        assert excursion["value"] > 90 > excursion["limit"] and "value" not in trip


def test_a_new_state_pages_and_stays_open_though_it_is_sent_only_once():
    states = polled(["RUN", "IDLE", "RUN"], "state", period=600) + polled(["FAULT"], "state", start=3 * HOUR)
    records = backtest(in_time(steady(9 * HOUR), states, polled(["IDLE"], "state", start=6 * HOUR)))
    [[first, last]] = lives(records)
    assert first["summary"] == "On pump, state changed to FAULT, which is not usual for it."
    assert last["last_occurrence"] == stamp(6 * HOUR)


def test_batch_numbers_page_once_at_most():
    batches = polled([f"B{n // 700}" for n in range(20_000)], "batch")
    assert len(lives(backtest(batches))) == 1


def test_an_excursion_from_the_start_pages_when_the_warm_up_ends():
    [[first]] = lives(backtest(steady(3 * HOUR, level=95), signal=HIGH))
    assert stamp(HOUR) <= first["started"] <= stamp(HOUR + 900)


@pytest.mark.parametrize(("fault", "pages"), [((60, 85), 0), ((1500, 85), 1), ((60, 120), 1)])
def test_a_routine_excursion_pages_only_if_it_is_longer_or_further(fault, pages):
    batches = [(at, 60, 85) for at in range(300, 6 * HOUR, 600)]
    assert len(lives(backtest(steady(6 * HOUR, *batches, (4 * HOUR + 300, *fault)), signal=HIGH))) == pages


def test_an_ignored_signal_hides_no_other():
    fault = 3 * HOUR, HOUR, 95
    feed = in_time(steady(5 * HOUR, fault), steady(5 * HOUR, fault, signal="flow", seed=1))
    assert opened(backtest(feed, ignore="temp_*")) == [("excursion", "flow_high", ["pump"])]


def test_gaps_and_a_signal_that_comes_later_raise_nothing():
    temp = [each for each in steady(12 * HOUR) if each.seconds // 1200 % 3]
    later = steady(12 * HOUR, start=5 * HOUR, signal="flow") + polled(["A", "B"] * 9, "mode", start=6 * HOUR)
    assert not backtest(in_time(temp, later))


def test_a_source_whose_quiet_readings_stop_is_silent():
    feed = in_time(*(steady((3 if name == "c" else 6) * HOUR, source=name) for name in "abc"))
    [[first, *_]] = lives(backtest(feed))
    assert (first["reason"], first["sources"]) == ("no_events", ["c"])
    assert "no reading has come since 2026-03-01T02:59:50Z. At work it sends about 36" in first["summary"]


def test_a_sibling_that_begins_later_does_not_go_on():
    spells = {"a": 0, "b": 3 * HOUR, "c": 3 * HOUR}
    feed = in_time(*(steady(at + 2 * HOUR, source=name, start=at) for name, at in spells.items()))
    assert not backtest(
        [*feed, *steady(9 * 24 * HOUR, source="b", start=8 * 24 * HOUR, period=600)], every="1m"
    )


def played(readings, acceptances):
    """`acceptances` has those in force from some hours on."""
    pipeline, records = Pipeline(**CHEAP), []
    for hour in range(int(readings[-1].seconds // HOUR) + 1):
        if hour in acceptances:
            pipeline.engine.config.accept(acceptances[hour])
        batch = batch_of([each for each in readings if each.seconds // HOUR == hour])
        records += pipeline.step(batch, int(batch.time[-1]), batch.time).records
    return told(records)


def test_an_accepted_level_is_learned():
    readings = steady(16 * HOUR, (3 * HOUR, 99 * HOUR, 70), (13 * HOUR, 600, 95))
    records = played(readings, {5: [Acceptance(episode=("temp_high",))], 9: []})
    first, second = of_kind(records, "problem.opened")
    assert (first["first_occurrence"], second["first_occurrence"]) == (stamp(3 * HOUR), stamp(13 * HOUR))
    [accepted] = of_kind(records, "alert.resolved", cause="accepted")
    assert accepted["summary"] == "On pump, the excursion temp_high is now accepted."


@pytest.mark.parametrize(("hours", "pages"), [(1, []), (9, ["alert.firing"])])
def test_maintenance_teaches_nothing_and_hides_no_excursion_that_outlasts_it(hours, pages):
    readings = steady(9 * HOUR, (3 * HOUR + 600, hours * HOUR, 95))
    assert kinds(played(readings, {3: [Acceptance(episode=(), source="pump")], 5: []})) == pages


def test_most_faults_of_real_pumps_are_caught_with_no_limits():
    caught, false = labelled.scores(data_folder(), labelled.PUMPS)["pfse"]
    assert caught.total() >= 14 and false.total() <= 3
