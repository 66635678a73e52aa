"""Data frames as people have them go into `pfse.mine`, and tables and plots come out."""

import io
import pickle
import subprocess
import sys
from datetime import timedelta, timezone

import narwhals as nw
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from scipy.stats import binom

import pfse
from pfse.episodes.mining import measure
from tests.support import cli

SPAN = timedelta(seconds=5)

pytestmark = pytest.mark.filterwarnings("error")


def mine(frame, **options):
    return pfse.mine(frame, **{"max_span": SPAN} | options)


def counts(result):
    return {(found.source, *found.episode): round(found.expected_count, 6) for found in result}


COUNTS = {
    ("fan", "heat"): 13.5,
    ("fan", "trip"): 13.5,
    ("fan", "heat", "trip"): 12.15,
    ("pump", "heat"): 27,
    ("pump", "trip"): 27,
    ("pump", "heat", "trip"): 24.3,
}


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_frames_of_each_library_go_in_and_come_out(log, library, unit, zone):
    convert, kind = library
    log = log.astype({"type": "category", "source": "category", "probability": "float32"})
    log["time"] = log["time"].dt.tz_convert(zone).dt.as_unit(unit)
    if kind is pd.DataFrame:
        log["probability"] = 0.9
    result = mine(convert(log))
    assert counts(result) == COUNTS
    frame = result.to_frame()
    assert isinstance(frame, kind)
    assert nw.from_native(frame)["p_value"].to_list() == [found.p_value for found in result]


@pytest.mark.parametrize(
    "options", [{}, {"frequency": "distinct"}, {"method": "paper-exact", "frequency": "distinct"}]
)
def test_the_frame_is_what_the_command_prints(log, tmp_path, options):
    log.to_csv(path := tmp_path / "log.csv", index=False)
    flags = [f"--{name}={value}" for name, value in options.items()]
    printed = pd.read_csv(io.StringIO(cli.pfse("mine", path, "--max-span=5s", "--format=csv", *flags).stdout))
    frames = (
        each.set_index(["source", "episode"]).sort_index()
        for each in (printed, mine(log, **options).to_frame())
    )
    pd.testing.assert_frame_equal(*frames)
    assert printed["p_value"].min() < 1e-6


def test_columns_under_other_names_in_the_index_or_left_out(log):
    named = log.rename(columns={"type": "alarm", "time": "at", "probability": "Probability"}).set_index("at")
    assert counts(mine(named, columns={"type": "alarm", "time": "at"})) == COUNTS
    pump = log[log["source"] == "pump"]
    plain = mine(pfse.Events(pump["type"], pump["time"]))
    assert list(mine(pump, columns={"source": None, "probability": None})) == list(plain)
    assert list(mine(pump[["type", "time"]])) == list(plain) and plain[-1].expected_count == 30


