"""Reads a whole file of events: CSV, TSV or JSON Lines, gzipped or not.

The file is read in pieces, so only the columns of numbers grow with it. The first bad row stops the reading,
unless bad rows are to be skipped. A fault of the whole file, such as a missing column, always stops it.
"""

import codecs
import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pfse.arrays import Ints
from stream_app.engine.batch import Batch, concatenate
from stream_app.errors import BadInput
from stream_app.ingest.columns import Dialect, convert
from stream_app.ingest.fields import OTHER_NAMES, Role, chosen_fields, find, folded, remedy
from stream_app.ingest.payloads import Decoder
from stream_app.ingest.problems import HARMLESS, Problem, shown
from stream_app.ingest.streams import open_bytes
from stream_app.ingest.tables import parse_table
from stream_app.settings import Settings

_PIECE_ROWS = 2**13
_PIECE_BYTES = 2**20

#: September 2001. Numbers that mean an earlier time are more likely counted from the start of a recording.
_MODERN = 10**18


class Loaded(NamedTuple):
    """The events in file order with the line of each, and how many were left out for each reason."""

    batch: Batch
    rejected: Counter[str]
    line: Ints


class _Piece(NamedTuple):
    batch: Batch
    line: Ints
    kinds: Ints
    problems: list[tuple[int, Problem]]


def read_events(
    path: Path, settings: Settings, skip_bad: bool = False, progress: Callable[[float], None] | None = None
) -> Loaded:
    """Raises `BadInput` with the file, the line and the field. `progress` is told the share that is read."""
    rejected: Counter[str] = Counter()
    pieces = []
    with open_bytes(path, progress) as content:
        read = _json_pieces if _is_json(path, content) else _table_pieces
        for piece in read(content, path, settings):
            for line, problem in sorted(piece.problems, key=lambda each: each[0]):
                if not skip_bad and problem.reason not in HARMLESS:
                    raise BadInput(f"{path}, line {line}: {problem.detail}")
                rejected[problem.reason] += 1
            pieces.append(piece._replace(problems=[]))
    none = np.empty(0, np.int64)
    batch = concatenate([piece.batch for piece in pieces])
    lines = np.concatenate([none, *(piece.line for piece in pieces)])
    _check_units(path, batch.time, np.concatenate([none, *(piece.kinds for piece in pieces)]), lines)
    return Loaded(batch, rejected, lines)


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


def _json_pieces(content: io.BufferedReader, path: Path, settings: Settings) -> Iterator[_Piece]:
    if content.peek().removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")[0].strip() in (b"[", b"{"):
        raise BadInput(f"{path} spreads its JSON over several lines; write one event a line, as `jq -c` does")
    decoder = Decoder(settings)
    first = 1
    while lines := content.readlines(_PIECE_BYTES):
        done = decoder.decode(lines)
        problems = [
            (first + bad.record, Problem(bad.reason, f"event {bad.item + 1}: " * (bad.item > 0) + bad.detail))
            for bad in done.bad
            if lines[bad.record].removeprefix(codecs.BOM_UTF8).strip()
        ]
        yield _Piece(done.batch, first + done.record, done.kinds, problems)
        first += len(lines)


def _table_pieces(content: io.BufferedReader, path: Path, settings: Settings) -> Iterator[_Piece]:
    fields = chosen_fields(settings)
    expected = [{folded(name)} if name else {role, *OTHER_NAMES[role]} for role, name in fields.items()]
    unsplit: list[tuple[int, Problem]] = []

    def recognise(cells: Sequence[str]) -> int:
        names = set(map(folded, cells))
        return sum(not names.isdisjoint(each) for each in expected)

    table = parse_table(
        content,
        path,
        encoding=settings.encoding,
        recognise=recognise,
        on_bad_row=lambda line, fault: unsplit.append((line, Problem("malformed", fault))),
    )
    positions = _positions(table.header, path, settings) if table.header else {}
    dialect = Dialect(_cell_text, decimal_comma=table.separator == ";")
    while (piece := list(islice(table.rows, _PIECE_ROWS))) or unsplit:
        lines = np.array([line for line, _ in piece], np.int64)
        columns = {
            role: bytes(len(piece)) if at is None else _column([cells[at] for _, cells in piece])
            for role, at in positions.items()
        }
        done = convert(columns, settings, dialect, {})
        problems = [(int(lines[row]), problem) for row, problem in done.problems.items()]
        yield _Piece(done.batch, lines[done.rows], done.kinds, problems + unsplit)
        unsplit.clear()


def _positions(header: list[str], path: Path, settings: Settings) -> dict[Role, int | None]:
    """Where each role's column is. Only the source and the probability can do without one."""
    positions = {}
    for role, name in chosen_fields(settings).items():
        try:
            positions[role] = find(role, name, header)
        except Problem as problem:
            raise BadInput(f"{path}: {problem.detail}") from None
        optional = role == "source" or (role == "probability" and settings.default_probability is not None)
        if positions[role] is None and (name or not optional):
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
