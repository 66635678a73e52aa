"""How every Kafka client of the product connects, and why it cannot when it cannot.

aiokafka reports a wrong password, a bad certificate and a closed port alike, and retries them for ever.
So one connection is tried by hand first, and again whenever the broker seems to be gone.
"""

import asyncio
import logging
import os
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, errors
from aiokafka.conn import collect_hosts
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.errors import BadInput, Failure
from stream_app.kafka.client.failover import Client, Options, connection_options
from stream_app.kafka.client.interface import BLOCKED_SECONDS, LoginRefused
from stream_app.kafka.client.tokens import TokenProvider, connect, msk_tokens, oidc_tokens
from stream_app.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

#: Azure Event Hubs may take 20 s to answer, and drops a connection that has been idle for 240 s.
_REQUEST_SECONDS, _IDLE_SECONDS = 30, 180
_PROBE_SECONDS = 6
_CLOSE_SECONDS = 0.1

# It logs each retry, ten times a second, and at debug level the login request with its password.
logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


def client_options(settings: KafkaSettings) -> Options:
    """Reads the files of secrets afresh, so a new connection uses a renewed certificate."""
    options: Options = {
        "bootstrap_servers": settings.broker.split(","),
        "client_id": settings.name,
        "security_protocol": settings.protocol,
        "request_timeout_ms": _REQUEST_SECONDS * 1000,
        "connections_max_idle_ms": _IDLE_SECONDS * 1000,
        "metadata_max_age_ms": _IDLE_SECONDS * 1000,
    }
    if settings.protocol.endswith("SSL"):
        options["ssl_context"] = _ssl_context(settings)
    if settings.protocol.startswith("SASL"):
        options["sasl_mechanism"] = settings.mechanism
        if settings.mechanism == "OAUTHBEARER":
            options["sasl_oauth_token_provider"] = _tokens(settings)
        else:
            options["sasl_plain_username"] = settings.sasl_username
            options["sasl_plain_password"] = _password(settings)
    return options


async def probe(settings: KafkaSettings) -> None:
    """Return as soon as one of the brokers lets this client in. Otherwise raise what stood in the way."""
    options = client_options(settings)
    hosts = collect_hosts(options.pop("bootstrap_servers"), randomize=False)
    attempts = [asyncio.create_task(_try(host, port, options)) for host, port, _ in hosts]
    failures = []
    try:
        for attempt in asyncio.as_completed(attempts):
            if (failure := await attempt) is None:
                return
            failures.append(failure)
    finally:
        for task in attempts:
            task.cancel()
    raise max(failures, key=lambda failure: isinstance(failure, LoginRefused))


@asynccontextmanager
async def session(settings: KafkaSettings) -> AsyncIterator[None]:
    """Surrounds a command's use of Kafka. Checks the connection first, and turns errors into failures."""
    asyncio.get_running_loop().set_exception_handler(_on_loose_exception)
    await probe(settings)
    try:
        await _check_advertised(settings)
        yield
    except errors.KafkaError as error:
        raise Failure(f"Kafka at {settings.broker} failed: {describe(error)}") from None


@asynccontextmanager
async def open_client(options: Options) -> AsyncIterator[Client]:
    client = Client.adopt(AIOKafkaClient(**options), options)
    try:
        await client.bootstrap()
        yield client
    finally:
        # A TLS close waits for the broker, which first lets a waiting fetch run out. That can end unwatched.
        with suppress(TimeoutError):
            await asyncio.wait_for(client.close(), _CLOSE_SECONDS)


def new_consumer(options: Options, **more: object) -> AIOKafkaConsumer:
    """aiokafka's consumer, not started yet, on a client that gets past a dead or frozen broker."""
    consumer = AIOKafkaConsumer(**options, **more)
    Client.adopt(consumer._client, options)
    return consumer


@contextmanager
def warn_if_slow(message: Callable[[], str], expected: float = 0) -> Iterator[None]:
    """Log `message()` once if the block is stuck, beyond the `expected` seconds. It is not interrupted."""
    timer = asyncio.get_running_loop().call_later(
        expected + BLOCKED_SECONDS, lambda: log.warning("%s", message())
    )
    try:
        yield
    finally:
        timer.cancel()


def describe(error: BaseException) -> str:
    """The name of a client error, and its text if it has one."""
    cause = error.__cause__ if type(error) is errors.KafkaError and error.__cause__ else error
    text = " ".join(map(str, cause.args))
    return f"{type(cause).__name__}: {text}" if text else type(cause).__name__


