"""The manual's two examples on the real broker: a pipeline in a Faust agent, and a new detector."""

import os
import sys

from tests.support.cli import PFSE
from tests.support.detectors import BURSTS, bursting, register
from tests.support.kafka_feed import START, chain, event, in_order, message
from tests.support.kafka_site import flags, wait_for
from tests.support.manual import ROOT
from tests.support.monitoring import running
from tests.support.receiver import Receiver


def test_the_faust_agent_publishes_a_problem_and_its_end(site):
    script = site.folder / "agent.py"
    example = (ROOT / "examples/faust_agent.py").read_text()
    script.write_text(example.replace('"plant-', f'"{site.name}.').replace('"plant"', f'"{site.name}"'))
    for topic in ("events", "problems"):
        site.create(topic, 1)
    events = in_order(chain("pump", START, START + 7200, "RS", 47), chain("pump", START + 2400, START + 3600))
    site.produce(map(message, events))
    command, environment = (
        [sys.executable, script, "worker", "--without-web"],
        {"BROKER_URL": f"kafka://{site.broker}"},
    )
    with running(command, site.folder / "agent.log", env=os.environ | environment, cwd=site.folder):
        wait_for(lambda: len(site.records("problems")) == 2, "the problem to open and close")
    assert [(record["kind"], record["episode"]) for record in site.records("problems")] == [
        ("problem.opened", ["A", "B"]),
        ("problem.closed", ["A", "B"]),
    ]


def test_a_new_detector_notifies_and_its_incident_survives_a_restart(site, monkeypatch):
    register(monkeypatch, BURSTS)
    settings = {"window": "20m", "partitions": 1}
    events = [message(event(source, name, at)) for source, name, at, _ in bursting(start=START)]
    worker = site.worker(**settings).ready()
    site.produce(events[:200])
    worker.until(lambda: site.records("problems"), "the problem")
    notify = [*PFSE, "notify", *flags(site.settings)]
    with (
        Receiver() as hook,
        running(notify, site.folder / "notify.log", env=os.environ | {"PFSE_NOTIFY_URL": hook.url}),
    ):
        wait_for(lambda: hook.ids, "the notification")
        worker.stop()
        site.produce(events[200:])
        site.worker(**settings)
        wait_for(lambda: len(hook.ids) == 2, "the notification of its end")
    problems = site.records("problems")
    assert hook.ids == [record["id"] for record in problems]
    assert [(r["kind"], r["reason"]) for r in problems] == [
        ("problem.opened", "burst"),
        ("problem.closed", "burst"),
    ]
    assert [record["kind"] for record in site.records("alerts")] == ["alert.firing", "alert.resolved"]
