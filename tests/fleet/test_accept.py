"""`pfse accept` on the real broker, with two workers that share four partitions."""

import time

import pytest

from tests.support.cli import pfse
from tests.support.fleet import FleetFeed
from tests.support.kafka_feed import SMALL, event, message
from tests.support.kafka_site import flags, wait_for

PUMPS = [f"pump-{number}" for number in range(8)]


class Service:
    """Two workers, and pumps on which heat → noise → trip and leak → drip are firing."""

    def __init__(self, site):
        self.site, self.feed = site, FleetFeed(site, PUMPS)
        site.create()
        self.start()
        self.feed.send(8)
        self.go_on()
        wait_for(lambda: len(self.firing()) == 2 * len(PUMPS) and len(self.paging()) == 2, "both problems")
        monitor = self.workers[0].monitor
        wait_for(
            lambda: all(e.source_count == len(PUMPS) for e in monitor.problems.values()), "all their sources"
        )

    def start(self):
        self.workers = [self.site.worker(**SMALL) for _ in range(2)]
        wait_for(lambda: [len(w.monitor.partitions) for w in self.workers] == [2, 2], "the partitions")

    def restart(self):
        for worker in self.workers:
            worker.stop()
        self.start()

    def go_on(self):
        self.feed.send(6, ("heat", "noise", "trip"), ("leak", "drip"))
        self.feed.wait_until_mined()

    def accept(self, *arguments, exit_code=0):
        result = pfse("accept", *arguments, *flags(self.site.settings))
        assert result.exit_code == exit_code, result.output
        return result.output

    def firing(self, step=None):
        """The source of each incident that is firing, or of each whose chain has that step."""
        newest = {record["incident"]: record for record in self.site.records("alerts")}
        firing = (record for record in newest.values() if record["kind"] != "alert.resolved")
        return sorted(record["source"] for record in firing if step in (None, *record["episode"]))

    def paging(self):
        """The problems that page on both workers, by their last step."""
        one, other = (
            {s.record.episode[-1]: key for key, s in worker.monitor.problems.items() if s.paging}
            for worker in self.workers
        )
        return one if one == other else {}

    def causes(self, topic):
        return [record["cause"] for record in self.site.records(topic) if "cause" in record]


@pytest.fixture
def service(site):
    return Service(site)


def test_a_problem_is_accepted_at_once_everywhere_through_a_restart_and_until_it_is_undone(service):
    problem = service.paging()["trip"]
    assert "Nothing is accepted" in service.accept("--list")
    assert "there is no problem 'abcdef'" in service.accept("abcdef", exit_code=2)

    said = service.accept(problem[:6])
    assert "Accepted heat → noise → trip on every source of fleet default." in said
    assert "It applies to 1 open problem." in said
    # No event comes meanwhile, and the next window is a minute away.
    wait_for(lambda: list(service.paging()) == ["drip"], "the problem to close", patience=30)
    assert service.causes("alerts") == ["accepted"] * len(PUMPS)
    assert service.causes("problems") == ["accepted"]
    assert f"as problem {problem}" in service.accept("--list")

    service.restart()
    service.go_on()
    service.feed.send(6, ("heat", "trip"), ("leak", "drip"))
    service.feed.wait_until_mined()
    assert (service.firing("heat"), service.firing("leak")) == ([], PUMPS), "nor does a piece alert"

    assert "No longer accepted: heat → noise → trip" in service.accept("--undo", problem)
    assert "is not accepted" in service.accept("--undo", problem, exit_code=2)
    wait_for(lambda: not any(worker.monitor.acceptances for worker in service.workers), "the workers to hear")
    service.go_on()
    wait_for(lambda: len(service.paging()) == 2, "a new problem")
    assert problem not in service.paging().values()
    assert service.firing("heat") == PUMPS


def test_a_chain_is_accepted_on_one_source_or_for_a_time(service):
    service.accept("leak -> drip", "--source", PUMPS[0])
    wait_for(lambda: service.firing("leak") == PUMPS[1:], "one incident to resolve", patience=30)
    assert "leak → drip on pump-0 (accepted" in service.accept("--list")
    assert "Nothing is accepted" in service.accept("--list", "--source", PUMPS[1])
    assert len(service.paging()) == 2, "the other sources still have it"

    ends = time.monotonic() + 5
    assert " until 20" in service.accept("leak -> drip", "--for", "5s")
    wait_for(lambda: service.causes("problems") == ["accepted"], "the problem to close", patience=30)
    wait_for(lambda: all(len(w.monitor.acceptances) == 1 for w in service.workers), "the time to run out")
    assert time.monotonic() >= ends
    assert service.accept("--list").count("(accepted") == 1
    service.go_on()
    wait_for(lambda: len(service.paging()) == 2, "a new problem")
    assert service.firing("leak") == PUMPS[1:]


