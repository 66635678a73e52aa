"""A list of records that is also a table."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from pfse.tables import Tabular, steps_text
from stream_app.model.kinds import kinds_named
from stream_app.model.records import Record

#: The fields that hold a time, as RFC 3339 text.
_TIMES = {"window_start", "window_end", "started", "silent_since", "first_occurrence", "last_occurrence"}
_TIMES |= {"peak_time", "raised_at", "due", "closed_at"}


class Records(list[Record], Tabular):
    """Its table has a column for each field that any of the records has, so filter them first for fewer."""

    def __init__(self, records: Iterable[Record] = (), library: str | None = None) -> None:
        super().__init__(records)
        self.library = library

    def __add__(self, other: list[Record]) -> "Records":  # type: ignore[override]
        return Records([*self, *other], self.library)

    def only(self, *names: str) -> "Records":
        """The records of a topic such as `problems`, or of a kind such as `alert.firing`."""
        kinds = {kind for name in names for kind in kinds_named(name)}
        return Records((record for record in self if record.kind in kinds), self.library)

    def _columns(self) -> dict[str, Any]:
        fields = (name for record in self for name in record.__struct_fields__)
        return dict.fromkeys(["kind", "id", *(name for name in fields if name != "together")], str)

    def _items(self) -> list[Record]:
        return self

    def _row(self, item: Record) -> dict[str, Any]:
        row = {name: _cell(name, value) for name, value in msgspec.structs.asdict(item).items()}
        return row | {"kind": item.kind, "episode": steps_text(item.steps) or None}

    def _caption(self) -> str:
        return f"{len(self):,} records"


def _cell(name: str, value: object) -> object:
    """A list or an object becomes JSON text, since its shape differs from row to row."""
    if name in _TIMES and isinstance(value, str):
        return datetime.fromisoformat(value)
    return msgspec.json.encode(value).decode() if isinstance(value, list | tuple | dict) else value
