"""What alerting works out from the settings once. A detector's own thresholds are its parameters."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self, cast

from pfse import Query
from pfse.chains import Chain
from stream_app.settings import Settings
from stream_app.settings.values import HOUR

#: A chain has at most this many steps when `max_length` sets no limit.
_MOST_STEPS = 12

#: Long enough to see two nights, and a working day even if it begins with a weekend.
_FIRST_DAYS = 60 * HOUR


@dataclass(frozen=True, slots=True)
class AlertConfig:
    """Lengths of time are in nanoseconds."""

    #: Asks for the probability of at least `alert_count` occurrences.
    query: Query
    window: int
    warm_up: int
    remember_for: int
    #: How often a source is reviewed, and how often the count of a firing incident is brought up to date.
    review_every: int
    count_every: int
    #: How far back the log of a source's recent events goes.
    horizon: int
    most_steps: int
    #: Events are counted in slots of these lengths, to find short floods and long ones.
    slots: tuple[int, int]
    #: A source is *young* up to this age, since it has yet to show all that is normal for it.
    youth: int

    @property
    def types_for(self) -> int:
        """How long a type is remembered. It takes a long memory to know that one is rare."""
        return 10 * self.remember_for

    @classmethod
    def of(cls, settings: Settings) -> Self:
        window = settings.window
        review_every = max(window // 4 // settings.every, 1) * settings.every
        horizon, slot = min(24 * window, 2**62), max(window // 2 // settings.every, 1) * settings.every
        query = replace(settings.query(settings.window_budget), min_count=settings.alert_count)
        # Alerts list occurrences that do not overlap, and their totals add up only for that count.
        return cls(
            query=replace(query, frequency="non-overlapped") if query.method == "optimized" else query,
            window=window,
            warm_up=window if settings.warm_up is None else settings.warm_up,
            remember_for=settings.remember_for or 5 * settings.forget_after,
            review_every=review_every,
            count_every=max(review_every // 3, 1),
            horizon=horizon,
            most_steps=settings.max_length or _MOST_STEPS,
            slots=(slot, min(12 * slot, 2**62)),
            youth=max(horizon, _FIRST_DAYS),
        )

    def span(self, chain: Chain) -> int | None:
        """The `max_span` that a chain is counted with: the setting, or more if the chain takes far longer."""
        setting, needed = cast(int | None, self.query.max_span), sum(chain.max_gaps)
        if setting is None or needed <= 1.5 * setting:
            return setting
        # People read this number, so it is rounded up to two digits.
        unit: int = 10 ** max(len(str(needed)) - 2, 0)
        return -(-needed // unit) * unit

    def query_for(self, span: int | None, multiple: int = 1) -> Query:
        """Asks for the probability of at least `multiple` times `alert_count` occurrences within `span`."""
        return _query(self.query, multiple, span)

    def fade(self, time: float) -> float:
        """What is left of a record, such as a highest count, after that time. It halves in `remember_for`."""
        return float(0.5 ** (time / self.remember_for))


@lru_cache(maxsize=256)
def _query(query: Query, multiple: int, span: int | None) -> Query:
    return replace(query, min_count=multiple * query.min_count, max_span=span, max_length=None)
