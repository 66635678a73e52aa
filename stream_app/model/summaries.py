"""What the source stage tells the fleet stage about each source. Times are event times in nanoseconds.

Each summary stands on its own: it says how things are, not what has changed. So the fleet stage can judge an
incident anew each time it hears of it, and needs no memory of those that it has passed over.
"""

from dataclasses import dataclass
from typing import Self

import msgspec

from stream_app.model.acceptances import TypeChain
from stream_app.model.records import OccurrenceEvent
from stream_app.settings import Settings


class ChainFigures(msgspec.Struct, array_like=True, gc=False):
    """A chain as one source sees it, from its `first` occurrence to its `last`.

    `count` is its expected count in the window, and `usual` what history or chance would give.
    """

    episode: TypeChain
    together: tuple[TypeChain, ...]
    count: float
    usual: float
    first: int
    last: int
    occurrences: list[list[OccurrenceEvent]]
    typical_gaps: list[float]
    p_value: float | None = None


class _OfSource(msgspec.Struct, array_like=True, gc=False):
    """`time` is the end of the window in which it was written."""

    fleet: str
    source: str
    time: int


class IncidentSummary(_OfSource, tag="incident"):
    """An incident that is firing or, with a `cause`, has resolved.

    `whole` is the fullest chain that it may turn out to be, and `text` is its newest alert's summary.
    """

    incident: str
    started: int
    reason: str
    recurred: bool
    finding: ChainFigures
    whole: TypeChain
    text: str
    cause: str | None = None


class RoutineSummary(_OfSource, tag="routines"):
    """All of a source's routines: those it has had `from_warm_up`, and those it has learned `later`.

    `background` is its commonest type outside them, if it is busy enough to have one.
    """

    from_warm_up: list[ChainFigures]
    later: list[TypeChain]
    background: str | None


class Sighting(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The likeliest occurrence of a link in a period: `first` at `time`, and `second` after `gap`.

    Types that share a timestamp are in the order of their names. `count` adds up all the occurrences.
    `habitual` says that a source in its warm-up has the link so often that it is about to learn it.
    """

    first: str
    second: str
    time: int
    gap: int
    first_probability: float
    second_probability: float
    count: float
    habitual: bool


class LinkSummary(_OfSource, tag="links"):
    """The links of the period that begins at `start`, on a source whose first event was at `born`.

    `repeats` has, for each type, the expected number of ordered pairs of its own events in the period. The
    fleet stage works out from that how many sightings chance would give.
    """

    start: int
    born: int
    sightings: list[Sighting]
    repeats: dict[str, float]


Summary = IncidentSummary | RoutineSummary | LinkSummary


@dataclass(frozen=True, slots=True)
class Cadence:
    """Summaries are written once a `period`. Events at most `reach` apart are a link."""

    period: int
    reach: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """By default 5 minutes and 10 seconds. A period is long enough for chance to be rare in it."""
        window, every, span = settings.window, settings.every, settings.max_span
        wanted = min(max(window // 12, 10 * (span or 0)), window // 4)
        period = max(wanted // every, 1) * every
        return cls(period, period // 30 if span is None else min(span, period // 10))
