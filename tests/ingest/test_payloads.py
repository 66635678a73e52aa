import json
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.errors import BadInput
from stream_app.ingest.cells import blank_cells, join_cells, number_cells, short_decimals
from stream_app.ingest.decoders import Decoder, encode
from stream_app.ingest.unreadable import MAX_PAYLOAD
from stream_app.model.batch import concatenate
from stream_app.model.rows import Rows
from stream_app.settings import Settings
from tests.support.ingest import EIGHT, rows

ROW = ("pump", "A", EIGHT, 0.5)


def event(**tokens):
    """A good event with some fields replaced by JSON tokens, or left out."""
    fields = {"source": '"pump"', "type": '"A"', "time": '"2026-03-01T08:00:00Z"', "probability": "0.5"}
    text = ",".join(f'"{key}":{token}' for key, token in (fields | tokens).items() if token is not None)
    return f"{{{text}}}".encode(errors="surrogateescape")


def decode(values, keys=None, timestamps=None, **options):
    return Decoder(Settings(**options)).decode(values, keys, timestamps)


BAD_EVENTS = [
    (event(probability="NaN"), "bad_probability", "'NaN' is not a number"),
    (event(probability='"NaN"'), "bad_probability", "'NaN' is not a number"),
    (event(probability="-Infinity"), "bad_probability", "not a number"),
    (event(probability="true"), "bad_probability", "'true'"),
    (event(probability="-1"), "bad_probability", "between 0 and 1"),
    (event(probability="1e999"), "bad_probability", "between 0 and 1"),
    (event(probability="87"), "bad_probability", "probability_scale"),
    (event(probability=None), "bad_probability", "default_probability"),
    (event(probability="null"), "bad_probability", "default_probability"),
    (event(probability=None, score="1", confidence="1"), "malformed", "probability_field"),
    (event(type=None), "bad_type", "type_field"),
    (event(type='" "'), "bad_type", "empty"),
    (event(type="NaN"), "bad_type", "neither text nor a number"),
    (event(type='["A"]'), "bad_type", "neither text nor a number"),
    (event(type='"a\\u0000"'), "bad_type", "NUL"),
    (event(type='"a\\ud83d"'), "bad_type", "not valid Unicode"),
    (event(type='"\\ude00a"'), "bad_type", "not valid Unicode"),
    (event(source=json.dumps("x" * 257)), "bad_source", "256"),
    (event(source="false"), "bad_source", "'false'"),
    (event(time=None), "bad_time", "time_field"),
    (event(time="true"), "bad_time", "'true'"),
    (event(type='"\udcff"'), "malformed", "UTF-8"),
    (event(note='"\udcff"'), "malformed", "UTF-8"),
    (b"3", "malformed", "object"),
    (b'"A"', "malformed", "object"),
]
BAD_PAYLOADS = [
    (event()[:-5], "malformed", "truncated"),
    (event() + event(), "malformed", "not valid JSON"),
    (b"\xff\xfe{\0", "malformed", "UTF-8"),
    (b"[" * 100_000, "too_large", "200 levels"),
    (event(note="[" * 200 + "]" * 200), "too_large", "200 levels"),
    (None, "empty", "no event"),
    (b"", "empty", "no event"),
    (b" [ ] ", "empty", "no event"),
    (b"null", "empty", "no event"),
]
HUGE = [
    (b" " * MAX_PAYLOAD + event(), "too_large", "16 MiB"),
    (b"[" + b"0," * 100_000 + b"0]", "too_large", "100,000 events"),
]


def short(value):
    return repr(value)[-40:]


@pytest.mark.parametrize(("payload", "reason", "cause"), BAD_EVENTS + BAD_PAYLOADS + HUGE, ids=short)
def test_a_bad_record_is_named_and_the_stream_goes_on(payload, reason, cause):
    done = decode([event(), payload, event()])
    (bad,) = done.bad
    assert (bad.position, bad.item, bad.reason, bad.original) == (1, 0, reason, payload or b"")
    assert cause in bad.detail
    assert bad.harmless == (reason == "empty")
    assert rows(done.batch) == [ROW, ROW]
    assert done.record.tolist() == [0, 2]


@pytest.mark.parametrize(("payload", "reason", "cause"), BAD_EVENTS, ids=short)
def test_a_bad_event_in_an_array_does_not_cost_the_others(payload, reason, cause):
    done = decode([b"[%s, %s, %s]" % (event(), payload, event())])
    assert [(bad.item, bad.reason, bad.original) for bad in done.bad] == [(1, reason, payload)]
    assert cause in done.bad[0].detail
    assert (rows(done.batch), done.item.tolist()) == ([ROW, ROW], [0, 2])


