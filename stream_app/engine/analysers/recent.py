"""A log of the events that have left the window, for slow chains and for the precursors of forecasts.

The log is bounded. When it is full, the commonest types lose their oldest events first: a chain of common
types shows within one window anyway, and a type that chatters must not crowd out a rare fault.
"""

from bisect import bisect_left
from collections.abc import Iterable

import msgspec
import numpy as np

from pfse import Events
from pfse.arrays import Bools, Codes, Ints
from pfse.chains import EventLog, take
from pfse.jit import quick_kernel, short_loops
from stream_app.engine.analysers.window import Window
from stream_app.model.batch import EARLIEST, LATEST

#: The chunks are joined into one when the new ones are this share of it, so the work follows what is new.
_NEW_SHARE = 1 / 16


class LogChunk(msgspec.Struct, array_like=True, gc=False):
    """The events in [start, end), as the bytes of their columns. `complete_from` is as in `EventLog`.

    In memory most chunks share one list of `names` with the window, and so are joined without recoding.
    """

    start: int
    end: int
    names: list[str]
    codes: bytes
    times: bytes
    probabilities: bytes
    complete_from: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.times) // 8


#: A chunk, and how many of its events count.
_ChunkHead = tuple[LogChunk, int]


#: The chunks that were added since the last save. None stands for emptying the log.
LogChanges = list[LogChunk | None]


