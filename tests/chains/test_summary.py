"""The summary: its targets, and its numbers against a recount from the input."""

import sys
from collections import defaultdict
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import pfse
from pfse.synthetic.feed import SECOND
from pfse.synthetic.plant import generate


def plain_count(rows, steps, span):
    """The non-overlapped count of certain events: each occurrence is the one that ends soonest."""
    at = defaultdict(set)
    for name, time in rows:
        at[time].add(name)
    count, starts = 0, [None] * len(steps)
    for time in sorted(at):
        for place in reversed(range(len(steps))):
            if at[time].issuperset(steps[place]):
                starts[place] = starts[place - 1] if place else time
        if starts[-1] is not None and time - starts[-1] <= span:
            count, starts = count + 1, [None] * len(steps)
    return count


def recount(summary, rows):
    """`rows` has the probability of each type and time. Each must be counted for one chain at most."""
    left, total = dict(rows), sum(rows.values())
    for chain in summary:
        assert (np.diff(chain.times) > 0).all() and (chain.times[1:, 0] > chain.times[:-1, -1]).all()
        assert (chain.times[:, -1] - chain.times[:, 0] <= chain.max_span).all()
        runs = (zip(chain.steps, run, strict=True) for run in chain.times.tolist())
        mass = sum(left.pop((name, time)) for run in runs for step, time in run for name in step)
        assert chain.share == pytest.approx(mass / total)


@pytest.mark.parametrize("first", [10_000, None])
@pytest.mark.parametrize("source", ["cloud-0", "cloud-1", "cloud-2"])
def test_few_chains_cover_half_of_a_cloud_source(data, source, first):
    log = pd.read_csv(data / "cloud_events.csv").query("source == @source")[:first]
    log["time"] = (log["time"] * 1000).round().astype("int64") * 10**6
    summary = pfse.summarise(log, max_gap=10 * SECOND)
    assert len(summary) <= 40 and sum(chain.share for chain in summary) >= 0.5
    assert max(len(chain.episode) for chain in summary) > 10
    rows = dict.fromkeys(zip(log["type"], log["time"].tolist(), strict=True), 1)
    recount(summary, rows)
    for chain in summary if first else ():
        own = [row for row in rows if row[0] in chain.steps.types]
        assert chain.expected_count == plain_count(own, chain.steps, chain.max_span) >= len(chain.times)
        assert chain.probability == 1


def frame_of(feed):
    names = {"source": np.array(feed.sources)[feed.source], "type": np.array(feed.types)[feed.type]}
    return pd.DataFrame(names | {"time": feed.time, "probability": feed.probability})


@pytest.mark.parametrize("seed", range(4))
def test_the_plant_gives_its_routines_and_faults_and_nothing_else(seed):
    feed = generate(seed, sources=3)
    summary = pfse.summarise(frame_of(feed), max_gap=10 * SECOND)
    planted = [(each.source, each.episode) for each in (*feed.routines, *feed.faults)]
    assert sorted((chain.source, chain.episode) for chain in summary) == sorted(planted)


@pytest.mark.parametrize("seed", range(3))
def test_noise_with_bursts_and_chatter_gives_nothing(seed):
    feed = generate(seed, sources=2, faults=False)
    frame = frame_of(feed)
    noise = frame[~frame["type"].isin([name for each in feed.routines for name in each.episode])]
    assert len(noise) > 10_000 and not pfse.summarise(noise, max_gap=10 * SECOND)


def runs(*chains, probability=1.0):
    """Each chain so many times, a step about every second, at random moments of its own stretch of time."""
    random, rows, now = np.random.default_rng(0), {}, 0
    for chain, count in chains:
        for _ in range(count):
            now += int(random.integers(50_000, 150_000))
            for name in chain:
                now += int(random.integers(800, 1200))
                rows[name, now] = probability
    return rows


def summary_of(rows, **options):
    return pfse.summarise(
        pfse.Events(*zip(*rows, strict=True), list(rows.values())), max_gap=10_000, **options
    )


def test_a_long_cycle_is_one_chain():
    (chain,) = summary_of(runs((range(40), 30)))
    assert (chain.episode, chain.share, chain.times.shape) == (tuple(range(40)), 1, (30, 40))


@pytest.mark.parametrize(
    "chains", [[("ABC", 100), ("XB", 30)], [("PQAB", 60), ("ABXY", 60)]], ids=["a type", "a link"]
)
def test_chains_that_share_a_part_each_keep_their_own_events(chains):
    summary = summary_of(rows := runs(*chains))
    assert {("".join(chain.episode), len(chain.times)) for chain in summary} == set(chains)
    recount(summary, rows)


def test_the_probability_is_exact_and_must_reach_the_threshold():
    rows = runs(("AB", 30), probability=0.8)
    (chain,) = summary_of(rows, min_count=15)
    assert chain.probability == pytest.approx(binom.sf(14, 30, 0.64), abs=1e-12)
    assert chain.expected_count == pytest.approx(30 * 0.64)
    assert not summary_of(rows, min_count=18)


def test_timers_that_drift_past_each_other_are_no_chain():
    times = [*range(0, 6_000_000, 30_000), *range(15_000, 6_000_000, 29_850)]
    rows = {("A" if place < 200 else "B", time): 1 for place, time in enumerate(times)}
    assert not pfse.summarise(pfse.Events(*zip(*rows, strict=True)), max_gap=2000)


def test_a_link_that_is_taken_for_drift_is_no_step_of_a_chain(monkeypatch):
    rows = runs(("ABC", 30))
    assert [each.steps.episode for each in summary_of(rows)] == [("A", "B", "C")]
    monkeypatch.setattr(sys.modules["pfse.summary.cover"], "_is_drift", lambda log, link: "C" in link.pair)
    assert [each.steps.episode for each in summary_of(rows)] == [("A", "B")]


@pytest.mark.parametrize(
    ("convert", "gap"),
    [(lambda ms: ms / 1000, 10), (lambda ms: ms.astype("M8[ms]"), np.timedelta64(10, "s"))],
    ids=["floats", "datetimes"],
)
def test_times_come_back_as_they_were_given(convert, gap):
    types, times = zip(*runs(("AB", 20)), strict=True)
    given = convert(np.array(times))
    (chain,) = pfse.summarise(pfse.Events(types, given), max_gap=gap)
    assert (chain.times.ravel() == given).all() and chain.max_span < gap


def test_no_events_and_a_wrong_gap():
    assert not pfse.summarise(pfse.Events([], []), max_gap=1)
    assert not pfse.summarise(pfse.Events(["A"], [1], [0]), max_gap=1)
    for gap in (timedelta(seconds=1), 0, None, "10s"):
        with pytest.raises(ValueError, match="max_gap must be"):
            pfse.summarise(pfse.Events(["A"], [1]), max_gap=gap)
