"""Avro, Protobuf and JSON Schema in Confluent's wire format: a zero byte, the schema's id, then the data.

A record is a bad one only if the registry says that its schema does not exist, or the data does not fit it.
Any other failure may pass, so it raises `RegistryDown`, and the caller must offer the same records again.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from stream_app.errors import BadInput, Failure, optional_module
from stream_app.ingest.unreadable import Unreadable
from stream_app.settings.registry import RegistrySettings

#: Turns the data that follows the schema's id into JSON.
ToJson = Callable[[bytes], bytes]

_HEADER = 5
_TIMEOUT_SECONDS = 5
#: How long to believe that a schema does not exist. A replica of the registry may be behind.
_UNKNOWN_SECONDS = 5
_SCHEMA_NOT_FOUND = 40403


class RegistryDown(Failure):
    """The registry gave no usable answer."""


def schema_id(payload: bytes) -> int | None:
    """The id that a payload in the wire format starts with. No JSON starts with a zero byte."""
    return int.from_bytes(payload[1:_HEADER]) if len(payload) > _HEADER and not payload[0] else None


class SchemaRegistry:
    """Asks for each schema once. Payloads that are not in the wire format pass through unchanged."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._library = optional_module("confluent_kafka.schema_registry", "registry", "schema_registry")
        self._schemas = optional_module(f"{__package__}.schemas", "registry", "schema_registry")
        options = _client_options(settings)
        self.url = options["url"]
        try:
            self._client = self._library.SchemaRegistryClient(options)
        except OSError as error:
            raise BadInput(f"schema_registry_ca_file {settings.schema_registry_ca_file}: {error}") from None
        self._readers: dict[int, ToJson] = {}
        self._ask_lately = lru_cache(2**16)(lambda number, _period: self._ask(number))

    @classmethod
    def of(cls, settings: RegistrySettings) -> Self | None:
        return cls(settings) if settings.schema_registry else None

    def to_json(self, payload: bytes) -> bytes:
        if (number := schema_id(payload)) is None:
            return payload
        reader = self._reader(number)
        if isinstance(reader, str):
            raise Unreadable("malformed", reader)
        try:
            return reader(payload[_HEADER:])
        # Bytes that were not written with this schema can make a parser fail in any way.
        except Exception as error:
            raise Unreadable("malformed", f"does not fit schema {number} ({_cause(error)})") from None

    def _reader(self, number: int) -> ToJson | str:
        return self._readers.get(number) or self._ask_lately(number, time.monotonic() // _UNKNOWN_SECONDS)

    def _ask(self, number: int) -> ToJson | str:
        """A reader for the schema, or why there can be none."""
        with self._asking():
            try:
                schema = self._client.get_schema(number, fmt="serialized")
            except self._library.SchemaRegistryError as error:
                if error.error_code != _SCHEMA_NOT_FOUND:
                    raise
                return f"the schema registry has no schema {number}"
            imported = self._imports(schema, {})
        try:
            make = self._schemas.READERS[schema.schema_type or "AVRO"]
            reader: ToJson = make(schema.schema_str, imported)
        except Exception as error:
            return f"schema {number} cannot be used ({_cause(error)})"
        self._readers[number] = reader
        return reader

    def _imports(self, schema: Any, found: dict[str, str]) -> dict[str, str]:
        """The schemas that `schema` refers to, by name, each after those that it refers to in turn."""
        for reference in schema.references or ():
            if reference.name not in found:
                other = self._client.get_version(reference.subject, reference.version, True, "serialized")
                self._imports(other.schema, found)
                found[reference.name] = other.schema.schema_str
        return found

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            refused = getattr(error, "http_status_code", None) in (401, 403)
            cause = "it refused the user name or password" if refused else _cause(error)
            raise RegistryDown(f"the schema registry at {self.url} gave no schema: {cause}") from None


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error)[:200]}".removesuffix(": ")


def _client_options(settings: RegistrySettings) -> dict[str, Any]:
    """A login in the URL is taken out of it, so that no message or log line can show the password."""
    url = urlsplit(settings.schema_registry or "")
    user = settings.schema_registry_username or unquote(url.username or "")
    password = unquote(url.password or "")
    if settings.schema_registry_password is not None:
        password = settings.schema_registry_password.get_secret_value()
    elif (path := settings.schema_registry_password_file) is not None:
        try:
            password = path.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not UTF-8"
            raise BadInput(f"schema_registry_password_file {path}: {cause}") from None
    options = {
        "url": url._replace(netloc=url.netloc.rpartition("@")[2]).geturl(),
        "basic.auth.user.info": user and f"{user}:{password}",
        "ssl.ca.location": str(settings.schema_registry_ca_file or ""),
    }
    return {name: value for name, value in options.items() if value} | {
        "timeout": _TIMEOUT_SECONDS,
        "max.retries": 0,
    }
