"""Alerts on real logs, scored as `python -m benchmarks.alerts real` scores them."""

from collections import Counter

import pytest

from benchmarks import labelled
from stream_app.cli.loading import load
from stream_app.settings.values import MINUTE
from tests.support.needs import data_folder


def test_the_score_folds_false_alerts_and_counts_a_fault_once():
    alerts = [("a", minute * MINUTE) for minute in (0, 10, 20, 100, 105)] + [("b", 100 * MINUTE)]
    faults = [("a", 95 * MINUTE, 110 * MINUTE), ("a", 200 * MINUTE, 210 * MINUTE)]
    assert labelled.score(alerts, faults, 15 * MINUTE) == (Counter(a=1), Counter(a=2, b=1))


def replayed(log, *sources):
    file = data_folder() / f"{log.name}_events.csv"
    settings = labelled.suggested(file, **log.settings)
    batch = load([file], settings).batch
    if sources:
        batch = batch.take(sum(batch.source == batch.sources.index(name) for name in sources) > 0)
    records = labelled.records_of(batch, settings)
    return records, labelled.score(
        labelled.alerts_in(records), labelled.faults_of(data_folder(), log), log.fold
    )


def test_most_failures_of_the_cloud_are_caught_and_its_long_healthy_cycle_never_fires():
    records, (caught, false) = replayed(labelled.CLOUD)
    assert caught.total() >= 50 and false.total() <= 14
    chains = [each.episode for each in records if each.topic == "alerts" and each.reason == "new"]
    assert chains and all(any(name.startswith("ERROR") for name in episode) for episode in chains)


def test_a_process_that_skips_a_step_or_swaps_two_is_caught():
    assert replayed(labelled.PROCESS, "Skip", "Swap")[1] == (Counter(Skip=1, Swap=1), Counter())


@pytest.mark.parametrize(("name", "most"), list(zip(labelled.UNLABELLED, (60, 80, 72, 4), strict=True)))
def test_problems_stay_few(name, most):
    assert len(labelled.problems_of(data_folder(), name)) <= most
