"""Reads a whole file of events: CSV, TSV or JSON Lines, gzipped or not.

The file is read in pieces, so only the columns of numbers grow with it. The first bad row stops the reading,
unless bad rows are to be skipped. A fault of the whole file, such as a missing column, always stops it.
"""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pfse.arrays import Ints
from stream_app.errors import BadInput
from stream_app.ingest.columns import DEFAULT_SOURCE, Dialect, convert
from stream_app.ingest.decoders import Decoder
from stream_app.ingest.fields import OTHER_NAMES, Role, chosen_fields, find, folded, remedy
from stream_app.ingest.opening import open_bytes
from stream_app.ingest.tables.delimited import parse_table
from stream_app.ingest.times.spellings import decimal_marks_in
from stream_app.ingest.unreadable import Unreadable, shown
from stream_app.model.batch import Batch, concatenate
from stream_app.model.rejections import HARMLESS
from stream_app.settings import Settings
from stream_app.settings.values import DAY, SECOND

_PIECE_ROWS = 2**13
_PIECE_BYTES = 2**20

#: September 2001. Numbers that mean an earlier time are more likely counted from the start of a recording.
_MODERN = 10**18


@dataclass(frozen=True, slots=True)
class Loaded:
    """Events in the order of their files, and how many were left out for each reason.

    Row i is from line `line[i]` of `paths[file[i]]`.
    """

    batch: Batch
    rejected: Counter[str]
    line: Ints
    file: Ints
    paths: Sequence[Path]

    def origin(self, row: int) -> dict[str, object]:
        """Where an event came from, for its dead letter."""
        return {"file": self.paths[self.file[row]].name, "line": int(self.line[row]), "row": row}


def join_files(parts: Sequence[Loaded]) -> Loaded:
    """The events of several files, each of which was read alone."""
    return Loaded(
        concatenate([part.batch for part in parts]),
        sum((part.rejected for part in parts), Counter()),
        np.concatenate([part.line for part in parts]),
        np.repeat(np.arange(len(parts)), [len(part.batch) for part in parts]),
        [path for part in parts for path in part.paths],
    )


class _Piece(NamedTuple):
    batch: Batch
    line: Ints
    kinds: Ints
    errors: list[tuple[int, Unreadable]]


def read_events(
    path: Path, settings: Settings, skip_bad: bool = False, progress: Callable[[float], None] | None = None
) -> Loaded:
    """Raises `BadInput` with the file, the line and the field. `progress` is told the share that is read."""
    rejected: Counter[str] = Counter()
    pieces = []
    with open_bytes(path, progress) as content:
        is_json = _is_json(path, content)
        read = _json_pieces if is_json else _table_pieces
        for piece in read(content, path, settings):
            for line, error in sorted(piece.errors, key=lambda each: each[0]):
                if not skip_bad and error.reason not in HARMLESS:
                    raise BadInput(f"{path}, line {line}: {error.detail} (--skip-bad leaves out such rows)")
                rejected[error.reason] += 1
            pieces.append(piece._replace(errors=[]))
    none = np.empty(0, np.int64)
    batch = concatenate([piece.batch for piece in pieces])
    lines = np.concatenate([none, *(piece.line for piece in pieces)])
    if settings.time_unit == "auto":
        kinds = np.concatenate([none, *(piece.kinds for piece in pieces)])
        _check_units(path, batch.time, kinds, lines)
        if not is_json:
            _check_day_numbers(path, batch.time, kinds, lines)
    if settings.time_format:
        _check_wrap(path, batch.time, lines, settings.time_format)
    for role, name, hashes in (
        ("id", settings.id_field, batch.id),
        ("plan", settings.plan_field, batch.plan),
    ):
        if hashes is not None and not hashes.any():
            raise BadInput(f"{path}: no event has a field {name!r}; correct or unset {role}_field")
    return Loaded(batch, rejected, lines, np.zeros(len(lines), np.int64), [path])


def _is_json(path: Path, content: io.BufferedReader) -> bool:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    start = content.peek().removeprefix(codecs.BOM_UTF8).lstrip()
    if suffix in (".csv", ".tsv"):
        return start.startswith((b'{"', b'[{"'))
    return suffix in (".jsonl", ".ndjson") or start.startswith((b"{", b"["))


def _check_units(path: Path, times: Ints, kinds: Ints, lines: Ints) -> None:
    """Refuse a count that grows past a boundary of `auto`, where its order would be torn apart."""
    numbers = (kinds > 0) & (times != 0)
    early = np.flatnonzero(numbers & (times < _MODERN))
    if len(early) and len(other := np.flatnonzero(numbers & (kinds != kinds[early[0]]))):
        first, second = sorted((lines[early[0]], lines[other[0]]))
        raise BadInput(
            f"{path}, lines {first} and {second}: by size, these times differ in unit; set time_unit"
        )


def _check_day_numbers(path: Path, times: Ints, kinds: Ints, lines: Ints) -> None:
    """A spreadsheet saves an unformatted date as days since 1900, which would pass for seconds."""
    if len(times) and ((kinds == SECOND) & (times >= 40_000 * SECOND) & (times < 50_000 * SECOND)).all():
        raise BadInput(
            f"{path}, line {lines[0]}: times such as {times[0] / SECOND:g} look like a "
            "spreadsheet's day numbers; save them as dates, or set time_unit to s if they are seconds"
        )


