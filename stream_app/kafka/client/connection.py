"""How every Kafka client of the product connects, and why it cannot when it cannot.

aiokafka reports a wrong password, a bad certificate and a closed port alike, and retries them for ever.
So one connection is tried by hand first, and again whenever the broker seems to be gone.
"""

import asyncio
import logging
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaClient, errors
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.errors import BadInput, Failure
from stream_app.settings.kafka import KafkaSettings

#: The keyword arguments that all of aiokafka's clients share.
Options = dict[str, Any]

_PROBE_SECONDS = 6
_CLOSE_SECONDS = 0.1

# It logs each retry, ten times a second, and at debug level the login request with its password.
logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


class Refused(Failure):
    """The broker is there, but it and this client do not accept each other. Waiting will not help."""


def client_options(settings: KafkaSettings) -> Options:
    """Reads the files of secrets afresh, so a new connection uses a renewed certificate."""
    options: Options = {
        "bootstrap_servers": settings.broker.split(","),
        "client_id": settings.name,
        "security_protocol": settings.protocol,
    }
    if settings.protocol.endswith("SSL"):
        options["ssl_context"] = _ssl_context(settings)
    if settings.protocol.startswith("SASL"):
        options["sasl_mechanism"] = settings.sasl_mechanism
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
    raise max(failures, key=lambda failure: isinstance(failure, Refused))


@asynccontextmanager
async def session(settings: KafkaSettings) -> AsyncIterator[None]:
    """Surrounds a command's use of Kafka. Checks the connection first, and turns errors into failures."""
    asyncio.get_running_loop().set_exception_handler(_on_loose_exception)
    await probe(settings)
    try:
        yield
    except errors.KafkaError as error:
        raise Failure(f"Kafka at {settings.broker} failed: {describe(error)}") from None


@asynccontextmanager
async def open_client(options: Options) -> AsyncIterator[AIOKafkaClient]:
    client = AIOKafkaClient(**options)
    try:
        await client.bootstrap()
        yield client
    finally:
        # A TLS close waits for the broker, which first lets a waiting fetch run out. That can end unwatched.
        with suppress(TimeoutError):
            await asyncio.wait_for(client.close(), _CLOSE_SECONDS)


def describe(error: BaseException) -> str:
    """The name of a client error, and its text if it has one."""
    cause = error.__cause__ if type(error) is errors.KafkaError and error.__cause__ else error
    text = " ".join(map(str, cause.args))
    return f"{type(cause).__name__}: {text}" if text else type(cause).__name__


async def _try(host: str, port: int, options: Options) -> Failure | None:
    where = f"Kafka at {host}:{port}"
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            connection = await create_conn(host, port, **options)
            try:
                await connection.send(MetadataRequest([]))
            finally:
                connection.close()
    except errors.SaslAuthenticationFailed:
        return Refused(
            f"{where} did not accept the password of sasl_username {options['sasl_plain_username']}"
        )
    except errors.UnsupportedSaslMechanismError:
        return Refused(f"{where} does not offer sasl_mechanism {options['sasl_mechanism']}")
    except errors.IllegalSaslStateError:
        return Refused(f"{where} does not take SASL logins on this port. Check security_protocol")
    except ssl.SSLCertVerificationError as error:
        return Refused(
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
