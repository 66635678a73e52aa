"""From events to links and whole chains. Times are milliseconds."""

import numpy as np
import pytest

from pfse.chains import (
    EventLog,
    Neighbours,
    are_timers,
    confirm,
    find_candidates,
    grow,
    occurrences,
    time_scales,
)
from tests.support.worlds import events_of

END = 3_600_000
RANDOM_STARTS = np.sort(np.random.default_rng(0).choice(END // 20_000, (2, 30), replace=False)) * 20_000


def runs(starts, **offsets):
    return [(name, start + offset, 0.9) for start in starts.tolist() for name, offset in offsets.items()]


def chains_in(rows):
    log = EventLog(events_of(rows), 0, END)
    links = [
        confirm(log, candidate, 0) for candidate in find_candidates(log, time_scales(10_000, 10_000), 3, 0, 0)
    ]
    links = [link for link in links if link.evidence > 20]
    grown = (
        grow(log, link, lambda name: Neighbours(name, (x for x in links if name in x.pair)), 9)
        for link in links
    )
    return log, {growth.chains[-1].steps: growth.chains[-1] for growth in grown}


def test_any_link_grows_to_its_whole_chain_and_chains_that_share_a_type_stay_apart():
    log, chains = chains_in(runs(RANDOM_STARTS[0], A=0, B=901, C=2000) + runs(RANDOM_STARTS[1], X=0, B=700))
    assert chains.keys() == {(("A",), ("B",), ("C",)), (("X",), ("B",))}
    found = occurrences(log, chains[("X",), ("B",)], 0)
    assert [each.times for each in found] == [(start, start + 700) for start in RANDOM_STARTS[1]]


@pytest.mark.parametrize("probability", [0.85, 0.9, 0.99, 1.0])
def test_a_repeat_in_just_four_runs_of_five_is_a_step_however_the_sums_round(probability):
    rows = runs(RANDOM_STARTS[0], A=0, B=4001) + runs(RANDOM_STARTS[0][:24], B=6000)
    _, chains = chains_in([(name, time, probability) for name, time, _ in rows])
    assert chains.keys() == {(("A",), ("B",), ("B",))}


def test_types_that_share_a_timestamp_are_one_step():
    _, chains = chains_in(runs(RANDOM_STARTS[0], C=0, A=0, B=1001))
    assert chains.keys() == {(("A", "C"), ("B",))}


@pytest.mark.parametrize(("shift", "expected"), [(0, True), (12_000, False)])
def test_timers_slide_into_step_but_a_chain_jumps(shift, expected):
    ticks = np.arange(100)
    drifting = 30_000 * ticks + 4000 - 40 * ticks + shift * (ticks < 50)
    log = EventLog(events_of(runs(30_000 * ticks, A=0) + runs(drifting, B=0)), 0, END)
    assert are_timers(log, ("A", "B"), 50 * 30_000) is expected


def test_an_irregular_chain_is_no_timers():
    log = EventLog(events_of(runs(RANDOM_STARTS[0], A=0, B=900)), 0, END)
    assert not are_timers(log, ("A", "B"), None)
