"""Which fields the events of a feed have had so far.

One event cannot show that a setting is misspelt, or that it alone lacks a source. The feed as a whole can.
"""

import threading
from collections.abc import Collection

import numpy as np

from stream_app.ingest.cells import Cells
from stream_app.ingest.columns import DEFAULT_SOURCE
from stream_app.ingest.fields import Role, fields_of, is_required
from stream_app.ingest.readings import Wildcard, value_fields
from stream_app.ingest.suspicions import Suspicions
from stream_app.settings import Settings

#: How many events the default source of an earlier run stands for.
_MANY = 1000


class FieldCensus:
    """Counts for one feed. The threads that read its partitions may share them.

    `unseen` has the fields of readings that the settings name and that no row has had.
    """

    def __init__(self, settings: Settings) -> None:
        fields = fields_of(settings)
        self._optional = {
            role: name
            for role, name in fields.items()
            if name
            and not (
                is_required(role, settings) or (settings.has_readings and role in ("type", "probability"))
            )
        }
        self._lock = threading.Lock()
        self._seen: set[Role] = set()
        self._one_source = "source" not in fields
        self._having = self._lacking = 0
        self._next_warning = 10
        self.events = 0
        self._settings, self.suspicions = settings, Suspicions(settings)
        self.unseen = {path for path, _ in value_fields(settings)}

    def add(self, cells: Cells) -> None:
        """Note which of the fields that are named, but that an event may lack, are among `cells`."""
        seen = [role for role in self._optional if role not in self._seen and not cells.blank(role).all()]
        with self._lock:
            self._seen.update(seen)
            if self.unseen and (values := cells.values) is not None:
                self.unseen -= {values.fields[code][0] for code in np.unique(values.field).tolist()}
            self.events += cells.columns["type"].count(b"\0") - len(cells.errors)

    def allows_sourceless(self, having: int, lacking: int) -> bool:
        """Count new events with a source and without, and say whether the latter may have the default one.

        They may not once there are events with a source, unless more than that have been given the default
        before. So one stray event does not turn a stream that has no sources.
        """
        with self._lock:
            self._having += having
            allowed = self._one_source or self._having < max(self._lacking, 1)
            self._lacking += lacking * allowed
        return allowed

    def recall(self, sources: Collection[str]) -> None:
        """Count the sources that an earlier run of the stream had."""
        with self._lock:
            self._lacking += _MANY * (DEFAULT_SOURCE in sources)
            self._having += len(sources) - (DEFAULT_SOURCE in sources)

    def lacks(self, role: Role) -> bool:
        """Whether the field for `role` is named, and no event has had it."""
        return role in self._optional and role not in self._seen

    def warning(self) -> str | None:
        """For a stream, which has no end to wait for: the complaint after 10 events, after 100, and so on."""
        found = self.suspicions.take()
        with self._lock:
            if is_due := self.events >= self._next_warning:
                self._next_warning = 10 ** len(str(self.events))
        if is_due and (complaint := self.complaint()):
            found.append(f"After {self.events:,} events, {complaint}")
        elif is_due and (unseen := unseen_text(self.unseen, self._settings)):
            # A worker reads only its own partitions, and those may rightly have no readings.
            found.append(f"After {self.events:,} events, {unseen}, unless readings come later or elsewhere")
        return ". ".join(found) or None

    def complaint(self) -> str | None:
        """A message about the named fields that no event has had, if there are any."""
        absent = {role: name for role, name in self._optional.items() if self.lacks(role)}
        if not absent or not self.events:
            return None
        names, settings = " or ".join(map(repr, absent.values())), " and ".join(f"{r}_field" for r in absent)
        return f"no event has a field {names}; correct or unset {settings}"


def unseen_text(unseen: Collection[str], settings: Settings) -> str | None:
    """A message about the fields of readings that no row has had.

    If any has had a value, then alternatives and wildcards need have none.
    """
    if len(unseen) < len(value_fields(settings)):
        unseen = [path for path in unseen if not (settings.value_field or Wildcard.of(path))]
    if not unseen:
        return None
    setting = "value_field" if settings.value_field else "signal_fields"
    return f"no row has a value in {' or '.join(map(repr, sorted(unseen)))}; correct {setting}"
