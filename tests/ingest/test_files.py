import gzip
import json
import re

import pytest

from stream_app.errors import BadInput
from stream_app.ingest.files import read_events
from stream_app.ingest.tables import TableRequest, read_table
from stream_app.ingest.unreadable import MAX_PAYLOAD
from stream_app.settings import Settings
from tests.support.ingest import EIGHT, rows

HEADER = "source,type,time,probability\n"
BODY = "Süd,NA,1772352000,0.493\nSüd,007,1772352001.5,0.5\npump,1.0,1772352002,1\n"
CLEAN = HEADER + BODY
ROWS = [
    ("Süd", "NA", EIGHT, 0.493),
    ("Süd", "007", EIGHT + 1_500_000_000, 0.5),
    ("pump", "1.0", EIGHT + 2 * 10**9, 1),
]
LINES = "".join(json.dumps(dict(zip(HEADER.strip().split(","), row, strict=True))) + "\n" for row in ROWS)


SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": re.sub(r"\.(?=[45])", ",", "sep=;\n" + CLEAN.replace(",", ";")),
    "quoted": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "header spelling": " Source ,EVENT_TYPE,Time Stamp,Confidence\n" + BODY,
    "titles": 'Alarms, by time; "all\nTime,08:00,,\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": re.sub(r"(?m)^(.+)$", r",\1,,", CLEAN),
    "repeated header": CLEAN.replace("pump", HEADER + "pump"),
    "repeated header with a bom": CLEAN.replace("pump", "\ufeff" + HEADER + "pump"),
    "percentages": CLEAN.replace("0.493", "49.3%").replace(",0.5", ",50 %"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": LINES,
    "json lines from windows": "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "json lines in gzip": gzip.compress(LINES.encode()),
    "json array over several lines": json.dumps([json.loads(line) for line in LINES.splitlines()], indent=1),
    "json array, an event a line": "[" + ",\n".join(LINES.splitlines()) + "]",
    "json arrays, one a line": "".join(f"[{line}]\n" for line in LINES.splitlines()),
    "json array": f"[{','.join(LINES.splitlines())}]",
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, how):
    loaded = load(SAVED[how])
    assert (rows(loaded.batch), loaded.rejected) == (ROWS, {})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(load, encoding):
    with pytest.raises(BadInput, match="set encoding"):
        load(CLEAN.encode(encoding))
    assert rows(load(CLEAN.encode(encoding), encoding=encoding).batch) == ROWS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("type,time\nA,1\n", {}, "no column 'probability'.*default_probability"),
        ("type,time,score,confidence\nA,1,1,1\n", {}, "'score' and 'confidence'.*probability_field"),
        ("type,time,time,score\nA,1,1,1\n", {}, "rename one"),
        ("type,time,score (%)\nA,1,1\n", {}, "probability_field"),
        (BODY, {}, "no column 'type'"),
        (CLEAN, {"source_field": "host"}, "no column 'host'.*source_field"),
        (CLEAN, {"probability_field": "p", "default_probability": 1}, "no column 'p'"),
        (CLEAN, {"id_field": "id"}, "no column 'id'"),
        (LINES, {"id_field": "id"}, "no event has a field 'id'"),
        (HEADER + 's,"A,1,1\ns,B,2,1\n', {}, "line 2: a quote"),
        (HEADER + "s,A,5000000,1\ns,B,200000000000,1\n", {}, "lines 2 and 3.*time_unit"),
        (HEADER + "s,A,99000000000000,1\ns,B,200000000000,1\ns,B,200000000000000,1\n", {}, "time_unit"),
        (HEADER + "s,A,46082.25,1\ns,B,46083,1\n", {}, "46082.2 look like a spreadsheet's day numbers"),
        ('{\n"type": "A"\n}\n{\n"type": "B"\n}', {}, "write one a line"),
        (SAVED["json array"][:-9], {}, "not one JSON array"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "cannot read"),
        (b"PK\x03\x04\x14\x00\x06\x00\xa4\xff", {}, "a zip archive"),
        ("a," * 10_001, {}, "10,000 columns"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_fault_of_the_whole_file_cannot_be_skipped(load, content, options, message):
    with pytest.raises(BadInput, match=message):
        load(content, skip_bad=True, **options)


@pytest.mark.parametrize(
    ("row", "reason", "message"),
    [
        ("s,A,1,87", "bad_probability", "field 'probability': '87'.*probability_scale"),
        ("s,A,1,0_1", "bad_probability", "field 'probability'"),
        ("s,A,1,nan", "bad_probability", "field 'probability'"),
        ("s,A,1", "bad_probability", "field 'probability'.*default_probability"),
        ("s,A,03/04/26,1", "bad_time", "field 'time'.*time_format"),
        ("s,A,1\x002,1", "bad_time", "field 'time'"),
        (",A,1,1", "bad_source", "field 'source': empty"),
        ("s,A\0,1,1", "bad_type", "field 'type'.*NUL"),
        ("s,A,1,0,83", "malformed", "5 cells under a header of 4"),
        ('s,"A"x,1,1', "malformed", "a quote"),
    ],
)
def test_a_bad_row_stops_with_its_line_or_is_counted(load, row, reason, message):
    content = f"Title\n{HEADER}\n{row}\n{BODY}"
    with pytest.raises(BadInput, match=f"a.csv, line 4: {message}"):
        load(content, "a.csv")
    loaded = load(content, skip_bad=True)
    assert (rows(loaded.batch), loaded.rejected, loaded.line.tolist()) == (ROWS, {reason: 1}, [5, 6, 7])


def test_a_mark_that_may_group_thousands_goes_by_the_files_other_numbers(load):
    assert rows(load("type;time;score\nA;2,197;0,5\n").batch) == [("default", "A", 2_197_000_000, 0.5)]
    assert rows(load("type;time;score\nA;2.197;0.5\n").batch) == [("default", "A", 2_197_000_000, 0.5)]
    for row in ("A;2.197;0,5", "A;2,197;0.5", "A;2.197;1"):
        with pytest.raises(BadInput, match="decimals or thousands"):
            load(f"type;time;score\n{row}\n")


def test_modern_times_may_differ_in_unit(load):
    loaded = load(HEADER + "s,A,1772352000,1\ns,A,1772352000000,1\ns,A,0,1\n")
    assert loaded.batch.time.tolist() == [EIGHT, EIGHT, 0]


def test_a_stated_unit_settles_doubt(load):
    assert load(HEADER + "s,A,46082,1\n", time_unit="s").batch.time.tolist() == [46082 * 10**9]
    loaded = load(HEADER + "s,A,5000000,1\ns,B,200000000000,1\n", time_unit="ns")
    assert loaded.batch.time.tolist() == [5_000_000, 200_000_000_000]


def test_lines_are_counted_across_pieces(load):
    assert load(HEADER + 's,"A\nB",1,1\n' + BODY * 4000).line[[0, 1, -1]].tolist() == [2, 4, 12_003]
    with pytest.raises(BadInput, match="line 18002: event 2: field 'type'"):
        load(LINES * 6000 + f"\n[{LINES.splitlines()[0]},{{}}]")


@pytest.mark.parametrize("content", [CLEAN, LINES], ids=["csv", "json"])
def test_filtered_events_are_counted_and_are_no_error(load, content):
    loaded = load(content, filter_field="source", filter_values="Süd")
    assert (rows(loaded.batch), loaded.rejected) == (ROWS[:2], {"filtered": 1})


@pytest.mark.parametrize("content", ["", "\n\n", HEADER])
def test_a_file_without_events(load, content):
    assert not len(load(content).batch)


@pytest.mark.parametrize("start", [CLEAN, LINES], ids=["csv", "json"])
def test_huge_lines_and_gzip_bombs_are_refused(load, start):
    with pytest.raises(BadInput, match=r"line [45]: longer than the limit of 16 MiB"):
        load(start + "x" * (MAX_PAYLOAD + 2**19))
    blank = gzip.compress((b" " * 100_000 + b"\n") * 10)
    with pytest.raises(BadInput, match="more than 200 times its size"):
        load(gzip.compress(start.encode()) + blank * 1000)


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(BadInput, match="cannot read"):
            read_events(path, Settings())


def test_tables_with_unknown_columns_or_no_header(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("Airports;;\n\ncode;size;region\nABI;M;South, West\nGUM;S\n")
    with read_table(TableRequest(path)) as table:
        assert table.header == ["code", "size", "region"]
        assert list(table.rows) == [(4, ["ABI", "M", "South, West"]), (5, ["GUM", "S", ""])]
    path.write_text("A\nA,B,C,,\n\nB,C\n")
    with read_table(TableRequest(path, header=False)) as table:
        assert list(table.rows) == [(1, ["A"]), (2, ["A", "B", "C"]), (4, ["B", "C"])]


def test_the_recorded_files(data):
    shares = []
    picks = read_events(data / "seismic_picks.csv", Settings(), progress=shares.append).batch
    assert (len(picks), len(picks.sources), shares[-1]) == (62_314, 16, 1)
    mapping = {"source_field": "device_id", "type_field": "Alarm ID", "time_field": "start_timestamp"}
    alarms = read_events(data / "wireless_alarms.csv", Settings(default_probability=1, **mapping)).batch
    assert (len(alarms), len(alarms.types), rows(alarms)[0]) == (34_838, 18, ("28", "11", 30685 * 10**9, 1))
