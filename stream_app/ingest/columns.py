"""Columns of cells to a batch of events: the rules that tables and JSON share.

A cell is bytes: a table's text in UTF-8, or one JSON value as written. An absent field's is empty.
Whole columns are read at once, and only the cells left over are read one by one. So a bad cell slows no
other, and what a row yields depends on that row alone.
"""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, timedelta
from functools import partial
from typing import NamedTuple, TypeVar, cast

import numpy as np

from pfse.arrays import Codes, Floats, Hashes, Ints
from stream_app.ingest.fields import Role, chosen_fields, remedy
from stream_app.ingest.times.scan import LOCAL, UNREAD, scan_times
from stream_app.ingest.times.spellings import EPOCH, UNITS, read_probability, read_time
from stream_app.ingest.unreadable import MAX_NAME, Unreadable, attempt, shown
from stream_app.model.batch import DEFAULT_FLEET, Batch
from stream_app.model.rejections import ReadReason
from stream_app.settings import Settings
from stream_app.settings.input import parse_zone
from stream_app.settings.values import MINUTE, SECOND

DEFAULT_SOURCE = "default"

#: How an id or a plan is written once it is a hash. It reads back as the same hash.
HASHED = "pfse:{:016x}"
_HASHED = re.compile(r"pfse:([0-9a-f]{16})")

T = TypeVar("T")

#: A column is its cells, each ended by a NUL, which no cell holds.
Column = bytes


class Dialect(NamedTuple):
    """`text` gives a cell's text, empty if it has none, or raises `Unreadable`."""

    text: Callable[[bytes, Role], str]
    json: bool = False
    decimal_marks: str = "."


class Converted(NamedTuple):
    """`batch` holds the good `rows`, and `kinds` says how their times were written (see `times.scan`)."""

    batch: Batch
    rows: Ints
    kinds: Ints
    errors: dict[int, Unreadable]
    sources: dict[int, str]


def convert(
    columns: Mapping[Role, Column], settings: Settings, dialect: Dialect, known: Mapping[int, Unreadable]
) -> Converted:
    """Read every row. Each bad one gets its first error, counting those `known`, and its source if any."""
    reader = _Reader(columns, settings, dialect, dict(known))
    if "filter" in columns:
        reader.distinct("filter", reader.kept)
    sources, source = reader.distinct("source", partial(reader.name, "source"))
    types, type_ = reader.distinct("type", partial(reader.name, "type"))
    time, kinds = reader.times(len(source))
    probability = reader.probabilities()
    hashes = reader.hashes("id"), reader.hashes("plan")
    fleets, fleet = (
        reader.distinct("fleet", partial(reader.name, "fleet")) if "fleet" in columns else ((), None)
    )
    batch = Batch(sources, types, source, type_, time, probability, *hashes, fleets, fleet)
    errors = reader.errors
    if not errors:
        return Converted(batch, np.arange(len(batch)), kinds, {}, {})
    good = np.ones(len(batch), np.bool_)
    good[list(errors)] = False
    named = {row: sources[source[row]] for row in errors if source[row] >= 0 and row not in known}
    return Converted(batch.take(good), np.flatnonzero(good), kinds[good], errors, named)


class _Numbering(dict[bytes, int]):
    def __missing__(self, cell: bytes) -> int:
        self[cell] = number = len(self)
        return number


