"""What a history teaches, and what a forgotten source leaves behind. Times are in seconds."""

import numpy as np
import pytest

from pfse.steps import Steps
from stream_app import Pipeline
from stream_app.learning import Study
from stream_app.model.lessons import FleetLesson
from stream_app.settings import Settings
from tests.support.alerts import chatter, cycle
from tests.support.engine import DAY, HOUR, Worker, as_json, batch_of, chain, ns, of_kind
from tests.support.forecasts import save_rules
from tests.support.paging import CHEAP, lives, on, once, opened, told, working
from tests.support.readings import in_time, polled, steady

NIGHTS = 5
NOW = NIGHTS * DAY


def nights(types, days, source="pump", start=600):
    return on(
        source, [e for day in days for e in cycle(types, day * DAY + start, day * DAY + start + 900, 60)]
    )


def studied(events, faults=(), **settings):
    study = Study(Settings(**CHEAP | settings), None, 3, [Steps.of(each) for each in faults])
    study.read(batch_of(events))
    return study.lessons(), {("".join(e.steps.episode), e.days, e.learned) for e in study.chains}


class Service:
    """A pipeline that is restored from its saved state after each lesson."""

    def __init__(self, **settings):
        self.settings, self.records = CHEAP | settings, []
        self.pipeline = Pipeline(**self.settings)

    def learn(self, lessons, at=NOW):
        for each in lessons:
            if isinstance(each, FleetLesson):
                self.pipeline.fleet.learn(each)
            else:
                self.pipeline.engine.learn(each, ns(at))
        self.pipeline = Pipeline.restore(self.pipeline.save(), **self.settings)
        return self

    def play(self, *feeds):
        self.records += told(
            r for step in self.pipeline.play(batch_of(in_time(*feeds))) for r in step.records
        )
        return self

    def forget(self, source, at):
        step = self.pipeline.engine.forget(source)
        self.records += told(step.records + self.pipeline.fleet.step(step.summaries, ns(at)))

    def periods(self, item):
        return self.pipeline.engine.sources["pump"].analysers.alerts.activity.items.rows[item].periods


def ticks(start, stop, source="pump"):
    return [(source, "tick", at, 1.0) for at in range(start, stop, 600)]


@pytest.fixture(scope="module")
def history():
    return [*ticks(0, NOW), *nights("AB", range(NIGHTS)), *nights("XY", [1, 2], start=4 * HOUR)]


def test_a_night_job_is_routine_and_a_fault_of_two_days_is_not(history):
    lessons, chains = studied(history)
    assert chains == {("AB", 5, True), ("XY", 2, False)}
    live = ticks(NOW - 3 * HOUR, NOW + HOUR), nights("AB", [NIGHTS]), nights("XY", [NIGHTS], start=1500)
    assert {name for _, name, _ in opened(Service().play(*live).records)} == {"AB", "XY"}
    assert opened(Service().learn(lessons).play(*live).records) == [("new", "XY", ["pump"])]


def test_a_fault_is_found_from_the_first_live_event(history):
    live = ticks(NOW + 600, NOW + HOUR), nights("XY", [NIGHTS])
    assert Service().play(*live).records == []
    assert opened(Service().learn(studied(history)[0]).play(*live).records) == [("new", "XY", ["pump"])]


@pytest.mark.parametrize(
    "fault",
    [
        nights("XY", [1, 2], start=DAY - 1500),
        cycle("XY", 2 * DAY - 1800, 3 * DAY + 1800, 120),
        nights("XY", [1], "seldom"),
    ],
    ids=["before midnight", "25 hours", "a source's only day"],
)
def test_a_short_fault_is_not_learned_however_it_falls_on_the_days(fault):
    [(name, days, learned)] = studied([*ticks(0, NOW), *fault])[1]
    assert (name, days <= 2, learned) == ("XY", True, False)


def test_a_wrong_date_in_the_history_hides_no_flood():
    lessons, _ = studied([*ticks(0, NOW), ("pump", "tick", NOW + 365 * DAY, 1.0)])
    service = Service().learn(lessons).play(ticks(NOW, NOW + HOUR), chatter("scan", NOW + 600, NOW + 1200, 5))
    assert opened(service.records) == [("flood", "scan", ["pump"])]


