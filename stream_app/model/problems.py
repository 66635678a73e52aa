"""How each problem stands now, for the page, the metrics and `pfse accept`.

The `problem.*` records are for people and so are rare. A status changes with every count, and only its newest
value matters. The service keeps them in a compacted topic that every worker follows.
"""

from typing import Literal

import msgspec

from stream_app.model.records import (
    OccurrenceEvent,
    ProblemClosed,
    ProblemOpened,
    ProblemRecord,
    ProblemUpdated,
)
from stream_app.model.severity import DEFAULT_SEVERITY, SEVERITIES


class TrendPoint(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A problem's expected counts over all its sources: in the window that ends at `time`, and so far."""

    time: int
    count: float
    total: float = 0.0


class SourceStatus(msgspec.Struct, gc=False):
    """One source's part in a problem. `incident` is None if the source has raised no alert of its own.

    `count` and `total` are of `steps`. If that chain has all the steps of the problem's, it is `counted`.
    """

    source: str
    incident: str | None
    active: bool
    count: float
    last_occurrence: int
    steps: tuple[tuple[str, ...], ...] = ()
    total: float = 0.0
    counted: bool = True
    silent_since: int | None = None
    #: What the source had counted of `steps` before `total` began.
    before: float = 0.0


class LatestExamples(msgspec.Struct, gc=False):
    """The latest occurrences of a problem's chain, on the source that has had it last."""

    example_source: str
    occurrences: list[list[OccurrenceEvent]]
    typical_gaps: list[float]


class ProblemStatus(msgspec.Struct, kw_only=True):
    """Times are event times in nanoseconds, and counts are expected counts in one window.

    `record` is the newest that was published, and has the name and the summary. `state` is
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
    #: As in a record, but of now. A status that an earlier release stored has these defaults.
    total: float = 0.0
    score: float = 0.0
    at_least: tuple[str, ...] = ()
    evidence: LatestExamples | None = None
    #: The stretches of time in which it has occurred.
    spells: list[tuple[int, int]] = []
    #: The further sources, as far as there is room for their names, each with whether it is active.
    more_sources: dict[str, bool] = {}
    #: How many sources have had only other forms than the chain, and how many active ones are silent.
    other_source_count: int = 0
    silent_count: int = 0

    @property
    def names(self) -> list[str]:
        """Its sources, as far as it has their names."""
        return [*(part.source for part in self.sources), *self.more_sources]


def rank(record: ProblemRecord, score: float | None) -> tuple[int, float, str]:
    """Lower for the worse problem: by severity, then by score, and then the older first."""
    return -SEVERITIES.index(record.severity or DEFAULT_SEVERITY), -(score or 0.0), record.started
