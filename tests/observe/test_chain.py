"""Kafka → pfse serve → Prometheus → Alertmanager → a webhook, all real."""

import json
import math
import os
import signal
import sys
import time

from stream_app.kafka.repartition.placement import home
from tests.support.fleet import FleetFeed
from tests.support.kafka_feed import SMALL
from tests.support.monitoring import DEPLOY, alertmanager, get, prometheus, running, until, webhook

PUMPS = ['a "pump" {{ $value }}', *(f"pump-{number}" for number in range(49))]


def dashboard_queries():
    panels = json.loads((DEPLOY / "grafana/dashboards/pfse.json").read_text())["panels"]
    return [t["expr"].replace("$__rate_interval", "5m") for p in panels for t in p.get("targets", [])]


def test_a_fault_on_fifty_sources_notifies_once_and_resolves_once_also_when_its_owner_is_killed(
    site, tmp_path
):
    def partitions(worker):
        return [int(sample.labels["partition"]) for sample in worker.samples("pfse_partition_current")]

    def notified(count):
        until(lambda: len(received) >= count, f"notification {count}")

    def summarised(text):
        def summaries():
            return [alert["annotations"]["summary"] for alert in json.loads(get(manager, "/api/v2/alerts"))]

        until(lambda: any(text in summary for summary in summaries()), f"Alertmanager to hear of {text}")
        # Twice the group's interval, in which another notification would be sent.
        time.sleep(1)

    site.create(partitions=4)
    feed = FleetFeed(site, PUMPS)
    feed.send(8)
    feed.send(6, ("old", "fault"))
    feed.send(20)
    workers = [site.serve(**SMALL, session_timeout="4s") for _ in range(2)]
    with (
        webhook() as (hook, received),
        alertmanager(tmp_path, hook) as manager,
        prometheus(tmp_path, [worker.port for worker in workers], manager) as query,
    ):
        until(lambda: [len(partitions(worker)) for worker in workers] == [2, 2], "the workers to share")
        feed.wait_until_mined()
        # A rate needs a sample from before the work, and Prometheus takes some seconds to begin.
        until(lambda: len(query("pfse_mining_seconds_count")) == 2, "the first scrapes")

        # Long enough for the update that says it has stopped spreading.
        feed.send(10, ("leak", "drip"))
        notified(1)
        summarised("On 50 sources")
        assert len(dashboard_queries()) > 25
        for expression in dashboard_queries():
            values = [float(series["value"][1]) for series in query(expression)]
            assert values and not any(map(math.isnan, values)), expression
        feed.send(20)
        notified(2)

        feed.send(6, ("heat", "noise"))
        notified(3)
        survivor, owner = sorted(workers, key=lambda worker: home("default", 4) in partitions(worker))
        owner.stop(signal.SIGKILL)
        feed.send(6, ("heat", "noise", "trip"))
        summarised("heat → noise → trip")
        assert (len(partitions(survivor)), len(received)) == (4, 3)
        feed.send(20)
        notified(4)
        time.sleep(1)

    alerts = [alert for notification in received for alert in notification["alerts"]]
    assert [(alert["labels"]["alertname"], alert["status"]) for alert in alerts] == 2 * [
        ("PfseProblem", "firing"),
        ("PfseProblem", "resolved"),
    ]
    records = [record for record in site.records("problems") if record["kind"] != "problem.updated"]
    opened, closed = (
        [r for r in records if r["kind"] == kind] for kind in ("problem.opened", "problem.closed")
    )
    assert [record["episode"][0] for record in opened] == ["old", "leak", "heat"]
    assert [record["source_count"] for record in closed[1:]] == [50, 50]
    for record, fired, resolved in zip(opened[1:], alerts[::2], alerts[1::2], strict=True):
        assert fired["labels"] == resolved["labels"] and fired["labels"]["problem"] == record["problem"]
        assert fired["startsAt"] == resolved["startsAt"]
    assert 'a "pump" {{ $value }}' in alerts[1]["annotations"]["summary"]
    assert sum(record["kind"] == "alert.firing" for record in site.records("alerts")) == 3 * 50


def test_the_feeder_sends_history_once_and_then_keeps_to_real_time(site, tmp_path):
    def run_feeder(more_than):
        environment = os.environ | {f"PFSE_{name.upper()}": value for name, value in site.settings.items()}
        with running([sys.executable, DEPLOY / "feeder.py"], tmp_path / "feeder.log", env=environment):
            until(lambda: len(site.raw("events")) > more_than, "the feeder's events")
            time.sleep(1)
        return [record.value for record in site.raw("events")]

    site.create()
    first = run_feeder(30_000)
    both = run_feeder(len(first))
    assert len(both) - len(first) < 1000
    assert max(json.loads(value)["time"] for value in both)[:19] <= time.strftime("%FT%T", time.gmtime())
