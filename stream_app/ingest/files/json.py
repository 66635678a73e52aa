"""The payloads of a JSON file: one a line, or the whole file as one array or object."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pfse.arrays import Ints
from stream_app.errors import BadInput
from stream_app.ingest.decoders import objects
from stream_app.ingest.opening import start_of, with_short_lines

_PIECE_BYTES = 2**19
_PIECE_EVENTS = 2**12


class Payloads(NamedTuple):
    """Some payloads, the line that each starts in, and how many events that line has before each."""

    texts: list[bytes]
    lines: Ints
    before: Ints


def json_payloads(content: io.BufferedReader, path: Path, whole: bool) -> Iterator[Payloads]:
    """The file in pieces.

    An array's elements come singly, so that it has no limit, unless it must stay `whole`.
    """
    start = start_of(content)
    first_line, _, rest = start.partition(b"\n")
    if start.startswith(b"[") and not (first_line.rstrip().endswith(b"]") and rest.strip()):
        yield from _array(content.read().removeprefix(codecs.BOM_UTF8), path, whole)
    elif first_line.strip() == b"{":
        yield _alone(_object(content.read().removeprefix(codecs.BOM_UTF8), path))
    else:
        yield from _lines(with_short_lines(path, content))


def _alone(text: bytes) -> Payloads:
    return Payloads([text], np.ones(1, np.int64), np.zeros(1, np.int64))


def _lines(content: io.BufferedIOBase) -> Iterator[Payloads]:
    first = 1
    while lines := content.readlines(_PIECE_BYTES):
        lines[0] = lines[0].removeprefix(codecs.BOM_UTF8) or b" "
        filled = np.flatnonzero(~np.fromiter(map(bytes.isspace, lines), np.bool_, len(lines)))
        texts = lines if len(filled) == len(lines) else [lines[at] for at in filled]
        yield Payloads(texts, first + filled, np.zeros_like(filled))
        first += len(lines)


def _array(text: bytes, path: Path, whole: bool) -> Iterator[Payloads]:
    first_line, _, rest = text.lstrip().partition(b"\n")
    # The first block was too short to show that this is one array a line.
    if first_line.rstrip().endswith(b"]") and rest.lstrip().startswith((b"[", b"{")):
        yield from _lines(io.BytesIO(text))
        return
    del first_line, rest
    if whole:
        yield _alone(text)
        return
    text = objects.mask(text)
    try:
        elements = objects.elements(text)
    except (ValueError, RecursionError) as error:
        raise _not_json(path, error) from None
    line, position, before = 1, 0, -1
    for start in range(0, len(elements), _PIECE_EVENTS):
        texts, places = list(map(bytes, elements[start : start + _PIECE_EVENTS])), []
        for element in texts:
            found = text.find(element, position)
            breaks = text.count(b"\n", position, found)
            line, before = line + breaks, 0 if breaks else before + 1
            places.append((line, before))
            line, position = line + element.count(b"\n"), found + len(element)
        yield Payloads(texts, *np.array(places, np.int64).T)


def _object(text: bytes, path: Path) -> bytes:
    try:
        objects.members(objects.mask(text))
    except (ValueError, RecursionError) as error:
        raise _not_json(path, error) from None
    return text


def _not_json(path: Path, error: Exception) -> BadInput:
    cause = str(error).removeprefix("JSON is malformed: ")
    return BadInput(
        f"{path} is not one JSON array or object ({cause}); "
        "if it holds several, write one a line, as `jq -c` does"
    )
