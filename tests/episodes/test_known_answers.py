"""Answers that were worked out or recorded elsewhere."""

import csv
from datetime import datetime, timedelta

import numpy as np
import pytest

import pfse
from pfse.episodes.counts import count_distribution
from pfse.episodes.mining import measure
from tests.support.worlds import events_of

#: Table 1 of Wan et al. (2013).
TABLE = [("A", 1, 0.6), ("A", 2, 0.7), ("B", 2, 0.8), ("B", 3, 1), ("C", 4, 1)]
FAINT_FIRST = [("A", 1, 0.05), ("A", 2, 0.95), ("B", 3, 0.95)]


@pytest.mark.parametrize(
    ("rows", "episode", "span", "probability"),
    [
        (TABLE, "ABB", None, 0.48),
        (TABLE, "AB", None, 0.88),
        (TABLE, "AB", 1, 0.844),
        (TABLE, "ABC", None, 0.88),
        (TABLE, "ABC", 2, 0.7),
        (TABLE, "AA", None, 0.42),
        (FAINT_FIRST, "AB", None, 0.904875),
    ],
)
def test_worked_examples_pass_at_their_probability_and_no_higher(rows, episode, span, probability):
    def mined(threshold):
        result = pfse.mine(events_of(rows), min_count=1, min_probability=threshold, max_span=span)
        return {"".join(found.episode): found.probability for found in result}

    assert mined(probability)[episode] == pytest.approx(probability, abs=1e-12)
    assert episode not in mined(probability + 1e-10)


def test_seismic_picks(data):
    with (data / "seismic_picks.csv").open() as file:
        rows = [
            r for r in csv.DictReader(file) if r["source"] == "CI.BOM..HH" and r["time"] < "2020-10-01T01"
        ]
    assert len(rows) == 49
    events = events_of(
        [(r["type"], datetime.fromisoformat(r["time"]), float(r["probability"])) for r in rows]
    )
    span = timedelta(seconds=10)

    found = {each.episode: each for each in pfse.mine(events, min_count=5, max_span=span)}
    assert found["P", "S"].probability == pytest.approx(0.934003303, abs=1e-9)
    assert found["P", "S"].expected_count == pytest.approx(7.354077, abs=1e-6)
    assert count_distribution(events, ("P", "S"), span)[0][8:].sum() == pytest.approx(0.463038649, abs=1e-9)
    assert count_distribution(events, ("S", "P"), span)[0].tolist() == [1]


@pytest.fixture(scope="module")
def zipf(data):
    return np.loadtxt(data / "zipf_100k.csv", int, delimiter=",", skiprows=1).T


def test_zipf_counts_equal_those_of_an_independent_miner(data, zipf):
    with (data / "zipf_100k_counts.csv").open() as file:
        recorded = {
            tuple(map(int, row["episode"].split())): int(row["count"]) for row in csv.DictReader(file)
        }
    events = pfse.Events(*zipf)
    result = pfse.mine(events, min_count=100, max_span=9, max_length=None)
    assert len(result) == 5815
    assert {found.episode: found.expected_count for found in result} == recorded
    assert len(pfse.mine(events, min_count=400, max_span=9, max_length=None)) == 684


def test_uncertain_zipf_is_exact_and_stopping_early_changes_no_probability(zipf):
    events = pfse.Events(*zipf, np.random.default_rng(0).uniform(0.5, 1, zipf.shape[1]))
    result = pfse.mine(events, min_count=100, max_span=9, max_length=None)
    assert len(result) > 1000
    assert not any(found.probability_error for found in result)
    some = result.found[::10]
    whole = measure(events, [found.episode for found in some], pfse.Query(min_count=100, max_span=9))
    assert [found.probability for found in some] == pytest.approx([f.probability for f in whole], abs=1e-12)
    assert [found.expected_count for found in some] == pytest.approx([f.expected_count for f in whole])