async def _check_advertised(settings: KafkaSettings) -> None:
    """Clients go on to the addresses that the brokers give. Some may be down, but not all."""
    async with open_client(client_options(settings)) as client:
        try:
            async with asyncio.timeout(2 * _PROBE_SECONDS):
                await client.ask_any(MetadataRequest([]), client.advertised)
        except (TimeoutError, errors.KafkaError):
            addresses = ", ".join(f"{host}:{port}" for host, port in sorted(client.advertised))
            raise Failure(
                f"the broker says that it is at {addresses}, which cannot be reached from here. "
                "Check its advertised.listeners"
            ) from None


async def _try(host: str, port: int, options: Options) -> Failure | None:
    where = f"Kafka at {host}:{port}"
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            connection = await connect(host, port, **connection_options(options))
            try:
                await connection.send(MetadataRequest([]))
            finally:
                connection.close()
    except Failure as failure:
        return failure
    except errors.SaslAuthenticationFailed:
        if "sasl_oauth_token_provider" in options:
            return LoginRefused(f"{where} did not accept the OAUTHBEARER token. The broker's log says why")
        return LoginRefused(
            f"{where} did not accept the password of sasl_username {options['sasl_plain_username']}"
        )
    except errors.UnsupportedSaslMechanismError:
        return LoginRefused(f"{where} does not offer sasl_mechanism {options['sasl_mechanism']}")
    except errors.IllegalSaslStateError:
        return LoginRefused(f"{where} does not take SASL logins on this port. Check security_protocol")
    except ssl.SSLCertVerificationError as error:
        return LoginRefused(
            f"the certificate of {where} is not trusted ({error.verify_message}). Check ssl_ca_file"
        )
    except TimeoutError:
        return Failure(
            f"{where} did not answer within {_PROBE_SECONDS} s. Check broker and security_protocol"
        )
    except (errors.KafkaError, ssl.SSLError, ConnectionResetError):
        advice = ", and ssl_cert_file if it wants a client certificate" if "ssl_context" in options else ""
        return Failure(
            f"{where} closed the connection. Check that security_protocol is {options['security_protocol']} "
            f"on that port{advice}"
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
        return Failure(f"cannot connect to {where}: {cause}. Is the broker running?")
    return None


def _tokens(settings: KafkaSettings) -> TokenProvider:
    if settings.aws_region:
        return msk_tokens(settings.aws_region)
    return oidc_tokens(
        settings.oauth_token_url,
        settings.sasl_username,
        _password(settings),
        settings.oauth_scope,
        settings.oauth_extensions,
        settings.ssl_ca_file,
    )


def _ssl_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ssl_ca_file)
    except OSError as error:
        raise BadInput(
            f"ssl_ca_file {settings.ssl_ca_file}: {_fault(error, 'holds no PEM certificate')}"
        ) from None
    if settings.ssl_cert_file:
        # With no password at all, OpenSSL would ask for one on the terminal.
        password = settings.ssl_key_password.get_secret_value() if settings.ssl_key_password else ""
        try:
            context.load_cert_chain(settings.ssl_cert_file, settings.ssl_key_file, password)
        except OSError as error:
            files = " and ".join(
                str(path) for path in (settings.ssl_cert_file, settings.ssl_key_file) if path
            )
            fault = _fault(error, "not a PEM certificate with its key, or ssl_key_password is wrong")
            raise BadInput(f"client certificate {files}: {fault}") from None
    return context


def _fault(error: OSError, if_readable: str) -> str | None:
    return if_readable if isinstance(error, ssl.SSLError) else error.strerror


def _password(settings: KafkaSettings) -> str:
    if settings.sasl_password is not None:
        return settings.sasl_password.get_secret_value()
    path = Path(settings.sasl_password_file or "")
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise BadInput(f"sasl_password_file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"sasl_password_file {path} is not UTF-8") from None


def _on_loose_exception(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Keep aiokafka's litter out of the log. The errors that count are awaited.

    It copies one error into many futures and leaves most unread. When it is cancelled while it connects, it
    leaves the connection and its task to the garbage collector.
    """
    abandoned = "conn" in context or "aiokafka" in repr(context.get("task"))
    if not abandoned and not isinstance(context.get("exception"), errors.KafkaError):
        loop.default_exception_handler(context)
