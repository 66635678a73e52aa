"""Plans through a real Kafka."""

import json
from functools import partial

from tests.support.cli import json_lines, pfse
from tests.support.engine import chain, stamp
from tests.support.kafka_site import alike, flags


def mined(site, end):
    return stamp(end) in [record["window_end"] for record in site.records("metrics")]


def test_the_plans_topic_equals_replay_across_a_restart(site, tmp_path):
    (tmp_path / "kinds.csv").write_text("type,kind,bay\nA,load,1\nB,weld,1\nC,weld,2\nD,load,2\nE,pack,3\n")
    settings = {"dimension": tmp_path / "kinds.csv", "level": "kind", "attribute": "kind", "plan_gap": "5s"}
    settings |= {"window": "10m", "max_length": 2}
    rows = chain(0, 600, 10, types="ABC") + chain(600, 1800, 10, types="ED")
    events = [
        {"source": source, "type": type_, "time": stamp(second), "probability": probability}
        for source, type_, second, probability in rows
    ]
    (tmp_path / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    replayed = json_lines(pfse("replay", tmp_path / "events.jsonl", "--plans", *flags(settings)).stdout)
    expected = [record for record in replayed if record["kind"].startswith("plan.")]
    assert {(r["kind"], r["status"]) for r in expected} >= {
        (kind, status) for kind in ("plan.pattern", "plan.rule") for status in ("new", "gone")
    }

    site.create(partitions=1)
    # The restart falls after the first pattern was last found, and before it is told to be gone.
    restart = sum(second < 1300 for _, _, second, _ in rows)
    for part, last_due in ((events[:restart], 1260), (events[restart:], 1740)):
        site.produce({"key": b"pump", "value": json.dumps(event).encode()} for event in part)
        worker = site.worker(plans=True, **settings)
        worker.has_read(len(part))
        worker.until(partial(mined, site, last_due), "the windows to be mined")
        worker.stop()
    assert alike(site.records("plans"), expected)
