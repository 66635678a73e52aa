"""JSON payloads to events.

A payload is one event, an array of them, or an object with such an array at `events_field`. Every event in
it becomes either a row of the batch or a `Rejection`, and so does a payload with no events. Bad data never
raises.
"""

import codecs
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from pfse.arrays import Ints
from stream_app.ingest.columns import Column, Dialect, column, convert
from stream_app.ingest.decoders import objects
from stream_app.ingest.fields import Role, chosen_fields, find
from stream_app.ingest.unreadable import MAX_DEPTH, MAX_PAYLOAD_EVENTS, Unreadable, attempt
from stream_app.model.batch import Batch
from stream_app.model.rejections import ReadReason, Rejection
from stream_app.settings import Settings
from stream_app.settings.input import InputSettings

_JSON = Dialect(objects.cell_text, json=True)
_encode = msgspec.json.Encoder().encode


class Decoded(NamedTuple):
    """Row i of `batch` is event `item[i]` of payload `record[i]`. Rows and `bad` are in that order.

    `kinds` says how each time was written (see `times.scan`).
    """

    batch: Batch
    record: Ints
    item: Ints
    bad: list[Rejection]
    kinds: Ints


class _Events(NamedTuple):
    """Each event's bytes, parsed form and origin, with the errors that are known so far."""

    texts: list[bytes]
    parsed: list[Any]
    record: Ints
    item: Ints
    errors: dict[int, Unreadable]
    #: The parsed form of each payload.
    envelopes: list[Any]


class Decoder:
    """Holds no state between calls, so threads may share one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._fields = chosen_fields(settings)
        self._picker = objects.Picker({name or role for role, name in self._fields.items()})
        self._arrays = objects.Picker([settings.events_field] if settings.events_field else [])

    @classmethod
    def plain(cls, settings: Settings) -> Self:
        """A decoder of what `encode` writes, whatever `settings` say about fields."""
        defaults = {name: field.default for name, field in InputSettings.model_fields.items()}
        extra = {f"{role}_field": role for role in ("id", "plan", "fleet") if role in chosen_fields(settings)}
        return cls(settings.model_copy(update=defaults | extra | {"debounce": settings.debounce}))

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        timestamps: Sequence[int | None] | None = None,
    ) -> Decoded:
        """Read Kafka values, or lines. `keys` and `timestamps` (ms) are those of the values' records."""
        settings, events = self._settings, self._events(values)
        given: dict[Role, list[bytes]] = {}
        if settings.source_from_key and keys is not None:
            given["source"] = _key_cells(keys, events)
        if settings.time_from_record and timestamps is not None:
            given["time"] = _timestamp_cells(timestamps, events)
            settings = settings.model_copy(update={"time_unit": "ms", "time_format": None})
        done = convert(self._columns(events, given), settings, _JSON, events.errors)
        bad = []
        for row, error in done.errors.items():
            record, item = int(events.record[row]), int(events.item[row])
            original, source = objects.unmask(events.texts[row]), done.sources.get(row)
            bad.append(Rejection(record, item, error.reason, error.detail, original, source))
        bad.sort(key=lambda each: each[:2])
        return Decoded(done.batch, events.record[done.rows], events.item[done.rows], bad, done.kinds)

    def _events(self, values: Sequence[bytes | None]) -> _Events:
        texts = [value or b"" for value in values]
        refused: dict[int, Unreadable] = {}
        if max(map(len, texts), default=0) > MAX_DEPTH:
            for record, text in enumerate(texts):
                try:
                    if len(text) > MAX_DEPTH:
                        objects.check_size(text)
                except Unreadable as error:
                    refused[record], texts[record] = error.bare(), b""
        parsed, unusual = self._picker.parse(texts)
        if path := self._settings.events_field:
            arrays = self._arrays.values(texts)[path]
            unusual = sorted({*unusual, *(record for record, array in enumerate(arrays) if array)})
        counts = np.ones(len(texts), np.int64)
        opened: dict[int, list[bytes]] = {}
        for record in unusual:
            try:
                opened[record] = self._open(texts[record])
                counts[record] = len(opened[record])
            except Unreadable as error:
                refused.setdefault(record, error.bare())
                texts[record] = values[record] or b""
        starts = np.cumsum(counts) - counts
        errors = {int(starts[record]): error for record, error in refused.items()}
        envelopes = parsed
        if opened:
            texts, parsed = self._splice(texts, parsed, opened, errors)
        if not all(map(bytes.isascii, texts)):
            _check_utf8(texts, errors)
        records = np.repeat(np.arange(len(counts)), counts)
        return _Events(texts, parsed, records, np.arange(len(records)) - starts[records], errors, envelopes)

    def _open(self, payload: bytes) -> list[bytes]:
        """The events in a payload that is not simply one object."""
        payload = objects.mask(payload.removeprefix(codecs.BOM_UTF8).strip())
        try:
            if path := self._settings.events_field:
                payload = bytes(self._arrays.values([payload])[path][0]) or payload
            if payload in (b"", b"null"):
                items = []
            elif payload.startswith(b"["):
                items = objects.elements(payload)
            else:
                items = [msgspec.json.decode(payload, type=msgspec.Raw)]
        except ValueError as error:
            raise Unreadable(
                "malformed", f"not valid JSON ({str(error).removeprefix('JSON is malformed: ')})"
            ) from None
        if not items:
            raise Unreadable("empty", "holds no event")
        if len(items) > MAX_PAYLOAD_EVENTS:
            raise Unreadable(
                "too_large", f"more than the limit of {MAX_PAYLOAD_EVENTS:,} events in one payload"
            )
        # One refusal for the whole, or a topic of number arrays would cost a dead letter for each number.
        if len(items) > 1 and b":" not in payload:
            raise Unreadable("malformed", "an array in which no element is a JSON object with fields")
        return list(map(bytes, items))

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
                errors[len(all_texts) + item] = Unreadable("malformed", "an event must be a JSON object")
            all_texts += items
            all_parsed += inner
            start = record + 1
        return all_texts + texts[start:], all_parsed + parsed[start:]

    def _columns(self, events: _Events, given: dict[Role, list[bytes]]) -> dict[Role, Column]:
        picked = self._picker.pick(events.parsed)
        if self._settings.events_field:
            # Only these: an envelope's own type or time says nothing about its events.
            outer = self._picker.pick(events.envelopes)
            for path in {
                name or role for role, name in self._fields.items() if role in ("source", "plan", "fleet")
            }:
                pairs = zip(picked[path], events.record.tolist(), strict=True)
                picked[path] = [cell or outer[path][record] for cell, record in pairs]
        columns = {role: column(given.get(role, picked[name or role])) for role, name in self._fields.items()}
        for role, name in self._fields.items():
            if not name and role not in given and (rows := _absent(columns[role], events.errors)):
                columns[role] = column(_by_other_names(role, picked[role], rows, events))
        return columns


