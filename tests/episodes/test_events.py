"""What callers may hand to the library, and what they are told when they may not."""

import pickle
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import pfse
from pfse.episodes.counts import expected_counts
from pfse.episodes.mining import measure

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
MOMENTS = [NOON, NOON + timedelta(seconds=10)]
NAIVE = [moment.replace(tzinfo=None) for moment in MOMENTS]
TEN, LESS = timedelta(seconds=10), timedelta(seconds=10, microseconds=-1)
BERLIN = ZoneInfo("Europe/Berlin")


def linked(times, span):
    result = pfse.mine(pfse.Events(["A", "B"], times), min_count=1, max_span=span)
    return ("A", "B") in [found.episode for found in result]


@pytest.mark.parametrize(
    ("times", "span", "shorter"),
    [
        ([1, 4], 3, 2.9),
        (range(1, 5, 3), np.int64(3), 2),
        (np.array([1, 200], np.uint8), 199, 198),
        ([2**62 + 1, 2**62 + 4], 3, 2),
        ([2**63 - 4, 2**63 - 1], 10**30, 2),
        ([-(2**63), -(2**63) + 3], 3, 2),
        ([-(2**63), 2**63 - 1], 2**64 - 1, 2**63),
        ([0.1, 0.4], 0.3, 0.2999999999),
        ([-0.4, -0.1], 0.3, 0.2999999999),
        (np.array([0.1, 0.4], np.float32), 0.3, 0.29999),
        ([0.0, 0.7], np.float32(0.7), 0.69999),
        ([1772323200.1, 1772323200.4], 0.3, 0.29999),
        ([Decimal("0.1"), Decimal("0.4")], 0.3, 0.29),
        ([0.5, 1e300], float("inf"), 1e299),
        (MOMENTS, TEN, LESS),
        (NAIVE, TEN, LESS),
        ([NOON, MOMENTS[1].astimezone(timezone(timedelta(hours=-5)))], TEN, LESS),
        (
            [datetime(2026, 3, 29, 1, 59, 55, tzinfo=BERLIN), datetime(2026, 3, 29, 3, 0, 5, tzinfo=BERLIN)],
            TEN,
            LESS,
        ),
        ([date(2026, 2, 28), date(2026, 3, 1)], timedelta(days=1), timedelta(hours=23)),
        (np.array(NAIVE, "datetime64[s]"), TEN, LESS),
        (np.array(NAIVE, "datetime64[ns]"), np.timedelta64(10, "s"), np.timedelta64(10**10 - 1, "ns")),
        (np.array(NAIVE, "datetime64[ns]"), timedelta.max, LESS),
        (pd.Series(NAIVE), pd.Timedelta("10s"), LESS),
        (pd.Series(MOMENTS).dt.tz_convert(BERLIN), TEN, LESS),
        ([pd.Timestamp(1), pd.Timestamp(4)], pd.Timedelta(3), pd.Timedelta(2)),
        ([timedelta(0), TEN], TEN, LESS),
        (pd.Series([1, 4], dtype="Int64"), 3, 2),
    ],
)
def test_a_span_includes_its_end_in_every_kind_of_time(times, span, shorter):
    assert linked(times, span)
    assert linked(times, None)
    assert not linked(times, shorter)


def test_equal_times_give_no_order():
    assert not linked([3, 3], None)
    assert not linked([0.5, 0.5], 1)


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_data_frame_columns_in_any_order(dtype):
    frame = pd.DataFrame({"type": list("BABAA"), "time": [4, 3, 2, 1, 1], "p": [1, 1, 0.5, 0.2, 0.9]})
    events = pfse.Events(frame["type"].astype(dtype), frame["time"], frame["p"])
    assert events.names == ["A", "B"]
    assert events.codes.tolist() == [0, 1, 0, 1]
    assert events.probabilities.tolist() == [0.9, 0.5, 1, 1]


@pytest.mark.parametrize("types", [np.array([7, 2, 7]), np.array([7, -2, 7]), [("b", 1), ("a", 2), ("b", 1)]])
def test_types_keep_their_kind(types):
    (found,) = pfse.mine(pfse.Events(types, [1, 2, 3]), min_count=2)
    assert found.episode == (types[0],)
    assert not isinstance(found.episode[0], np.generic)


def test_events_do_not_share_the_callers_arrays():
    times, chances = np.arange(2), np.ones(2)
    events = pfse.Events([1, 2], times, chances)
    times[0] = chances[0] = 9
    assert (events.times[0], events.probabilities[0]) == (0, 1)


