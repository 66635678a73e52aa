"""Sources and routines that stop."""

import pytest

from stream_app import Pipeline
from stream_app.model.acceptances import Acceptance
from tests.support.alerts import cycle
from tests.support.engine import DAY, HOUR, Worker, batch_of, ns, of_kind, stamp
from tests.support.paging import CHEAP, backtest, live, lives, on, opened, told, working

OLD = 3 * DAY
SIBLINGS = working("a", 12 * HOUR) + working("b", 12 * HOUR)


def accepting(events, *acceptances):
    pipeline = Pipeline(**CHEAP)
    pipeline.engine.config.mutes.accept(acceptances)
    return told(r for step in pipeline.replay(batch_of(events)) for r in step.records)


@pytest.mark.parametrize("run", [backtest, lambda events: live(events, 12 * HOUR)], ids=["replayed", "live"])
@pytest.mark.parametrize(
    ("pump", "problem"),
    [
        (working("pump", 6 * HOUR), ("no_events", "", ["pump"])),
        (working("pump", 12 * HOUR, cycle_stop=6 * HOUR), ("stopped_routine", "RST", ["pump"])),
    ],
    ids=["the source", "its cycle"],
)
def test_what_stops_while_siblings_go_on_opens_a_problem_within_the_hour(run, pump, problem):
    records = run(SIBLINGS + pump)
    assert opened(records) == [problem]
    [record] = records
    assert stamp(6 * HOUR) < record["window_end"] <= stamp(7 * HOUR)
    last = max(at for _, name, at, _ in pump if name == "T" or not problem[1])
    assert record["first_occurrence"] == stamp(last) and f"since {stamp(int(last))}" in record["summary"]


def test_a_lone_source_alerts_by_its_own_past_and_resolves_when_it_is_back():
    records = backtest(working("pump", OLD) + working("pump", OLD + 9 * HOUR, OLD + 6 * HOUR))
    assert [r["kind"] for r in records] == [
        "alert.firing",
        "problem.opened",
        "alert.resolved",
        "problem.closed",
    ]
    assert records[0]["window_end"] <= stamp(OLD + 2400) and records[0]["episode"] == []
    assert records[2]["summary"] == "On pump, events come again."
    assert backtest(working("pump", DAY) + working("pump", DAY + 9 * HOUR, DAY + 6 * HOUR)) == []


def test_a_pause_that_has_alerted_is_not_learned():
    spans = [(0, OLD), (OLD + 5 * HOUR, OLD + 2 * DAY), (OLD + 2 * DAY + 5 * HOUR, OLD + 3 * DAY)]
    records = backtest([event for start, stop in spans for event in working("pump", stop, start)])
    assert opened(records) == [("no_events", "", ["pump"])] * 2


def test_a_long_wait_before_work_began_does_not_blind_the_watch():
    events = [("pump", "power_on", -2 * DAY, 1.0), *working("pump", 6 * HOUR), *SIBLINGS]
    assert ("no_events", "", ["pump"]) in opened(backtest(events))


def test_sources_that_stop_together_are_one_problem_and_a_later_one_is_another():
    stops = {"c": 5 * HOUR, "d": 5 * HOUR + 300, "e": 9 * HOUR} | dict.fromkeys("fghij", 12 * HOUR)
    records = backtest(SIBLINGS + [event for name, stop in stops.items() for event in working(name, stop)])
    assert opened(records) == [("no_events", "", ["c", "d"]), ("no_events", "", ["e"])]


def test_two_lost_heartbeats_are_no_stop_where_siblings_lose_one_now_and_then():
    def beats(name, *lost):
        return [(name, "beat", 900.0 * beat + ord(name), 1.0) for beat in range(192) if beat not in lost]

    assert backtest(beats("a", 50, 99) + beats("b", 70) + beats("c", 150, 151)) == []
    assert opened(backtest(beats("a", 50, 99) + beats("b", 70) + beats("c", *range(150, 160)))) == [
        ("no_events", "", ["c"])
    ]


def test_a_routine_that_no_sibling_has_stops_while_theirs_go_on():
    own = working("pump", 12 * HOUR, cycle_stop=1) + on("pump", cycle("UVW", 0, 6 * HOUR, 120))
    assert ("stopped_routine", "UVW", ["pump"]) in opened(backtest(SIBLINGS + own))


def test_a_routine_that_gives_way_to_another_form_has_not_stopped():
    changed = working("pump", 12 * HOUR, cycle_stop=6 * HOUR) + on(
        "pump", cycle("TSR", 6 * HOUR, 12 * HOUR, 120)
    )
    assert opened(backtest(SIBLINGS + changed)) == [("new", "TSR", ["pump"])]


def test_an_accepted_pause_is_normal_up_to_its_length_and_mutes_nothing_else():
    def paused(hours):
        return working("pump", OLD) + working("pump", OLD + (hours + 4) * HOUR, OLD + hours * HOUR)

    night = Acceptance(episode=(), pause=ns(14 * HOUR) - ns(0))
    assert accepting(paused(12), night) == []
    assert of_kind(accepting(paused(20), night), "alert.firing")[0]["window_end"] > stamp(OLD + 13.9 * HOUR)
    fault = on("pump", cycle(["n1", "n2", "n3"], OLD + 13 * HOUR, OLD + 14 * HOUR))
    assert [reason for reason, *_ in opened(accepting(paused(12) + fault, night))] == ["new"]


def steady_worker(**settings):
    worker, events = Worker(**CHEAP, **settings), sorted(working("pump", OLD), key=lambda event: event[2])
    worker.feed(events, at=OLD)
    return worker


def test_an_outage_of_the_broker_is_no_silence():
    worker = steady_worker()
    worker.resumed = OLD + 5 * HOUR
    assert of_kind(worker.wait_until(OLD + 5 * HOUR + 1200).records, "alert.firing") == []
    assert len(of_kind(worker.wait_until(OLD + 6 * HOUR).records, "alert.firing", reason="no_events")) == 1


def test_maintenance_is_no_silence_but_a_source_that_stays_dead_after_it_is():
    worker = steady_worker()
    worker.engine.config.mutes.accept([Acceptance(episode=(), source="pump")])
    worker.wait_until(OLD + 8 * HOUR)
    worker.engine.config.mutes.accept([])
    worker.wait_until(OLD + 8 * HOUR + 1200)
    assert of_kind(worker.records, "alert.firing") == []
    [firing] = of_kind(worker.wait_until(OLD + 9 * HOUR).records, "alert.firing")
    assert firing["reason"] == "no_events"


def test_a_silence_is_given_up_after_forget_after():
    records = live(working("pump", OLD), OLD + 3 * DAY, period=HOUR, forget_after="2d")
    [life] = lives(records)
    assert (life[-1]["cause"], life[-1]["window_end"][:10]) == ("silent", stamp(OLD + 2 * DAY)[:10])


def test_a_silent_source_makes_room_for_a_new_one_and_its_incident_is_resolved():
    worker = steady_worker(max_sources=1)
    worker.wait_until(OLD + 3 * HOUR)
    step = worker.feed([("fan", "on", OLD + 3 * HOUR, 1.0)])
    assert (step.counts.accepted, list(worker.engine.sources)) == (1, ["fan"])
    assert [r["kind"] for r in worker.records if "incident" in r] == ["alert.firing", "alert.resolved"]
