"""An earlier release is stopped in mid-incident on the real broker, and this one carries on."""

import sys

import pytest

from tests.support.kafka_feed import SMALL, START, chain, event, in_order, message, seconds
from tests.support.release import RELEASES, released_tree

SETTINGS = SMALL | {"partitions": 2}
CUT = START + 1200
NEXT_YEAR = START + 365 * 86_400


@pytest.mark.parametrize("version", RELEASES)
def test_it_carries_on_with_the_incident_the_routine_and_the_held_events(site, version):
    if (tree := released_tree(version)) is None:
        pytest.skip("needs git, and this repository's history")
    events = in_order(chain("pump", START, START + 3000, "RS", 23), chain("pump", START + 800, START + 1500))
    before, after = [each for each in events if each["time"] < CUT], [e for e in events if e["time"] >= CUT]
    before.insert(-5, event("pump", "held", NEXT_YEAR))

    old = site.serve(
        (sys.executable, "-P", "-m", "stream_app.cli", "serve"), {"PYTHONPATH": str(tree)}, **SETTINGS
    )
    old.ready()
    site.produce(map(message, before))
    old.until(lambda: old.metric("pfse_events_read_total") == len(before), "the first half")
    (firing,) = old.until(lambda: site.records("alerts"), "the incident")
    assert old.stop() == 0
    assert {record.value[:2] for record in site.raw("state") if record.value} == {version.to_bytes(2)}

    new = site.worker(**SETTINGS).ready()
    (problem,) = new.until(lambda: [s for s in new.monitor.problems.values() if s.paging], "its page")
    assert [each.incident for each in problem.sources] == [firing["incident"]], "before any new event"
    site.produce(map(message, after))
    assert new.has_read(len(after)).accepted == len(after)
    new.until(lambda: len(site.records("alerts")) > 1, "the resolution")
    new.until(lambda: seconds(site.records("metrics")[-1]["window_end"]) >= START + 2940, "the last windows")
    assert [(r["kind"], r["incident"]) for r in site.records("alerts")] == [
        ("alert.firing", firing["incident"]),
        ("alert.resolved", firing["incident"]),
    ]
    assert [r["kind"] for r in site.records("episodes") if r["episode"] == ["A", "B"]] == [
        "episode.emerged",
        "episode.faded",
    ]
    (view,) = (held.views["pump"] for held in new.monitor.partitions.values() if "pump" in held.views)
    assert view.timelines == 2, "the held event has a timeline of its own"
    new.until(lambda: len(site.records("problems")) > 1, "the problem to close")
    assert [record["kind"] for record in site.records("problems")] == ["problem.opened", "problem.closed"]
    ids = [record["id"] for record in site.records()]
    assert len(ids) == len(set(ids))
