"""One window of one source, as every analyser is given it."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from pfse import Events
from pfse.arrays import Hashes
from pfse.chains import EventLog
from stream_app.engine.events.reports import Reports
from stream_app.engine.signals.changes import SignalChange
from stream_app.model.findings import Item
from stream_app.model.records import WindowRecord, make_id, timestamp
from stream_app.settings.fleets import DEFAULT_FLEET

R = TypeVar("R", bound=WindowRecord)


class Window(msgspec.Struct, gc=False):
    """The events of one timeline in [start, end), with times in nanoseconds.

    `events` are the ones to mine, at the chosen level. `items` are the same before they were raised to
    that level, and `plans` is their plan column. `born` is the time of the timeline's first event, and
    `newest` that of its last one before `end`. `revision` tells this window from another of the source
    with the same end.

    `previous_end` is the end of the timeline's last window. Events before `stable_before` are as they were
    in that one; None promises nothing. `silent_since` is `newest` if no event has entered this window and
    the source has sent nothing on another timeline since. `first_arrival` is when the source's first event
    arrived, if that is known.

    `repeats` has the number of further reports of each new event, by its time and type. With `id_field` or
    `plan_field`, `reports` are those that the new events were folded from.

    `changes` are what readings have brought about since the last window. `beats` has the times of some of
    those readings, each with the number that it stands for. Readings count for `born` and `newest` too.

    The arrays are the buffer's own, so an analyser copies what it keeps.
    """

    source: str
    start: int
    end: int
    events: Events
    items: Events
    plans: Hashes | None
    born: int
    revision: int
    stable_before: int | None
    timeline: int = 0
    newest: int = 0
    previous_end: int | None = None
    silent_since: int | None = None
    fleet: str = DEFAULT_FLEET
    first_arrival: int | None = None
    repeats: Mapping[tuple[int, Item], int] | None = None
    reports: Reports | None = None
    changes: Sequence[SignalChange] = ()
    beats: Sequence[tuple[int, int]] = ()
    #: What `RecentEvents.log` has made of it, since several analysers ask for that.
    with_recent: EventLog | None = None
    _log: EventLog | None = None
    _fresh: Reports | None = None

    @property
    def is_unchanged(self) -> bool:
        """Whether it is the last window again, less the events that have slid out."""
        stable = self.stable_before
        return stable is not None and stable == self.previous_end and self.newest < stable

    @property
    def log(self) -> EventLog:
        """Its `events`, prepared for questions about chains."""
        if self._log is None:
            self._log = EventLog(self.events, self.start, self.end)
        return self._log

    @property
    def fresh(self) -> Reports:
        """Its `events` that are new or may have changed, as lists."""
        if self._fresh is None:
            events, names = self.events, self.events.names
            first = bisect_left(events.times.data, self.stable_before or self.start)
            types = [names[code] for code in events.codes[first:].tolist()]
            self._fresh = Reports(events.times[first:].tolist(), types, events.probabilities[first:].tolist())
        return self._fresh

    def with_events(self, events: Events) -> "Window":
        return msgspec.structs.replace(self, events=events, with_recent=None, _log=None, _fresh=None)

    def id(self, kind: str, subject: object) -> str:
        """An id that a rerun gives again. `subject` tells it from this window's others of that kind."""
        return make_id(kind, self.source, self.born, self.revision, self.end, subject)

    def record(self, kind: type[R], subject: object, /, **fields: Any) -> R:
        """A record about this window."""
        return kind(
            id=make_id(kind.__struct_config__.tag, self.source, self.born, self.revision, self.end, subject),
            source=self.source,
            window_start=timestamp(self.start),
            window_end=timestamp(self.end),
            **fields,
        )
