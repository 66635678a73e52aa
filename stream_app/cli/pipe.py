"""Lines from a pipe as they arrive, with the time that was spent waiting for them."""

import io
import queue
import threading
import time
from collections.abc import Iterator
from typing import BinaryIO

from stream_app.ingest.unreadable import MAX_PAYLOAD

_CHUNK_BYTES = 2**20
_CHUNKS_AHEAD = 16
_TICK_SECONDS = 0.5


def arriving_lines(stream: BinaryIO) -> Iterator[tuple[list[bytes], int]]:
    """Whole lines and the nanoseconds waited for them. While none come, empty lists keep the time going.

    A line past the limit of a payload is cut just beyond it, so that it is refused without being held.
    """
    chunks: queue.Queue[bytes | OSError] = queue.Queue(_CHUNKS_AHEAD)
    # Unbuffered: a daemon thread that holds the buffer's lock would crash the interpreter's exit.
    raw = stream.raw if isinstance(stream, io.BufferedReader) else stream
    threading.Thread(target=_read, args=(raw, chunks), daemon=True).start()
    rest, ended = b"", False
    while not ended:
        started = time.monotonic_ns()
        try:
            arrived = [chunks.get(timeout=_TICK_SECONDS)]
        except queue.Empty:
            arrived = []
        waited = time.monotonic_ns() - started
        arrived += [chunks.get() for _ in range(chunks.qsize())]
        parts = [rest]
        for chunk in arrived:
            if isinstance(chunk, OSError):
                raise chunk
            parts.append(chunk)
            ended = not chunk
        *lines, rest = b"".join(parts).split(b"\n")
        rest = rest[: MAX_PAYLOAD + 1]
        yield [*lines, rest] if ended and rest else lines, waited


def _read(stream: BinaryIO, chunks: queue.Queue[bytes | OSError]) -> None:
    try:
        while chunk := stream.read(_CHUNK_BYTES):
            chunks.put(chunk)
        chunks.put(b"")
    except OSError as error:
        chunks.put(error)
