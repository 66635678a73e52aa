"""What one step of the engine hands back to whoever drives it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from pfse.steps import Steps
from stream_app.engine.signals.signals import SignalView
from stream_app.model.findings import Finding, Miss
from stream_app.model.records import AlertRecord, ForecastClosed, ForecastRaised, PlanPattern, Record
from stream_app.model.rejections import LimitReason, Rejection
from stream_app.model.summaries import Summary
from stream_app.model.tallies import Tally
from stream_app.settings.fleets import DEFAULT_FLEET

_FEWEST_CLOSED = 5


@dataclass(slots=True)
class EventCounts:
    """What became of the events that were read. Each is accepted, merged or rejected.

    `tied` counts the accepted ones that share their time with another event of their source.
    `readings` counts the accepted ones that are readings, and `from_readings` the events that those gave.
    """

    accepted: int = 0
    merged: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    tied: int = 0
    readings: int = 0
    from_readings: int = 0

    @property
    def read(self) -> int:
        return self.accepted + self.merged + self.rejected.total()

    def add(self, other: "EventCounts") -> None:
        self.accepted += other.accepted
        self.merged += other.merged
        self.tied += other.tied
        self.readings += other.readings
        self.from_readings += other.from_readings
        self.rejected.update(other.rejected)


@dataclass(slots=True)
class Admission:
    """What a source made of some reports. `timelines` counts those that it started beside another.

    Reports that have been `counted` as accepted already are not held against the limits.
    """

    counted: bool = False
    accepted: int = 0
    tied: int = 0
    readings: int = 0
    timelines: int = 0
    rejected: list[tuple[int, LimitReason]] = field(default_factory=list)


class RoutineView(NamedTuple):
    """A routine, with its expected count in the window at the last review and on average.

    `tally` has all its occurrences since it was learned. Until it has been counted, it has no average.
    """

    steps: Steps
    count: float  # type: ignore[assignment]
    usual: float | None
    ignored: bool
    tally: Tally | None = None


class RuleLabel(NamedTuple):
    """What tells a forecast rule from the others, in words. A rule of one step has no `max_gap`."""

    chain: str
    target: str
    within: str
    max_gap: str


class ForecastScore(NamedTuple):
    """A rule's closed forecasts. `weight` sums their precursors' probabilities, `right` what came true."""

    hits: int = 0
    misses: int = 0
    weight: float = 0.0
    right: float = 0.0
    late: int = 0

    @classmethod
    def of(cls, closed: ForecastClosed) -> "ForecastScore":
        hit, miss, late = (int(closed.outcome == each) for each in ("hit", "miss", "late"))
        weight = closed.precursor_probability
        return cls(hit, miss, weight, 0.0 if late else weight * closed.target_probability, late)

    @property
    def closed(self) -> int:
        return self.hits + self.misses + self.late

    @property
    def precision(self) -> float | None:
        return self.right / self.weight if self.closed else None

    @property
    def shown_precision(self) -> float | None:
        """None while so few forecasts have closed that a share would mislead people."""
        return self.precision if self.closed >= _FEWEST_CLOSED else None

    def plus(self, other: "ForecastScore", sign: int = 1) -> "ForecastScore":
        return ForecastScore._make(a + sign * b for a, b in zip(self, other, strict=True))


class SourceView(msgspec.Struct, gc=False):
    """A source at a glance. The engine never changes one that it has handed out, so any thread can read it.

    `incidents` holds the newest record of each firing incident, and `patterns` that of each plan pattern.
    """

    source: str
    buffered: int
    newest: int | None
    window_end: int | None
    episodes: int = 0
    over_budget: bool = False
    #: The finding of each firing incident, by the incident's id. While the source has an alert, the tallies
    #: reach its newest event. Otherwise they reach the end of its last window.
    findings: dict[str, Finding] = {}
    #: Its routines from the busiest down, whether it is still warming up, and its nearest misses.
    routines: tuple[RoutineView, ...] = ()
    warming: bool = False
    misses: tuple[Miss, ...] = ()
    incidents: tuple[AlertRecord, ...] = ()
    patterns: tuple[PlanPattern, ...] = ()
    #: The open forecasts, and the running score of each rule.
    forecasts: tuple[ForecastRaised, ...] = ()
    forecast_scores: dict[RuleLabel, ForecastScore] = {}
    fleet: str = DEFAULT_FLEET
    timelines: int = 1
    #: Lists its signals as they are when it is called. A copy in each view would double their memory.
    signals: Callable[[], Iterable[SignalView]] = tuple
    #: The episodes that `episodes` counts, in no order.
    frequent: tuple[tuple[str, ...], ...] = ()


@dataclass(slots=True)
class StepResult:
    """`records` are in order for each source, and so are `summaries`, which are for the next stage.

    `views` has the sources that changed, None for an evicted one. `behind` says that windows are still due,
    so the next step should not wait for input.
    """

    records: list[Record] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    #: Every near miss of these windows. A view keeps only the nearest few.
    misses: list[Miss] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    counts: EventCounts = field(default_factory=EventCounts)
    views: dict[str, SourceView | None] = field(default_factory=dict)
    #: The sources whose events were held, and so have no new view, each with the time of its newest event.
    held: dict[str, int] = field(default_factory=dict)
    behind: bool = False
    #: How many sources were dropped to make room for others, and how many further timelines each one started.
    evicted: int = 0
    timelines: Counter[str] = field(default_factory=Counter)

    def add_timelines(self, source: str, count: int) -> None:
        if count:
            self.timelines[source] += count

    def extend(self, later: "StepResult") -> None:
        """Take in a later step, but for its rejections, whose positions are in another batch."""
        self.records += later.records
        self.summaries += later.summaries
        self.misses += later.misses
        self.counts.add(later.counts)
        self.views |= later.views
        self.held |= later.held
        self.behind = later.behind
        self.evicted += later.evicted
        self.timelines.update(later.timelines)