def test_no_events_give_no_episodes():
    assert len(pfse.mine(pfse.Events([], []), max_span=TEN)) == 0
    assert len(pfse.mine(pfse.Events(["A"], [1], [0]), min_count=1, min_probability=1e-15)) == 0


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ((["A", "B"], [1]), "2 types but 1 times"),
        ((["A"], [1], [0.5, 0.5]), "1 types but 2 probabilities"),
        ((["A", "B"], [1, 2], [0.5, 1.5]), r"probabilities\[1\] is 1.5, which is not between 0 and 1"),
        ((["A"], [1], [-0.1]), r"probabilities\[0\] is -0.1"),
        ((["A"], [1], [float("nan")]), r"probabilities\[0\] is nan"),
        ((["A"], [1], [None]), r"probabilities\[0\] is None"),
        ((["A"], [1], ["high"]), "probabilities must be numbers"),
        ((["A", None], [1, 2]), r"types\[1\] is missing"),
        ((pd.Series(["A", None], dtype="string"), [1, 2]), r"types\[1\] is missing"),
        ((np.array([1, np.nan]), [1, 2]), r"types\[1\] is missing"),
        ((["A", 1], [1, 2]), "int and str"),
        (([["A"]], [1]), "types must be names"),
        (("AB", [1, 2]), "types must be one column"),
        ((["A"], [float("nan")]), r"times\[0\] is nan"),
        ((["A"], [float("inf")]), r"times\[0\] is inf"),
        ((["A", "B"], [1, None]), r"times\[1\] is missing"),
        ((["A", "B"], pd.Series([NOON, None])), r"times\[1\] is NaT"),
        ((["A"], ["2026-03-01"]), "times must be numbers or datetimes"),
        ((["A"], pd.Series(["2026-03-01"])), "times must be all numbers or all datetimes"),
        ((["A"], [2**70]), "64-bit"),
        ((["A", "B"], [NOON, NAIVE[1]]), "with and without a time zone"),
    ],
)
def test_bad_columns_are_refused_by_name(columns, message):
    with pytest.raises(ValueError, match=message):
        pfse.Events(*columns)


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([1, 2], {"min_count": 0}, "min_count must be a whole number"),
        ([1, 2], {"min_count": 2.5}, "min_count must be a whole number"),
        ([1, 2], {"min_probability": 90}, "min_probability must be above 0 and at most 1"),
        ([1, 2], {"min_probability": float("nan")}, "min_probability"),
        ([1, 2], {"max_span": -1}, "max_span"),
        ([1, 2], {"max_span": "10s"}, "max_span"),
        ([1, 2], {"max_span": TEN}, "the times are numbers"),
        (MOMENTS, {"max_span": 10}, "must be a timedelta"),
        (MOMENTS, {"max_span": -TEN}, "at least 0"),
        (MOMENTS, {"max_span": np.timedelta64(1, "M")}, "fixed length"),
        ([1, 2], {"max_length": 0}, "max_length"),
        ([1, 2], {"threads": 0}, "threads"),
        ([1, 2], {"method": "fast"}, "one of optimized, paper-exact"),
        ([1, 2], {"frequency": "overlapped"}, "one of non-overlapped, distinct"),
    ],
)
def test_bad_options_are_refused_by_name(times, options, message):
    with pytest.raises(ValueError, match=message):
        pfse.mine(pfse.Events(["A", "B"], times), **options)


def test_episodes_with_unknown_types_never_occur():
    events = pfse.Events(list("ABAB"), range(4), [0.5] * 4)
    assert expected_counts(events, [("A", "Z"), (7,), ("A",) * 50, ("A",)], None).tolist() == [0, 0, 0, 1]
    with pytest.raises(ValueError, match="sequence of one or more types"):
        measure(events, ["AB"], pfse.Query())


def test_a_result_can_be_shown_and_pickled_before_its_counts_are_asked_for():
    result = pfse.mine(pfse.Events(["A"] * 100, range(100), [0.75] * 100), min_count=1, max_length=1)
    assert repr(pickle.loads(pickle.dumps(result))[0]) == (
        "Found(episode=('A',), probability=1.0, expected_count=75.0)"
    )


def test_importing_the_library_loads_nothing_heavy():
    heavy = "{'numba', 'faust', 'aiokafka', 'aiohttp', 'click', 'rich', 'pandas'}"
    subprocess.run(
        [sys.executable, "-c", f"import pfse, sys; assert not {heavy} & set(sys.modules)"], check=True
    )


def test_a_masked_value_is_missing():
    with pytest.raises(ValueError, match=r"probabilities\[1\] is missing"):
        pfse.Events(["A", "B"], [1, 2], np.ma.array([0.5, 0.5], mask=[0, 1]))


def test_a_float32_probability_is_the_decimal_that_it_stands_for():
    assert pfse.Events(["A"], [1], np.array([0.9], np.float32)).probabilities.tolist() == [0.9]