def _check_utf8(texts: list[bytes], errors: dict[int, Unreadable]) -> None:
    """msgspec does not look inside the strings that it skips."""
    for row in attempt(bytes.decode, texts, "")[1]:
        if row not in errors or errors[row].reason == "malformed":
            errors[row] = Unreadable("malformed", "not UTF-8")


def _absent(cells: Column, errors: dict[int, Unreadable]) -> list[int]:
    """The rows with an empty cell and no error yet."""
    if b"\0\0" not in cells and not cells.startswith(b"\0"):
        return []
    ends = np.flatnonzero(np.frombuffer(cells, np.uint8) == 0)
    return [row for row in np.flatnonzero(np.diff(ends, prepend=-1) == 1).tolist() if row not in errors]


def _by_other_names(role: Role, cells: list[bytes], rows: list[int], events: _Events) -> list[bytes]:
    """`cells`, with a second look at `rows`, whose events lack the plain name."""
    cells = list(cells)
    chosen: dict[tuple[str, ...], str | None] = {}
    for row in rows:
        members: dict[str, Any] = objects.members(events.texts[row])
        keys = tuple(members)
        try:
            if keys not in chosen:
                at = find(role, None, keys)
                chosen[keys] = None if at is None else keys[at]
            if key := chosen[keys]:
                cells[row] = members[key]
        except Unreadable as error:
            events.errors[row] = error.bare()
    return cells


def _key_cells(keys: Sequence[bytes | None], events: _Events) -> list[bytes]:
    cells = {}
    for key in set(keys):
        try:
            cells[key] = _encode(key.decode()) if key and key.strip() else b""
        except UnicodeDecodeError:
            cells[key] = b""
    return _spread([cells[key] for key in keys], events, "bad_source", "key is missing or not UTF-8")


def _timestamp_cells(timestamps: Sequence[int | None], events: _Events) -> list[bytes]:
    cells = [b"" if stamp is None or stamp < 0 else b"%d" % stamp for stamp in timestamps]
    return _spread(cells, events, "bad_time", "timestamp is missing")


def _spread(cells: list[bytes], events: _Events, reason: ReadReason, fault: str) -> list[bytes]:
    """Give each event its record's cell."""
    cells = [cells[record] for record in events.record.tolist()]
    for row, cell in enumerate(cells):
        if not cell:
            events.errors.setdefault(row, Unreadable(reason, f"the record's {fault}"))
    return cells
