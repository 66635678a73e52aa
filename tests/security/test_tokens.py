"""OAUTHBEARER on a real broker, which takes unsigned tokens, with a token endpoint on loopback."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, unquote_plus, urlsplit

import pytest

from stream_app.kafka.client.connection import client_options
from stream_app.settings import KafkaSettings
from tests.support.cli import json_lines, pfse
from tests.support.kafka_feed import SMALL, START, chain, message
from tests.support.kafka_site import flags

SECRET = "s3cret: with+signs"


def unsigned(**claims):
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims)]
    return ".".join([*(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts), ""])


class TokenEndpoint(BaseHTTPRequestHandler):
    """The path says how it behaves."""

    def do_POST(self):
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        self.server.forms.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        expiry = time.time() + (-3600 if self.path == "/expired" else 3)
        status, body = 200, {"access_token": unsigned(sub="ada", exp=expiry), "expires_in": 3}
        if list(map(unquote_plus, login.split(":"))) != ["ada", SECRET]:
            status, body = 401, {"error": "invalid_client"}
        elif self.path == "/page":
            body = "<html>"
        elif self.server.down:
            status, body = 503, ""
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with HTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        server.forms, server.down, server.url = [], False, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def listener(secured):
    _, folder, addresses = secured
    return {"broker": addresses["TOKEN"], "ssl_ca_file": folder / "ca.pem"}


@pytest.fixture
def oidc(listener, provider):
    return listener | {"oauth_token_url": f"{provider.url}/token", "sasl_username": "ada"}


def test_a_worker_outlives_its_tokens_and_sessions_without_a_warning(site, oidc, provider, caplog):
    """Tokens last three seconds here, and the broker ends each session after two."""
    settings = oidc | {"oauth_scope": "kafka", "oauth_extensions": "logicalCluster=lkc-1, pool=a"}
    worker = site.worker(**SMALL, **settings, sasl_password=SECRET, partitions=1).ready()
    started = time.monotonic()
    for part in range(5):
        site.produce(map(message, chain("pump", START + 100 * part, START + 100 * (part + 1))))
        worker.has_read(20 * (part + 1))
        time.sleep(1)
    assert [record.getMessage() for record in caplog.records if record.levelname == "WARNING"] == []
    assert b"pfse_aborts_total 0" in worker.monitor.exposition()
    assert provider.forms[0] == {"grant_type": ["client_credentials"], "scope": ["kafka"]}
    assert 2 <= len(provider.forms) <= time.monotonic() - started + 5, "connections share a token"
    arguments = flags(site.settings | settings)
    tailed = pfse("tail", "episodes", "--no-follow", *arguments, env={"PFSE_SASL_PASSWORD": SECRET})
    assert ["A", "B"] in [record["episode"] for record in json_lines(tailed.stdout)]


def test_a_token_that_is_still_valid_bridges_an_outage_of_its_provider(oidc, provider, monkeypatch):
    monkeypatch.setattr("stream_app.kafka.client.tokens._RENEW_AT", 0)
    tokens = client_options(KafkaSettings(**oidc, sasl_password=SECRET))["sasl_oauth_token_provider"]
    first, provider.down = tokens._current(), True
    assert (tokens._current(), len(provider.forms)) == (first, 2)


@pytest.mark.parametrize(
    ("path", "secret", "changed", "code", "text"),
    [
        ("/token", "hunter2", {}, 1, "gave no token to sasl_username ada (HTTP 401, 'invalid_client')"),
        ("/expired", SECRET, {}, 1, "did not accept the OAUTHBEARER token"),
        ("/page", SECRET, {}, 1, "holds no access_token"),
        ("/token", SECRET, {"sasl_username": None}, 2, "needs the client id as sasl_username"),
        ("/token", SECRET, {"sasl_mechanism": "PLAIN"}, 2, "OAUTHBEARER, and no other"),
        ("/token", SECRET, {"oauth_extensions": "pool"}, 2, "must be name=value"),
        ("/token", SECRET, {"aws_region": "eu-west-1"}, 2, "takes no other login"),
    ],
)
def test_each_fault_of_a_token_login_is_named(oidc, provider, path, secret, changed, code, text):
    settings = oidc | {"oauth_token_url": provider.url + path} | changed
    arguments = flags({key: value for key, value in settings.items() if value})
    result = pfse("tail", *arguments, env={"PFSE_SASL_PASSWORD": secret})
    assert (result.exit_code, result.stderr.count("\n")) == (code, 1)
    assert text in result.stderr
    assert secret not in result.stderr


def test_a_secret_never_crosses_a_network_in_the_clear():
    with pytest.raises(ValueError, match="must be an https:// URL"):
        KafkaSettings(oauth_token_url="http://login.example/token", sasl_username="ada", sasl_password=SECRET)


def test_the_msk_login_is_a_signed_request_to_connect(listener, monkeypatch, tmp_path):
    """The keys are made up, and only MSK could verify the token. This broker receives it and says no."""
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "MADEUPKEY",
        "AWS_SECRET_ACCESS_KEY": "made-up-secret",
        "AWS_CONFIG_FILE": tmp_path / "none",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "none",
    }.items():
        monkeypatch.setenv(name, str(value))
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    settings = listener | {"aws_region": "eu-west-1"}
    token = client_options(KafkaSettings(**settings))["sasl_oauth_token_provider"]._current()
    query = parse_qs(urlsplit(base64.urlsafe_b64decode(token + "==").decode()).query)
    assert query["Action"] == ["kafka-cluster:Connect"]
    key, _, region, service, _ = query["X-Amz-Credential"][0].split("/")
    assert (key, region, service) == ("MADEUPKEY", "eu-west-1", "kafka-cluster")
    assert "did not accept the OAUTHBEARER token" in pfse("tail", *flags(settings)).stderr
