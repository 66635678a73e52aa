"""Data frames in and out of precursors, plans and `Pipeline`."""

from datetime import UTC, datetime, timedelta

import narwhals as nw
import numpy as np
import pandas as pd
import pytest

from pfse import Events, plans
from pfse.precursors import find_precursors
from pfse.synthetic.maintenance import maintenance_log
from stream_app import BadInput, Pipeline

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def history():
    feed = maintenance_log(0)
    names = {"unit": np.array(feed.sources)[feed.source], "type": np.array(feed.types)[feed.type]}
    frame = pd.DataFrame(names | {"time": feed.time.astype("M8[ns]")})
    sources = {name: Events(rows["type"], rows["time"]) for name, rows in frame.groupby("unit")}
    return frame, find_precursors(sources, "failure_pump", timedelta(days=2))


def test_precursors(history, library):
    (frame, expected), (convert, kind) = history, library
    found = find_precursors(convert(frame), "failure_pump", timedelta(days=2), columns={"source": "unit"})
    assert found == expected and isinstance(found.to_frame(), kind)
    table, best = nw.from_native(found.to_frame()), found.rules[0]
    row = table.select("episode", "within", "precision", "recall_high", "hits").row(0)
    assert row == (
        "low_pressure → overheat",
        timedelta(days=2),
        best.precision,
        best.recall_interval[1],
        best.hits,
    )
    assert "<td>2 days, 0:00:00</td>" in found._repr_html_()


DEPOTS = pd.DataFrame({"depot": list("ABCD"), "docks": [6, 64, 80, 4], "kind": ["<l>", "hub", "hub", "<l>"]})
ROUTES = ["ABCD", "DBC", "BC"]


@pytest.mark.parametrize("layout", ["steps", "legs"])
def test_plans(library, layout):
    convert, kind = library
    start = datetime(2026, 3, 1, tzinfo=UTC)
    rows = [
        (plan, start + timedelta(hours=step), item, route[step + 1 : step + 2])
        for plan, route in enumerate(ROUTES, 1)
        for step, item in enumerate(route)
    ]
    legs = pd.DataFrame(rows[::-1], columns=["plan", "step", "from", "to"])
    frame = (
        legs[legs["to"] != ""]
        if layout == "legs"
        else legs.drop(columns="to").rename(columns={"from": "item"})
    )
    findings = plans.mine(convert(frame), convert(DEPOTS), attributes="kind")
    expected = plans.mine(list(map(list, ROUTES)), plans.Dimension(DEPOTS.to_dict("list")), attributes="kind")
    assert findings == expected and isinstance(findings.to_frame(), kind)
    assert nw.from_native(findings.to_frame()).rows() == [("kind", "[<l>]-hub+-[<l>]", 3, 1.0, "")]
    rules = nw.from_native(findings.rules.to_frame()).select("rule", "confidence").rows()
    assert rules == [(rule.text, rule.confidence) for rule in findings[0].rules] != []
    assert "[&lt;l&gt;]-hub+" in findings._repr_html_()


def test_plans_name_a_missing_column(library):
    with pytest.raises(plans.PlanError, match="no column 'plan'; the columns are depot, docks, kind"):
        plans.mine(library[0](DEPOTS))


def test_records_become_a_frame_of_the_library_that_was_pushed(log, library):
    convert, kind = library
    log = log.astype({"type": "category"})
    log.loc[log.index[0], "time"] = None
    pipeline = Pipeline(window="30m")
    records = pipeline.push(convert(log)) + pipeline.finish()
    assert isinstance(records.to_frame(), kind)
    table = nw.from_native(records.to_frame())
    assert table["kind"].to_list() == [record.kind for record in records]
    assert table["window_end"].dtype == nw.Datetime and table["origin"].drop_nulls().to_list() == [
        '{"line":1,"item":0}'
    ]
    emerged = nw.from_native(records.only("episode.emerged").to_frame())
    assert ("pump", "heat → trip") in emerged.select(
        "source", "episode"
    ).rows() and "origin" not in emerged.columns
    assert (
        len(records.only("problems").to_frame()) == 0
        and "heat → trip" in records.only("episodes")._repr_html_()
    )


def test_a_pipeline_keeps_nanoseconds(library):
    times = pd.to_datetime([10**18 + 10**9 * n + lag for n in range(10) for lag in (1, 2)], utc=True)
    pipeline = Pipeline(default_probability=1, max_span="1us")
    records = (
        pipeline.push(library[0](pd.DataFrame({"type": ["a", "b"] * 10, "time": times}))) + pipeline.finish()
    )
    assert ("a", "b") in [record.episode for record in records.only("episode.emerged")]


def test_a_pipeline_reads_the_index_and_names_a_missing_column(log):
    assert Pipeline().push(log.set_index("time")) == Pipeline().push(log) != []
    rejected = Pipeline().push(log.drop(columns="time"))
    assert len(rejected.only("event.rejected")) == len(log) and "'time'" in rejected[0].detail
    with pytest.raises(BadInput, match="unknown kind 'nothing'"):
        rejected.only("nothing")
