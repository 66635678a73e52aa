"""A state of format version 2, with a part from every analyser and from the fleet stage.

`record` wrote the sample. It must never be recorded again: a new format version gets a sample of its own.
"""

import base64
import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.playback import catch_up
from stream_app.engine.state.changelog import Changelog
from stream_app.fleet.stage import FleetStage
from stream_app.kafka.repartition.progress import UpstreamMarks
from stream_app.kafka.task.processor import Offsets, Position
from stream_app.settings import Settings
from tests.support.engine import DAY, HOUR, as_json, batch_of, chain, ns, of_kind
from tests.support.forecasts import save_rules

SAMPLE = Path(__file__).with_name("state_v2.json")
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
]


def settings_in(folder):
    rules = save_rules(folder / "rules.jsonl", {"episode": ["warning"], "target": "trip", "within": 1800})
    return Settings(window="30m", plans=True, plan_gap="10s", id_field="id", forecasts=rules)


class Partition:
    """Both stages, restored from `stored`."""

    def __init__(self, settings, stored):
        self.engine = Engine(settings)
        self.changelog = Changelog.restore(self.engine, stored)
        self.fleet = FleetStage(self.engine.config, self.changelog.stages.get("fleet", ()))

    def play(self, start, stop):
        """The records of the events in [start, stop), sent once a minute."""
        records = []
        for now in range(start + 60, stop + 1, 60):
            events = [event for event in EVENTS if now - 60 <= event[2] < now]
            events += [("fan", "warning", 400 * DAY, 1.0)] * (now == CUT - 60)
            step = self.engine.step(batch_of(events), np.full(len(events), ns(now)), ns(now))
            step = catch_up(self.engine, step, ns(now))
            records += step.records + self.fleet.step(step.summaries, ns(now))
        return as_json(records)


def record(folder):
    partition = Partition(settings_in(folder), {})
    partition.play(0, CUT)
    stored = partition.changelog.commit(msgspec.msgpack.encode(POSITION), {"fleet": partition.fleet.save})
    with SAMPLE.open("x") as file:
        json.dump({key.decode(): base64.b64encode(value).decode() for key, value in stored}, file, indent=1)


@pytest.fixture
def partition(tmp_path):
    stored = {key.encode(): base64.b64decode(value) for key, value in json.loads(SAMPLE.read_text()).items()}
    return Partition(settings_in(tmp_path), stored)


def test_it_opens_whole(partition):
    views = partition.engine.views()
    for source in ("pump", "spare"):
        assert [each.steps.episode for each in views[source].findings.values()] == [("A", "B", "C")]
        assert [each.steps.episode for each in views[source].routines] == [("R", "S")]
        assert views[source].patterns
    assert len(partition.engine.sources["fan"].timelines.open) == 2
    [problem] = partition.fleet.problems.by_id.values()
    assert set(problem.active) == {"pump", "spare"}
    assert msgspec.msgpack.decode(partition.changelog.position, type=Position) == POSITION


def test_what_was_open_is_closed_once_and_nothing_opens_again(partition):
    incidents = {each.incident for view in partition.engine.views().values() for each in view.incidents}
    [problem] = partition.fleet.problems.by_id
    records = partition.play(CUT, 2 * HOUR + 600)
    alerts = [(r["kind"], r["incident"]) for r in records if r["kind"].startswith("alert.")]
    assert sorted(alerts) == sorted(("alert.resolved", incident) for incident in incidents)
    assert [r["problem"] for r in of_kind(records, "problem.closed", source_count=2)] == [problem]
    assert not of_kind(records, "problem.opened")
    assert len(of_kind(records, "forecast.closed", outcome="hit")) == 1
    assert not of_kind(records, "episode.emerged", episode=["R", "S"])