def _check_wrap(path: Path, times: Ints, lines: Ints, pattern: str) -> None:
    """Times without a date start again at midnight, and dates without a year at New Year."""
    if re.search("%[YyGcx]", pattern):
        return
    lacking, period = ("year", 365 * DAY) if re.search("%[dj]", pattern) else ("date", DAY)
    if len(jumps := np.flatnonzero(np.abs(np.diff(times)) > period // 2)):
        raise BadInput(
            f"{path}, lines {lines[jumps[0]]} and {lines[jumps[0] + 1]}: time_format has no {lacking}, "
            f"so the order of these times is unknown; write the {lacking} into the time column"
        )


def _json_pieces(content: io.BufferedReader, path: Path, settings: Settings) -> Iterator[_Piece]:
    if content.peek().removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")[0].strip() in (b"[", b"{"):
        raise BadInput(f"{path} spreads its JSON over several lines; write one event a line, as `jq -c` does")
    decoder = Decoder(settings)
    # A default would hide a misspelt field, so the file must show that field at least once.
    unproven = settings.probability_field is not None and settings.default_probability is not None
    strict, events = Decoder(settings.model_copy(update={"default_probability": None})), 0
    first = 1
    while lines := content.readlines(_PIECE_BYTES):
        filled = [at for at, line in enumerate(lines) if line.removeprefix(codecs.BOM_UTF8).strip()]
        done = decoder.decode([lines[at] for at in filled])
        errors = [
            (
                first + filled[bad.position],
                Unreadable(bad.reason, f"event {bad.item + 1}: " * (bad.item > 0) + bad.detail),
            )
            for bad in done.bad
        ]
        yield _Piece(done.batch, first + np.array(filled, np.int64)[done.record], done.kinds, errors)
        first, events = first + len(lines), events + len(done.batch)
        unproven = unproven and not len(strict.decode(lines).batch)
    if unproven and events:
        raise BadInput(
            f"{path}: no event has a field {settings.probability_field!r}; correct or unset probability_field"
        )


def _table_pieces(content: io.BufferedReader, path: Path, settings: Settings) -> Iterator[_Piece]:
    fields = chosen_fields(settings)
    expected = [{folded(name)} if name else {role, *OTHER_NAMES[role]} for role, name in fields.items()]
    unsplit: list[tuple[int, Unreadable]] = []

    def recognise(cells: Sequence[str]) -> int:
        names = set(map(folded, cells))
        return sum(not names.isdisjoint(each) for each in expected)

    table = parse_table(
        content,
        path,
        encoding=settings.encoding,
        recognise=recognise,
        on_bad_row=lambda line, fault: unsplit.append((line, Unreadable("malformed", fault))),
    )
    if not table.header and not unsplit:
        return
    positions = _positions(table.header, path, settings)
    marks = ""
    wanted = itemgetter(*positions.values())
    while True:
        # Flat lists, since a tuple for each row would keep the garbage collector busy.
        numbers: list[int] = []
        flat: list[str] = []
        for line, cells in islice(table.rows, _PIECE_ROWS):
            numbers.append(line)
            flat += wanted(cells)
        if not numbers and not unsplit:
            return
        lines = np.array(numbers, np.int64)
        columns: dict[Role, bytes] = {
            "source": _column([DEFAULT_SOURCE] * len(lines)),
            "probability": bytes(len(lines)),
            **{role: _column(flat[at :: len(positions)]) for at, role in enumerate(positions)},
        }
        marks = (
            marks
            or decimal_marks_in(
                cell
                for role in ("time", "probability")
                for cell in columns[role].decode("latin-1").split("\0")
            )
            or ("," if table.separator == ";" else ".")
        )
        done = convert(columns, settings, Dialect(_cell_text, decimal_marks=marks), {})
        errors = [(int(lines[row]), error) for row, error in done.errors.items()]
        yield _Piece(done.batch, lines[done.rows], done.kinds, errors + unsplit)
        unsplit.clear()


def _positions(header: list[str], path: Path, settings: Settings) -> dict[Role, int]:
    """Where each role's column is. Only the source and the probability can do without one."""
    positions = {}
    for role, name in chosen_fields(settings).items():
        try:
            at = find(role, name, header)
        except Unreadable as error:
            raise BadInput(f"{path}: {error.detail}") from None
        optional = role == "source" or (role == "probability" and settings.default_probability is not None)
        if at is not None:
            positions[role] = at
        elif name or not optional:
            columns = ", ".join(map(shown, header[:20])) + ", ..." * (len(header) > 20)
            raise BadInput(f"{path} has no column {name or role!r}, only {columns}; {remedy(role)}")
    return positions


def _column(cells: list[str]) -> bytes:
    text = "\0".join([*cells, ""])
    if text.count("\0") == len(cells):
        return text.encode()
    # A NUL would end its cell, so it travels as a byte that UTF-8 never uses.
    return b"".join(cell.encode().replace(b"\0", b"\xff") + b"\0" for cell in cells)


def _cell_text(cell: bytes, _: Role) -> str:
    return cell.replace(b"\xff", b"\0").decode()