def test_maintenance_and_wildcards_mute_and_what_matches_nothing_is_named(service):
    assert (
        "matches no known source: none of that name has been heard lately. Did you mean pump-7?"
        in service.accept("--source", "pump7", "--for", "8h")
    )
    assert "matches no known problem" in service.accept("leek -> drip")
    said = service.accept("--source", "pump-7", "--for", "8h")
    assert "Accepted maintenance on pump-7 until 20" in said and "It applies to 2 open problems." in said
    wait_for(lambda: service.firing() == sorted(2 * PUMPS[:7]), "its incidents to resolve", patience=30)
    service.go_on()
    assert service.firing() == sorted(2 * PUMPS[:7])
    assert "No longer accepted: maintenance on pump-7" in service.accept("--undo", "--source", "pump-7")
    wait_for(lambda: all(len(w.monitor.acceptances) == 2 for w in service.workers), "the workers to hear")
    service.go_on()
    wait_for(lambda: service.firing() == sorted(2 * PUMPS), "its faults to fire again")
    assert "It applies to 2 open problems." in service.accept("* -> *", "--source", "pump-?")
    wait_for(lambda: service.causes("problems") == ["accepted"] * 2, "both problems to close", patience=30)


def test_a_source_that_has_had_no_problem_is_known(site):
    worker, feed = site.worker(**SMALL).ready(), FleetFeed(site, ["pump"])
    feed.send(4)
    feed.wait_until_mined()
    said = pfse("accept", "--source", "pump", "--for", "1h", *flags(site.settings)).output
    assert "It applies to no open problem." in said and "no known" not in said
    worker.until(lambda: worker.monitor.acceptances, "the worker to hear")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "give a problem's id"),
        (("--source", "pump"), "say for how long"),
        (("A -> B", "--undo", "--for", "1h"), "do not go together"),
        (("A -> B", "--for", "soon"), "--for: "),
        (("A -> B", "--for", "0s"), "longer than 0"),
        (("A -> -> B",), "has an empty step"),
    ],
)
def test_wrong_arguments_are_refused_before_kafka_is_asked(arguments, message):
    result = pfse("accept", *arguments, "--broker", "127.0.0.1:1")
    assert (result.exit_code, message in result.output) == (2, True), result.output


def test_a_service_that_never_ran_is_named(site):
    result = pfse("accept", "A -> B", *flags(site.settings))
    assert result.exit_code == 1 and f"there is no topic {site.name}.accepted yet" in result.output


def test_a_source_that_stops_pages_and_its_pause_can_be_accepted(site):
    """Its finding is pending, and it sends nothing more, so only the acceptance can close the problem."""
    worker = site.worker(window="10s", every="1s", lateness="0s", threads=1).ready()
    began = time.time()
    site.produce(
        message(event(name, "beat", began - age / 4)) for age in range(160, 0, -1) for name in PUMPS[:4]
    )

    def go_on():
        site.produce(message(event(name, "beat", time.time())) for name in PUMPS[1:4])
        return [status for status in worker.monitor.problems.values() if status.paging]

    [status] = worker.until(go_on, "the page")
    assert (status.record.reason, status.record.sources) == ("no_events", ["pump-0"])
    assert b'reason="no_events",severity="warning"' in worker.monitor.exposition()

    said = pfse("accept", status.record.problem, *flags(site.settings)).output
    assert (
        "Accepted pauses of up to 1d on every source of fleet default.\nIt applies to 1 open problem." in said
    )
    worker.until(lambda: [r.get("cause") for r in site.records("problems")] == [None, "accepted"], "its end")
    assert (
        "Accepted pauses of up to 14h on pump-*."
        in pfse("accept", "--pause", "14h", "--source", "pump-*", *flags(site.settings)).output
    )
    assert (
        "No longer accepted: pauses of up to 1d"
        in pfse("accept", "--undo", status.record.problem, *flags(site.settings)).output
    )
