"""A short seeded run of the fault harness. `make chaos` is the long one."""

import subprocess
import time

import pytest

from tests.chaos.campaign import run, schedule
from tests.chaos.faults import FAULTS
from tests.chaos.verdict import Verdict
from tests.support.kafka import local_kafka, require_java
from tests.support.kafka_feed import START, event, message
from tests.support.kafka_site import Site

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    require_java()
    with local_kafka(tmp_path_factory.mktemp("chaos")) as own:
        yield own


@pytest.mark.parametrize("keyed", [True, False])
def test_faults_change_nothing(kafka, keyed):
    """Between them, the two runs have every kind of fault once."""
    verdict = run(kafka, kafka.data.parent, 7, schedule(7, len(FAULTS))[keyed::2], keyed)
    assert verdict.clean, verdict
    assert {"window.mined", "episode.emerged", "episode.faded", "event.rejected"} <= set(+verdict.compared)


def test_the_harness_fails_without_transactions(kafka):
    faults = ["SIGKILL when records written", "SIGKILL when state written"]
    verdict = run(kafka, kafka.data.parent, 7, faults, keyed=True, transactions=False)
    assert verdict.repeated, verdict
    assert verdict.lost, verdict


def test_a_lost_broker_is_not_silence(kafka, tmp_path):
    """Silence mines one window a second here, so their number shows how much time counted."""
    with Site(kafka.address, tmp_path) as site:
        worker = site.worker(partitions=1, every="1s", lateness="0s", threads=1).ready()
        started = time.monotonic()
        site.produce([message(event("pump", "A", START))])
        worker.until(lambda: site.records("metrics"), "the first window")
        kafka.kill()
        lost = time.monotonic()
        time.sleep(3)
        kafka.start(subprocess.DEVNULL)
        outage = time.monotonic() - lost
        before = len(site.records("metrics"))
        worker.until(lambda: len(site.records("metrics")) >= before + 2, "windows after the outage")
        assert len(site.records("metrics")) <= time.monotonic() - started - outage + 1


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
