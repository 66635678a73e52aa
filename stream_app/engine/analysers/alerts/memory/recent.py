"""The events that have left the window, kept so that a slow chain can add up over about a day.

The log is bounded. When it is full, the commonest types lose their oldest events first: a chain of common
types shows within one window anyway, and a chatty tag must not crowd out a rare fault.
"""

from bisect import bisect_left
from collections.abc import Iterable

import msgspec
import numpy as np

from pfse import Events
from pfse.arrays import Bools, Codes, Ints
from pfse.chains import EventLog
from pfse.jit import quick_kernel
from stream_app.engine.analysers.window import Window

MOST_EVENTS = 4096

#: New events are sorted into the log once they are this share of it, so the work follows what is new.
_NEW_SHARE = 1 / 16


class LogChunk(msgspec.Struct, array_like=True, gc=False):
    """The events in [start, end), as the bytes of their columns. `complete_from` is as in `EventLog`."""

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


class RecentEvents:
    """One timeline's log, in chunks. Adding the same chunks again gives the same log, which restores it.

    `size` is the number of events in all the chunks.
    """

    __slots__ = ("_horizon", "chunks", "size", "unsaved")

    def __init__(self, horizon: int, saved: Iterable[LogChunk] = ()) -> None:
        self._horizon = horizon
        self.chunks: list[LogChunk] = []
        self.size = 0
        for chunk in saved:
            self._append(chunk)
        self.unsaved: list[LogChunk] | None = []

    def add(self, window: Window, start: int) -> int:
        """Keep the window's events from `start` on. Returns how many those are."""
        first = bisect_left(window.events.times.data, start)
        if first == len(window.events):
            return 0
        chunk = _chunk(_take(window.events, slice(first, None)), start, window.end, {})
        self._append(chunk)
        # Past the size of the log, it is cheaper to save the log than what was added to it.
        if self.unsaved is not None and len(chunk) + sum(map(len, self.unsaved)) <= MOST_EVENTS:
            self.unsaved.append(chunk)
        else:
            self.unsaved = None
        return len(chunk)

    def log(self, window: Window) -> EventLog:
        """The window's events, after those that came before it."""
        start = window.end - self._horizon
        events, parts = window.events, self._parts(window.start)
        if parts or start > window.start:
            columns = events.codes.tobytes(), events.times.tobytes(), events.probabilities.tobytes()
            events = _join([*parts, (LogChunk(0, 0, list(events.names), *columns), len(events))], start)
        cuts = self.chunks[0].complete_from if self.chunks else {}
        known = set(events.names) if cuts else ()
        complete_from = {name: min(time, window.start) for name, time in cuts.items() if name in known}
        start = max(start, self.chunks[0].start) if self.chunks else window.start
        return EventLog(events, min(start, window.start), window.end, complete_from)

    def _parts(self, before: int) -> list[_ChunkHead]:
        """Where chunks overlap, as they do after a timeline has gone back, the later one counts."""
        parts = []
        for chunk in reversed(self.chunks):
            if count := bisect_left(memoryview(chunk.times).cast("q"), before):
                parts.append((chunk, count))
            before = min(before, chunk.start)
        return parts[::-1]

    def _append(self, chunk: LogChunk) -> None:
        self.chunks.append(chunk)
        self.size += len(chunk)
        first, old = self.chunks[0], len(self.chunks[0])
        if old <= MOST_EVENTS and self.size - old <= max(_NEW_SHARE * old, 16):
            return
        start = max(first.start, chunk.end - self._horizon)
        events, cuts = _thin(_join(self._parts(chunk.end), start))
        cuts = {name: time for name, time in (first.complete_from | cuts).items() if time > start}
        self.chunks = [_chunk(events, start, chunk.end, cuts)]
        self.size = len(self.chunks[0])


def _join(parts: list[_ChunkHead], start: int) -> Events:
    """The parts' events from `start` on."""
    # As bytes, because a sparse source has several parts of a few events, which cost NumPy as much as many.
    spelled = [name for chunk, _ in parts for name in chunk.names]
    names = sorted(set(spelled))
    code = dict(zip(names, range(len(names)), strict=True))
    times = np.frombuffer(bytearray().join([chunk.times[: 8 * stop] for chunk, stop in parts]), np.int64)
    probabilities = np.frombuffer(
        bytearray().join([chunk.probabilities[: 8 * stop] for chunk, stop in parts])
    )
    codes = np.frombuffer(bytearray().join([chunk.codes[: 4 * stop] for chunk, stop in parts]), np.int32)
    sizes = [size for chunk, stop in parts for size in (stop, len(chunk.names))]
    _translate(codes, np.array([*map(code.__getitem__, spelled)], np.int32), np.array(sizes))
    rows = slice(bisect_left(times.data, start), None)
    return Events.from_columns(names, codes[rows], times[rows], probabilities[rows])


@quick_kernel
def _translate(codes: Codes, shared: Codes, sizes: Ints) -> None:
    """Give parts that have codes of their own the `shared` ones. `sizes` has each part's events and names."""
    row = offset = 0
    for part in range(0, len(sizes), 2):
        for _ in range(sizes[part]):
            codes[row] = shared[offset + codes[row]]
            row += 1
        offset += sizes[part + 1]


def _thin(events: Events) -> tuple[Events, dict[str, int]]:
    """The events to keep, and the time of the first that is kept of each type that loses some.

    Each type keeps its latest events, up to the highest number that fits in the log. With room for 10 and
    types of 2, 6 and 50 events, that number is 4.
    """
    if len(events) <= MOST_EVENTS:
        return events, {}
    counts = np.bincount(events.codes, minlength=len(events.names))
    ordered = np.sort(counts)
    most = int(((MOST_EVENTS - (ordered.cumsum() - ordered)) // np.arange(len(counts), 0, -1)).max())
    keep, firsts = _latest(events.codes, len(counts), most)
    cuts = {
        events.names[code]: events.times.item(firsts[code]) for code in (counts > most).nonzero()[0].tolist()
    }
    return _take(events, keep), cuts


@quick_kernel
def _latest(codes: Codes, types: int, most: int) -> tuple[Bools, Ints]:
    """Which are among the `most` latest events of their type, and each type's first of those, or its last."""
    keep, firsts, later = np.empty(len(codes), np.bool_), np.zeros(types, np.int64), np.zeros(types, np.int64)
    for row in range(len(codes) - 1, -1, -1):
        code = codes[row]
        keep[row] = later[code] < most
        if later[code] < max(most, 1):
            firsts[code] = row
        later[code] += 1
    return keep, firsts


def _take(events: Events, rows: slice | Bools) -> Events:
    return Events.from_columns(
        events.names, events.codes[rows], events.times[rows], events.probabilities[rows]
    )


def _chunk(events: Events, start: int, end: int, cuts: dict[str, int]) -> LogChunk:
    """A chunk names only the types that it has."""
    codes = events.codes.copy()
    names = list(map(events.names.__getitem__, _renumber(codes, len(events.names))))
    return LogChunk(
        start, end, names, codes.tobytes(), events.times.tobytes(), events.probabilities.tobytes(), cuts
    )


@quick_kernel
def _renumber(codes: Codes, types: int) -> list[int]:
    """Close the gaps that absent types leave among `codes`. Returns the old code of each that is present."""
    new, present = np.zeros(types, np.int32), [0][:0]
    for code in codes:
        new[code] = 1
    for old in range(types):
        if new[old]:
            new[old] = len(present)
            present.append(old)
    for row in range(len(codes)):
        codes[row] = new[codes[row]]
    return present
