"""Readings in files and payloads, in both layouts."""

import json

import pytest

from stream_app import Pipeline
from stream_app.errors import BadInput
from stream_app.ingest.decoders import Decoder, encode
from stream_app.settings import Settings
from tests.support.cli import json_lines, pfse
from tests.support.engine import HOUR, of_kind
from tests.support.ingest import as_json_lines, loader
from tests.support.readings import as_payloads, in_time, steady, write_json


def said(batch):
    """The type of each row, with its value or else its probability."""
    rows = zip(batch.type.tolist(), batch.values() or [None] * len(batch), batch.probability, strict=True)
    return [(batch.types[code], f"p={p:g}" if value is None else value) for code, value, p in rows]


def decoded(payloads, **settings):
    return Decoder(Settings.of(settings)).decode([json.dumps(each).encode() for each in payloads])


@pytest.fixture(params=["table", "json"])
def load(request, tmp_path):
    read = loader(tmp_path)
    return lambda text, **options: read(text if request.param == "table" else as_json_lines(text), **options)


def test_one_reading_a_row_shares_a_file_with_events(load):
    rows = "time,type,value,score\n1,temp,61.5,\n2,state,RUN,\n3,jam,,0.5\n4,temp,NaN,\n5,temp,-2e1,x\n6,oil"
    loaded = load(rows, value_field="value")
    assert said(loaded.batch) == [
        ("temp", 61.5),
        ("state", "RUN"),
        ("jam", "p=0.5"),
        ("temp", -20),
        ("oil", "p=1"),
    ]
    assert loaded.rejected == {"empty": 1}


@pytest.mark.parametrize("fields", [["temp", "state"], ["temp,state"], ["*"], ["t?mp", "st*"]])
def test_several_readings_a_row_share_it_with_an_event(load, fields):
    loaded = load("time,host,temp,state,event\n1,a,61,RUN,\n2,a,n/a,STOP,jam\n3,a,,,\n", signal_fields=fields)
    assert said(loaded.batch) == [("temp", 61), ("state", "RUN"), ("state", "STOP"), ("jam", "p=1")]
    assert (loaded.batch.sources, loaded.line.tolist()[-2:]) == (["a"], [loaded.line[0] + 1] * 2)


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (";", ["61,5", "1.234", "1.234,5", "-0,25"], [61.5, 1234, 1234.5, -0.25]),
        (";", ["61.345", "62.345"], [61.345, 62.345]),
        (",", ['"1,234"', "987", '"1,234.5"'], [1234, 987, 1234.5]),
        (",", ["1_0", "inf", "1e200", "\u22123"], ["1_0", -3]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, separator, cells, numbers):
    text = "".join(f"{n}{separator}{cell}\n" for n, cell in [("Time", "X"), *enumerate(cells)])
    assert said(loader(tmp_path)(text, signal_fields=["x"]).batch) == [("x", each) for each in numbers]


def test_json_values():
    values = [1, "2,500", True, None, float("nan"), {"a": 1}, "x" * 300]
    batch, record, _, bad = decoded(
        [{"time": 1, "a": each, "b": 7} for each in values], signal_fields=["a", "b"]
    )
    assert [value for name, value in said(batch) if name == "a"] == [1, 2.5, "true"]
    assert [row for row, each in zip(record, said(batch), strict=True) if each == ("b", 7)] == [*range(7)]
    assert [(each.position, each.reason) for each in bad] == [(5, "bad_value"), (6, "bad_value")]


def test_wildcards_name_signals_by_what_they_match():
    metric = {"name": "cpu", "time": 1, "fields": {"idle": 91, "up": True, "deep": {"x": 1}}}
    assert said(decoded([metric], type_field="name", value_field="fields.*").batch) == [
        ("cpu.idle", 91),
        ("cpu.up", "true"),
    ]
    message = {"time": 1, "Payload": {"Flow": {"Value": 7}, "Bad": {"Status": 2}, "Plain": 3}}
    assert said(decoded([message], signal_fields=["Payload.*.Value"]).batch) == [("Flow", 7)]


def test_what_send_writes_is_read_by_any_service():
    batch = decoded([{"time": 1, "a": 0.1, "b": "on", "type": "jam"}], signal_fields=["a", "b"]).batch
    assert said(Decoder.plain(Settings()).decode(encode(batch)).batch) == said(batch)


def test_a_signal_without_its_value_is_a_gap_and_no_event(tmp_path):
    (file := tmp_path / "a.csv").write_text("time,type,value\n1,temp,60\n2,temp,\n3,jam,\n")
    for command in ("replay", "mine"):
        assert (
            "3 read, 2 accepted, 0 merged, 1 rejected (1 empty)"
            in pfse(command, file, "--value-field", "value").stderr
        )


