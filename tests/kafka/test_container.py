"""The tests' own way to a broker where Docker runs, against a stand-in for Docker's client."""

from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import MagicMock

import docker
import pytest
from docker.utils import convert_port_bindings
from testcontainers.core.config import testcontainers_config

from tests.support import kafka


@pytest.fixture
def engine(monkeypatch):
    client = MagicMock()
    monkeypatch.setattr(docker, "from_env", lambda **_: client)
    monkeypatch.setattr("testcontainers.core.docker_client.DockerClient.find_host_network", lambda _: None)
    monkeypatch.setattr(testcontainers_config, "ryuk_disabled", True)
    monkeypatch.setattr(kafka, "_await_broker", lambda _: None)
    return client


def test_the_container_listens_on_loopback_where_it_says_and_is_removed(engine, tmp_path):
    with kafka.open_broker(None, tmp_path) as address:
        (image,), options = engine.containers.create.call_args
        (binding,) = convert_port_bindings(options["ports"])["9092/tcp"]
        assert (image, address) == (kafka.IMAGE, f"{binding['HostIp']}:{binding['HostPort']}")
        assert binding["HostIp"] == "127.0.0.1"
        assert f"PLAINTEXT://{address}," in options["environment"]["KAFKA_ADVERTISED_LISTENERS"]
        engine.containers.create.return_value.start.assert_called_once()
    engine.containers.create.return_value.remove.assert_called_once()


def test_maven_stands_in_for_a_container_that_cannot_start_unless_docker_was_chosen(
    engine, monkeypatch, tmp_path
):
    engine.containers.create.side_effect = docker.errors.APIError("no such image")
    monkeypatch.setattr(kafka, "require_java", lambda: None)
    monkeypatch.setattr(kafka, "local_kafka", lambda _: nullcontext(SimpleNamespace(address="from Maven")))
    with pytest.warns(UserWarning, match="no such image"), kafka.open_broker(None, tmp_path) as address:
        assert address == "from Maven"
    with pytest.raises(docker.errors.APIError), kafka.open_broker("docker", tmp_path):
        pass
