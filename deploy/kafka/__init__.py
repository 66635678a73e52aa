"""A real Apache Kafka node on loopback, from its Maven artifacts. It needs only the standard library."""

import base64
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

HERE = Path(__file__).parent

#: What Kafka needs to run transactions and groups on one node, and to start quickly there.
ONE_NODE = {
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    # After a kill, the node may not register again until its last session has run out.
    "broker.session.timeout.ms": "4000",
    "broker.heartbeat.interval.ms": "500",
}


class Unavailable(Exception):
    """The broker cannot be fetched or started. The message says why."""


def lacking() -> list[str]:
    """The programs that are needed and not installed."""
    return [name for name in ["java", *([] if _jar_folder().exists() else ["mvn"])] if not shutil.which(name)]


def free_port() -> int:
    """A port for a server that will start soon.

    It is left in TIME_WAIT, so for a minute the system gives it to nobody else, while a server can bind it.
    """
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return int(server.getsockname()[1])


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def java(main_class: str, *arguments: object) -> list[str]:
    """The command that runs one of Kafka's classes. The first call fetches the jars."""
    if lacking():
        raise Unavailable(f"Kafka needs Java 17 or later and Maven; not found: {', '.join(lacking())}")
    return [
        "java",
        "-Xmx512m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        f"-Dlog4j2.configurationFile={HERE / 'log4j2.properties'}",
        "-cp",
        str(fetch_jars() / "*"),
        main_class,
        *map(str, arguments),
    ]


def _jar_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "pfse" / f"kafka-{hashlib.sha256((HERE / 'pom.xml').read_bytes()).hexdigest()[:12]}"


def fetch_jars() -> Path:
    """The folder of Kafka's jars, which Maven fills the first time."""
    folder = _jar_folder()
    if folder.exists():
        return folder
    print(f"Fetching Kafka's jars into {folder}. This happens once.", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        shutil.copy(HERE / "pom.xml", scratch)
        _check(["mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars"], cwd=scratch)
        # The rename is atomic, so the folder is whole or absent, even when two processes fetch at once.
        try:
            Path(scratch, "jars").rename(folder)
        except OSError:
            if not folder.exists():
                raise
    return folder


def _check(command: Sequence[str], cwd: str | None = None) -> None:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")


class LocalKafka:
    """One process that is both broker and controller.

    `listeners` adds ports beside the plain one, as {name: (security protocol, port)}. `properties` are
    further broker settings, and `formatting` further arguments for the tool that prepares `data`. The nodes
    of a cluster share their `cluster_id`.
    """

    def __init__(
        self,
        data: Path,
        port: int,
        listeners: Mapping[str, tuple[str, int]] | None = None,
        properties: Mapping[str, object] | None = None,
        formatting: Sequence[str] = (),
        cluster_id: str | None = None,
    ) -> None:
        self.data, self.port = data.resolve(), port
        self.address = f"127.0.0.1:{port}"
        self._listeners = {"PLAINTEXT": ("PLAINTEXT", port), **(listeners or {})}
        self._properties = properties or {}
        self._formatting, self._cluster_id = formatting, cluster_id or new_cluster_id()
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, log: IO[bytes] | None = None) -> None:
        """Start on the data that is there, if any. Blocks until the broker answers."""
        if _listening(self.port):
            raise Unavailable(f"port {self.port} is in use")
        self.data.mkdir(parents=True, exist_ok=True)
        config = self.data / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._config().items()))
        if not (self.data / "log" / "meta.properties").exists():
            tool = (
                "kafka.tools.StorageTool",
                "format",
                f"--cluster-id={self._cluster_id}",
                "--config",
                config,
            )
            _check(java(*tool, *self._formatting))
        self.process = subprocess.Popen(java("kafka.Kafka", config), stdout=log, stderr=log)
        deadline = time.monotonic() + 180
        while not _listening(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise Unavailable("Kafka did not start; its log says why")
            time.sleep(0.1)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _config(self) -> dict[str, object]:
        controller = free_port()
        listeners = {"CONTROLLER": ("PLAINTEXT", controller), **self._listeners}
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, (_, port) in listeners.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{p}" for name, (p, _) in listeners.items()),
            "log.dirs": (self.data / "log").as_posix(),
            **ONE_NODE,
            **self._properties,
        }


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
