"""On independent noise, a p-value that people see is below a level at most twice as often as that."""

import re
from collections import defaultdict
from itertools import permutations

import numpy as np
import pytest

import pfse
from pfse.chains import EventLog, best_run, run_allowance
from pfse.episodes.pooled import Pool
from pfse.episodes.surprise import surprise
from pfse.precursors import find_precursors
from pfse.steps import Steps
from stream_app import Pipeline
from stream_app.engine.analysers.alerts.detectors.chains.anomaly import TESTS
from stream_app.engine.analysers.alerts.detectors.chains.evidence import describe_links
from stream_app.engine.analysers.alerts.detectors.chains.parameters import ChainParameters
from stream_app.settings import Settings
from tests.support.engine import HOUR, batch_of
from tests.support.paging import CHEAP

NAMES = [f"t{number}" for number in range(46)]
PAIRS = list(permutations(NAMES, 2))


def assert_calibrated(p_values, tests=None):
    """`tests` is how many were made, if those with no p-value to show are left out of `p_values`."""
    for level in (0.01, 0.05, 0.2):
        assert np.count_nonzero(np.array(p_values) <= level) <= 2 * level * (tests or len(p_values)), level


def independent(seed, count, hours, certain=False, resolution=1):
    random = np.random.default_rng(seed)
    times = np.sort(random.integers(0, hours * HOUR * 10**9, count)) // resolution * resolution
    chances = np.ones(count) if certain else random.uniform(0.05, 1, count)
    return pfse.Events(random.choice(NAMES, count), times, chances)


@pytest.mark.parametrize(("count", "certain", "resolution"), [(3000, True, 1), (30_000, False, 10**9)])
def test_the_links_that_explain_shows(count, certain, resolution):
    log = EventLog(independent(count, count, 24, certain, resolution), 0, 24 * HOUR * 10**9)
    parameters = ChainParameters.of(Settings())
    lines = "\n".join(line for pair in PAIRS for line in describe_links(log, Steps.of(pair), parameters))
    assert lines.count(" → ") == len(PAIRS) > 2000
    assert_calibrated([float(each) for each in re.findall(r"p-value (\S+)", lines)], len(PAIRS))


@pytest.mark.parametrize(("count", "certain"), [(3000, True), (30_000, True), (30_000, False)])
def test_the_surprise_that_mine_and_explain_show(count, certain):
    events, triples = (
        independent(count, count, 6, certain),
        [(*pair, NAMES[0]) for pair in PAIRS if NAMES[0] not in pair],
    )
    for episodes in (PAIRS, triples):
        assert_calibrated([each.p_value for each in surprise(events, episodes, max_span=10**10)])


def test_the_surprise_of_a_pooled_fleet():
    pool = Pool({f"m{seed}": independent(seed, 500, 1) for seed in range(20)}, max_span=10**10)
    assert_calibrated([each.p_value for each in pool.surprise(PAIRS)])


def test_the_bad_runs_of_a_healthy_routine():
    random = np.random.default_rng(0)
    evidence = np.array([best_run(random.random(300) < 0.1, 0.1)[0] for _ in range(2000)])
    assert_calibrated(np.exp(run_allowance(300) - evidence))
    assert np.mean(np.exp(-evidence) <= 0.01) > 0.02, "without the allowance it is not calibrated"


@pytest.mark.parametrize(("types", "power", "hours"), [(60, 2, 24), (100, 3, 72)])
def test_alerts_problems_and_near_misses(types, power, hours):
    """A source's life is one test of rare types and of floods. Each pair of its types is one of a chain."""
    sources, lowest, weights = 150, defaultdict(dict), 1 / np.arange(1, types + 1) ** power
    for seed in range(sources):
        random = np.random.default_rng(seed)
        names, times = (
            random.choice(types, 5000, p=weights / weights.sum()),
            random.uniform(0, hours * HOUR, 5000),
        )
        rows = [("pump", f"n{name}", round(at, 3), 1.0) for name, at in zip(names, times, strict=True)]
        for step in Pipeline(**CHEAP).replay(batch_of(rows)):
            shown = [(each.failed not in TESTS, each.tested, each.p_value) for each in step.misses]
            told = (each for each in step.records if each.topic in ("alerts", "problems"))
            shown += [(each.reason != "new", each.steps, each.p_value or 1.0) for each in told]
            for is_of_source, steps, p_value in shown:
                key = seed if is_of_source else (seed, steps)
                lowest[is_of_source][key] = min(lowest[is_of_source].get(key, 1.0), p_value)
    assert lowest[True] and lowest[False]
    assert_calibrated(list(lowest[True].values()), sources)
    # Only the five commonest types come often enough to be tested, so the others must not dilute the share.
    assert_calibrated(list(lowest[False].values()), sources * 5 * 4)


def test_the_rules_that_precursors_offers():
    logs = (independent(seed, 4000, 240, certain=True) for seed in range(100))
    found = (find_precursors(log, NAMES[0], 600 * 10**9, max_length=2) for log in logs)
    assert_calibrated([min((rule.p_value for rule in each), default=1.0) for each in found])
