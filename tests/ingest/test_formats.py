"""Parquet, Excel, jq, and files that cannot be read."""

import base64
import bz2
import io
import json
import lzma
import sys
import tarfile
from datetime import date, datetime, time

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_app.errors import BadInput
from stream_app.ingest.decoders import Decoder
from stream_app.ingest.tables.dimension import load_dimension
from stream_app.settings import Settings
from tests.support.ingest import EIGHT, rows

EVENT = json.dumps({"source": "s", "type": "A", "time": EIGHT + 1, "probability": 0.5})


def parquet(**columns):
    stored = io.BytesIO()
    pq.write_table(pa.table(columns), stored)
    return stored.getvalue()


def workbook(**sheets):
    book, stored = openpyxl.Workbook(), io.BytesIO()
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(stored)
    return stored.getvalue()


@pytest.mark.parametrize(
    "times",
    [
        pa.array([EIGHT, EIGHT + 10**6], pa.timestamp("ns", "Asia/Tokyo")),
        pa.array([EIGHT // 10**6, EIGHT // 10**6 + 1], pa.timestamp("ms")),
        pa.array([EIGHT // 10**3, EIGHT // 10**3 + 1000], pa.duration("us")),
        pa.array([EIGHT, EIGHT + 10**6]),
        pa.array([1772352000.0, 1772352000.001]),
    ],
    ids=lambda times: str(times.type),
)
def test_parquet(load, times):
    content = parquet(
        device=pa.array(["a", "b"]).dictionary_encode(),
        alarm=[{"code": 7}, {"code": 8}],
        time=times,
        score=pa.array([0.9, None], pa.float32()),
        box=[[1, 2], []],
        image=[b"\xff", None],
    )
    loaded = load(content, type_field="alarm.code", default_probability=1)
    assert rows(loaded.batch) == [("a", "7", EIGHT, 0.9), ("b", "8", EIGHT + 10**6, 1)]


def test_a_missing_extra_gives_the_command(load, monkeypatch):
    content = parquet(type=["A"])
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(BadInput, match=r"pip install 'pfse\[parquet\]'"):
        load(content)


def test_excel(load):
    moment = datetime.fromisoformat("2026-03-01 08:00:00.250")
    alarms = [[], [None, "Alarms"], [], [None, "Device", "Type", "Time", "Score"], [None, 7, 12, moment, 0.5]]
    loaded = load(workbook(Notes=[["Exported by", "me"]], Alarms=alarms), "a.xlsx")
    assert (rows(loaded.batch), loaded.line.tolist()) == ([("7", "12", EIGHT + 250 * 10**6, 0.5)], [5])
    split = [["Date", "Time", "Type", "Score"], [date(2026, 3, 1), time(8), "A", 1]]
    both = workbook(March=split, April=split)
    assert rows(load(both, "a.xlsx", sheet="April").batch) == [("default", "A", EIGHT, 1)]
    with pytest.raises(BadInput, match="'March', 'April'; choose with sheet"):
        load(both, "a.xlsx")
    with pytest.raises(BadInput, match="no sheet 'May'"):
        load(both, "a.xlsx", sheet="May")


def test_a_sheet_with_a_stray_far_cell_is_refused(load):
    book, stored = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "type", 1
    book.save(stored)
    with pytest.raises(BadInput, match="limit exceeded"):
        load(stored.getvalue(), "a.xlsx")


def test_a_dimension_table_in_any_format_describes_its_codes(tmp_path):
    contents = {
        "a.csv": b"code,Description\n11,Link down\n12,\n",
        "a.xlsx": workbook(Codes=[["code", "Description"], [11, "Link down"], [12]]),
        "a.parquet": parquet(code=[11, 12], description=["Link down", None]),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
        assert load_dimension(Settings(dimension=tmp_path / name)).descriptions() == {"11": "Link down"}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (bz2.compress(b"type"), "a.csv", "a bzip2 archive"),
        (lzma.compress(b"type"), "a.jsonl", "an xz archive"),
        (tarfile.TarInfo("a.csv").tobuf(tarfile.GNU_FORMAT), "a", "a tar archive"),
        (workbook(), "a.csv", "end its name with .xlsx"),
        (workbook()[:300], "a.xlsx", "as a workbook"),
        (parquet(type=["A"])[:-9], "a.parquet", "as Parquet"),
        (b"\x89PNG\r\n\x1a\n", "a.png", "a binary file"),
        (b"\x01\x00\x02\x00", "a.bin", "a binary file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_table_is_named(load, content, name, message):
    with pytest.raises(BadInput, match=message):
        load(content, name, skip_bad=True)


def test_a_json_array_has_no_limit_and_says_where_a_bad_event_is(load):
    event = '{"type":"A","time":1,"score":1,"note":"%s"}' % ("x" * 130)
    assert len(load(f"[{','.join([event] * 100_001)}]", "a.json").batch) == 100_001
    with pytest.raises(BadInput, match="line 1: event 3: field 'type'"):
        load(f"[{event},{event},{{}}]")
    with pytest.raises(BadInput, match="line 4: field 'type'"):
        load(f"[\n{event[:-1]}\n}},\n{{}}]")


@pytest.mark.parametrize(
    ("payload", "program"),
    [
        ({"key": "s", "value": EVENT}, ".value | fromjson"),
        ({"payload": base64.b64encode(EVENT.encode()).decode()}, ".payload | @base64d | fromjson # bytes"),
        (EVENT, "fromjson | [.]"),
        (
            {"at": EIGHT + 1, "seen": ["s|A"]},
            'def event($at): split("|") | {source: .[0], type: .[1], time: $at, score: 0.5}; '
            ".at as $at | .seen[] | event($at)",
        ),
    ],
)
def test_an_event_inside_a_string_is_named_and_jq_reads_it(load, payload, program):
    with pytest.raises(BadInput, match=r"inside a string.*jq"):
        load(json.dumps(payload), "a.jsonl")
    assert rows(load(json.dumps(payload), "a.jsonl", jq=program).batch) == [("s", "A", EIGHT + 1, 0.5)]


def test_a_payload_that_jq_fails_on_costs_only_itself():
    payloads = [
        b'{"n":1}',
        b'{"n":"x"}',
        b"{",
        b"\xff",
        b'{"n":0}',
        None,
        b'{"n":1e9}',
        b"[" * 999,
        b'{"n":2}',
    ]
    done = Decoder(Settings(jq='range(.n) | {type: "A", time: ., score: 1}')).decode(payloads)
    assert done.record.tolist() == [0, 8, 8]
    assert [bad.reason for bad in done.bad] == ["malformed"] * 3 + ["empty"] * 2 + ["too_large"] * 2
    assert done.bad[0].original == payloads[1]
    with pytest.raises(BadInput, match="jq: syntax error"):
        Decoder(Settings(jq=".a |"))
