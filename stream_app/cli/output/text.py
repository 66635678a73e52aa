"""Users' text on its way to a terminal or a spreadsheet, where it must stay text."""

import csv
import io
import sys
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from stream_app.model.text import json_without_controls


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    # The marks that isolate a right-to-left name may stay, as long as each is closed.
    kept = "\u2068\u2069" if text.count("\u2068") == text.count("\u2069") else ""
    return "".join(c if c.isprintable() or c in kept else c.encode("unicode_escape").decode() for c in text)


def chain(episode: Iterable[str]) -> str:
    """An episode as people read it: A → B → C."""
    return printable(" → ".join(episode))


def print_json_lines(objects: Iterable[object]) -> None:
    """One JSON object a line on stdout, in UTF-8 whatever the terminal's encoding."""
    sys.stdout.buffer.write(json_without_controls(msgspec.json.Encoder().encode_lines(objects)))
    sys.stdout.buffer.flush()


def print_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """A table on stdout. It is a file for programs, so it is UTF-8 too."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({name: cell(printable(v)) if isinstance(v, str) else v for name, v in row.items()})
    sys.stdout.flush()


def cell(text: str) -> str:
    """`text` as a CSV cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
