"""What the source stage tells the fleet stage about each source. Times are event times in nanoseconds.

Each summary stands on its own: it says how things are, not what has changed. So the fleet stage can judge an
incident anew each time it hears of it, and needs no memory of those that it has passed over.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec

from pfse.steps import Steps
from stream_app.model.findings import Finding, Item
from stream_app.model.tallies import Tally
from stream_app.settings import Settings


class _OfSource(msgspec.Struct, array_like=True, gc=False):
    """`time` is the end of the window in which it was written."""

    fleet: str
    source: str
    time: int


class IncidentSummary(_OfSource, tag="incident"):
    """An incident that is firing or, with a `cause`, has resolved.

    `fired` is when it last fired or recurred, and `text` is the summary of its newest alert. If its finding
    is pending it has had no alert, and `text` is what that would say.
    """

    incident: str
    fired: int
    finding: Finding
    text: str
    cause: str | None = None


class TallySummary(_OfSource, tag="tallies"):
    """The figures of chains that the source does not report now, in case a problem is named after one."""

    tallies: list[Tally]


class RoutineSummary(_OfSource, tag="routines"):
    """All of a source's routines: those it has had `from_warm_up`, and those it has learned `later`.

    `background` is its commonest type outside them, if it is busy enough to have one.
    """

    from_warm_up: list[Finding]
    later: list[Steps]
    background: str | None


class Sighting(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The likeliest occurrence of a pair in a period: `first` at `time`, and `second` after `gap`.

    Types that share a timestamp are in the order of their names. `count` adds up all the occurrences.
    `being_learned` says that a source in its warm-up has the pair so often that it is about to learn it.
    """

    first: str
    second: str
    time: int
    gap: int
    first_probability: float
    second_probability: float
    count: float
    being_learned: bool


class PairSummary(_OfSource, tag="pairs"):
    """The pairs seen in the period that begins at `start`, on a source that joined the fleet at `born`.

    `repeats` has, for each type, the expected number of ordered pairs of its own events in the period. The
    fleet stage works out from that how many sightings chance would give.
    """

    start: int
    born: int
    sightings: list[Sighting]
    repeats: dict[str, float]


class TypeSummary(_OfSource, tag="types"):
    """How many more periods have had each of some types and moves, since the source last told of them.

    A source that has `moved` to the fleet tells of its whole past.
    """

    periods: list[tuple[Item, float]]
    moved: bool = False


class Run(NamedTuple):
    """A routine has run with no long pause from `since` to `last`. With no steps, it is the whole source.

    `short` is the longest of its ordinary pauses.
    """

    steps: Steps
    since: int
    last: int
    short: int


class PulseSummary(_OfSource, tag="pulse"):
    """What runs steadily on a source. It tells the fleet stage that the source goes on."""

    running: list[Run]


class TimeSummary(_OfSource, tag="time"):
    """A source's watermark. It tells a fleet the time when its sources have nothing else to report."""


class GoneSummary(_OfSource, tag="gone"):
    """A source has been forgotten."""


Summary = (
    IncidentSummary
    | TallySummary
    | RoutineSummary
    | PairSummary
    | TypeSummary
    | PulseSummary
    | TimeSummary
    | GoneSummary
)

#: The fleet's time is the median of this many sources' times.
VOTERS = 5


@dataclass(frozen=True, slots=True)
class Cadence:
    """Summaries are written once a `period`. Two events at most `max_gap` apart are a sighting."""

    period: int
    max_gap: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """By default 5 minutes and 10 seconds. A period is long enough for chance to be rare in it."""
        window, every, span = settings.window, settings.every, settings.max_span
        wanted = min(max(window // 12, 10 * (span or 0)), window // 4)
        period = max(wanted // every, 1) * every
        return cls(period, period // 30 if span is None else min(span, period // 10))

    def slot(self, window: int) -> int:
        """The length of the slots in which a fleet tallies its sightings."""
        return max(window // 2 // self.period, 1) * self.period
