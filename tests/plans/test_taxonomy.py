"""Episodes at the level of a class."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pfse import Events
from pfse.plans import Dimension
from stream_app.engine.events.taxonomy import Taxonomy
from tests.support.cli import json_lines, pfse

KINDS = {"p1": "pressure", "p2": "pressure", "p3": "pressure", "f1": "flow", "e1": "", "e2": ""}
SENSORS = Dimension({"type": KINDS, "kind": KINDS.values()})


def lifted(rows):
    events = Taxonomy(SENSORS, "kind").lift(Events(*zip(*rows, strict=True)))
    assert list(events.names) == sorted(set(events.names))
    columns = zip(events.times.tolist(), events.codes, events.probabilities.tolist(), strict=True)
    return {(time, events.names[code]): probability for time, code, probability in columns}


@given(
    st.dictionaries(
        st.tuples(st.sampled_from([*KINDS, "zz"]), st.integers(0, 3)), st.floats(0.01, 1), min_size=1
    )
)
def test_sensors_of_a_class_at_one_time_are_independent_evidence(readings):
    chances = {}
    for (type_, time), probability in readings.items():
        chances.setdefault((time, KINDS.get(type_) or type_), []).append(probability)
    actual = lifted([(*key, probability) for key, probability in readings.items()])
    assert list(actual) == sorted(chances)
    assert actual == pytest.approx({key: 1 - math.prod(1 - p for p in ps) for key, ps in chances.items()})


def test_a_type_without_a_class_never_joins_a_class_of_its_name():
    actual = lifted([("flow", 1, 0.1), ("f1", 1, 0.2), ("flow (type)", 1, 0.3)])
    assert actual == {(1, "flow"): 0.2, (1, "flow (type)"): 0.3, (1, "flow (type) (type)"): 0.1}


def test_names_stay_the_same_object():
    taxonomy, events = Taxonomy(SENSORS, "kind"), Events(["p1", "f1"], [1, 2])
    none = Events.from_columns(events.names, events.codes[:0], events.times[:0], events.probabilities[:0])
    assert taxonomy.lift(events).names is taxonomy.lift(none).names


@pytest.fixture
def files(tmp_path):
    (tmp_path / "kinds.csv").write_text("type,kind,range\n007,pressure,5\n7,pressure,50\nNA,flow,50\n")
    (tmp_path / "events.csv").write_text("type,time,probability\n007,1,0.5\n7,1,0.5\nNA,2,1\n")
    return tmp_path / "events.csv", "--dimension", tmp_path / "kinds.csv"


@pytest.mark.parametrize(
    ("options", "episode", "probability"),
    [
        (["--level", "kind"], ["pressure", "flow"], 0.75),
        (["--level", "range", "--cut", "range=low,10,high"], ["low", "high"], 0.5),
    ],
)
def test_mine_at_a_level(files, options, episode, probability):
    result = pfse("mine", *files, *options, "--min-count", 1, "--min-probability", 0.1, "--format", "jsonl")
    assert [r["probability"] for r in json_lines(result.stdout) if r["episode"] == episode] == [probability]


@pytest.mark.parametrize("options", [["--level", "knid"], ["--plans", "--attribute", "knid"]])
def test_a_misspelt_attribute_stops_the_engine_before_it_starts(files, options):
    result = pfse("replay", *files, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "no attribute 'knid' (did you mean kind?)" in result.stderr


def test_classes_that_differ_only_in_case_are_refused(files):
    files[2].write_text("type,kind\n007,pressure\n7,Pressure\n")
    result = pfse("mine", *files, "--level", "kind")
    assert result.exit_code == 2
    assert "kind has the classes 'Pressure' and 'pressure'" in result.stderr
