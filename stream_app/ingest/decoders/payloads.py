"""Splits payloads into their events.

A payload is one event, an array of them, or an object with such an array at `events_field`. One that is bad
as a whole, or holds no event, counts as one event with an error. Bad data never raises.
"""

import codecs
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from pfse.arrays import Ints
from stream_app.ingest.decoders import objects
from stream_app.ingest.decoders.formats import Format
from stream_app.ingest.decoders.formats.registry import schema_id
from stream_app.ingest.unreadable import MAX_DEPTH, Unreadable, attempt

_NOT_AN_OBJECT = Unreadable("malformed", "an event must be a JSON object")
_IN_A_STRING = Unreadable("malformed", "the event is inside a string, not a JSON object; unpack it with jq")


class JsonEvents(NamedTuple):
    """Event i is item `item[i]` of payload `record[i]`, with its bytes, parsed form and any error so far.

    `envelopes` has the JSON of each payload whose events were at `events_field`.
    """

    texts: list[bytes]
    parsed: list[Any]
    record: Ints
    item: Ints
    errors: dict[int, Unreadable]
    envelopes: dict[int, bytes]


class Splitter:
    """Most payloads are one plain object. They are parsed once, by `picker`, and never touched singly."""

    def __init__(self, picker: objects.Picker, events_field: str | None, formats: Sequence[Format]) -> None:
        self._picker, self._path, self._formats = picker, events_field, formats
        self._arrays = objects.Picker([events_field] if events_field else [])

    def split(self, payloads: Sequence[bytes]) -> JsonEvents:
        texts, refused = self._as_json(payloads)
        parsed, unusual = self._picker.parse(texts)
        if self._path:
            arrays = self._arrays.values(texts)[self._path]
            unusual = sorted({*unusual, *(record for record, array in enumerate(arrays) if array)})
        counts = np.ones(len(texts), np.int64)
        opened: dict[int, list[bytes]] = {}
        envelopes: dict[int, bytes] = {}
        for record in unusual:
            try:
                payload = objects.mask(texts[record].removeprefix(codecs.BOM_UTF8).strip())
                array = self._path and bytes(self._arrays.values([payload])[self._path][0])
                opened[record] = _items(array or payload)
                counts[record] = len(opened[record])
                if array:
                    envelopes[record] = payload
            except Unreadable as error:
                refused.setdefault(record, _wire_format(texts[record]) or error.bare())
                texts[record] = payloads[record]
        starts = np.cumsum(counts) - counts
        errors = {int(starts[record]): error for record, error in refused.items()}
        if opened:
            texts, parsed = self._splice(texts, parsed, opened, errors)
        if not all(map(bytes.isascii, texts)):
            _check_utf8(texts, errors)
        records = np.repeat(np.arange(len(counts)), counts)
        return JsonEvents(
            texts, parsed, records, np.arange(len(records)) - starts[records], errors, envelopes
        )

    def _as_json(self, payloads: Sequence[bytes]) -> tuple[list[bytes], dict[int, Unreadable]]:
        """Each payload as JSON that is safe to parse, or empty with the reason."""
        texts, refused = list(payloads), {}
        if self._formats or max(map(len, texts), default=0) > MAX_DEPTH:
            for record, text in enumerate(texts):
                try:
                    for each in self._formats:
                        texts[record] = text = text and each.to_json(text)
                    if len(text) > MAX_DEPTH:
                        objects.check_size(text)
                except Unreadable as error:
                    refused[record], texts[record] = error.bare(), b""
        return texts, refused

    def _splice(
        self,
        texts: list[bytes],
        parsed: list[Any],
        opened: dict[int, list[bytes]],
        errors: dict[int, Unreadable],
    ) -> tuple[list[bytes], list[Any]]:
        """Put the events of the `opened` payloads in their place."""
        all_texts: list[bytes] = []
        all_parsed: list[Any] = []
        start = 0
        for record, items in opened.items():
            all_texts += texts[start:record]
            all_parsed += parsed[start:record]
            inner, failed = self._picker.parse(items)
            for item in failed:
                errors[len(all_texts) + item] = _not_an_event(items[item])
            all_texts += items
            all_parsed += inner
            start = record + 1
        return all_texts + texts[start:], all_parsed + parsed[start:]


def _items(payload: bytes) -> list[bytes]:
    """The events in JSON that is not simply one object."""
    try:
        if payload in (b"", b"null"):
            items = []
        elif payload.startswith(b"["):
            objects.check_length(payload)
            items = objects.elements(payload)
        else:
            items = [msgspec.json.decode(payload, type=msgspec.Raw)]
    except ValueError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        raise Unreadable("malformed", f"not valid JSON ({cause})") from None
    if not items:
        raise Unreadable("empty", "holds no event")
    if len(items) > 1 and b":" not in payload:
        raise _not_an_event(bytes(items[0])).bare()
    return list(map(bytes, items))


def _not_an_event(text: bytes) -> Unreadable:
    return _IN_A_STRING if text.startswith(b'"') else _NOT_AN_OBJECT


def _wire_format(payload: bytes) -> Unreadable | None:
    if (number := schema_id(payload)) is None:
        return None
    detail = f"looks like Avro, Protobuf or JSON Schema in Confluent's wire format, with schema id {number}"
    return Unreadable("malformed", f"{detail}; set schema_registry")


def _check_utf8(texts: list[bytes], errors: dict[int, Unreadable]) -> None:
    """msgspec does not look inside the strings that it skips."""
    for row in attempt(bytes.decode, texts, "")[1]:
        if row not in errors or (errors[row].reason == "malformed" and schema_id(texts[row]) is None):
            errors[row] = Unreadable("malformed", "not UTF-8")
