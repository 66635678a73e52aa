"""What alerting works out from the settings once. A detector's own thresholds are its parameters."""

from dataclasses import dataclass, replace
from typing import Self

from pfse import Query
from stream_app.settings import Settings

#: A chain has at most this many steps when `max_length` sets no limit.
_MOST_STEPS = 12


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

    @classmethod
    def of(cls, settings: Settings) -> Self:
        window = settings.window
        review_every = max(window // 4 // settings.every, 1) * settings.every
        return cls(
            query=replace(settings.query(settings.window_budget), min_count=settings.alert_count),
            window=window,
            warm_up=window if settings.warm_up is None else settings.warm_up,
            remember_for=settings.remember_for or 5 * settings.forget_after,
            review_every=review_every,
            count_every=max(review_every // 3, 1),
            horizon=min(24 * window, 2**62),
            most_steps=settings.max_length or _MOST_STEPS,
        )