class _Reader:
    def __init__(
        self,
        columns: Mapping[Role, Column],
        settings: Settings,
        dialect: Dialect,
        errors: dict[int, Unreadable],
    ) -> None:
        self.columns, self.settings, self.dialect, self.errors = columns, settings, dialect, errors
        self.fields = chosen_fields(settings)

    def cells(self, role: Role) -> list[bytes]:
        cells = self.columns[role].split(b"\0")
        cells.pop()
        return cells

    def blame(self, role: Role, error: Unreadable) -> Unreadable:
        return Unreadable(error.reason, f"field {self.fields[role] or role!r}: {error.detail}")

    def missing(self, role: Role) -> Unreadable:
        fix = "; set default_probability for events without one" * (role == "probability")
        detail = f"missing or empty; {remedy(role)}" if self.dialect.json else f"empty{fix}"
        return Unreadable(cast(ReadReason, f"bad_{role}"), detail)

    def distinct(
        self, role: Role, read: Callable[[str], T], rows: Ints | None = None
    ) -> tuple[list[T], Codes]:
        """The distinct values among `rows`, and each row's position in them, or -1. Reads a spelling once."""
        cells = self.cells(role)
        if rows is not None:
            cells = [cells[row] for row in rows.tolist()]
        spellings = _Numbering()
        spelling = np.fromiter(map(spellings.__getitem__, cells), np.intp, len(cells))
        values: dict[T, int] = {}
        by_spelling: dict[int, Unreadable] = {}
        positions = []
        for number, cell in enumerate(spellings):
            try:
                positions.append(values.setdefault(read(self.dialect.text(cell, role)), len(values)))
            except Unreadable as error:
                positions.append(-1)
                by_spelling[number] = self.blame(role, error)
        codes = np.array(positions, np.int32)[spelling]
        if by_spelling:
            bad = np.flatnonzero(codes < 0)
            for row, number in zip(
                (bad if rows is None else rows[bad]).tolist(), spelling[bad].tolist(), strict=True
            ):
                self.errors.setdefault(row, by_spelling[number])
        return list(values), codes

    def kept(self, text: str) -> None:
        if text not in self.settings.filter_values:
            raise Unreadable("filtered", f"{shown(text)} is not among filter_values")

    def name(self, role: Role, text: str) -> str:
        reason = cast(ReadReason, f"bad_{role}")
        text = text.strip()
        if not text:
            if role == "source" and self.dialect.json and not self.fields[role]:
                return DEFAULT_SOURCE
            if role == "fleet":
                return DEFAULT_FLEET
            raise self.missing(role)
        if len(text) > MAX_NAME:
            raise Unreadable(reason, f"{shown(text)} is longer than the limit of {MAX_NAME} characters")
        if "\0" in text:
            raise Unreadable(reason, f"{shown(text)} holds a NUL character")
        return text

    def hashes(self, role: Role) -> Hashes | None:
        if role not in self.columns:
            return None
        values, codes = self.distinct(role, _hash)
        return np.array([*values, 0], np.uint64)[codes]

    def probabilities(self) -> Floats:
        scale, default = self.settings.probability_scale, self.settings.default_probability

        def read(text: str) -> float:
            if text.strip():
                return read_probability(text.strip(), scale)
            if default is None:
                raise self.missing("probability")
            return default

        column = self.columns["probability"]
        if scale == 1 and column.strip(b"\0"):
            # Python would read 0_1 as 1.
            cells = column.replace(b"_", b"?").replace(b",", b".").split(b"\0")[:-1]
            result: Floats = np.array(attempt(float, cells, np.nan)[0]) + 0.0
        else:
            result = np.full(column.count(b"\0"), np.nan)
        rest = np.flatnonzero(~((result >= 0) & (result <= 1)))
        if len(rest):
            values, codes = self.distinct("probability", read, rest)
            result[rest] = np.array([*values, 0.0])[codes]
        return result

    def times(self, count: int) -> tuple[Ints, Ints]:
        unit, pattern = UNITS.get(self.settings.time_unit, 0), self.settings.time_format

        def read(text: str) -> tuple[int, int]:
            if not text.strip():
                raise self.missing("time")
            return read_time(text, unit, pattern, self.dialect.decimal_marks)

        times, kinds = np.zeros(count, np.int64), np.zeros(count, np.int64)
        if not pattern:
            scan_times(np.frombuffer(self.columns["time"], np.uint8), unit, self.dialect.json, times, kinds)
        if "." not in self.dialect.decimal_marks and b"." in self.columns["time"]:
            kinds[kinds > 0] = UNREAD
        rest = np.flatnonzero(kinds == UNREAD)
        if len(rest):
            values, codes = self.distinct("time", read, rest)
            times[rest], kinds[rest] = np.array([*values, (0, UNREAD)], np.int64)[codes].T
        self.localise(times, np.flatnonzero(kinds == LOCAL))
        return times, kinds

    def localise(self, times: Ints, rows: Ints) -> None:
        """Move wall-clock times to UTC. One that the zone skips or repeats names no single instant."""
        zone = parse_zone(self.settings.timezone)
        if zone is UTC or not len(rows):
            return
        minutes, which = np.unique(times[rows] // MINUTE, return_inverse=True)
        walls = [EPOCH + timedelta(minutes=minute) for minute in minutes.tolist()]
        before, after = (
            np.array([zone.utcoffset(wall.replace(fold=fold)) for wall in walls], "m8[s]").astype(np.int64)
            for fold in (0, 1)
        )
        times[rows] -= before[which] * SECOND
        for at in np.flatnonzero((before != after)[which]).tolist():
            minute = which[at]
            fault = "happens twice" if before[minute] > after[minute] else "does not exist"
            detail = (
                f"{walls[minute]:%Y-%m-%d %H:%M} {fault} in {zone}, as the clocks change; "
                "write times with their offset, or set timezone to a fixed one such as +01:00"
            )
            self.errors.setdefault(int(rows[at]), self.blame("time", Unreadable("bad_time", detail)))


def _hash(text: str) -> int:
    if not text:
        return 0
    if match := _HASHED.fullmatch(text):
        return int(match[1], 16)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) or 1


def column(cells: Sequence[bytes]) -> Column:
    """Join cells, which may be any buffers."""
    return b"\0".join(cells) + b"\0" if cells else b""
