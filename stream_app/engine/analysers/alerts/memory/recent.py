"""The events that have left the window, kept so that a slow chain can add up over about a day.

The log is bounded. When it is full, the commonest types lose their oldest events first: a chain of common
types shows within one window anyway, and a chatty tag must not crowd out a rare fault.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate

import msgspec
import numpy as np

from pfse import Events
from pfse.arrays import Bools
from pfse.chains import EventLog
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
        first = int(window.events.times.searchsorted(start))
        if first == len(window.events):
            return 0
        chunk = _chunk(window.events, slice(first, None), start, window.end, {})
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
        events = _join(self._parts(chunk.end), start)
        keep, cuts = _thin(events)
        cuts = {name: time for name, time in (first.complete_from | cuts).items() if time > start}
        self.chunks = [_chunk(events, keep, start, chunk.end, cuts)]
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
    own_codes = np.frombuffer(b"".join([chunk.codes[: 4 * stop] for chunk, stop in parts]), np.int32)
    offsets = np.array([0, *accumulate(len(chunk.names) for chunk, _ in parts[:-1])])
    places = own_codes + offsets.repeat([stop for _, stop in parts])
    codes = np.array(list(map(code.__getitem__, spelled)), np.int32)[places]
    rows = slice(bisect_left(times.data, start), None)
    return Events.from_columns(names, codes[rows], times[rows], probabilities[rows])


def _thin(events: Events) -> tuple[slice | Bools, dict[str, int]]:
    """Which events to keep, and the time of the first that is kept of each type that loses some.

    Each type keeps its latest events, up to the highest number that fits in the log. With room for 10 and
    types of 2, 6 and 50 events, that number is 4.
    """
    if len(events) <= MOST_EVENTS:
        return slice(None), {}
    counts = np.bincount(events.codes, minlength=len(events.names))
    ordered = np.sort(counts)
    most = int(((MOST_EVENTS - (ordered.cumsum() - ordered)) // np.arange(len(counts), 0, -1)).max())
    by_type = events.codes.argsort(kind="stable")
    ends = counts.cumsum()
    keep = np.empty(len(events), np.bool_)
    keep[by_type] = np.repeat(ends, counts) - np.arange(len(events)) <= most
    cut = np.flatnonzero(counts > most)
    firsts = events.times[by_type[ends[cut] - max(most, 1)]]
    return keep, {events.names[code]: time for code, time in zip(cut.tolist(), firsts.tolist(), strict=True)}


def _chunk(events: Events, rows: slice | Bools, start: int, end: int, cuts: dict[str, int]) -> LogChunk:
    codes = events.codes[rows].tolist()
    used = {code: place for place, code in enumerate(sorted(set(codes)))}
    names, code_bytes = (
        [events.names[code] for code in used],
        array("i", map(used.__getitem__, codes)).tobytes(),
    )
    time_bytes, probability_bytes = events.times[rows].tobytes(), events.probabilities[rows].tobytes()
    return LogChunk(start, end, names, code_bytes, time_bytes, probability_bytes, cuts)
