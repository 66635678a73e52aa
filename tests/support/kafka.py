"""The tests' broker, as a pytest plugin.

It comes from testcontainers where Docker can start it, and otherwise from Kafka's Maven artifacts.
PFSE_TEST_KAFKA chooses instead: `docker`, `maven`, or the address of a broker that is already running.
"""

import asyncio
import os
import time
import warnings
from contextlib import ExitStack, contextmanager

import pytest

from deploy.kafka import ONE_NODE, LocalKafka, free_port, lacking
from tests.support.needs import missing

IMAGE = "apache/kafka:4.3.1"

#: Lets tests use short sessions, and see compaction and deletion without a long wait.
QUICK = {
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 500,
    "log.initial.task.delay.ms": 1000,
    # The rest spares the CPU. The cleaner wipes its whole buffer in every pass.
    "log.cleaner.dedupe.buffer.size": 2 * 2**20,
    "num.network.threads": 1,
    "num.io.threads": 2,
}


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The address of a real Kafka that the whole session shares."""
    with open_broker(os.environ.get("PFSE_TEST_KAFKA"), tmp_path_factory.mktemp("kafka")) as address:
        yield address


@pytest.fixture
def site(broker, tmp_path):
    """A deployment of its own name on the shared broker."""
    from tests.support.kafka_site import Site

    with Site(broker, tmp_path) as opened:
        yield opened


@pytest.fixture
def memory(tmp_path):
    """A deployment on a broker in memory."""
    from tests.support.memory_broker import MemorySite

    with MemorySite(tmp_path) as opened:
        yield opened


@contextmanager
def open_broker(choice, folder):
    with ExitStack() as stack:
        address = None if choice in ("", "docker", "maven") else choice
        if choice == "docker":
            address = stack.enter_context(_container())
        elif not choice and _docker_answers():
            try:
                address = stack.enter_context(_container())
            except Exception as error:
                # An engine that answers may still lack the image, the network or the memory.
                warnings.warn(
                    f"Kafka's container did not start, so it runs from Maven: {error}", stacklevel=1
                )
        if address is None:
            require_java()
            address = stack.enter_context(local_kafka(folder)).address
        yield address


def require_java():
    if lacking():
        missing(f"this needs Kafka from its Maven artifacts, and lacks {' and '.join(lacking())}")


@contextmanager
def local_kafka(folder, properties=None, **more):
    """A broker for one owner, who may kill it and start it again."""
    kafka = LocalKafka(folder / "kafka", free_port(), properties=QUICK | (properties or {}), **more)
    with (folder / "kafka.log").open("ab") as log:
        try:
            kafka.start(log)
            yield kafka
        finally:
            kafka.kill()


def _docker_answers():
    import docker

    try:
        return docker.from_env(timeout=3).ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def _container():
    from testcontainers.core.container import DockerContainer

    port = free_port()
    properties = {
        "node.id": 1,
        "process.roles": "broker,controller",
        "listeners": "PLAINTEXT://:9092,INTERNAL://:9094,CONTROLLER://:9093",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port},INTERNAL://localhost:9094",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INTERNAL",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": "1@localhost:9093",
        **ONE_NODE,
        **QUICK,
    }
    container = DockerContainer(IMAGE)
    # `with_bind_ports` takes no address, and would open this broker to the network.
    container.ports["9092"] = ("127.0.0.1", port)
    for key, value in properties.items():
        container.with_env(f"KAFKA_{key.upper().replace('.', '_')}", str(value))
    with container:
        _await_broker(f"127.0.0.1:{port}")
        yield f"127.0.0.1:{port}"


def _await_broker(address):
    """Docker accepts connections before the broker does, so only an answer counts."""
    from stream_app.errors import Failure
    from stream_app.kafka.client.connection import probe
    from stream_app.settings import KafkaSettings

    deadline = time.monotonic() + 120
    while True:
        try:
            return asyncio.run(probe(KafkaSettings(broker=address)))
        except Failure:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
