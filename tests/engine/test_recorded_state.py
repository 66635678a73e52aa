"""A state of format version 1, as the first release stored it. The file must never be recorded again."""

import base64
import json
from pathlib import Path

import msgspec

from stream_app.kafka.task.position import Position
from tests.support.engine import HOUR, Worker, assert_same_records, chain, of_kind, replayed, stamp

SAMPLE = Path(__file__).with_name("state_v1.json")
SETTINGS = {"window": "30m", "plans": True, "plan_gap": "10s", "id_field": "id"}

#: The state was recorded at second `CUT`: a routine was learned, a fault was firing and the fan was fading.
CUT = HOUR
EVENTS = sorted(
    chain(0, 2 * HOUR, period=60, types="RS", probability=0.95)
    + chain(2430, HOUR + 600, period=60, types="ABC", probability=0.9)
    + chain(0, 1800, period=60, source="fan", types="X"),
    key=lambda event: event[2],
)


def stored():
    return {key.encode(): base64.b64decode(value) for key, value in json.loads(SAMPLE.read_text()).items()}


def test_it_opens_whole_and_carries_on_as_if_never_stopped():
    worker = Worker(stored(), **SETTINGS)
    pump = worker.engine.views()["pump"]
    assert [incident.episode for incident in pump.incidents] == [("A", "B", "C")]
    assert pump.patterns
    assert [routine.steps.episode for routine in pump.routines] == [("R", "S")]
    worker.feed([event for event in EVENTS if event[2] >= CUT], at=CUT)
    records = worker.finish()
    [resolved] = [record for record in records if "incident" in record]
    assert (resolved["kind"], resolved["incident"]) == ("alert.resolved", pump.incidents[0].incident)
    assert of_kind(records, "episode.faded", source="fan")
    expected = [record for record in replayed(EVENTS, **SETTINGS) if record["window_end"] >= stamp(CUT)]
    # The first release fired later, so the incident has another id and start.
    for record in of_kind(expected, "alert.resolved"):
        expected[expected.index(record)] |= {key: resolved[key] for key in ("id", "incident", "started")}
    assert_same_records(records, expected)


def test_its_position_in_the_input_opens():
    position = msgspec.msgpack.decode(Worker(stored(), **SETTINGS).changelog.position, type=Position)
    assert (position.topic, position.offsets, position.progress.marks) == (
        "pfse.events",
        (210, 7),
        [0, 5, 6, 7],
    )
