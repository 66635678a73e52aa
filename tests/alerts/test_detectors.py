"""Three checks that every registered detector must pass, and the proof that each check can fail."""

import copy
import random
from dataclasses import replace

import msgspec
import pytest

from pfse.steps import Steps
from stream_app import Pipeline
from stream_app.engine.analysers.alerts.detectors import DETECTORS
from stream_app.engine.analysers.alerts.detectors.base import Detector
from stream_app.model.findings import Finding, Miss
from tests.support.alerts import MINUTE as M
from tests.support.alerts import QUICK, chatter, cycle, noise, write_csv
from tests.support.cli import json_lines, pfse
from tests.support.detectors import BURSTS, bursting, only, register
from tests.support.engine import DAY, HOUR, ORIGIN, Worker, batch_of, ns, of_kind

SETTINGS = QUICK | {"min_count": 10**6}

#: A new chain, a routine that loses a step and later stops, a flood, and types that come once. If none of
#: these makes a new detector fire, add its fault here.
FAULTS = sorted(
    [
        *noise(200 * M, 0.03),
        *cycle("PQRS", 0, 60 * M, 30),
        *cycle("PQS", 60 * M, 90 * M, 30),
        *cycle("PQRS", 90 * M, 170 * M, 30),
        *cycle("ABC", 40 * M, 70 * M),
        *chatter("flood", 120 * M, 130 * M),
        *(("pump", f"once-{n}", 150 * M + n, 1.0) for n in range(3)),
    ],
    key=lambda event: event[2],
)


def alerts_of(engine):
    [alerts] = (each for each in engine.sources["pump"].analysers.members if each.name == "alerts")
    return alerts


def detector_in(engine, entry):
    name = entry.rpartition(":")[2]
    [detector] = (each for each in alerts_of(engine).detectors.values() if type(each).__name__ == name)
    return detector


def memory_of(engine, entry):
    """All that the detector holds, in `state` or anywhere else, and what the detectors share."""
    detector = detector_in(engine, entry)
    slots = {name for kind in type(detector).__mro__ for name in getattr(kind, "__slots__", ())}
    held = {name: getattr(detector, name) for name in slots - {"parameters"}} | getattr(
        detector, "__dict__", {}
    )
    return copy.deepcopy([held, alerts_of(engine).routines, alerts_of(engine).activity.items.rows])


def check_restoring_equals_carrying_on(entry):
    steady, restarted = Worker(**SETTINGS), Worker(**SETTINGS)
    for start in range(0, len(FAULTS), 90):
        events = FAULTS[start : start + 90]
        for worker in (steady, restarted):
            worker.feed(events, at=events[-1][2])
        restarted.restart()
        assert memory_of(restarted.engine, entry) == memory_of(steady.engine, entry)
    assert restarted.finish() == steady.finish()
    return {record["reason"] for record in of_kind(steady.records, "alert.firing")}


def check_memory_is_bounded(entry):
    """Every quarter of an hour brings a chain of types that never come again."""
    pipeline, sizes = Pipeline(**SETTINGS, remember_for="1h", threads=1), []
    for turn in range(100, 220):
        types = [f"{letter}{turn}" for letter in "ABC"]
        list(pipeline.play(batch_of(cycle(types, turn * 15 * M, (turn + 1) * 15 * M - 10, 220))))
        sizes.append(
            [len(msgspec.msgpack.encode(e, enc_hook=repr)) for e in memory_of(pipeline.engine, entry)]
        )
    for part in zip(*sizes, strict=True):
        assert max(part[90:]) <= 1.2 * max(part[30:60]) + 16


def check_nothing_new_costs_nothing(entry):
    worker = Worker(**SETTINGS)
    worker.feed(FAULTS, at=200 * M)
    worker.wait_until(8 * DAY)
    assert worker.engine.sources["pump"].wake is None, "it is still due for a window"
    before = dict(worker.stored), memory_of(worker.engine, entry)
    assert worker.wait_until(9 * DAY).records == []
    assert (worker.stored, memory_of(worker.engine, entry)) == before


CHECKS = [check_restoring_equals_carrying_on, check_memory_is_bounded, check_nothing_new_costs_nothing]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("entry", dict.fromkeys([*DETECTORS, BURSTS]), ids=lambda entry: entry.split(":")[1])
def test_every_detector(entry, check, monkeypatch):
    register(monkeypatch, entry)
    check(entry)


def test_the_feed_of_the_checks_makes_the_detectors_fire(monkeypatch):
    assert check_restoring_equals_carrying_on(DETECTORS[0]) >= {"new", "missing_step", "rare", "flood"}
    only(monkeypatch)
    register(monkeypatch, BURSTS)
    assert check_restoring_equals_carrying_on(BURSTS) == {"burst"}


class Forgetful(Detector):
    name = "forgetful"

    def detect(self, look):
        self.windows = getattr(self, "windows", 0) + 1
        return ()


class Hoarding(Detector):
    name, state_type = "hoarding", dict[str, int]

    def detect(self, look):
        self.state |= dict.fromkeys(look.window.events.names, 0)
        return ()


class Restless(Detector):
    name, state_type = "restless", int

    def detect(self, look):
        self.state = look.window.end + 3600 * 10**9
        return ()

    def due(self, timeline):
        return self.state or None


