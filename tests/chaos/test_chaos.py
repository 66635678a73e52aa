"""A short seeded run of the fault harness. `make chaos` is the long one."""

import pytest

from tests.chaos.campaign import run, schedule
from tests.chaos.faults import FAULTS
from tests.chaos.verdict import Verdict

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("keyed", [True, False])
def test_faults_change_nothing(cluster, keyed):
    """Between them, the two runs have every kind of fault once."""
    verdict = run(cluster, cluster.folder, 7, schedule(7, len(FAULTS))[keyed::2], keyed)
    assert verdict.clean, verdict
    assert {"window.mined", "episode.emerged", "episode.faded", "event.rejected"} <= set(+verdict.compared)


def test_the_harness_fails_without_transactions(cluster):
    faults = ["SIGKILL when records written", "SIGKILL when state written"]
    verdict = run(cluster, cluster.folder, 7, faults, keyed=True, transactions=False)
    assert verdict.repeated, verdict
    assert verdict.lost, verdict


@pytest.mark.parametrize(
    ("published", "finding"),
    [("ac", "lost"), ("abbc", "repeated"), ("bac", "reordered"), ("abcd", "foreign")],
)
def test_the_verdict_names_each_difference(published, finding):
    def records(ids):
        return [{"kind": "window.mined", "source": "s", "id": id_} for id_ in ids]

    verdict = Verdict("")
    verdict.compare(records("abc"), records(published))
    found = {name: getattr(verdict, name) for name in ("lost", "repeated", "reordered", "foreign")}
    assert found == dict.fromkeys(found, 0) | {finding: 1}
