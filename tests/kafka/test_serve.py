"""`serve`, `send` and `tail` as a user runs them."""

import csv
import json
import re
import signal
import socket
import subprocess
from collections import defaultdict
from unittest.mock import Mock

import pytest

from deploy.kafka import java
from stream_app.cli.service.tail import describe
from stream_app.kafka import app
from stream_app.kafka.client.failover import Client
from stream_app.kafka.repartition.placement import home
from stream_app.model.records import decode_record
from stream_app.settings import Settings
from tests.support.cli import PFSE, json_lines, pfse
from tests.support.kafka import require_java
from tests.support.kafka_feed import SMALL, START, assert_publishes, chain, event, message, replay, seconds
from tests.support.kafka_site import flags

#: Fewer windows than at the default, to keep the tests short. The last ones then need no long silence.
SEISMIC = {"every": "20m"}


@pytest.fixture(scope="module")
def seismic(data):
    """The file, its replay, and for each station the time that its own events take its clock to."""
    file, last = data / "seismic_picks.csv", defaultdict(float)
    for row in csv.DictReader(file.read_text().splitlines()):
        last[row["source"]] = max(last[row["source"]], seconds(row["time"]) - 30)
    return file, json_lines(pfse("replay", file, *flags(SEISMIC)).stdout), last