@pytest.mark.parametrize(("kind", "check"), list(zip([Forgetful, Hoarding, Restless], CHECKS, strict=True)))
def test_each_check_catches_a_detector_that_breaks_it(kind, check, monkeypatch):
    register(monkeypatch, kind)
    with pytest.raises(AssertionError):
        check(kind.__name__)


def story(records):
    return [r.kind for r in records if r.topic in ("alerts", "problems")]


def played(pipeline, events):
    return [record for step in pipeline.play(batch_of(events)) for record in step.records]


def test_the_manuals_detector_opens_one_problem_for_a_fleet_and_shows_in_the_report(monkeypatch, tmp_path):
    register(monkeypatch, BURSTS)
    file = write_csv(tmp_path / "bursts.csv", bursting("a", ORIGIN) + bursting("b", ORIGIN))
    result = pfse(
        "replay", file, "--only", "problems", "--window", "20m", "--report", tmp_path / "report.html"
    )
    opened, closed = json_lines(result.stdout)
    assert (opened["reason"], opened["episode"], opened["sources"]) == ("burst", ["alarm"], ["a", "b"])
    assert (closed["kind"], closed["peak_count"]) == ("problem.closed", 600)
    assert "burst of alarm has stopped" in closed["summary"]
    assert "alarm came about 60 times in a window." in (tmp_path / "report.html").read_text()
    explained = pfse("explain", file, "alarm", "--source", "a", "--window", "20m")
    assert "It alerts, in 1 incident" in explained.stdout
    assert pfse("replay", file, "--only", "alerts", "--window", "20m", "--ignore", "al*").stdout == ""


def test_the_incident_of_a_detector_that_was_taken_out_resolves(monkeypatch):
    events = bursting()
    with monkeypatch.context() as patch:
        register(patch, BURSTS)
        pipeline = Pipeline(**QUICK)
        assert story(played(pipeline, events[:200])) == ["alert.firing", "problem.opened"]
    records = played(Pipeline.restore(pipeline.save(), **QUICK), events[200:])
    assert story(records) == ["alert.resolved", "problem.closed"]


class Twice(Detector):
    """Two findings with no types, from the second hour to the third."""

    name = "twice"

    def detect(self, look):
        for key in "ab" if ns(HOUR) < look.window.end < ns(2 * HOUR) else "":
            yield Finding(self.name, "odd_hour", key, Steps(), 0.0, 0.0, None, ns(HOUR), look.window.end)

    def check(self, look, incident):
        return look.window.end < ns(2 * HOUR)

    def describe(self, look, incident):
        return "it is late"


def test_findings_may_have_no_types_and_the_same_name(monkeypatch):
    register(monkeypatch, Twice)
    records = played(Pipeline(**QUICK), bursting())
    assert len({record["incident"] for record in of_kind(records, "alert.firing", episode=[])}) == 2
    assert [r["summary"] for r in of_kind(records, "alert.resolved")] == [
        "On pump, odd_hour has stopped."
    ] * 2
    assert len(of_kind(records, "problem.opened")) == len(of_kind(records, "problem.closed")) > 0
    assert len({record.id for record in records}) == len(records)


class Hesitant(Detector):
    name = "hesitant"

    def detect(self, look):
        yield Miss(Steps.of(["alarm"]), Steps.of(["alarm"]), ("loud",), "long enough", 1.0, "it lasted 10m")


def test_explain_names_the_test_of_the_detector_that_came_nearest(monkeypatch, tmp_path):
    only(monkeypatch, "chains")
    register(monkeypatch, Hesitant)
    shown = pfse("explain", write_csv(tmp_path / "bursts.csv", bursting("a", ORIGIN)), "alarm").stdout
    assert "pass  loud\n  FAIL  long enough    it lasted 10m" in shown


def test_a_detectors_thresholds_are_its_own_for_each_pipeline(monkeypatch):
    only(monkeypatch, "chains")
    strict, usual = Pipeline(**QUICK), Pipeline(**QUICK)
    (kind, parameters), *others = strict.engine.config.detectors
    strict.engine.config.detectors = [(kind, replace(parameters, alert_evidence=10**6)), *others]
    events = noise(70 * M) + cycle("ABC", 40 * M, 70 * M)
    assert ["alert.firing" in story(played(each, events)) for each in (strict, usual)] == [False, True]


def test_more_incidents_than_are_remembered_resolve_in_one_window():
    events = [("pump", "tick", at, 1.0) for at in range(0, 5 * HOUR, 600)]
    dice = random.Random(0)
    for number in range(230):
        for turn in range(9):
            at = 2 * HOUR + 3.5 * number + 0.35 * turn + dice.uniform(0, 0.2)
            events += [("pump", f"a{number}", at, 1.0), ("pump", f"b{number}", at + 0.002, 1.0)]
    worker = Worker(every="15m", max_span="100ms", min_count=10**6)
    worker.feed(sorted(events, key=lambda event: event[2]), at=5 * HOUR)
    resolved = of_kind(worker.finish(), "alert.resolved")
    assert len(resolved) == len(of_kind(worker.records, "alert.firing")) == 230
    assert len({record["window_end"] for record in resolved}) == 1
