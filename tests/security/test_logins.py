"""TLS, mutual TLS and SASL on a real broker that has a listener for each."""

import json
import subprocess
import time

import pytest
from aiokafka.protocol.admin import CreateAclsRequest

from tests.security.passwords import KEY_PASSWORD, PASSWORD
from tests.support.cli import json_lines, pfse
from tests.support.kafka_feed import SMALL, START, chain, message
from tests.support.kafka_site import flags


@pytest.fixture
def ways(secured, monkeypatch):
    """The settings of each way to connect."""
    _, folder, at = secured
    monkeypatch.chdir(folder)
    login = {"sasl_username": "ada", "sasl_password_file": "password"}
    return {
        "tls": {"broker": at["TLS"], "ssl_ca_file": "ca.pem"},
        "mutual": {
            "broker": at["MUTUAL"],
            "ssl_ca_file": "ca.pem",
            "ssl_cert_file": "client.pem",
            "ssl_key_file": "client.key",
        },
        "plain": {"broker": at["SECURE"], "ssl_ca_file": "ca.pem", **login},
        "scram-512": {
            "broker": at["SECURE"],
            "ssl_ca_file": "ca.pem",
            "sasl_mechanism": "scram-sha-512",
            **login,
        },
        "scram-256": {
            "broker": at["OPEN"],
            "security_protocol": "SASL_PLAINTEXT",
            "sasl_mechanism": "SCRAM-SHA-256",
            **login,
        },
    }


@pytest.mark.parametrize("way", ["tls", "mutual", "plain", "scram-512", "scram-256"])
def test_send_serve_and_tail_all_connect(site, ways, way):
    """A broker advertises the listener that it was asked on, so no client here can use the plain port."""
    secret = {"ssl_key_password": KEY_PASSWORD} if way == "mutual" else {}
    env = {f"PFSE_{key.upper()}": value for key, value in secret.items()}
    arguments = flags(site.settings | ways[way] | {"partitions": 1})
    file = site.folder / "events.jsonl"
    file.write_text("\n".join(map(json.dumps, chain("pump", START, START + 200))))
    assert pfse("send", file, *arguments, env=env).exit_code == 0
    assert site.worker(**SMALL, **ways[way], **secret).has_read(40).accepted == 40
    tailed = pfse("tail", "episodes", "--no-follow", *arguments, env=env)
    assert ["A", "B"] in [record["episode"] for record in json_lines(tailed.stdout)]


@pytest.mark.parametrize(
    ("way", "changed", "env", "code", "text"),
    [
        (
            "plain",
            {"sasl_password_file": None},
            {"PFSE_SASL_PASSWORD": "hunter2"},
            1,
            "did not accept the password",
        ),
        (
            "scram-512",
            {"sasl_password_file": None},
            {"PFSE_SASL_PASSWORD": "hunter2"},
            1,
            "did not accept the password",
        ),
        ("scram-256", {"sasl_username": "eve"}, {}, 1, "did not accept the password of sasl_username eve"),
        ("plain", {"sasl_mechanism": "SCRAM-SHA-256"}, {}, 1, "does not offer sasl_mechanism SCRAM-SHA-256"),
        ("tls", {"ssl_ca_file": "other-ca.pem"}, {}, 1, "is not trusted"),
        ("tls", {"ssl_ca_file": None}, {}, 1, "Check that security_protocol is PLAINTEXT"),
        (
            "tls",
            {"sasl_username": "ada", "sasl_password_file": "password"},
            {},
            1,
            "does not take SASL logins",
        ),
        ("scram-256", {"security_protocol": None}, {}, 1, "Check that security_protocol is SASL_SSL"),
        ("plain", {"sasl_username": None, "sasl_password_file": None}, {}, 1, "security_protocol is SSL"),
        ("mutual", {"ssl_cert_file": None, "ssl_key_file": None}, {}, 1, "ssl_cert_file if it wants"),
        ("mutual", {}, {"PFSE_SSL_KEY_PASSWORD": "hunter2"}, 2, "ssl_key_password is wrong"),
        ("mutual", {}, {}, 2, "ssl_key_password is wrong"),
        ("tls", {"ssl_ca_file": "absent.pem"}, {}, 2, "absent.pem: No such file"),
        ("tls", {"ssl_ca_file": "password"}, {}, 2, "holds no PEM certificate"),
        ("plain", {"sasl_password_file": "absent"}, {}, 2, "sasl_password_file absent: No such file"),
        ("plain", {"sasl_password_file": None}, {}, 2, "needs sasl_username and one of sasl_password"),
        ("plain", {"security_protocol": "SSL"}, {}, 2, "SSL does not log in"),
        ("tls", {"security_protocol": "PLAINTEXT"}, {}, 2, "PLAINTEXT does not use TLS"),
        ("tls", {"broker": "ada:hunter2@127.0.0.1:1"}, {}, 2, "broker: must be host:port"),
    ],
)
def test_wrong_credentials_give_one_clear_error(ways, way, changed, env, code, text):
    settings = {key: value for key, value in (ways[way] | changed).items() if value}
    result = pfse("tail", *flags(settings), env=env)
    assert (result.exit_code, result.stderr.count("\n")) == (code, 1)
    assert text in result.stderr
    assert "hunter2" not in result.stderr
    assert PASSWORD not in result.stderr


