"""One window of one source, as everything that looks at windows is given it."""

from dataclasses import dataclass

from pfse import Events
from pfse.arrays import Hashes
from stream_app.model.records import Record, make_id, timestamp


@dataclass(frozen=True, slots=True)
class Window:
    """The events in [start, end), with times in nanoseconds.

    `events` are the ones to mine, at the chosen level. `items` are the same before they were raised to
    that level, and `plans` is their plan column. `born` is the time of the source's first event, and
    `rewinds` counts how often its clock has gone back. Events before `stable_before` are as they were
    in the window before; None promises nothing.
    """

    source: str
    start: int
    end: int
    events: Events
    items: Events
    plans: Hashes | None
    born: int
    rewinds: int
    stable_before: int | None

    def record(self, kind: str, subject: object, /, **fields: object) -> Record:
        """A record about this window. `subject` tells it from the window's other records of that kind."""
        return {
            "kind": kind,
            "id": make_id(kind, self.source, self.born, self.rewinds, self.end, subject),
            "source": self.source,
            "window_start": timestamp(self.start),
            "window_end": timestamp(self.end),
            **fields,
        }
