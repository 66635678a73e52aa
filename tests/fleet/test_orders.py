"""`pfse learn`, `pfse forget` and a fresh start, on the real broker."""

import re

from tests.support.cli import pfse
from tests.support.fleet import FleetFeed
from tests.support.history import FAULT, fleet_events
from tests.support.kafka_feed import SMALL, START, event, message, seconds
from tests.support.kafka_site import flags, wait_for
from tests.support.paging import lives
from tests.support.readings import write_json

DAY = 86_400


def run(site, *arguments, exit_code=0):
    result = pfse(*arguments, *flags(site.settings))
    assert result.exit_code == exit_code, result.output
    return result.output


def test_after_three_months_of_history_the_first_live_hour_finds_the_fault_and_nothing_else(site):
    """The feed begins a quarter of an hour before the history ends. Both jobs run in the live hour."""
    events, now = fleet_events(100, 91, noise=5), START + 91 * DAY
    history = write_json(site.folder / "history.jsonl", [each for each in events if each["time"] < now])
    site.create(partitions=3)
    taken, _, left_out = run(site, "learn", history).partition("Not taken for routine")
    for chain, days in (("backup → verify → rotate", 91), ("drain → flush", 13)):
        assert re.search(rf"{chain}: (\d+ to )?{days} days on machine-1, .* and 97 more", taken)
    assert ("leak" in taken, "leak → trip → vent: 1 day on machine-2" in left_out) == (False, True)
    assert site.raw("events") == []

    worker = site.serve().ready()
    worker.until(lambda: sum(map(int, re.findall(r"history of (\d+)", worker.log))) == 100, "the lessons")
    sources = {each["source"] for each in events}
    ends = [event(source, "code_01", now + 3600 + 30 * step) for step in range(5) for source in sources]
    live = [each for each in events if each["time"] >= now - 900] + ends
    site.produce(map(message, live))

    def mined():
        return {r["source"] for r in site.records("metrics") if seconds(r["window_end"]) > now + 3600}

    worker.until(lambda: mined() == sources and site.records("problems"), "the live hour to be mined")
    [life] = lives(site.records("problems"))
    assert (life[-1]["sources"], set(life[-1]["episode"]) <= set(FAULT)) == (["machine-2"], True)
    assert {each["source"] for each in site.records("alerts")} == {"machine-2"}


def test_a_history_is_refused_under_other_settings_than_the_services(site):
    history = write_json(site.folder / "history.jsonl", fleet_events(2, 1))
    site.worker(**SMALL, partitions=1).ready()
    wait_for(lambda: site.raw("state"), "the first commit")
    assert "window is 1h for the history, but 5m for the service" in run(site, "learn", history, exit_code=2)
    assert site.raw("forward") == []


def test_a_dry_run_needs_no_broker_and_a_misspelt_fault_is_refused(tmp_path):
    history = write_json(tmp_path / "history.jsonl", fleet_events(2, 4))
    listed = pfse("learn", history, "--dry-run", "--fault", "backup -> verify").stdout
    assert "backup → verify → rotate" in listed.partition("Not taken for routine")[2]
    refused = pfse("learn", history, "--dry-run", "--fault", "backup -> verfy")
    assert (refused.exit_code, "is no chain of this history" in refused.output) == (2, True)


def with_problem(site, sources):
    site.create(partitions=2)
    worker, feed = site.worker(**SMALL).ready(), FleetFeed(site, sources)
    feed.send(8)
    feed.send(6, ("leak", "drip"))
    wait_for(
        lambda: any(e.source_count == len(sources) for e in worker.monitor.problems.values()), "a problem"
    )
    return worker


def closings(site):
    return [each["cause"] for each in site.records("problems") if each["kind"] == "problem.closed"]


def test_forgetting_its_sources_closes_a_problem_for_good(site):
    pumps = [f"pump-{number}" for number in range(4)]
    worker = with_problem(site, pumps)
    assert "Did you mean pump-1?" in run(site, "forget", "pump-1x")
    assert "no source" not in run(site, "forget", *pumps[1:])
    wait_for(lambda: [each.active_count for each in worker.monitor.problems.values()] == [1], "three to go")
    assert closings(site) == []
    worker.stop()
    run(site, "forget", pumps[0])
    worker = site.worker(**SMALL)
    assert wait_for(lambda: closings(site), "the closing") == ["forgotten"]
    worker.stop()
    assert sum(each.buffered for each in site.worker(**SMALL).ready().monitor.partitions.values()) == 0


def test_deleting_the_state_closes_what_is_open_and_keeps_what_was_accepted(site):
    worker = with_problem(site, ["pump"])
    run(site, "accept", "heat -> trip")
    worker.stop()
    gone = [f"{site.name}.state", site.input]
    site.admin(lambda client: client.delete_topics(gone))
    wait_for(lambda: set(gone).isdisjoint(site.admin(lambda client: client.list_topics())), "the deletion")
    worker = site.worker(**SMALL, partitions=2).ready()
    assert wait_for(lambda: closings(site), "the closing") == ["forgotten"]
    wait_for(lambda: not worker.monitor.problems, "its status to go")
    assert "heat → trip" in run(site, "accept", "--list")