@pytest.mark.parametrize("column", ["source", "type", "time", "probability"])
def test_a_null_is_named(log, library, column):
    log.loc[log.index[7], column] = None
    with pytest.raises(ValueError, match=f"the column '{column}' has no value in row 7"):
        mine(library[0](log))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda log: log.drop(columns="time"), {}, "no column 'time', only 'source', 'type', 'probability'"),
        (lambda log: log, {"columns": {"source": "unit"}}, "no column 'unit'"),
        (lambda log: log, {"columns": {"unit": "source"}}, "the keys of columns are type, time"),
        (lambda log: log.astype({"time": str}), {}, "times must be all numbers or all datetimes, not str"),
        (lambda log: log.assign(probability=np.arange(90)), {}, r"probabilities\[2\] is 2"),
        (lambda log: log, {"max_span": 5}, "max_span must be a timedelta"),
        (lambda log: log.to_dict("list"), {}, "or a data frame, not this dict"),
    ],
)
def test_what_is_wrong_with_a_frame_is_named(log, change, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mine(change(log), **options)


def test_no_rows_give_a_frame_with_the_same_columns(log, library):
    full, empty = (nw.from_native(mine(library[0](rows)).to_frame()) for rows in (log, log[:0]))
    assert len(empty) == 0 and empty.schema == full.schema


def test_the_library_can_be_chosen(log):
    assert mine(log).to_frame("polars")["episode"][2] == "heat → trip"
    with pytest.raises(ValueError, match="library must be one of pandas, polars, pyarrow"):
        mine(log).to_frame("excel")


def test_a_summary_is_a_frame_too(log, library):
    frame = nw.from_native(pfse.summarise(library[0](log), max_gap=SPAN).to_frame())
    assert frame.select("source", "episode", "occurrences", "max_span").rows() == [
        ("fan", "heat → trip", 15, timedelta(seconds=3)),
        ("pump", "heat → trip", 30, timedelta(seconds=3)),
    ]


def test_a_pickled_result_keeps_its_sources_and_p_values(log):
    result = mine(log)
    again = pickle.loads(pickle.dumps(result))
    assert again == result and again[-1].p_value == result[-1].p_value < 1e-6


def test_a_measured_episode_has_no_events_to_ask():
    (found,) = measure(pfse.Events(["A"], [1]), [("A",)], pfse.Query())
    assert found.p_value is None
    with pytest.raises(ValueError, match="only the results of pfse"):
        found.plot()


def test_a_notebook_gets_escaped_text_and_only_both_ends_of_a_long_table():
    names = [f"<b>{n:03}&" for n in range(100)]
    html = pfse.mine(pfse.Events(names, range(100)), min_count=1, max_length=1)._repr_html_()
    assert "<b>" not in html and "100 frequent episodes" in html and html.count("<tr>") == 42
    assert [n for n in range(100) if f"&lt;b&gt;{n:03}&amp;" in html] == [*range(20), *range(80, 100)]


@pytest.fixture
def figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.usefixtures("figures")
def test_a_plot_has_the_distribution_and_every_occurrence(log):
    result = mine(log.replace({"heat": r"$\nonsense$"}))
    figure = result.plot((r"$\nonsense$", "trip"), source="pump")
    figure.canvas.draw()
    assert figure.get_suptitle() == r"$\nonsense$ → trip  on pump"
    counted, timed = (axes.patches for axes in figure.axes)
    heights = {round(bar.get_center()[0]): bar.get_height() for bar in counted}
    assert (
        heights == pytest.approx({n: binom.pmf(n, 30, 0.81) for n in heights})
        and sum(heights.values()) > 0.999
    )
    assert sum(bar.get_height() for bar in timed) == pytest.approx(24.3)
    assert timed[0].get_x() == pytest.approx(dates.date2num(log["time"].min()), abs=1e-8)
    with pytest.raises(ValueError, match="on 2 sources: choose one, as in source='fan'"):
        result.plot("trip")
    with pytest.raises(ValueError, match="stop is not among the frequent episodes"):
        result.plot("stop")


@pytest.mark.usefixtures("figures")
@pytest.mark.parametrize(
    ("times", "span"),
    [
        (np.arange(24), None),
        (np.arange(24) / 10, 0.1),
        (np.arange(24).astype("m8[s]"), SPAN),
        (pd.date_range("2026", periods=24, freq="s", tz=timezone(timedelta(hours=2))), SPAN),
    ],
    ids=["integers", "floats", "timedeltas", "an offset"],
)
def test_any_kind_of_time_is_plotted(times, span):
    frame = pd.DataFrame({"type": [1, 2] * 12, "time": times})
    figure = mine(frame, max_span=span).plot("1 → 2")
    assert sum(bar.get_height() for bar in figure.axes[1].patches) == 12


@pytest.mark.usefixtures("figures")
def test_a_plot_has_the_count_that_was_mined():
    result = pfse.mine(pfse.Events(list("AABB"), range(4)), min_count=1, frequency="distinct")
    axes = result.plot(("A", "B")).axes[0]
    assert axes.get_xlabel() == "distinct count" and [round(bar.get_center()[0]) for bar in axes.patches] == [
        2
    ]


def test_without_matplotlib_the_error_says_what_to_install(log, monkeypatch):
    monkeypatch.delitem(sys.modules, "pfse.plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        mine(log)[0].plot()


def test_importing_the_library_loads_neither_frames_nor_plots():
    check = "import pfse, pfse.plans, sys; assert not {'narwhals', 'matplotlib', 'numba'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
