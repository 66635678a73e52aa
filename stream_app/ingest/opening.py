"""Opens a file or a pipe, gzipped or not, and refuses what would fill the memory."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stream_app.errors import BadInput
from stream_app.ingest.unreadable import MAX_PAYLOAD

#: Past its first FREE_BYTES, a gzipped file may grow to MAX_EXPANSION times its size. Logs reach about 30.
MAX_EXPANSION = 200
FREE_BYTES = 32 * 2**20

_BLOCK = 2**18


class _Counted(io.RawIOBase):
    """Counts the bytes taken from a file, which a pipe cannot tell."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.file = file
        self.taken = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.file.readinto(buffer)
        self.taken += count
        return count


class _Guarded(io.RawIOBase):
    """A file's content, checked block by block, so that the readers above need no limits of their own."""

    def __init__(self, path: Path, file: io.BufferedReader, progress: Callable[[float], None] | None) -> None:
        self._path, self._progress = path, progress
        self._size = os.fstat(file.fileno()).st_size
        self._stored = _Counted(file)
        self._content = (
            gzip.GzipFile(fileobj=self._stored) if file.peek(2)[:2] == b"\x1f\x8b" else self._stored
        )
        self._given = self._lines = self._line_length = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            block = self._content.read(min(len(buffer), _BLOCK))
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"cannot read {self._path}: {error}") from None
        self._check(block)
        buffer[: len(block)] = block
        if self._progress and self._size:
            self._progress(min(self._stored.taken / self._size, 1))
        return len(block)

    def _check(self, block: bytes) -> None:
        self._given += len(block)
        if self._given > FREE_BYTES + MAX_EXPANSION * self._stored.taken:
            raise BadInput(
                f"{self._path} expands to more than {MAX_EXPANSION} times its size; "
                "if it is what you expect, unpack it first"
            )
        end = max(block.rfind(b"\n"), block.rfind(b"\r"))
        self._line_length = len(block) - end - 1 if end >= 0 else self._line_length + len(block)
        self._lines += block.count(b"\n")
        if self._line_length > MAX_PAYLOAD:
            raise BadInput(
                f"{self._path}, line {self._lines + 1}: longer than the limit of {MAX_PAYLOAD >> 20} MiB"
            )


@contextmanager
def open_bytes(path: Path, progress: Callable[[float], None] | None = None) -> Iterator[io.BufferedReader]:
    """The content of `path`, read once from start to end. `progress` is told the share that is read."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    with file:
        yield io.BufferedReader(_Guarded(path, file, progress), _BLOCK)
