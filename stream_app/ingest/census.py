"""Which fields the events of a feed have had so far.

One event cannot show that a setting is misspelt, or that it alone lacks a source. The feed as a whole can.
"""

import threading
from collections import Counter

from stream_app.ingest.cells import Cells
from stream_app.ingest.fields import Role, fields_of, is_required
from stream_app.settings import Settings


class FieldCensus:
    """Counts for one feed. The threads that read its partitions may share them."""

    def __init__(self, settings: Settings) -> None:
        fields = fields_of(settings)
        self._optional = {
            role: name for role, name in fields.items() if name and not is_required(role, settings)
        }
        self._lock = threading.Lock()
        self._seen: set[Role] = set()
        self._sources: Counter[bool] = Counter()
        self._next_warning = 10
        self.events = 0

    def add(self, cells: Cells) -> None:
        """Note which of the fields that are named, but that an event may lack, are among `cells`."""
        seen = [role for role in self._optional if role not in self._seen and not cells.blank(role).all()]
        with self._lock:
            self._seen.update(seen)
            self.events += cells.columns["type"].count(b"\0") - len(cells.errors)

    def add_sources(self, having: int, lacking: int) -> None:
        """Count events with a source and without."""
        with self._lock:
            self._sources.update({True: having, False: lacking})

    @property
    def has_sources(self) -> bool:
        """Whether at least half of the events have a source. So one stray event does not turn a stream."""
        return self._sources[True] >= max(self._sources[False], 1)

    def lacks(self, role: Role) -> bool:
        """Whether the field for `role` is named, and no event has had it."""
        return role in self._optional and role not in self._seen

    def warning(self) -> str | None:
        """For a stream, which has no end to wait for: the complaint after 10 events, after 100, and so on."""
        with self._lock:
            if self.events < self._next_warning:
                return None
            self._next_warning = 10 ** len(str(self.events))
        return (complaint := self.complaint()) and f"After {self.events:,} events, {complaint}"

    def complaint(self) -> str | None:
        """A message about the named fields that no event has had, if there are any."""
        absent = {role: name for role, name in self._optional.items() if self.lacks(role)}
        if not absent or not self.events:
            return None
        names, settings = " or ".join(map(repr, absent.values())), " and ".join(f"{r}_field" for r in absent)
        return f"no event has a field {names}; correct or unset {settings}"
