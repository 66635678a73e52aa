"""Which problems page, on a broker in memory. tests/observe/test_chain.py follows a page to its receiver."""

from stream_app.kafka.client.interface import TopicPartition
from stream_app.kafka.repartition.placement import home
from tests.support.fleet import FleetFeed
from tests.support.kafka_feed import SMALL

PUMPS = [f"pump-{number}" for number in range(8)]


def ever_paged(site):
    """The chains of the problems that any status has said to page, however briefly."""
    statuses = site.records("status")
    return {"".join(status["record"]["episode"]) for status in statuses if status["paging"]}


def kinds(site, chain):
    records = (record for record in site.records("problems") if record["episode"] == list(chain))
    return [record["kind"] for record in records if record["kind"] != "problem.updated"]


def test_a_backlogs_old_problem_is_published_and_only_one_that_goes_on_pages(memory):
    feed = FleetFeed(memory, PUMPS)
    for minutes, *chains in ((10,), (10, "AB"), (60,), (10, "XY")):
        feed.send(minutes, *chains)
    worker = memory.worker(**SMALL)
    worker.until(lambda: ever_paged(memory) and len(kinds(memory, "AB")) == 2, "both problems")
    assert ever_paged(memory) == {"XY"}
    assert (kinds(memory, "AB"), kinds(memory, "XY")) == (
        ["problem.opened", "problem.closed"],
        ["problem.opened"],
    )


def test_a_partition_that_comes_back_late_does_not_page_for_what_is_over(memory):
    feed, late = FleetFeed(memory, PUMPS), (home("default", 4) + 1) % 4
    assert late in {home(name, 4) for name in PUMPS}
    worker = memory.worker(**SMALL).ready()
    memory.kafka.offline.add(TopicPartition(memory.input, late))
    for minutes, *chains in ((10,), (10, "AB"), (60,)):
        feed.send(minutes, *chains)
    worker.until(lambda: len(kinds(memory, "AB")) == 2, "the problem of the other partitions")
    memory.kafka.offline.clear()
    feed.send(10, "XY")
    worker.until(lambda: ever_paged(memory), "the next problem")
    feed.wait_until_mined()
    assert ever_paged(memory) == {"XY"}
    assert kinds(memory, "AB") == ["problem.opened", "problem.closed"]
