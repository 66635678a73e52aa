"""For each kind of schema, makes the function that turns data into JSON. It needs the extra `registry`.

Each is given the schema's text, and that of the schemas which it imports, by name and in order of need.
"""

import base64
import importlib
import io
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import fastavro
import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from stream_app.ingest.decoders.formats.registry import ToJson

_encode = msgspec.json.Encoder(decimal_format="number").encode

#: Registries do not list these imports, since every Protobuf library has them.
_BUILT_IN = {
    "google/protobuf/": "google.protobuf",
    "google/type/": "google.type",
    "confluent/": "confluent_kafka.schema_registry.confluent",
}


def _avro(text: str, imported: Mapping[str, str]) -> ToJson:
    named: dict[str, Any] = {}
    for other in imported.values():
        fastavro.parse_schema(json.loads(other), named)
    schema = fastavro.parse_schema(json.loads(text), named)
    return lambda data: _encode(fastavro.schemaless_reader(io.BytesIO(data), schema, None))


def _json_schema(_text: str, _imported: Mapping[str, str]) -> ToJson:
    return lambda data: data


def _protobuf(text: str, imported: Mapping[str, str]) -> ToJson:
    pool = descriptor_pool.DescriptorPool()
    for name, encoded in [*imported.items(), ("the record's schema", text)]:
        file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(encoded))
        file.name = name
        _add(pool, file)

    @lru_cache(64)
    def message_class(path: tuple[int, ...]) -> Any:
        name, siblings = file.package, file.message_type
        for index in path:
            name, siblings = f"{name}.{siblings[index].name}", siblings[index].nested_type
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(name.lstrip(".")))

    def to_json(data: bytes) -> bytes:
        # The data starts with the path to its message in the file: a length, and that many positions.
        stream = io.BytesIO(data)
        length = _varint(stream)
        path = tuple(_varint(stream) for _ in range(length)) or (0,)
        # Protobuf leaves out a field that is 0, which must not pass for a probability that is missing.
        fields = json_format.MessageToDict(
            message_class(path).FromString(stream.read()),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=pool,
        )
        return _encode(fields)

    return to_json


def _add(pool: Any, file: Any) -> None:
    """Put a file in `pool`, after the built-in ones that it imports, unless one of that name is there."""
    with suppress(KeyError):
        pool.FindFileByName(file.name)
        return
    for name in file.dependency:
        if (built_in := _built_in(name)) is not None:
            _add(pool, built_in)
    pool.Add(_built_in(file.name) or file)


def _built_in(name: str) -> Any:
    for folder, package in _BUILT_IN.items():
        if name.startswith(folder):
            module = name.removeprefix(folder).removesuffix(".proto").replace("/", ".")
            stored = importlib.import_module(f"{package}.{module}_pb2").DESCRIPTOR.serialized_pb
            return descriptor_pb2.FileDescriptorProto.FromString(stored)
    return None


def _varint(stream: io.BytesIO) -> int:
    number = shift = 0
    while True:
        byte = stream.read(1)[0]
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128 or shift > 28:
            return number >> 1


READERS: dict[str, Callable[[str, Mapping[str, str]], ToJson]] = {
    "AVRO": _avro,
    "JSON": _json_schema,
    "PROTOBUF": _protobuf,
}
