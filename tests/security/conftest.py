"""A real broker with a listener for each way to log in."""

import shutil
import subprocess

import pytest

from deploy.kafka import free_port
from tests.security.passwords import KEY_PASSWORD, PASSWORD
from tests.support.kafka import local_kafka, require_java
from tests.support.kafka_site import Site
from tests.support.needs import missing

LISTENERS = {
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SECURE": "SASL_SSL",
    "OPEN": "SASL_PLAINTEXT",
    "TOKEN": "SASL_SSL",
}
MODULES = "org.apache.kafka.common.security"
PLAIN_LOGIN = f'{MODULES}.plain.PlainLoginModule required user_ada="{PASSWORD}" user_bob="{PASSWORD}";'
TOKEN_LOGIN = f'{MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'


def make_certificates(folder):
    def openssl(*arguments):
        new = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-days", "2"]
        subprocess.run(["openssl", *new, *arguments], cwd=folder, check=True, capture_output=True)

    for ca in ("ca", "other-ca"):
        usage = ["-addext", "keyUsage=critical,keyCertSign"]
        openssl("-nodes", "-subj", f"/CN={ca}", "-keyout", f"{ca}.key", "-out", f"{ca}.pem", *usage)
    for name, lock in (("broker", ["-nodes"]), ("client", ["-passout", f"pass:{KEY_PASSWORD}"])):
        leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-CA", "ca.pem", "-CAkey", "ca.key"]
        openssl(*lock, "-subj", f"/CN={name}", *leaf, *files)
    (folder / "keystore.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    )


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The broker, the folder of certificates, and each listener's address."""
    require_java()
    if not shutil.which("openssl"):
        missing("openssl is not installed")
    folder = tmp_path_factory.mktemp("secured")
    make_certificates(folder)
    (folder / "password").write_text(f"{PASSWORD}\n")
    listeners = {name: (protocol, free_port()) for name, protocol in LISTENERS.items()}
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ada;User:CN=client",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.secure.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.secure.plain.sasl.jaas.config": PLAIN_LOGIN,
        "listener.name.secure.scram-sha-512.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;",
        "listener.name.open.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.open.scram-sha-256.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;",
        "listener.name.token.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.token.oauthbearer.sasl.jaas.config": TOKEN_LOGIN,
        "listener.name.token.oauthbearer.connections.max.reauth.ms": 2000,
    }
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name=ada,password={PASSWORD}]" for bits in (256, 512)]
    with local_kafka(folder, properties, listeners=listeners, formatting=users) as kafka:
        addresses = {name: f"127.0.0.1:{port}" for name, (_, port) in listeners.items()}
        yield kafka, folder, addresses


@pytest.fixture
def site(secured, tmp_path):
    with Site(secured[0].address, tmp_path) as opened:
        yield opened