@pytest.mark.parametrize("option", ["--value-field", "--signal-fields"])
def test_a_misspelt_field_is_named(tmp_path, option):
    file = write_json(tmp_path / "a.jsonl", as_payloads(steady(200)))
    for result in (
        pfse("replay", file, option, "valeu"),
        pfse("replay", "-", option, "valeu", stdin=file.read_text()),
    ):
        assert (result.exit_code, "no row has a value in 'valeu'" in result.stderr) == (2, True)


def test_the_warning_of_a_stream_with_only_events_allows_that_readings_come_elsewhere():
    events = [{"source": "pump", "type": "trip", "time": at, "probability": 1} for at in range(10)]
    with pytest.warns(UserWarning, match="correct value_field, unless readings come later or elsewhere"):
        Pipeline(value_field="value", time_unit="s").push(events)


def test_readings_in_one_file_and_events_in_another_make_a_chain(tmp_path):
    trips = range(2 * HOUR, 3 * HOUR, 300)
    readings = steady(3 * HOUR, *((at, 30, 95) for at in trips))
    (one := tmp_path / "a.csv").write_text(
        "time,temp\n" + "".join(f"{e.seconds},{e.value}\n" for e in readings)
    )
    (other := tmp_path / "b.csv").write_text("time,alarm\n" + "".join(f"{at + 3},trip\n" for at in trips))
    options = "--signal-fields", "temp", "--type-field", "alarm", "--min-length", 2, "--format", "jsonl"
    [found] = json_lines(pfse("mine", one, other, *options).stdout)
    assert (found["episode"], found["expected_count"]) == (["temp_high", "trip"], 12)


@pytest.mark.parametrize("command", ["mine", "replay", "replay -"])
def test_no_command_drops_the_numbers_of_a_polling_loop_in_silence(tmp_path, command):
    file = write_json(tmp_path / "a.jsonl", as_payloads(in_time(steady(HOUR), steady(HOUR, signal="flow"))))
    arguments = command.split() if "-" in command else [command, file]
    result = pfse(*arguments, "--default-probability", 1, stdin=file.read_text())
    assert result.stderr.count("the numbers in 'value' are not read") == 1


def test_a_pipeline_warns_too_but_not_of_an_alarm_log_with_numbers():
    payloads = as_payloads(steady(HOUR))
    with pytest.warns(UserWarning, match="the numbers in 'value' are not read"):
        Pipeline(default_probability=1).push(payloads)
    alarms = [each | {"time": each["time"] + n**2 % 97} for n, each in enumerate(payloads)]
    pipeline = Pipeline(default_probability=1)
    assert not pipeline.decoder.decode([json.dumps(each).encode() for each in alarms]).bad
    assert pipeline.decoder.census.warning() is None


def test_a_pipeline_takes_sections_and_survives_a_restore():
    settings = {"value_field": "value", "signal": {"temp": {"high": 70}}}
    payloads, pipeline = as_payloads(steady(3 * HOUR, (2 * HOUR, 60, 75))), Pipeline(**settings)
    pipeline.push(payloads[:722])
    records = Pipeline.restore(pipeline.save(), **settings).push(payloads[722:])
    assert of_kind(records, "problem.opened")[0]["occurrences"][0][0]["limit"] == 70


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"signal": {"t": {"high": 1, "low": 2}}}, r"signal.t: low \(2\) must be below high \(1\)"),
        ({"signal": {"t": {"hihg": 1}}}, r"\[signal.t\] takes numbers for high, low and noise, and not hihg"),
        ({"signal": {"high": 1}}, "belongs in a section with a signal's name"),
        ({"signal": {"t": {"noise": -1}}}, "signal.t.noise"),
        ({"value_field": "v", "signal_fields": ["a"]}, "set one"),
    ],
)
def test_bad_settings_are_named(values, message):
    with pytest.raises(BadInput, match=message):
        Settings.of(values)


def test_a_name_with_dots_needs_no_quotes_and_an_idle_section_is_named(tmp_path):
    file = write_json(tmp_path / "a.jsonl", as_payloads(steady(200, signal="cpu.idle")))
    (config := tmp_path / "c.toml").write_text("[signal.cpu.idle]\nhigh = 1\n[signal.cpu.idel]\nhigh = 1\n")
    said = pfse("replay", file, "--value-field", "value", "--config", config).stderr
    assert "which gave 1 event" in said
    assert [line for line in said.splitlines() if "section" in line] == [
        "The section [signal.cpu.idel] matched no signal."
    ]
