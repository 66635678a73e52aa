"""How each problem stands now, for the page, the metrics and `pfse accept`.

The `problem.*` records are for people and so are rare. A status changes with every count, and only its newest
value matters. The service keeps them in a compacted topic that every worker follows.
"""

from typing import Literal

import msgspec

from stream_app.model.records import ProblemClosed, ProblemOpened, ProblemUpdated


class TrendPoint(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A problem's expected count in the window that ends at `time`, added up over its sources."""

    time: int
    count: float


class SourceStatus(msgspec.Struct, gc=False):
    """One source's part in a problem. `incident` is None if the source has raised no alert of its own."""

    source: str
    incident: str | None
    active: bool
    count: float
    last_occurrence: int


class ProblemStatus(msgspec.Struct, kw_only=True):
    """Times are event times in nanoseconds, and counts are expected counts in one window.

    `record` is the newest that was published, and has the name, the summary and the evidence. `state` is
    open or closed. `returns` is set for a fault that comes and goes. `paging` says that it is open and not
    merely history from a backlog. `sources` has at most 100, the active ones first. `forms` are the chains
    under which its sources reported it. `usual` is the count that history or chance would give those sources.
    """

    record: ProblemOpened | ProblemUpdated | ProblemClosed
    state: str
    paging: bool
    as_of: int
    count: float
    usual: float
    peak: TrendPoint
    trend: list[TrendPoint] = msgspec.field(name="levels")
    first_occurrence: int
    last_occurrence: int
    source_count: int
    active_count: int
    sources: list[SourceStatus]
    forms: list[tuple[str, ...]]
    returns: Literal["daily", "often"] | None = None
