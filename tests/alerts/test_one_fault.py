"""One fault is one incident and one problem, however many detectors see it. A problem has a severity."""

import pytest

from stream_app import Pipeline
from stream_app.errors import BadInput
from tests.support.alerts import cycle
from tests.support.engine import DAY, HOUR, of_kind
from tests.support.paging import backtest, lives, on, once, opened, working

AT, STOP = 14 * HOUR, 19 * HOUR
PUMP = working("pump", STOP)


def reasons(records):
    """The reasons that each incident has had, in order."""
    found = {}
    for record in (each for each in records if "incident" in each):
        found.setdefault(record["incident"], {})[record["reason"]] = None
    return [list(each) for each in found.values()]


def test_rare_types_that_become_a_chain_and_a_flood_are_named_after_the_chain():
    fault = once("pump", "XYZ", AT) + on("pump", cycle("XYZ", AT + 600, AT + HOUR, 7))
    records = backtest(PUMP + fault)
    assert (reasons(records), opened(records)) == ([["rare", "new"]], [("new", "XYZ", ["pump"])])
    assert [r["reason"] for r in lives(records)[0]] == ["rare", "new", "new"]


def test_two_chains_that_begin_as_the_same_rare_types_end_as_two_problems():
    fleet = []
    for place, name in enumerate("abc"):
        first, second = ("UVW", "XYZ") if place % 2 else ("XYZ", "UVW")
        chains = cycle(first, AT + 600, AT + HOUR, 30) + cycle(second, AT + 900, AT + HOUR, 45)
        fleet += working(name, STOP) + once(name, "UVWXYZ", AT) + on(name, chains)
    assert sorted(opened(backtest(fleet))) == [("new", "UVW", [*"abc"]), ("new", "XYZ", [*"abc"])]


def test_a_fault_is_not_hidden_by_another_that_has_long_been_firing():
    fault = on("pump", cycle(["n1", "n2", "n3"], 8 * HOUR, STOP))
    flood = [("pump", "n7", AT + second, 1.0) for second in range(900)]
    records = backtest(PUMP + fault + flood + once("pump", "XYZ", AT + 3 * HOUR))
    assert reasons(records) == [["new"], ["flood"], ["rare"]]


def test_rare_errors_and_the_silence_that_follows_are_one_incident():
    old = 3 * DAY
    events = (
        working("pump", old)
        + once("pump", "XYZ", old + 130)
        + working("pump", old + 9 * HOUR, old + 8 * HOUR)
    )
    records = backtest(events)
    assert (reasons(records), opened(records)) == ([["rare", "no_events"]], [("no_events", "", ["pump"])])


def test_a_young_source_that_errs_floods_and_then_dies_is_one_problem():
    crash = once("pump", "XYZ", AT) + [("pump", "n3", AT + 60 + second, 1.0) for second in range(600)]
    events = working("pump", AT + 1100) + crash + working("a", STOP) + working("b", STOP)
    assert opened(backtest(events)) == [("no_events", "", ["pump"])]


def table(folder, text):
    (folder / "types.csv").write_text(text)
    return folder / "types.csv"


@pytest.mark.parametrize(
    ("rows", "severity"),
    [("X,info\nY,Critical\n", "critical"), ("X,info\nY,info\nZ,info\n", "info"), ("X,info\nY,\n", "warning")],
)
def test_a_problem_has_the_highest_severity_of_its_types(tmp_path, rows, severity):
    records = backtest(PUMP + once("pump", "XYZ", AT), dimension=table(tmp_path, "type,Severity\n" + rows))
    assert [r["severity"] for r in lives(records)[0]] == [severity] * 2


def test_without_a_table_it_is_a_warning_and_a_misspelt_severity_is_refused(tmp_path):
    assert of_kind(backtest(PUMP + once("pump", "XYZ", AT)), "problem.opened")[0]["severity"] == "warning"
    path = table(tmp_path, "type,severity\nX,critcal\n")
    with pytest.raises(
        BadInput, match="gives 'X' the severity 'critcal', which must be info, warning, critical"
    ):
        Pipeline(dimension=path)
    assert Pipeline(dimension=path, level="severity").engine.config.severities == {"critcal": "warning"}


def test_a_class_has_the_highest_severity_of_its_types(tmp_path):
    path = table(tmp_path, "type,area,severity\nX,east,info\nY,east,critical\nZ,west,info\n")
    severities = Pipeline(dimension=path, level="area").engine.config.severities
    assert (severities["east"], severities["west"]) == ("critical", "info")
