"""Every count, peak and time of a problem and of the report, against a recount of seeded random feeds."""

import random
from itertools import pairwise

import numpy as np
import pytest

from pfse.steps import Steps
from stream_app import Pipeline
from stream_app.engine.analysers.summaries import counting, tallies
from stream_app.model.batch import EARLIEST
from stream_app.model.summaries import TallySummary
from stream_app.model.tallies import Tally
from tests.support.alerts import cycle, noise, write_csv
from tests.support.engine import HOUR, ORIGIN, batch_of
from tests.support.fleet import Driver, at, incident
from tests.support.paging import CHEAP, on, once
from tests.support.recount import recounted

FORMS = ("ABC", "ABC", "AB", "ABCD", "BC", "XY")


def random_feed(seed):
    """Machines with a routine and noise. Faults come in spells, in several forms, at any pace."""
    dice, rows, stop = random.Random(seed), [], 14 * HOUR
    is_certain, step = seed % 2, dice.choice([0.001, 0.001, 1])
    for number in range(dice.randint(1, 4)):
        own = [*noise(stop, 0.01, 6, seed + number), *cycle("RS", 0, stop, 200, seed + number, 0.9)]
        start = dice.randrange(2 * HOUR, 4 * HOUR)
        while start < stop:
            length, pace = dice.randrange(900, 2 * HOUR), dice.choice([40, 120, 400])
            own += cycle(
                dice.choice(FORMS), start, min(start + length, stop), pace, start, dice.uniform(0.8, 1)
            )
            own += once("", "ABC", start + length + dice.randrange(HOUR), dice.random())
            start += length + dice.randrange(2 * HOUR, 5 * HOUR)
        rows += on(f"m{number}", own)
    rows += [("m0", "n1", 13 * HOUR + 600 * dice.random(), 0.9) for _ in range(700 * (seed % 3 == 0))]
    return [
        (s, t, round(ORIGIN + at // step * step, 3), 1.0 if is_certain else round(p, 2) or 0.01)
        for s, t, at, p in rows
        if at < stop
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_figures_are_those_of_the_input(tmp_path, monkeypatch, seed):
    config = {"every": ["1m", "5m"][seed // 6], "min_count": 10**6, "threads": 1}
    _, recount = recounted(write_csv(tmp_path / "feed.csv", random_feed(seed)), tmp_path, monkeypatch, config)
    assert all(recount.checked[each] for each in ("count", "total", "peak", "event", "routine"))


@pytest.mark.parametrize("seed", range(3))
def test_passing_over_the_chains_that_cannot_have_occurred_changes_no_summary(seed, monkeypatch):
    def summaries():
        events = [(s, t, at - ORIGIN, p) for s, t, at, p in random_feed(seed)]
        return [each for step in Pipeline(**CHEAP).replay(batch_of(events)) for each in step.summaries]

    may_end, answers = tallies._may_end, []
    monkeypatch.setattr(tallies, "_may_end", lambda *both: answers.append(may_end(*both)) or answers[-1])
    quick = summaries()
    monkeypatch.setattr(tallies, "_may_end", lambda *_: True)
    assert (quick, set(answers)) == (summaries(), {False, True})


@pytest.mark.parametrize("seed", range(10))
def test_the_longest_pause_is_that_of_a_plain_list(seed):
    random = np.random.default_rng(seed)
    times, since = np.sort(random.integers(0, 10_000, 31 + 5 * seed)), int(random.integers(0, 10_000))
    pauses = [(later - earlier, later) for earlier, later in pairwise(times.tolist())]
    counted = [pause for pause, end in pauses if end >= since] + [pause for pause, _ in pauses[-30:]]
    assert tallies._longest_pause(times, since) == max(counted)


@pytest.mark.parametrize("order", [1, -1])
def test_a_tally_counts_for_the_name_that_another_source_gives_at_that_moment(order):
    driver, times = Driver(), (at(95), at(109))
    driver.feed(incident("a", "AB", 100), incident("b", "AB", 100))
    tally = Tally(Steps.of("ABC"), None, at(95), at(110), 4.0, *times, 4.0, 4.0, at(110))
    both = [TallySummary("default", "a", at(110), [tally]), incident("b", "ABC", 110, started=100)]
    driver.feed(*both[::order])
    assert (driver.records[-1]["episode"], driver.records[-1]["expected_count"]) == (["A", "B", "C"], 14)


def test_a_slow_chain_is_told_by_its_total_and_peaks_before_it_fires(tmp_path, monkeypatch):
    """Eight occurrences in two hours are too few to alert. Two more, hours later, make ten."""
    times = [*range(5 * HOUR, 7 * HOUR, 1000), 11 * HOUR, 13 * HOUR]
    rows = [*cycle("RS", 0, 50 * HOUR, 200), *(event for at in times for event in once("pump", "AB", at))]
    file = write_csv(tmp_path / "feed.csv", [(s, t, ORIGIN + at, p) for s, t, at, p in rows])
    records, _ = recounted(file, tmp_path, monkeypatch, {"min_count": 10**6})
    [opened] = (each for each in records if each.kind == "problem.opened" and each.reason == "new")
    assert opened.summary.startswith("On pump, A → B occurred about 10 times since 2026-03-01T05:00:00Z")
    closed = [each for each in records if each.kind == "problem.closed" and each.problem == opened.problem]
    assert [(each.peak_count, each.peak_time < opened.started) for each in closed] == [(4, True)]


def test_a_later_spell_adds_what_its_source_counted_in_between():
    def spell(since, total, **more):
        return Tally(
            Steps.of("AB"), 10, since, since + 10, total, since, since + 9, total, total, since, **more
        )

    assert spell(0, 10).followed_by(spell(50, 5, before=12)).total == 17
    forgotten = spell(0, 10).followed_by(spell(50, 5, origin=50))
    assert (forgotten.total, forgotten.followed_by(spell(50, 6, origin=50)).total) == (15, 16)


@pytest.mark.parametrize(
    ("chain", "part", "expected"),
    [
        ("A + C -> B", "A -> B", True),
        ("A -> X -> B", "A -> B", True),
        ("A + B", "A -> B", False),
        ("A -> B", "A + B", False),
        ("B -> A", "A -> B", False),
        ("A -> B", "A -> A -> B", False),
    ],
)
def test_a_chain_contains_another_if_each_of_its_occurrences_does(chain, part, expected):
    assert Steps.parse(chain).contains(Steps.parse(part)) == expected


@pytest.mark.parametrize(("step", "types"), [(0.001, ["n1"]), (1, ["n1"]), (0.001, ["n0", "n1", "n2", "n3"])])
def test_a_flood_ends_when_its_types_are_back_at_their_normal_pace(tmp_path, monkeypatch, step, types):
    dice = random.Random(0)
    flood = [("pump", name, 13 * HOUR + 720 * dice.random(), 1.0) for name in types for _ in range(900)]
    rows = [
        (s, t, round(ORIGIN + at // step * step, 3), 1.0)
        for s, t, at, _ in (*noise(17 * HOUR, 0.03, 4), *flood)
    ]
    records, _ = recounted(
        write_csv(tmp_path / "feed.csv", rows), tmp_path, monkeypatch, {"min_count": 10**6}
    )
    [closed] = (each for each in records if each.kind == "problem.closed")
    assert (closed.reason, closed.last_occurrence[11:16] in ("13:11", "13:12")) == ("flood", True)


def test_rare_types_that_go_on_are_not_said_to_be_over_and_no_peak_passes_its_total(tmp_path, monkeypatch):
    slow = (event for at in range(14 * HOUR, 20 * HOUR, 1500) for event in once("pump", "UV", at))
    rows = [(s, t, ORIGIN + at, p) for s, t, at, p in (*noise(32 * HOUR, 0.05, 6), *slow)]
    records, _ = recounted(
        write_csv(tmp_path / "feed.csv", rows), tmp_path, monkeypatch, {"min_count": 10**6}
    )
    closed = [each for each in records if each.kind == "problem.closed"]
    assert closed[0].summary.endswith("U → V goes on, but its types are no longer rare.")
    assert all(each.peak_count <= each.total_count for each in closed)


@pytest.mark.parametrize("seed", range(20))
def test_the_bounds_of_occurrences_are_those_of_all_pairs(seed):
    random = np.random.default_rng(seed)
    codes, times = random.integers(0, 3, 12).astype(np.int32), np.sort(random.choice(60, 12, replace=False))
    last, span, start = seed % 2, int(random.integers(1, 12)), int(random.integers(0, 60))
    pairs = [(a, b) for a in times[codes == 0] for b in times[codes == last] if 0 <= b - a <= span]
    begins = min((a for a, _ in pairs if a >= start), default=EARLIEST)
    ends = max((b for _, b in pairs), default=EARLIEST)
    assert counting._bounds(codes, times, 0, last, span, start) == (begins, ends)