def test_a_lesson_is_taken_by_a_source_that_has_moved_to_a_shorter_window(history):
    service = Service(window="30m").learn(studied(history)[0])
    assert service.play(ticks(NOW, NOW + HOUR), nights("AB", [NIGHTS])).records == []


def test_a_chain_that_is_named_as_a_fault_is_not_learned(history):
    lessons, chains = studied(history, faults=["AB"])
    assert ("AB", 5, False) in chains
    # What is left of a chain that has been named in part is still listed.
    rest = studied([*ticks(0, NOW), *nights("ABC", range(NIGHTS))], faults=["AC"])[1]
    assert rest == {("ABC", 5, False), ("AB", 5, True), ("BC", 5, True)}
    service = Service().learn(lessons).play(ticks(NOW, NOW + HOUR), nights("AB", [NIGHTS]))
    assert opened(service.records) == [("new", "AB", ["pump"])]


@pytest.mark.parametrize("order", ["learn play", "play learn", "learn learn play learn"])
def test_events_that_are_in_the_history_and_in_the_feed_count_once(history, order):
    service, lessons = Service(), studied(history)[0]
    overlap = [each for each in history if each[2] >= NOW - DAY]
    for action in order.split():
        service.learn(lessons) if action == "learn" else service.play(overlap)
    assert service.periods("tick") == len(ticks(0, NOW))
    service.play(ticks(NOW, NOW + HOUR + 1))
    assert (service.periods("tick"), service.records) == (len(ticks(0, NOW + HOUR)), [])


def test_a_history_that_has_the_firing_fault_does_not_close_its_problem():
    events = [*ticks(0, NOW), *cycle("XY", DAY, NOW, 300)]
    service = Service().play(events)
    lessons, chains = studied(events)
    assert ("XY", 4, True) in chains
    service.learn(lessons).play(ticks(NOW, NOW + 4 * HOUR), cycle("XY", NOW, NOW + 4 * HOUR, 300))
    [life] = lives(service.records)
    assert life[-1]["kind"] != "problem.closed"


def test_neither_a_source_that_never_comes_nor_the_time_since_the_export_is_a_silence():
    lessons, _ = studied([e for name in ("a", "b", "c", "gone") for e in working(name, 3 * DAY)])
    service = Service().learn(lessons)
    service.play(*(working(name, NOW + (4 if name == "a" else 8) * HOUR, NOW) for name in "abc"))
    assert opened(service.records) == [("no_events", "", ["a"])]
    assert set(service.pipeline.engine.views()) == {"a", "b", "c"}


def test_a_routine_that_was_given_up_before_the_history_ended_has_not_stopped():
    def machines(start, stop, cycle_stop):
        return [e for name in "abc" for e in working(name, stop, start, cycle_stop if name == "a" else None)]

    lessons, _ = studied(machines(0, NOW, NOW - HOUR))
    assert Service().learn(lessons).play(machines(NOW, NOW + 6 * HOUR, NOW)).records == []


def test_a_burst_that_the_history_has_is_no_flood_and_a_larger_one_is():
    def burst(day, rate):
        return chatter("scan", day * DAY + 600, day * DAY + 1200, rate)

    lessons, _ = studied([*ticks(0, NOW), *(e for day in range(NIGHTS) for e in burst(day, 0.5))])
    usual, large = (Service().learn(lessons).play(ticks(NOW, NOW + HOUR), burst(NIGHTS, r)) for r in (0.5, 5))
    assert (opened(usual.records), opened(large.records)) == ([], [("flood", "scan", ["pump"])])


