"""What a detector has found, and what it nearly found. Everything after the detectors reads only these."""

from collections.abc import Iterable

import msgspec

from pfse.stats import p_value_of
from pfse.steps import Pair, Steps
from stream_app.model.records import OccurrenceEvent
from stream_app.model.tallies import Tally
from stream_app.settings.values import SECOND

#: The reasons of the findings that are no chain.
RARE, FLOOD, NO_EVENTS, STOPPED_ROUTINE = "rare", "flood", "no_events", "stopped_routine"
EXCURSION = "excursion"
SILENCES = (NO_EVENTS, STOPPED_ROUTINE)

#: These faults last for some time. The others occur some number of times.
LASTING = (*SILENCES, EXCURSION)

#: A type, or a *move*: two types of which the second is the next step of the same plan.
Item = str | Pair

#: The key of a finding that is about all that a source sends. No type has this name.
WHOLE_SOURCE = ""


def types_in(items: Iterable[Item]) -> tuple[str, ...]:
    """The types of some items, in order and each once."""
    return tuple(
        dict.fromkeys(name for item in items for name in ((item,) if isinstance(item, str) else item))
    )


def gap_seconds(steps: Steps, gaps: list[int]) -> list[float]:
    """The gaps between steps as seconds between each two neighbouring types. Within a step they are 0."""
    if len(gaps) != len(steps) - 1:
        return []
    padded = ([gap / SECOND, *[0.0] * (len(step) - 1)] for gap, step in zip([0, *gaps], steps, strict=True))
    return [seconds for step in padded for seconds in step][1:]


class Figures(msgspec.Struct, frozen=True, gc=False):
    """The exact numbers of a finding from the time `start` on, which its alert gives.

    `chance` is the part of `count` that chance accounts for. `usual` is the count that the source's past
    would give, and `usual_gaps` are the gaps of a routine when it is healthy.
    """

    start: int
    probability: float
    count: float
    chance: float
    usual: float | None = None
    max_span: int | None = None
    probability_error: float = 0.0
    count_error: float = 0.0
    usual_gaps: list[float] | None = None


class Finding(msgspec.Struct, array_like=True):
    """Something that a source does and that a person should know of. Times are event times in nanoseconds."""

    #: The `name` of the detector that found it.
    detector: str
    #: The `reason` of its alerts and of its problem.
    reason: str
    #: A detector's findings on one source are the same fault if they have the same key.
    key: str
    #: The types that it is named after. It may have none.
    steps: Steps
    #: Its expected count in the window, and the count that the source's past or chance would give.
    count: float
    usual: float
    #: The evidence for it, which is minus the logarithm of its p-value. None if no test was made.
    score: float | None
    #: The times of its first and last occurrence.
    first: int
    last: int
    #: A few recent occurrences, and the median seconds between each two neighbouring types.
    examples: list[list[OccurrenceEvent]] = []
    gaps: list[float] = []
    #: A longer chain that it may turn out to be, and the routine that it is a broken form of.
    fuller: Steps | None = None
    routine: Steps | None = None
    #: Findings on the same stretch of a source are one incident, which is named after the one with the lowest
    #: rank. Two findings of rank 0 stay apart, since their detectors have already told them apart.
    rank: int = 0
    #: The source has too little past to be sure. It raises no alert, and the fleet stage judges it instead.
    pending: bool = False
    #: For rare types, each type or move with its probability.
    items: list[tuple[Item, float]] = []
    #: Without these, its alert gives `count` and `usual` for the window, with a probability of 1.
    figures: Figures | None = None
    #: What its source has counted of it. The engine fills this in on the copies that it hands out.
    tally: Tally | None = None

    @property
    def whole(self) -> Steps:
        """The fullest form of it that is known."""
        return self.fuller or self.steps

    @property
    def is_of_whole_source(self) -> bool:
        return self.reason in (FLOOD, NO_EVENTS) and self.key == WHOLE_SOURCE

    @property
    def p_value(self) -> float | None:
        return None if self.score is None else p_value_of(self.score)

    def chain_to_count(self) -> Steps | None:
        """The chain whose occurrences are its size. None if that cannot be told from the source's events."""
        return self.steps if self.steps and self.reason not in LASTING else None

    def tally_at(self, time: int) -> Tally:
        """Its tally. If it has none, one is made of what its detector said at that time."""
        counts = self.count, self.first, self.last, self.count, self.count, time
        return self.tally or Tally(self.steps, None, self.first, time, *counts, is_whole=False)

    def pairs(self) -> set[Pair]:
        """The ordered pairs of types that it accounts for, so that they need no alert of their own."""
        return set(self.whole.pair_set())

    def covers(self, steps: Steps) -> bool:
        """Whether a chain is part of it."""
        return steps.pair_set() <= self.pairs()

    def snapshot(self) -> "Finding":
        """A copy for others to keep, without `figures`, `tally` and the fields that a subclass adds."""
        return Finding(*msgspec.structs.astuple(self)[: Finding.__struct_fields__.index("figures")])

    def rescale(self, factor: float) -> None:
        """The window has become `factor` times as long. A subclass that keeps counts adjusts them here."""


class Miss(msgspec.Struct, frozen=True, gc=False):
    """Something that came near to being a finding. `tested` is the part of `steps` that the figures are of.

    It passed the tests in `passed`, and then `failed` one. `str(wording)` says so, with the figures.
    `p_value` only orders misses, so it may be a bound of over 1.
    """

    steps: Steps
    tested: Steps
    passed: tuple[str, ...]
    failed: str
    p_value: float
    wording: object

    @property
    def why(self) -> str:
        return str(self.wording)

    @property
    def nearness(self) -> tuple[int, float]:
        """Higher for one that passed more tests, and then for one with more evidence."""
        return len(self.passed), -self.p_value
