"""A short seeded run of the fault harness. `make chaos` is the long one."""

import pytest

from stream_app.model.records import timestamp
from stream_app.settings.values import SECOND
from tests.chaos.campaign import run, schedule
from tests.chaos.faults import FAULTS
from tests.chaos.mixers import Era, check_lives, check_windows
from tests.chaos.problems import check_accepted, check_problems
from tests.chaos.verdict import Verdict

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("keyed", [True, False])
def test_faults_change_nothing(cluster, keyed):
    """Between them, the two runs have every kind of fault once."""
    verdict = run(cluster, cluster.folder, 7, schedule(7, len(FAULTS))[keyed::2], keyed)
    assert verdict.clean, verdict
    assert {"window.mined", "episode.emerged", "episode.faded", "event.rejected"} <= set(+verdict.compared)
    assert {"alert.firing", "problem.opened", "problem.closed", "accepted"} <= set(+verdict.compared)
    assert {"window.mined", "alert.firing", "problem.opened"} <= set(verdict.checked)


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


def life(key, *kinds, chain="AB", **fields):
    time = "2026-03-01T02:00:00Z"
    common = {"episode": list(chain), "started": time, "window_end": time, "sources": ["s"], "source": "s"}
    field = "problem" if kinds[0].startswith("problem") else "incident"
    records = [common | {"kind": kind, "id": f"{key}{n}", field: key} for n, kind in enumerate(kinds)]
    return [*records[:-1], records[-1] | fields]


OPENED, CLOSED = "problem.opened", "problem.closed"
STOPPED = life("p", OPENED, CLOSED, cause="stopped")


@pytest.mark.parametrize(
    ("published", "finding"),
    [
        ([], "0 problems were published"),
        (STOPPED + life("q", OPENED), "2 problems were published"),
        (STOPPED + STOPPED[-1:], "was published 2 times"),
        (STOPPED[:1], "should have ended"),
        (STOPPED + life("q", OPENED, chain="XY"), "the replay has no problem like"),
    ],
)
def test_the_check_of_problems_names_each_difference(published, finding):
    assert not list(check_problems(STOPPED, life("other", OPENED, CLOSED, cause="stopped"), "2027", {}))
    assert finding in next(check_problems(STOPPED, published, "2027", {}))


def test_the_check_of_accepts_finds_one_that_was_missed_or_forgotten():
    accepted = {"p": ["A", "B"]}
    right = life("p", OPENED, CLOSED, cause="accepted")
    right += life("i", "alert.firing", "alert.resolved", cause="accepted")
    assert not list(check_accepted(right, accepted))
    assert "its last record" in next(check_accepted(STOPPED, accepted))
    assert "went firing on s" in next(check_accepted(right[:-1], accepted))
    assert "fired again" in next(check_accepted(right + life("j", "alert.firing"), accepted))


@pytest.mark.parametrize(
    ("windows", "finding"),
    [
        ([(0, 60, 6), (60, 120, 6), (90, 180, 9), (120, 240, 12)], None),
        ([(0, 60, 6), (0, 60, 6)], "repeated or out of order"),
        ([(0, 60, 6), (60, 180, 12)], "a window is missing"),
        ([(0, 60, 7)], "the input has 6 events"),
        ([(0, 60, 5)], "the input has 6 events"),
        ([(0, 60, 6), (60, 120, 6), (90, 180, 9), (130, 240, 11)], "a length that no worker was given"),
        ([(-30, 60, 6)], "a length that no worker was given"),
    ],
)
def test_the_recount_allows_only_for_a_window_that_is_filling(windows, finding):
    eras = [Era({"window": 60, "every": 60}, until=170), Era({"window": 120, "every": 60}, since=120)]
    mined = [
        {"window_start": timestamp(start * SECOND), "window_end": timestamp(end * SECOND), "events": events}
        for start, end, events in windows
    ]
    found = list(check_windows(range(0, 300, 10), mined, eras))
    assert [finding in each for each in found] == [True] * bool(finding)


@pytest.mark.parametrize(
    ("published", "finding"),
    [
        (life("p", OPENED, CLOSED) + life("p", OPENED, CLOSED), "published 2 times"),
        (life("i", "alert.firing", "alert.firing"), "went firing firing"),
        (life("p", OPENED, CLOSED, CLOSED), "went opened closed closed"),
        (life("p", OPENED, chain=["jam0_a", "jam0_b"]), "still open"),
        (life("p", OPENED, CLOSED, chain=["fill", "stir"]), "the routine opened"),
    ],
)
def test_the_check_of_lives_names_each_fault(published, finding):
    assert not list(check_lives(STOPPED + life("i", "alert.firing"), "2027-01-01T00:00:00Z"))
    assert finding in next(check_lives(published, "2027-01-01T00:00:00Z"))
