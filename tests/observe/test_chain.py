"""Kafka → pfse serve → Prometheus → Alertmanager → a webhook, all real."""

import json
import math
import os
import sys
import time

from deploy.kafka import free_port
from stream_app.ingest.decoders import encode
from tests.support import faults
from tests.support.cli import PFSE
from tests.support.faults import OVER, PAIR, QUIET, WHOLE
from tests.support.kafka_site import flags
from tests.support.monitoring import DEPLOY, alertmanager, get, prometheus, running, until, webhook

SOURCE = 'pump "7" {{ $value }}'


def dashboard_queries():
    panels = json.loads((DEPLOY / "grafana/dashboards/pfse.json").read_text())["panels"]
    return [t["expr"].replace("$__rate_interval", "5m") for p in panels for t in p.get("targets", [])]


def test_a_fault_notifies_once_and_resolves_once_through_growth_and_a_change_of_worker(site, tmp_path):
    ports = [free_port(), free_port()]

    def worker(port):
        options = flags(site.settings | faults.SETTINGS | {"web_port": port})
        return running([*PFSE, "serve", *options], tmp_path / "workers.log")

    def send(part):
        site.produce(
            {"key": SOURCE.encode(), "value": value} for value in encode(faults.events(part, SOURCE))
        )

    def notifications():
        return [n for n in received if n["groupLabels"]["alertname"] == "PfseIncident"]

    def summaries():
        return [alert["annotations"]["summary"] for alert in json.loads(get(manager, "/api/v2/alerts"))]

    site.create()
    with (
        webhook() as (hook, received),
        alertmanager(tmp_path, hook) as manager,
        prometheus(tmp_path, ports, manager) as query,
    ):
        with worker(ports[0]) as first:
            send(QUIET)
            send(PAIR)
            until(notifications, "the notification")
            first.terminate()
            assert first.wait(60) == 0
        until(lambda: not query("pfse_incident_firing"), "Prometheus to lose the worker")

        with worker(ports[1]):
            until(lambda: query("pfse_incident_firing"), "the next worker to list the incident")
            send(WHOLE)
            longer = f"{SOURCE}: heat → noise → trip recurs far more often than chance"
            until(lambda: longer in summaries(), "Alertmanager to hear of the longer chain")
            # Twice the group's interval, in which a second notification would be sent.
            time.sleep(1)
            assert len(dashboard_queries()) > 25
            for expression in dashboard_queries():
                values = [float(series["value"][1]) for series in query(expression)]
                assert values and not any(map(math.isnan, values)), expression
            send(OVER)
            until(lambda: any(n["status"] == "resolved" for n in notifications()), "the resolution")

    assert notifications() == received, "a healthy service raises no other alert"
    (fired,), (resolved,) = (notification["alerts"] for notification in received)
    assert (fired["status"], resolved["status"]) == ("firing", "resolved")
    assert fired["annotations"]["summary"] == f"{SOURCE}: heat → noise recurs far more often than chance"
    assert resolved["annotations"]["summary"] == longer
    assert fired["labels"] == resolved["labels"]
    assert fired["startsAt"] == resolved["startsAt"]
    alerts = site.records("alerts")
    assert [record["kind"] for record in alerts] == ["alert.firing", "alert.updated", "alert.resolved"]
    assert {(r["source"], r["incident"]) for r in alerts} == {(SOURCE, fired["labels"]["incident"])}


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
