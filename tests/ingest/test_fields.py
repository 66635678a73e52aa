"""Which field is taken for what. Tables, JSON files and streams must agree."""

import json
import tracemalloc

import pytest

from stream_app.errors import BadInput
from stream_app.ingest.decoders import Decoder
from stream_app.settings import Settings
from tests.support.ingest import EIGHT, as_json_lines, rows

DAY = 86_400 * 10**9


@pytest.fixture(params=["table", "json", "stream"])
def read(request, load):
    """Reads a table in one of three forms, to its rows. A stream's first rejection is raised."""

    def read(table, **options):
        options = {"default_probability": 1} | options
        if request.param != "stream":
            return rows(load(table if request.param == "table" else as_json_lines(table), **options).batch)
        done = Decoder(Settings(**options)).decode(as_json_lines(table).encode().splitlines())
        if done.bad:
            raise BadInput(done.bad[0].detail)
        return rows(done.batch)

    return read


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("Date,Time,type\n2026-03-01,08:00:00,A\n2026-03-02,08:00:00,A", {}),
        ("type,time,date\nA,8:00 AM,1 Mar 2026\nA,8:00 AM,2 Mar 2026", {}),
        ("Date,Alarm time,type\n2026-03-01,08:00:00,A\n2026-03-02,08:00:00,A", {}),
        ("eventDate,time,type\n2026-03-01T00:00:00,08:00,A\n2026-03-02T00:00:00,08:00,A", {}),
        ("Date,Time,type\n260301,080000,A\n260302,080000,A", {"time_format": "%y%m%d %H%M%S"}),
        ("d,t,type\n01.03.2026,08:00,A\n02.03.2026,08:00,A", {"time_field": "d, t"}),
        ('"d,t",d,t,type\n2026-03-01 08:00,x,y,A\n2026-03-02 08:00,x,y,A', {"time_field": "d,t"}),
        ("date,time,type\n2020-01-01,1772352000,A\n2020-01-01,2026-03-02 08:00,A", {}),
    ],
)
def test_a_date_and_a_time_of_day_in_two_fields(read, table, options):
    assert [row[2] for row in read(table, **options)] == [EIGHT, EIGHT + DAY]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("Date,Time,type\n260301,080000,A", {}, "Date,Time.*time_format"),
        ("Date,Time,type\n2026-03-01,08:00:00,A", {"time_format": "%H:%M:%S"}, "date"),
        ("Date,Time,type\n260301,080000,A", {"time_format": "%H%M%S", "time_field": "Time"}, "date"),
        ("Date,Time,type\n2026-03-01,08:00:00,A", {"time_field": "Time"}, "'Date,Time'"),
        ("Date,Length,type\n2026-03-01,00:05:00,A", {}, "'Length' may be the time of day"),
        ("Start date,End date,time,type\n2026-03-01,2026-03-02,08:00,A", {}, "'Start date' or 'End date'"),
        ("time,type\n08:00:00,A\n09:00:00,A\n08:00:02,B", {"time_format": "%H:%M:%S"}, "has no date"),
        ("time,type\n58:00,A\n59:00,A\n01:00,B", {"time_format": "%M:%S"}, "has no date"),
        ("d,t,type\n2026-03-01,,A", {"time_field": "d,t"}, "'d,t'|'t'"),
        ("time,type\n03/04/2026 08:00,A", {}, "'%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'"),
        ("time,type\n01/13/2026,A\n13/01/2026,A", {}, "time_format"),
        ("host,sensor,type,time\nh,s,A,1", {}, "'host' and 'sensor'.*source_field"),
        ("source,type,time\ns,A,1\n,A,2", {}, "other events have"),
        ("a,b\n1,2", {"default_probability": None}, "type_field and time_field and probability_field"),
    ],
)
def test_what_is_unclear_is_refused_and_named(read, table, options, message):
    with pytest.raises(BadInput, match=message):
        read(table, **options)