def test_a_signal_has_its_band_and_its_states_at_once():
    modes = np.where(np.arange(NOW // 600) % 144 < 12, "clean", "run").astype(object)
    modes[-3:] = "trip"
    excursion, daily = (600, 1200, 95), [(day * DAY + 6 * HOUR, HOUR, 68) for day in range(NIGHTS)]
    lessons, chains = studied(
        [*steady(NOW, excursion, *daily, period=60), *polled(modes, "mode", period=600)]
    )
    assert chains == {("mode=run", 5, True), ("mode=clean", 5, True), ("mode=trip", 1, False)}

    def first_hour(level, mode):
        temperature = steady(NOW + HOUR, (NOW + 600, 900, level), start=NOW, period=60)
        live = Service().learn(lessons).play(temperature, polled([mode] * 2, "mode", start=NOW, period=600))
        return [name for _, name, _ in opened(live.records)]

    assert first_hour(60, "clean") == first_hour(68, "run") == []
    assert (first_hour(90, "run"), first_hour(60, "trip")) == (["temp_high"], ["mode=trip"])


def test_a_chain_that_is_thin_on_each_source_is_learned_for_the_fleet():
    pumps = [f"pump-{number}" for number in range(12)]

    def night(day, *chains):
        starts = [
            (p, types, day * DAY + 600 + 97 * n + 900 * k)
            for n, p in enumerate(pumps)
            for k, types in enumerate(chains)
        ]
        return [event for start in starts for event in once(*start)]

    def background(start, stop):
        dice = np.random.default_rng(start)
        return [
            (p, name, at + int(dice.integers(1800)), 1.0)
            for p in pumps
            for name in "ABXY"
            for at in range(start, stop, 1800)
        ]

    lessons, chains = studied([*background(0, NOW), *(e for day in range(NIGHTS) for e in night(day, "AB"))])
    assert ("AB", 5, True) in chains
    service = Service().learn(lessons).play(background(NOW, NOW + 2 * HOUR), night(NIGHTS, "AB", "XY"))
    assert [(reason, name) for reason, name, _ in opened(service.records)] == [("pooled", "XY")]


def test_a_problem_closes_when_its_last_source_is_forgotten():
    fault = cycle("XY", 2 * HOUR, 3 * HOUR)
    service = Service().play(*(working(name, 3 * HOUR) for name in "abc"), on("a", fault), on("b", fault))
    service.forget("a", 3 * HOUR)
    assert (service.records[-1]["kind"], service.records[-1]["cause"]) == ("alert.resolved", "forgotten")
    service.forget("b", 3 * HOUR)
    [life] = lives(service.records)
    assert (life[-1]["kind"], life[-1]["cause"]) == ("problem.closed", "forgotten")
    count = len(service.records)
    assert len(service.play(working("c", 9 * HOUR, 3 * HOUR)).records) == count


def test_a_problem_that_is_held_open_closes_when_all_its_sources_are_forgotten():
    spells = [e for name in "ab" for at in (2, 6) for e in on(name, cycle("XY", at * HOUR, at * HOUR + 1200))]
    service = Service().play(*(working(name, 9 * HOUR) for name in "abc"), spells)
    service.forget("a", 9 * HOUR)
    assert [life[-1].get("cause") for life in lives(service.records)] == ["stopped", None]
    service.forget("b", 9 * HOUR)
    assert [life[-1].get("cause") for life in lives(service.records)] == ["stopped", "forgotten"]


@pytest.fixture
def busy(tmp_path):
    """A worker with a frequent episode, a plan pattern and an open forecast."""
    rules = save_rules(tmp_path / "rules.jsonl", {"episode": ["A"], "target": "F", "within": "2h"})
    worker = Worker(window="10m", plans=True, plan_gap="5s", forecasts=rules, threads=1)
    worker.feed(chain(0, 1200), at=1200)
    assert (
        len(of_kind(worker.records, "forecast.raised")) == len(of_kind(worker.records, "plan.pattern")) == 1
    )
    return worker


def test_a_forgotten_source_ends_all_that_it_has_published(busy):
    last = as_json(busy.engine.forget("pump").records)
    episodes = [
        [r["episode"] for r in of_kind(*each)]
        for each in ((busy.records, "episode.emerged"), (last, "episode.faded"))
    ]
    assert sorted(episodes[0]) == sorted(episodes[1]) != []
    assert [r["outcome"] for r in of_kind(last, "forecast.closed")] == ["withdrawn"]
    assert [r["status"] for r in of_kind(last, "plan.pattern")] == ["gone"]
    busy.wait_until(1300)
    busy.restart()
    assert not busy.engine.sources


def test_forecasts_and_plans_end_after_their_settings_are_removed(busy):
    busy.restart(forecasts=None, plans=False)
    busy.live(chain(1200, 3 * HOUR, period=60))
    assert [r["outcome"] for r in of_kind(busy.records, "forecast.closed")] == ["miss"]
    assert len(of_kind(busy.records, "forecast.raised")) == 1
    assert [r["status"] for r in of_kind(busy.records, "plan.pattern")] == ["new", "gone"]
