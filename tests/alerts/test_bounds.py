"""A source's work is bounded, and the work that is skipped hides nothing."""

import numpy as np
import pytest

from pfse.chains import EventLog, find_candidates, time_scales
from pfse.chains.candidates import MOST_CANDIDATES
from stream_app.engine.analysers.alerts.detectors.chains import search
from stream_app.engine.analysers.alerts.detectors.chains.link_cache import LinkCache
from stream_app.fleet.problems.index import Problems
from tests.support.alerts import alerts, cycle, events_of, noise, story
from tests.support.engine import HOUR, Worker, batch_of, ns, stamp
from tests.support.fleet import Driver, incident
from tests.support.paging import backtest, opened

SECOND = 10**9


def crowd(types, start, stop, period=120, seed=0, lost=0.0):
    """All these types at one timestamp, about once a period. Each is `lost` with that probability."""
    dice = np.random.default_rng(seed)
    moments = np.arange(start, stop, period) + dice.uniform(0, period / 2, len(range(start, stop, period)))
    return [
        ("pump", f"t{n}", at, 1.0) for at in moments.round() for n in range(types) if dice.random() >= lost
    ]


def test_a_crowd_of_types_gives_a_bounded_number_of_candidates_and_pushes_out_no_link():
    rows = [*crowd(300, 0, HOUR), *cycle("XY", 0, HOUR, 300)]
    rows += [("pump", "Z", at + 2, 1.0) for _, name, at, _ in rows if name == "t0" and at < HOUR / 4]
    log = EventLog(events_of([(*row[:2], ns(row[2]), row[3]) for row in rows]), ns(0), ns(HOUR + 60))
    pairs = [
        each.pair for each in find_candidates(log, time_scales(10 * SECOND, 10 * SECOND), 3, ns(0), ns(0))
    ]
    assert MOST_CANDIDATES / 2 < len(pairs) == len(set(pairs)) <= MOST_CANDIDATES + 303
    assert ("X", "Y") in pairs
    assert "Z" in {second for _, second in pairs}


def test_a_crowd_that_begins_is_one_problem():
    assert len(opened(backtest([("pump", "boot", 0, 1.0), *crowd(600, 2 * HOUR, 3 * HOUR, 300)]))) == 1


def test_a_crowd_that_is_routine_raises_nothing_and_hides_no_fault():
    events = [*crowd(200, 0, 5 * HOUR, lost=0.05), *cycle("XY", 4 * HOUR, 5 * HOUR, 60)]
    assert [name for _, name, _ in opened(backtest(events))] == ["XY"]


def test_a_source_whose_detectors_work_hard_gives_way_after_each_window():
    worker = Worker(threads=1, min_count=10**6)
    events = sorted(
        [*crowd(300, 0, 2 * HOUR), *(("fan", "A", at, 1.0) for at in range(2 * HOUR))], key=lambda e: e[2]
    )
    step = worker.engine.step(batch_of(events), np.full(len(events), ns(2 * HOUR)), ns(2 * HOUR))
    ends = {each.source: each.window_end for each in step.records if each.kind == "window.mined"}
    assert (step.behind, ends["pump"] < stamp(HOUR) < ends["fan"]) == (True, True)


@pytest.mark.parametrize("seed", range(4))
def test_skipping_the_links_within_routines_changes_no_alert(seed, monkeypatch):
    """A long cycle with optional steps, and then a fault of three of its types in another order."""
    dice, steps = np.random.default_rng(seed), [f"s{number:02}" for number in range(24)]
    healthy = [
        each for each in cycle(steps, 0, 2 * HOUR, 150, seed) if dice.random() < 0.6 + 0.4 * (each[1] < "s16")
    ]
    fault = cycle(
        sorted(dice.choice(steps, 3, replace=False).tolist(), reverse=True), HOUR, 2 * HOUR, 45, seed
    )
    events, skipped, within = (
        [*noise(2 * HOUR, 0.05, seed=seed), *healthy, *fault],
        [],
        LinkCache.is_within_routines,
    )
    monkeypatch.setattr(
        LinkCache, "is_within_routines", lambda *both: skipped.append(within(*both)) or skipped[-1]
    )
    is_old, not_grown = search.is_old_link_of_routines, []
    monkeypatch.setattr(
        search, "is_old_link_of_routines", lambda *all_: not_grown.append(is_old(*all_)) or not_grown[-1]
    )
    quick = alerts(events, min_count=10**6)
    monkeypatch.setattr(search, "is_old_link_of_routines", lambda *_: False)
    monkeypatch.setattr(LinkCache, "is_within_routines", lambda *_: False)
    naive = alerts(events, min_count=10**6)
    # A skipped link starts no search, so an update may have the p-value of the window and not of the log.
    assert [each | {"p_value": 0} for each in quick] == [each | {"p_value": 0} for each in naive]
    assert any(skipped)
    # With the first seed, too few chains are grown for any to be passed over.
    assert any(not_grown) == (seed > 0)
    assert story(quick)[0].startswith("firing")


@pytest.mark.parametrize("seed", range(10))
def test_comparing_only_near_problems_changes_no_record(seed, monkeypatch):
    dice = np.random.default_rng(seed)
    chains = ["".join(dice.choice([*"ABCDEFG"], dice.integers(4), replace=False)) + "T" for _ in range(25)]
    summaries = [incident(f"s{number}", chain, 100 + 2 * number) for number, chain in enumerate(chains)]
    quick, naive, near = Driver(), Driver(), Problems.near
    quick.feed(*summaries)
    monkeypatch.setattr(Problems, "near", lambda self, fleet, names, _: near(self, fleet, names, 1))
    naive.feed(*summaries)
    assert quick.records == naive.records != []
