"""States of format versions 2 and 3, each with a part from every analyser and from the fleet stage.

`record` wrote the samples. They must never be recorded again: a new format version gets a sample of its own.
"""

from pathlib import Path

import msgspec
import pytest

from stream_app.engine.state.format import VERSION
from stream_app.kafka.repartition.progress import UpstreamMarks
from stream_app.kafka.task.position import Offsets, Position
from stream_app.settings import Settings
from tests.support.alerts import noise
from tests.support.engine import DAY, HOUR, chain, of_kind
from tests.support.forecasts import save_rules
from tests.support.readings import in_time, polled, steady
from tests.support.recorded import Partition, read_sample, write_sample

POSITION = Position("pfse.events", Offsets(210, 7), UpstreamMarks(0, [0, 5, 6, 7]))

#: At second `CUT` both pumps had a routine and a fault, a forecast was open, and the fan had two timelines.
CUT = HOUR
EVENTS = [
    *chain(0, 2 * HOUR, period=60, types="RS", probability=0.95),
    *chain(0, 2 * HOUR, period=60, types="RS", source="spare"),
    *chain(2430, HOUR + 600, period=60, types="ABC", probability=0.9),
    *chain(2730, HOUR + 300, period=60, types="ABC", source="spare"),
    ("fan", "warning", CUT - 300, 0.8),
    ("fan", "trip", CUT + 300, 1.0),
    ("fan", "warning", 400 * DAY, 1.0),
]

#: From version 3 on, an oven had a band, a state, an excursion that went on, and readings that waited.
READINGS = in_time(
    steady(2 * HOUR, (CUT - 200, 400, 95), source="oven"), polled(["on"] * 240, "mode", "oven", period=30)
)


def settings_in(folder):
    rules = save_rules(folder / "rules.jsonl", {"episode": ["warning"], "target": "trip", "within": 1800})
    return Settings(window="30m", plans=True, plan_gap="10s", id_field="id", forecasts=rules)


def sample(version):
    return Path(__file__).with_name(f"state_v{version}.json")


def record(folder):
    partition = Partition(settings_in(folder), {})
    partition.play(EVENTS + READINGS, 0, CUT, sent=lambda event: event[2] if event[2] < DAY else CUT - 90)
    write_sample(sample(VERSION), partition.commit(msgspec.msgpack.encode(POSITION)))


@pytest.fixture(params=range(2, VERSION + 1))
def partition(tmp_path, request):
    stored = read_sample(sample(request.param))
    assert int.from_bytes(stored[b"head"][:2]) == request.param
    return Partition(settings_in(tmp_path), stored)


def test_it_opens_whole(partition):
    views = partition.engine.views()
    for source in ("pump", "spare"):
        assert [each.steps.episode for each in views[source].findings.values()] == [("A", "B", "C")]
        assert [each.steps.episode for each in views[source].routines] == [("R", "S")]
        assert views[source].patterns
    assert len(partition.engine.sources["fan"].timelines.open) == 2
    [problem] = (each for each in partition.fleet.problems.by_id.values() if "oven" not in each.members)
    assert set(problem.active) == {"pump", "spare"}
    assert msgspec.msgpack.decode(partition.changelog.position, type=Position) == POSITION


def test_what_was_open_is_closed_once_and_nothing_opens_again(partition):
    incidents = {each.incident for view in partition.engine.views().values() for each in view.incidents}
    [problem] = (key for key, each in partition.fleet.problems.by_id.items() if "oven" not in each.members)
    records = partition.play(EVENTS + READINGS, CUT, 2 * HOUR + 600)
    alerts = [(r["kind"], r["incident"]) for r in records if r["kind"].startswith("alert.")]
    assert sorted(alerts) == sorted(("alert.resolved", incident) for incident in incidents)
    assert [r["problem"] for r in of_kind(records, "problem.closed", source_count=2)] == [problem]
    assert not of_kind(records, "problem.opened")
    assert len(of_kind(records, "forecast.closed", outcome="hit")) == 1
    assert not of_kind(records, "episode.emerged", episode=["R", "S"])


def test_signals_open_whole(tmp_path):
    view = Partition(settings_in(tmp_path), read_sample(sample(3))).engine.views()["oven"]
    temp, mode = view.signals()
    assert (temp.excursion, round(temp.value, -1), mode.value, view.buffered) == ("high", 90, "on", 9)
    assert 55 < temp.low < 60 < temp.high < 65


def test_a_state_with_no_history_of_types_raises_no_storm(tmp_path):
    """Version 2 kept none, so all the forty types that these old sources go on to send are new to it."""
    partition = Partition(settings_in(tmp_path), read_sample(sample(2)))
    usual = [(name, *e[1:]) for name in ("pump", "spare") for e in noise(2 * HOUR, 0.5, 40, len(name), CUT)]
    records = partition.play([*EVENTS, *usual], CUT, 2 * HOUR)
    assert not of_kind(records, "alert.firing") and not of_kind(records, "problem.opened")
