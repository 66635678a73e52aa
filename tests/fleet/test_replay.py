"""Both stages together, from a file of events to the problems that `pfse replay` prints."""

import json

import pytest

from benchmarks.fleet import replay
from benchmarks.scenarios import SCENARIOS
from stream_app.model.batch import Batch
from tests.support.cli import json_lines, pfse
from tests.support.fleet import fleet_events
from tests.support.kafka_feed import SMALL, START
from tests.support.kafka_site import flags


def problems(file, *options):
    result = pfse("replay", file, "--only", "problems", *options)
    assert result.exit_code == 0, result.stderr
    return json_lines(result.stdout)


@pytest.mark.parametrize(
    ("scenario", "reasons"),
    [("odd-of-three", ["unlike_siblings"]), ("thin-and-slow", ["pooled"]), ("power-dip", [])],
)
def test_scenarios(scenario, reasons):
    _, found = replay(Batch.of(SCENARIOS[scenario](1)))
    assert [records[0].reason for records in found] == reasons


def test_fleet_field_keeps_problems_and_siblings_apart(tmp_path):
    """A → B is routine in the north. It starts in the south and the west."""
    sites = {site: [f"{site}-{number}" for number in range(4)] for site in ("north", "south", "west")}
    others = sites["south"] + sites["west"]
    events = fleet_events(sites["north"], START, 30, "AB")
    events += fleet_events(others, START, 15) + fleet_events(others, START + 900, 15, "AB")
    file = tmp_path / "sites.jsonl"
    file.write_text("".join(json.dumps(e | {"site": e["source"].split("-")[0]}) + "\n" for e in events))

    assert problems(file, *flags(SMALL)) == []
    newest = {record["problem"]: record for record in problems(file, *flags(SMALL), "--fleet-field", "site")}
    found = sorted((record["fleet"], record["sources"]) for record in newest.values())
    assert found == [("south", sites["south"]), ("west", sites["west"])]
