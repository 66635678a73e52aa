"""`Pipeline`, as a program uses it."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stream_app import BadInput, Pipeline
from stream_app.settings import Settings
from tests.support.alerts import MINUTE as M
from tests.support.alerts import QUICK, cycle, noise
from tests.support.cli import json_lines, pfse
from tests.support.engine import HOUR, ORIGIN, as_json, of_kind, stamp
from tests.support.kafka_site import by_source

ROWS = noise(100 * M, 0.05) + cycle("RS", 0, 100 * M) + cycle("ABC", 40 * M, 60 * M)
EVENTS = [
    {"source": source, "type": name, "time": stamp(at + lag), "probability": probability}
    for _, name, at, probability in sorted(ROWS, key=lambda row: row[2])
    for source, lag in (("pump", 0), ("spare", 0.001))
]


def whole(events, **settings):
    pipeline = Pipeline(**QUICK | settings)
    return as_json(pipeline.push(events) + pipeline.finish())


@pytest.fixture(scope="module")
def expected():
    records = whole(EVENTS)
    assert [len(of_kind(records, kind)) for kind in ("problem.opened", "problem.closed")] == [1, 1]
    return records


def test_it_gives_the_records_of_a_replay(expected, tmp_path):
    file = tmp_path / "events.jsonl"
    file.write_text("".join(f"{json.dumps(event)}\n" for event in EVENTS))
    assert json_lines(pfse("replay", file, "--window", "20m").stdout) == expected


def test_parts_and_restores_change_no_record(expected):
    pipeline, records = Pipeline(**QUICK), []
    for start in range(0, len(EVENTS), 50):
        records += pipeline.push(EVENTS[start : start + 50])
        pipeline = Pipeline.restore(pipeline.save(), **QUICK)
    assert by_source(as_json(records + pipeline.finish())) == by_source(expected)


@pytest.mark.parametrize("library", ["pandas", "naive pandas", "polars", "arrow"])
def test_a_data_frame_in_any_order_is_read_like_its_rows(expected, library):
    frame = pd.DataFrame(EVENTS).sort_values("source", kind="stable")
    frame = frame.assign(time=pd.to_datetime(frame["time"], format="ISO8601"), unused=pd.NA)
    if library == "naive pandas":
        frame["time"] = frame["time"].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)
    convert = {"polars": pl.from_pandas, "arrow": pa.Table.from_pandas}.get(library, lambda same: same)
    assert by_source(whole(convert(frame), timezone="Asia/Tokyo")) == by_source(expected)


@pytest.mark.parametrize("now", [stamp(3 * HOUR), ORIGIN + 3 * HOUR, datetime(2026, 3, 1, 3, tzinfo=UTC)])
def test_time_that_passes_resolves_a_fault_whose_source_has_gone_silent(now):
    pipeline = Pipeline(**QUICK)
    pipeline.push([event for event in EVENTS if event["time"] < stamp(55 * M)])
    assert [record["cause"] for record in of_kind(pipeline.advance(now), "problem.closed")] == ["silent"]


def test_a_live_feed_of_json_one_event_at_a_time(expected):
    pipeline = Pipeline(**QUICK)
    records = [r for event in EVENTS for r in pipeline.push([json.dumps(event).encode()], now=event["time"])]
    assert by_source(as_json(records + pipeline.finish())) == by_source(expected)


def test_a_bad_event_comes_back_with_its_place_and_the_others_are_taken():
    pipeline = Pipeline(**QUICK)
    pipeline.push(EVENTS[:3])
    pipeline = Pipeline.restore(pipeline.save(), **QUICK)
    records = pipeline.push([EVENTS[3], EVENTS[4] | {"probability": 7}, "junk", EVENTS[5] | {"time": pd.NaT}])
    letters = [
        (record.reason, record.origin["line"]) for record in records if record.kind == "event.rejected"
    ]
    assert letters == [("bad_probability", 5), ("malformed", 6), ("bad_time", 7)]
    assert pipeline.engine.buffered == 4


def test_a_misspelt_field_is_named():
    with pytest.warns(UserWarning, match="no event has a field 'site'"):
        Pipeline(fleet_field="site").push(EVENTS[:20])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pipeline(windw="1h"), "unknown setting 'windw'; did you mean window?"),
        (lambda: Pipeline(window="soon"), "window: 'soon' is not a duration"),
        (lambda: Pipeline().advance("noon"), "now 'noon' is not a time"),
        (lambda: Pipeline(source_from_key=True).push(EVENTS), "need Kafka records"),
        (lambda: Pipeline.restore(b"junk"), "not what Pipeline.save returned"),
        (lambda: Pipeline.restore(msgspec.msgpack.encode({})), "not what Pipeline.save returned"),
        (lambda: Pipeline.restore(Pipeline().save()[:-3]), "not what Pipeline.save returned"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(BadInput, match=message):
        call()


@pytest.mark.parametrize("mode", ["python", "json"])
@pytest.mark.parametrize(
    "values",
    [
        {},
        {
            "window": timedelta(hours=2),
            "max_span": "none",
            "keep_for": "1.5ms",
            "warm_up": 0,
            "remember_for": "9d",
        },
        {"ignore": "A -> B", "filter_field": "on", "filter_values": [1, True], "dimension": "codes.csv"},
    ],
)
def test_settings_round_trip(values, mode):
    settings = Settings(**values)
    assert Settings(**settings.model_dump(mode=mode)) == settings


def test_a_pipeline_has_the_settings_of_another():
    settings = Pipeline(window="2h", publish="surprising").settings
    assert Pipeline(**settings.model_dump()).settings == settings