def test_a_certificate_for_another_host_is_not_trusted(ways):
    settings = ways["tls"] | {"broker": ways["tls"]["broker"].replace("127.0.0.1", "localhost")}
    assert "Hostname mismatch" in pfse("tail", *flags(settings)).stderr


def test_the_documented_acls_are_enough_and_each_missing_one_is_named(site, ways):
    settings = SMALL | ways["plain"] | {"sasl_username": "bob", "partitions": 1}
    topic, group, transactional_id, literal, prefixed, allow = 2, 3, 5, 3, 4, 3
    read, write, create, delete, describe_configs = 3, 4, 5, 6, 10

    def grant(resource, operations):
        for operation in operations:
            request = CreateAclsRequest(*resource, "User:bob", "*", operation, allow)
            site.admin(lambda client, request=request: client._send_request(request))
        time.sleep(0.3)

    for refusal, resource, operations in [
        ("use topic", (topic, f"{site.name}.", prefixed), (read, write, create, delete, describe_configs)),
        ("join group", (group, site.name, literal), (read,)),
        ("TransactionalIdAuthorizationFailed", (transactional_id, f"{site.name}:", prefixed), (write,)),
    ]:
        assert refusal in str(site.worker(**settings).failed())
        grant(resource, operations)
    site.produce(map(message, chain("pump", START, START + 200)))
    assert site.worker(**settings).has_read(40).accepted == 40


def test_secrets_show_nowhere_and_a_password_that_stops_working_ends_the_worker(site, ways, secured):
    file = site.folder / "password"
    file.write_text(PASSWORD)
    settings = (
        ways["plain"] | ways["mutual"] | {"broker": ways["plain"]["broker"], "sasl_password_file": file}
    )
    worker = site.serve(env={"PFSE_SSL_KEY_PASSWORD": KEY_PASSWORD}, partitions=1, **settings).ready()
    shown = [worker.get(path) for path in ("/", "/metrics", "/-/ready", "/-/healthy", "/state.json")]
    file.write_text("hunter2")
    kafka = secured[0]
    kafka.kill()
    worker.until(lambda: "Waiting for the broker" in worker.log, "the outage to be noticed")
    worker.until(lambda: worker.get("/-/ready") is None, "the worker to be unready")
    assert worker.get("/-/healthy") is not None
    kafka.start(subprocess.DEVNULL)
    assert worker.popen.wait(120) == 1
    assert worker.log.endswith("did not accept the password of sasl_username ada\n")
    for text in (*shown, worker.log):
        assert not any(secret in text for secret in (PASSWORD, KEY_PASSWORD, "hunter2", "PRIVATE KEY"))
