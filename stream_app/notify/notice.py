"""A published record, as far as sending it needs to understand it."""

from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec

from stream_app.model.severity import DEFAULT_SEVERITY


class _NoticeFields(msgspec.Struct):
    """Only these are read, so a notifier keeps working beside a newer service."""

    kind: str
    id: str
    summary: str = ""
    problem: str | None = None
    forecast: str | None = None
    source: str = ""
    severity: str | None = None
    fleet: str = ""


class Notice(NamedTuple):
    """`subject` is the id of the problem or forecast. `view` is the part of the page that shows it."""

    offset: int
    kind: str
    id: str
    subject: str
    summary: str
    view: str
    record: bytes
    severity: str = DEFAULT_SEVERITY
    fleet: str = ""

    @classmethod
    def read(cls, offset: int, record: bytes) -> "Notice":
        """Raises `ValueError` for what is not a record."""
        fields = msgspec.json.decode(record, type=_NoticeFields)
        if not (fields.id.isascii() and fields.id.isprintable()):
            raise ValueError("the id cannot be a header")
        view = urlencode({"problem": fields.problem} if fields.problem else {"source": fields.source})
        subject = fields.problem or fields.forecast or fields.id
        return cls(
            offset,
            fields.kind,
            fields.id,
            subject,
            fields.summary,
            view,
            record,
            fields.severity or DEFAULT_SEVERITY,
            fields.fleet,
        )

    @property
    def opens(self) -> bool:
        return self.kind in ("problem.opened", "forecast.raised")

    @property
    def closes(self) -> bool:
        return self.kind in ("problem.closed", "forecast.closed")


class Interest(NamedTuple):
    """Which notices a receiver wants. `fleets` and `severities` choose among problems, and may be empty."""

    kinds: Collection[str]
    fleets: Collection[str] = ()
    severities: Collection[str] = ()

    def has(self, notice: Notice) -> bool:
        """A problem's severity never falls, so whoever has heard of a problem also hears of its closing."""
        choices = ((notice.fleet, self.fleets), (notice.severity, self.severities))
        is_chosen = all(own in wanted or not wanted for own, wanted in choices)
        return notice.kind in self.kinds and (is_chosen or not notice.kind.startswith("problem."))
