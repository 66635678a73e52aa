"""Forecasts through a real Kafka."""

import json
import signal

from tests.support.cli import json_lines, pfse
from tests.support.forecasts import write_log
from tests.support.kafka_site import alike, by_source, flags


def test_the_forecasts_topic_equals_replay_across_a_kill(site, tmp_path):
    log, rules = write_log(tmp_path / "log.csv", machines=20), tmp_path / "rules.jsonl"
    pfse("precursors", log, "--target", "failure_*", "--within", "2d", "--save", rules)
    # A last event on every machine, so that no forecast waits for silence to close it.
    with log.open("a") as file:
        file.writelines(
            f"machine-{n:03},service,2026-01-09T0{h}:00:00Z,1\n" for n in range(1, 21) for h in "0369"
        )
    settings = {"forecasts": rules, "window": "2h", "every": "1h"}
    replayed = json_lines(pfse("replay", log, *flags(settings)).stdout)
    expected = [record for record in replayed if record["kind"].startswith("forecast.")]
    assert {record.get("outcome") for record in expected} == {None, "hit", "miss"}

    header, *rows = (line.split(",") for line in log.read_text().splitlines())
    messages = [
        {"key": row[0].encode(), "value": json.dumps(dict(zip(header, row, strict=True))).encode()}
        for row in rows
    ]
    site.create(partitions=2)
    site.produce(messages[: len(messages) // 2])
    first = site.serve(**settings, session_timeout="6s")
    first.until(lambda: first.metric("pfse_forecast_hits"), "a hit")
    site.produce(messages[len(messages) // 2 :])
    first.stop(signal.SIGKILL)

    second = site.worker(**settings)
    closed = sum(record["kind"] == "forecast.closed" for record in expected)
    scores = second.monitor.forecast_scores
    second.until(lambda: sum(each.hits + each.misses for each in scores().values()) >= closed, "all to close")
    assert alike(by_source(site.records("forecasts")), by_source(expected))
    assert sum(each.hits for each in scores().values()) == sum(r.get("outcome") == "hit" for r in expected)