def test_times_without_a_date_are_read_from_a_file_that_is_in_order(load):
    table = "source,time,type,score\na,08:00,A,1\na,09:00,A,1\nb,08:30,A,1\n"
    assert (load(table, time_format="%H:%M").batch.time % DAY // 60e9).tolist() == [480, 540, 510]


@pytest.mark.parametrize("form", [str, as_json_lines])
@pytest.mark.parametrize(("last", "first"), [("13/03/2026", "01/03/2026"), ("3/13/2026", "3/1/2026")])
def test_any_row_of_a_file_settles_day_and_month(load, form, last, first):
    loaded = load(form("type,score,time\n" + f"A,1,{first} 08:00\n" * 12_000 + f"A,1,{last} 08:00\n"))
    assert set(loaded.batch.time.tolist()) == {EIGHT, EIGHT + 12 * DAY}
    assert ("day first" if last.startswith("13") else "month first") in loaded.columns[0]


def test_a_number_with_an_exponent_is_no_date(load):
    table = "Date,Time,type,score\n2026-03-01,08:00:00,A,8.5E-01\n"
    assert rows(load(table).batch) == [("default", "A", EIGHT, 0.85)]


def test_dates_in_digits_alone_are_not_taken_for_seconds(load):
    with pytest.raises(BadInput, match="set time_format to '%Y%m%d%H%M'"):
        load("type,score,time\nA,1,202603010800\n")


@pytest.mark.parametrize("name", ["camera", "Device ID", "machine_name", "hostname", "sensorId"])
def test_a_device_is_the_source(read, name):
    table = f"{name},type,time\nfront,A,1\nbarn,B,2"
    assert [row[0] for row in read(table)] == ["front", "barn"]
    assert [row[0] for row in read(table, source_field="none")] == ["default", "default"]


def test_a_field_that_is_empty_throughout_is_no_field(read):
    assert [row[0] for row in read("source,type,time\n,A,1\n,B,2")] == ["default", "default"]
    assert read("source,camera,type,time,score,conf\n,barn,A,1,,0.5") == [("barn", "A", 10**9, 0.5)]


def test_several_fields_make_one_name(read):
    found = read("device,code,time\npump,E1,1\na/b,c,2\na,b/c,3", type_field="device,code")
    assert [row[:2] for row in found] == [
        ("default", "pump/E1"),
        ("default", "a\\/b/c"),
        ("default", "a/b/c"),
    ]


def test_names_that_look_the_same_are_the_same(read):
    found = read("source,type,time\nSüd 1,A,1\nSu\u0308d\u00a01,A\u200b,2\nSüd\u202f1\u00a0,A,3")
    assert {row[:2] for row in found} == {("Süd 1", "A")}


def test_a_rounding_error_is_not_a_scale(read):
    assert [row[3] for row in read("type,time,score\nA,1,1.00001\nA,2,-1e-9")] == [1, 0]
    with pytest.raises(BadInput, match="not between 0 and 1"):
        read("type,time,score\nA,1,1.01")


def test_a_misspelt_field_is_not_hidden_by_the_default(read):
    with pytest.raises(BadInput, match=r"'likelyhood'.*probability_field"):
        read("type,time,likelihood\nA,1,0.01", probability_field="likelyhood")
    assert [row[3] for row in read("type,time,p,score\nA,1,0.5,9\nA,2,,9", probability_field="p")] == [0.5, 1]


@pytest.mark.parametrize("setting", ["id_field", "plan_field", "fleet_field", "probability_field"])
def test_a_stream_reports_a_named_field_that_no_event_has(setting):
    decoder = Decoder(Settings(default_probability=1, **{setting: "absent"}))
    decoder.decode([b'{"type":"A","time":1}'] * 10)
    assert f"no event has a field 'absent'; correct or unset {setting}" in decoder.census.warning()
    decoder.decode([b'{"type":"A","time":1,"absent":1}'] * 100)
    assert decoder.census.warning() is None


def test_a_stream_remembers_that_its_events_have_sources_and_a_stray_one_does_not_turn_it():
    bare, sourced = b'{"type":"A","time":1,"score":1}', b'{"type":"A","time":1,"score":1,"host":"h"}'
    for first, rejected in (([sourced], ["bad_source"] * 3), ([bare, bare, sourced], [])):
        decoder = Decoder(Settings())
        assert not any(decoder.decode([event]).bad for event in first)
        assert [bad.reason for _ in range(3) for bad in decoder.decode([bare]).bad] == rejected


@pytest.mark.parametrize(
    ("envelope", "options"),
    [
        ({"camera": "gate", "timestamp": "2026-03-01T08:00:00Z"}, {}),
        ({"source": "gate", "date": "2026-03-01", "time": "08:00"}, {}),
        ({"at": {"s": 1772352000}, "source": "gate", "note": float("nan")}, {"time_field": "at.s"}),
    ],
)
def test_events_in_an_array_inherit_the_time_and_the_source(envelope, options):
    own = {"label": "B", "ts": 5, "at": {"s": 5}}
    payload = json.dumps(envelope | {"seen": [{"label": "A"}, own]}).encode()
    done = Decoder(Settings(events_field="seen", default_probability=1, **options)).decode([payload])
    assert rows(done.batch) == [("gate", "A", EIGHT, 1), ("gate", "B", 5 * 10**9, 1)]


@pytest.mark.parametrize("item", [b"0", b"{}", b'{"a":"b"}'])
def test_a_records_bad_items_with_one_cause_are_one_small_dead_letter(item):
    count = 50_000 // (len(item) + 1)
    record = b'[{"type":"A","time":1,"score":1},%s]' % b",".join([item] * count)
    done = Decoder(Settings()).decode([record] * 12)
    assert [(bad.position, bad.item, bad.count) for bad in done.bad] == [(at, 1, count) for at in range(12)]
    assert done.record.tolist() == list(range(12))
    letter = done.bad[0].dead_letter(line=1)
    assert len(json.dumps(letter.original)) + len(letter.detail) < 2 * len(record)
    assert json.loads(letter.original) == [json.loads(item)] * count


def test_an_array_past_the_limit_is_refused_before_its_items_are_made():
    record, decoder = b"[%s{}]" % (b"0," * 2_000_000), Decoder(Settings())
    decoder.decode([b"{}"])
    tracemalloc.start()
    (bad,) = decoder.decode([record]).bad
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (bad.reason, peak < 8 * len(record)) == ("too_large", True)
