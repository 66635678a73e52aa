"""From events to links and whole chains. Times are milliseconds."""

import numpy as np
import pytest

from pfse.chains import (
    EventLog,
    LinkGraph,
    are_timers,
    confirm_all,
    find_candidates,
    occurrences,
    time_scales,
)
from tests.support.growth import naive_growth
from tests.support.worlds import events_of

END = 3_600_000
RANDOM_STARTS = np.sort(np.random.default_rng(0).choice(END // 20_000, (2, 30), replace=False)) * 20_000


def runs(starts, **offsets):
    return [(name, start + offset, 0.9) for start in starts.tolist() for name, offset in offsets.items()]


def chains_in(rows):
    log = EventLog(events_of(rows), 0, END)
    candidates = find_candidates(log, time_scales(10_000, 10_000), 3, 0, 0)
    graph = LinkGraph(log, candidates, 20)
    grown = (graph.grow(link, 0, 9) for _, link in confirm_all(log, candidates, 0, 20))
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


def tangled_rows(random):
    """A few chains that share types, with ties, repeats, steps that go missing, faint events and noise."""
    names, chances = list("ABCDEFG"), [[1.0], [0.25, 0.5, 1.0, 1.0, 1.0]][random.integers(2)]
    rows = [(random.choice(names), int(time), random.choice(chances)) for time in random.integers(0, END, 40)]
    for starts in RANDOM_STARTS:
        offset = 0
        for name in random.choice(names, random.integers(2, 7)):
            offset += random.choice([0, 40, 300, 1500])
            kept = starts[random.random(len(starts)) < random.choice([0.6, 0.9, 1, 1])]
            times = kept + offset + random.integers(0, random.choice([1, 1, 100]), len(kept))
            rows += [(name, int(time), random.choice(chances)) for time in times]
    return rows


def test_a_chain_grows_as_it_would_if_every_link_were_tested_first():
    shapes = set()
    for seed in range(60):
        random = np.random.default_rng(seed)
        log, start = EventLog(events_of(tangled_rows(random)), 0, END), int(random.choice([0, END // 3]))
        candidates = find_candidates(log, time_scales(10_000, 10_000), 3, 0, 0)
        common, most = set(random.choice(log.names, 2)), int(random.integers(3, 9))
        graph, links = (
            LinkGraph(log, candidates, 7, common),
            [link for _, link in confirm_all(log, candidates, start)],
        )
        graph.remove(candidates[:1])
        for link in [link for link in links if link.evidence >= 7][:8]:
            chains, joined = graph.grow(link, start, most)
            expected = naive_growth(
                log, link, [each for each in links[1:] if each.evidence >= 7], most, common
            )
            assert (chains, [each.pair for each in joined]) == expected, seed
            steps = chains[-1].steps
            shapes.add((bool(steps.together), len(steps.types) < len(steps.episode)))
    assert shapes >= {(False, False), (True, False), (False, True)}


@pytest.mark.parametrize(("shift", "expected"), [(0, True), (12_000, False)])
def test_timers_slide_into_step_but_a_chain_jumps(shift, expected):
    ticks = np.arange(100)
    drifting = 30_000 * ticks + 4000 - 40 * ticks + shift * (ticks < 50)
    log = EventLog(events_of(runs(30_000 * ticks, A=0) + runs(drifting, B=0)), 0, END)
    assert are_timers(log, ("A", "B"), 50 * 30_000) is expected


def test_an_irregular_chain_is_no_timers():
    log = EventLog(events_of(runs(RANDOM_STARTS[0], A=0, B=900)), 0, END)
    assert not are_timers(log, ("A", "B"), None)