@pytest.mark.parametrize(
    "payload",
    [
        b"\xef\xbb\xbf" + event(),
        event(probability='"50 %"'),
        event(probability='"0.5"', type='"\\u0041"', time='"2026-03-01T09:00:00\\u002B01:00"'),
        event(note="NaN", other='"cut \\ud83d"', last='"NaN \\\\ud83d"'),
        event(note="[" * 199 + "]" * 199, text=json.dumps("[" * 999)),
        event(source=None, Source='"pump"', time=None, timestamp="1772352000", probability=None, score="0.5"),
        event(type='" A "'),
        event(score="0.1", timestamp="1"),
    ],
    ids=short,
)
def test_other_spellings_of_the_same_event(payload):
    assert rows(decode([payload]).batch) == [ROW]


def test_names_stay_as_written():
    tokens = ["1.0", "1", '"1"', "1e3", "-0", "12345678901234567890123", '"007"', '"NA"', '"null"']
    batch = decode([event(source=token, type=token) for token in tokens]).batch
    assert [row[:2] for row in rows(batch)] == [(token.strip('"'),) * 2 for token in tokens]
    assert batch.type[1] == batch.type[2]


def test_defaults_apply_only_where_they_are_asked_for():
    bare = event(source=None, probability=None)
    assert rows(decode([bare], default_probability=1).batch) == [("default", "A", EIGHT, 1)]
    assert decode([bare], default_probability=1, source_field="source").bad[0].reason == "bad_source"
    assert decode([event(probability=None, score="1")], probability_field="p").bad[0].source == "pump"
    scaled = decode([event(probability=token) for token in ("49.3", "1", '"50%"')], probability_scale=100)
    assert scaled.batch.probability.tolist() == [0.493, 0.01, 0.5]


def test_dotted_paths_reach_nested_and_dotted_keys():
    shapes = ['{"b":{"c":"A"}}', '{"b.c":"A"}', "null", '{"b":[1]}']
    done = decode([event(**{"a.b.c": '"A"'}), *(event(a=shape) for shape in shapes)], type_field="a.b.c")
    assert rows(done.batch) == [ROW] * 3
    assert [bad.detail[:47] for bad in done.bad] == ["field 'a.b.c': missing or empty; set type_field"] * 2


@pytest.mark.parametrize("setting", ["type_field", "events_field"])
def test_a_path_that_cannot_be_followed_is_refused_at_the_start(setting):
    with pytest.raises(BadInput, match="a quote"):
        Decoder(Settings(**{setting: '"a"'}))


def test_an_array_under_a_path_and_a_filter():
    items = [event(ok="true"), event(ok="false", time=None), event(), event(ok="7")]
    values = [b'{"a":{"b":[%s]}}' % b",".join(items), b'{"a":{"b":[]}}', event(ok="true")]
    done = decode(values, events_field="a.b", filter_field="ok", filter_values=[True, 7])
    assert (done.record.tolist(), done.item.tolist()) == ([0, 0, 2], [0, 3, 0])
    assert [(bad.reason, bad.count) for bad in done.bad] == [("filtered", 2), ("empty", 1)]
    assert all(bad.harmless for bad in done.bad)


def test_the_source_from_the_key_and_the_time_from_the_record():
    options = {"source_from_key": True, "time_from_record": True, "time_unit": "s"}
    values = [b"[%s,%s]" % (event(time=None), event()), event(), event(), event()]
    done = decode(values, [b'k"1', None, b"\xff", b"k"], [5, 5, 5, -1], **options)
    assert rows(done.batch) == [('k"1', "A", 5_000_000, 0.5)] * 2
    assert [bad.reason for bad in done.bad] == ["bad_source", "bad_source", "bad_time"]
    assert rows(decode([event()], **options).batch) == [ROW]


def test_encoding_keeps_everything_whatever_the_mapping():
    options = Settings(id_field="n", plan_field="trip", type_field="k", probability_scale=3, time_unit="ns")
    values = [event(k='"é\\n"', n="7", trip='"x"', time="-1"), event(k="1.0", n='"7"'), event(k="1", n="8")]
    batch = Decoder(options).decode(values).batch
    assert batch.id[0] == batch.id[1] != batch.id[2]
    assert (batch.plan != 0).tolist() == [True, False, False]
    again = Decoder.plain(options).decode(encode(batch)).batch
    assert rows(again) == rows(batch)
    assert (again.id.tolist(), again.plan.tolist()) == (batch.id.tolist(), batch.plan.tolist())
    assert encode(decode([]).batch) == []


names = (
    st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1, max_size=5).map(str.strip).filter(len)
)