class RecentEvents:
    """One timeline's events of the last `horizon`, in chunks. `size` is their number.

    Adding the same chunks again gives the same log, which is how it is restored.
    """

    __slots__ = ("_chunks", "_horizon", "_unsaved", "size")

    #: How many events it has room for.
    room = 4096

    def __init__(self, horizon: int, saved: Iterable[LogChunk | None] = ()) -> None:
        self._horizon, self.size = horizon, 0
        self._chunks: list[LogChunk] = []
        for chunk in saved:
            if chunk is None:
                self._chunks, self.size = [], 0
            else:
                self._append(chunk)
        #: None if the next save is to hold the whole log.
        self._unsaved: list[LogChunk] | None = [] if saved else None

    def add(self, events: Events, start: int, end: int) -> int:
        """Keep the events from `start` on, in place of any that it has of that time. Returns their number."""
        first = bisect_left(events.times.data, start)
        if first == len(events):
            return 0
        chunk = chunk_of(take(events, slice(first, None)), start, end, {})
        self._append(chunk)
        if self._unsaved is not None:
            self._unsaved.append(chunk)
            if sum(map(len, self._unsaved)) > self.size:
                self._unsaved = None
        return len(chunk)

    def save(self, whole: bool) -> LogChanges:
        """The whole log, or with `whole` off what has changed since the last call."""
        changes, self._unsaved = self._unsaved, []
        if whole or changes is None:
            return [None, *map(_with_own_names, self._chunks)] if self._chunks else []
        return [*map(_with_own_names, changes)]

    def events(self) -> Events:
        return _join(self._parts(LATEST), EARLIEST)

    def log(self, window: Window) -> EventLog:
        """The window's events, after those that came before it."""
        if window.with_recent is None:
            window.with_recent = self._joined(window)
        return window.with_recent

    def _joined(self, window: Window) -> EventLog:
        start = window.end - self._horizon
        events, parts = window.events, self._parts(window.start)
        if parts or start > window.start:
            events = _join([*parts, (chunk_of(events, 0, 0, {}), len(events))], start)
        cuts = self._chunks[0].complete_from if self._chunks else {}
        known = set(events.names) if cuts else ()
        complete_from = {name: min(time, window.start) for name, time in cuts.items() if name in known}
        start = max(start, self._chunks[0].start) if self._chunks else window.start
        return EventLog(events, min(start, window.start), window.end, complete_from)

    def thin(self, events: Events) -> tuple[Events, dict[str, int]]:
        """The events to keep, and the time of the first that is kept of each type that loses some.

        Each type keeps its latest events, up to the highest number that fits in the log. With room for 10 and
        types of 2, 6 and 50 events, that number is 4.
        """
        if len(events) <= self.room:
            return events, {}
        counts = np.bincount(events.codes, minlength=len(events.names))
        ordered = np.sort(counts)
        most = int(((self.room - (ordered.cumsum() - ordered)) // np.arange(len(counts), 0, -1)).max())
        keep, firsts = _latest(events.codes, len(counts), most)
        cuts = {
            events.names[code]: events.times.item(firsts[code])
            for code in (counts > most).nonzero()[0].tolist()
        }
        return take(events, keep), cuts

    def _parts(self, before: int) -> list[_ChunkHead]:
        """The chunks, cut off at that time. Where two overlap, the one that was added later counts."""
        parts = []
        for chunk in reversed(self._chunks):
            whole = chunk.end <= before
            if count := len(chunk) if whole else bisect_left(memoryview(chunk.times).cast("q"), before):
                parts.append((chunk, count))
            before = min(before, chunk.start)
        return parts[::-1]

    def _append(self, chunk: LogChunk) -> None:
        self._chunks.append(chunk)
        self.size += len(chunk)
        first, old = self._chunks[0], len(self._chunks[0])
        if old <= self.room and self.size - old <= max(_NEW_SHARE * old, 16):
            return
        start = max(first.start, chunk.end - self._horizon)
        events, cuts = self.thin(_join(self._parts(chunk.end), start))
        cuts = {name: time for name, time in (first.complete_from | cuts).items() if time > start}
        joined = chunk_of(events, start, chunk.end, cuts)
        self._chunks = [joined if joined.names == chunk.names else _with_own_names(joined)]
        self.size = len(joined)


def _join(parts: list[_ChunkHead], start: int) -> Events:
    """The parts' events from `start` on."""
    names = parts[-1][0].names if parts else []
    if others := [chunk.names for chunk, _ in parts if chunk.names != names]:
        union = set(names).union(*others)
        names = sorted(union) if len(union) > len(names) else names
    # The columns are joined as bytes. A sparse source has many tiny parts, and NumPy is slow on those.
    codes, times, probabilities = bytearray(), bytearray(), bytearray()
    for chunk, stop in parts:
        codes += _recoded(chunk, names)[: 4 * stop]
        times += chunk.times[: 8 * stop]
        probabilities += chunk.probabilities[: 8 * stop]
    first = bisect_left(memoryview(times).cast("q"), start)
    return Events.from_columns(
        names,
        np.frombuffer(codes, np.int32, -1, 4 * first),
        np.frombuffer(times, np.int64, -1, 8 * first),
        np.frombuffer(probabilities, np.float64, -1, 8 * first),
    )


def _recoded(chunk: LogChunk, names: list[str]) -> bytes:
    """The chunk's codes as positions in `names`, which must have the type of each of its events."""
    if chunk.names == names:
        return chunk.codes
    positions = np.array([bisect_left(names, name) for name in chunk.names], np.int32)
    return positions.take(np.frombuffer(chunk.codes, np.int32)).tobytes()


def _with_own_names(chunk: LogChunk) -> LogChunk:
    """The chunk without the names that it has no event of."""
    names = [chunk.names[code] for code in sorted(set(memoryview(chunk.codes).cast("i")))]
    return msgspec.structs.replace(chunk, names=names, codes=_recoded(chunk, names))


@quick_kernel
def _latest(codes: Codes, types: int, most: int) -> tuple[Bools, Ints]:
    """Which events are among the `most` latest of their type, and the row of each type's earliest such."""
    short_loops()
    keep, firsts, later = np.empty(len(codes), np.bool_), np.zeros(types, np.int64), np.zeros(types, np.int64)
    for row in range(len(codes) - 1, -1, -1):
        code = codes[row]
        keep[row] = later[code] < most
        if later[code] < max(most, 1):
            firsts[code] = row
        later[code] += 1
    return keep, firsts


def chunk_of(events: Events, start: int, end: int, cuts: dict[str, int]) -> LogChunk:
    columns = events.codes.tobytes(), events.times.tobytes(), events.probabilities.tobytes()
    names = events.names if isinstance(events.names, list) else list(events.names)
    return LogChunk(start, end, names, *columns, cuts)
