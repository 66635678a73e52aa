"""A real Prometheus and Alertmanager on loopback, run with the files in deploy/, and a webhook to notify."""

import json
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import yaml

from deploy.kafka import free_port
from tests.support.needs import missing

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def program(*names):
    """The path of the first of `names` that is on PATH."""
    return next(filter(None, map(shutil.which, names)), None) or missing(f"{names[0]} is not on PATH")


def get(port, path, **query):
    address = f"http://127.0.0.1:{port}{path}?{urlencode(query)}"
    with build_opener(ProxyHandler({})).open(address, timeout=20) as response:
        return response.read().decode()


def until(condition, what, seconds=180):
    """The first true value of `condition`. A server that does not answer yet counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except OSError:
            pass
        time.sleep(0.1)
    raise AssertionError(f"waited {seconds} s for {what}")


@contextmanager
def running(command, log, **options):
    with log.open("a") as output:
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def webhook():
    """Yields its port, and the list that each notification is added to."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port, received
        finally:
            server.shutdown()


@contextmanager
def alertmanager(folder, webhook_port):
    """The shipped routes with shorter waits. Yields the port."""
    config = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())
    for route in (config["route"], *config["route"]["routes"]):
        route.update(group_wait="100ms", group_interval="500ms")
    config["receivers"][0]["webhook_configs"] = [{"url": f"http://127.0.0.1:{webhook_port}/"}]
    (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
    port = free_port()
    command = [
        program("alertmanager", "prometheus-alertmanager"),
        f"--config.file={folder}/alertmanager.yml",
        f"--storage.path={folder}/alertmanager",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    with running(command, folder / "alertmanager.log"):
        until(lambda: get(port, "/-/ready"), "Alertmanager")
        yield port


@contextmanager
def prometheus(folder, worker_ports, alertmanager_port):
    """The shipped rules, scraped and evaluated twice a second. Yields a function that runs a query."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"] = _targets([alertmanager_port])
    del config["scrape_configs"][0]["dns_sd_configs"]
    config["scrape_configs"][0]["static_configs"] = _targets(worker_ports)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = free_port()
    command = [
        program("prometheus"),
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/prometheus",
        f"--web.listen-address=127.0.0.1:{port}",
        # So that Alertmanager hears of a longer chain at once, and has the chance to notify again.
        "--rules.alert.resend-delay=3s",
    ]
    with running(command, folder / "prometheus.log"):
        until(lambda: get(port, "/-/ready"), "Prometheus")
        yield lambda query: json.loads(get(port, "/api/v1/query", query=query))["data"]["result"]


def _targets(ports):
    return [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