@given(st.lists(st.tuples(names, names, st.integers(0, 10**9), st.floats(0, 1)), max_size=5), st.booleans())
def test_plain_mapped_and_spelled_out_events_agree(events, ascii_only):
    def read(shape, **options):
        values = [json.dumps(shape(*each), ensure_ascii=ascii_only).encode() for each in events]
        return rows(decode(values, **options).batch)

    expected = [(source, kind, time * 10**9, chance) for source, kind, time, chance in events]
    assert read(lambda s, k, t, p: {"source": s, "type": k, "time": t, "probability": p}) == expected
    assert read(lambda s, k, t, p: [{"SOURCE": s, "event": k, "ts": f"{t}e0", "score": str(p)}]) == expected
    mapping = {f"{role}_field": f"a.{role[:2]}" for role in ("source", "type", "time", "probability")}
    assert read(lambda s, k, t, p: {"a": {"so": s, "ty": k, "ti": t, "pr": p}}, **mapping) == expected


@st.composite
def payloads(draw):
    events = st.sampled_from([event(), event(time="7"), *(each[0] for each in BAD_EVENTS)])
    arrays = st.lists(events, max_size=3).map(lambda items: b"[%s]" % b",".join(items))
    payload = draw(events | arrays | st.sampled_from([each[0] for each in BAD_PAYLOADS]))
    if payload and draw(st.booleans()):
        at = draw(st.integers(0, len(payload)))
        noise = st.sampled_from(
            [b"", b'"', b"\\", b"\0", b"\xc3", b"\\ud800", b"\\udc00", b"]", b"NaN", b"e"]
        )
        payload = payload[:at] + draw(noise) + payload[at + draw(st.integers(0, 1)) :]
    return payload


@settings(max_examples=200)
@given(st.lists(payloads(), max_size=6), st.sampled_from([{}, {"events_field": "type", "id_field": "a.b"}]))
def test_a_record_reads_alike_alone_and_in_company(values, options):
    def outcomes(done, record):
        good = zip(done.record, done.item.tolist(), rows(done.batch), strict=True)
        return sorted(
            [each[1:] for each in [*good, *done.bad] if each[0] == record], key=lambda each: each[0]
        )

    # With the source named, one that is missing is bad whatever the other events have.
    options = options | {"source_field": "source"}
    together = decode(values, **options)
    for record, value in enumerate(values):
        alone = outcomes(decode([value], **options), 0)
        assert outcomes(together, record) == alone
        assert alone[0][0] == 0
        assert len({each[0] for each in alone}) == len(alone)


def test_an_array_without_any_event_is_one_bad_record():
    (bad,) = decode([b"[1, 2, {}, [3]]"]).bad
    assert (bad.reason, bad.original) == ("malformed", b"[1, 2, {}, [3]]")


def test_an_event_without_a_source_has_that_of_its_envelope():
    payload = b'{"source":"fan","type":"batch","events":[%s,%s,%s]}'
    done = decode([payload % (event(source=None), event(), event(type=None))], events_field="events")
    assert [row[0] for row in rows(done.batch)] == ["fan", "pump"]
    assert [bad.reason for bad in done.bad] == ["bad_type"]


def test_an_events_fleet_survives_sending_joining_and_forwarding():
    options = Settings(fleet_field="site")
    batch = Decoder(options).decode([event(site='"north"'), event(), event(site="7")]).batch
    sent = Decoder.plain(options).decode(encode(batch)).batch
    joined = Rows.of(concatenate([decode([event()]).batch, sent]).take([3, 2, 1, 0]).compacted()).batch()
    assert [joined.fleet_of(row) for row in range(4)] == ["7", "default", "north", "default"]


@given(
    st.lists(
        st.sampled_from([b"", b"null", b'""', b'"n"', b"1", b"12"])
        | st.text("ab", max_size=6).map(str.encode)
    )
)
def test_the_kernels_over_cells_equal_plain_python(cells):
    distinct, codes = number_cells(join_cells(cells))
    assert (distinct, [distinct[code] for code in codes]) == (list(dict.fromkeys(cells)), cells)
    assert blank_cells(join_cells(cells), json=True).tolist() == [
        cell in (b"", b"null", b'""') for cell in cells
    ]
    assert blank_cells(join_cells(cells), json=False).tolist() == [not cell for cell in cells]


@given(st.lists(st.from_regex(r"\d(\.\d{0,16})?|[-.\de]{0,4}", fullmatch=True).filter(str.isascii)))
def test_the_kernel_reads_short_decimals_as_python_does(texts):
    values = short_decimals(join_cells([text.encode() for text in texts])).tolist()
    expected = [float(text) if re.fullmatch(r"\d(\.\d{0,14})?", text) else math.nan for text in texts]
    assert list(map(repr, values)) == list(map(repr, expected))