@pytest.mark.parametrize("count", [1, 2])
def test_the_service_publishes_what_a_replay_does(site, seismic, count):
    file, expected, last_ends = seismic
    workers = [site.serve(**SEISMIC) for _ in range(count)]
    workers[0].until(
        lambda: all(len(w.samples("pfse_partition_current")) == 4 // count for w in workers), "4"
    )
    sent = pfse("send", file, *flags(site.settings))
    assert sent.stderr.endswith(f"Sent 62,314 events of 16 sources to {site.input}.\n")

    assert_publishes(site, workers[0], expected, last_ends)
    tailed = json_lines(pfse("tail", "episode.emerged", "--no-follow", *flags(site.settings)).stdout)
    assert {record["kind"] for record in tailed} == {"episode.emerged"}
    assert len({record["source"] for record in tailed if record["episode"] == ["P", "S"]}) >= 12
    workers[0].until(lambda: sum(w.metric("pfse_events_read_total") for w in workers) == 62_314, "the count")
    for worker in workers:
        assert worker.metric("pfse_events_accepted_total") > 0
        assert worker.metric("pfse_events_forwarded_total") == 0
        assert worker.get("/-/healthy") is not None
    for worker, number in zip(workers, (signal.SIGTERM, signal.SIGINT), strict=False):
        assert worker.stop(number) == 0
        assert worker.log.endswith("INFO Stopped.\n")
        assert "ERROR" not in worker.log
    assert sum(site.offsets().values()) == 62_314


def test_kafkas_own_producer_is_read_and_agrees_on_homes(site):
    require_java()
    worker = site.worker().ready()
    sources = ["pump-7", "a", "Überlauf", "CI.BOM..HH", "泵"]
    lines = "".join(f"{source}\t{json.dumps(event(source, 'A', START))}\n" for source in sources)
    tool = (
        "org.apache.kafka.tools.ConsoleProducer",
        "--bootstrap-server",
        site.broker,
        "--topic",
        site.input,
    )
    subprocess.run(java(*tool, "--reader-property", "parse.key=true"), input=lines.encode(), check=True)
    assert worker.has_read(5).accepted == 5
    assert {r.key.decode(): r.partition for r in site.raw("events")} == {s: home(s, 4) for s in sources}


def test_records_are_cloud_events_keyed_by_source_and_tail_shows_them(site):
    site.create()
    events = chain("pump\x1b[2J", START, START + 200)
    site.produce([*map(message, events), {"value": b"{"}])
    worker = site.worker(**SMALL)
    worker.until(lambda: site.records("episodes") and site.records("dead-letter"), "records")
    worker.stop()
    for raw in site.raw("episodes", "metrics"):
        record, headers = json.loads(raw.value), {key: value.decode() for key, value in raw.headers}
        assert raw.key.decode() == record["source"]
        assert headers == {
            "content-type": "application/json",
            "ce_specversion": "1.0",
            "ce_source": f"/{site.name}",
            "ce_id": record["id"],
            "ce_type": record["kind"],
            "ce_time": record["window_end"],
            "ce_subject": record["source"],
        }
    tailed = json_lines(pfse("tail", "--no-follow", *flags(site.settings)).stdout)
    assert sorted(tailed, key=lambda r: r["id"]) == sorted(site.records(), key=lambda r: r["id"])
    assert json_lines(pfse("tail", "metrics", "--no-follow", *flags(site.settings)).stdout) == site.records(
        "metrics"
    )
    lines = [describe(decode_record(json.dumps(record).encode())) for record in tailed]
    assert all(line.isprintable() for line in lines)
    assert any("episode.emerged  pump\\x1b[2J  A → B  (probability 1.000" in line for line in lines)


def test_what_send_writes_is_read_beside_a_mapped_feed(site):
    """One partition, so that both kinds of record share a fetch."""
    site.create(partitions=1)
    mapping = {"source_field": "device.id", "type_field": "kind", "probability_scale": 100}
    sent, mapped = chain("sent", START, START + 400), chain("mapped", START, START + 400)
    file = site.folder / "newest-first.csv"
    file.write_text(
        "device.id,kind,time,probability\n"
        + "".join(f"sent,{e['type']},{e['time']},100\n" for e in sent[::-1])
    )
    payloads = [
        {"device": {"id": "mapped"}, "kind": e["type"], "time": e["time"], "probability": 100} for e in mapped
    ]
    site.produce([{"value": json.dumps(payloads[:40]).encode()}])
    assert pfse("send", file, *flags(site.settings | mapping)).exit_code == 0
    site.produce([{"value": json.dumps(payloads[40:]).encode()}])
    worker = site.worker(**SMALL, **mapping)
    assert worker.has_read(160).accepted == 160
    ends = dict.fromkeys(["sent", "mapped"], START + 360)
    assert_publishes(site, worker, replay(site, sent + mapped, **SMALL), ends)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize("command", ["serve", "send", "tail"])
def test_a_broker_that_is_down_is_one_clear_message(command, closed_port, tmp_path):
    file = tmp_path / "events.jsonl"
    file.write_text(json.dumps(event("s", "A", START)))
    arguments = {"serve": ["--web-port", "0"], "send": [file], "tail": []}[command]
    done = subprocess.run(
        [*PFSE, command, *arguments, "--broker", f"127.0.0.1:{closed_port}"], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert [
        line for line in done.stderr.splitlines() if not re.search(" INFO |^Compiling|^Columns", line)
    ] == [
        f"Error: cannot connect to Kafka at 127.0.0.1:{closed_port}: Connection refused. "
        "Is the broker running?"
    ]


def test_a_web_port_in_use_is_named(site, closed_port):
    result = subprocess.run(
        [*PFSE, "serve", *flags(site.settings), "--web-port", str(closed_port)],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert result.stderr.startswith(
        f"Error: cannot serve the page on 127.0.0.1:{closed_port}: Address already"
    )


def test_tail_names_a_wrong_kind_and_a_missing_topic(site):
    wrong = pfse("tail", "alarms", *flags(site.settings))
    assert (wrong.exit_code, "unknown kind 'alarms'; give one of episodes, alerts" in wrong.stderr) == (
        2,
        True,
    )
    early = pfse("tail", "alerts", *flags(site.settings))
    assert (early.exit_code, f"there is no topic {site.name}.alerts yet" in early.stderr) == (1, True)


def test_signals_stop_the_app_on_a_loop_without_signal_handlers(monkeypatch):
    """As on Windows."""
    monkeypatch.delattr("asyncio.unix_events._UnixSelectorEventLoop.add_signal_handler")
    monkeypatch.setattr(app, "gc", Mock())
    stopped = []

    async def work(stop):
        signal.raise_signal(signal.SIGINT)
        stopped.append(await stop.wait())

    app.run(Settings(web_port=0), [], work)
    assert stopped == [True]


def test_an_advertised_address_that_cannot_be_reached_is_named(site, closed_port, monkeypatch):
    monkeypatch.setattr(Client, "advertised", [("127.0.0.1", closed_port)])
    result = pfse("tail", *flags(site.settings))
    assert (result.exit_code, f"at 127.0.0.1:{closed_port}, which cannot be reached" in result.stderr) == (
        1,
        True,
    )
