"""A precursor, the rule that ties it to a target, and that rule's score."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pfse.steps import Steps
from pfse.tables import steps_text
from pfse.ticks import Length


class Precursor(NamedTuple):
    """Steps in order, each at most `max_gap` after the one before."""

    steps: Steps
    max_gap: Length = 0

    @property
    def episode(self) -> tuple[str, ...]:
        """All its types, in order."""
        return self.steps.episode

    def parts(self) -> Iterator["Precursor"]:
        """What is left when some of its types are taken away. One part may come more than once."""
        if len(self.episode) == 1:
            return
        for at, step in enumerate(self.steps):
            for name in step:
                rest = tuple(other for other in step if other != name)
                steps = Steps(filter(None, (*self.steps[:at], rest, *self.steps[at + 1 :])))
                part = Precursor(steps, self.max_gap if len(steps) > 1 else 0)
                yield part
                yield from part.parts()


@dataclass(frozen=True, slots=True)
class ForecastRule:
    """After `precursor`, an event of one of `target_types` is expected `within` so long, on the same source.

    `target` is what people call them: the one type, or the wildcard that stands for all.
    """

    precursor: Precursor
    target: str
    target_types: tuple[str, ...]
    within: Length


@dataclass(frozen=True, slots=True)
class ScoredRule(ForecastRule):
    """A rule with its figures on the later part of a history. The intervals are 95% Wilson intervals.

    `hits` and `misses` count forecasts. The shares weigh each forecast and target by its probability.
    """

    precision: float
    precision_interval: tuple[float, float]
    recall: float
    recall_interval: tuple[float, float]
    lift: float
    lift_interval: tuple[float, float]
    lead_time: Length
    lead_time_quartiles: tuple[Length, Length]
    hits: int
    misses: int
    #: The same counts over the whole history, of which the earlier part flatters the rule.
    all_hits: int
    all_misses: int
    #: At most this probable is so good a score by luck, for a rule that predicts nothing.
    p_value: float
    #: The forecasts of the later part whose target came before `min_lead`. They count against the precision.
    late: int = 0


class RuleRow(NamedTuple):
    """A row of `Precursors.to_frame`. `_low` and `_high` are the ends of an interval, or the quartiles."""

    episode: str
    target: str
    within: Any
    max_gap: Any
    precision: float
    recall: float
    lift: float
    lead_time: Any
    hits: int
    misses: int
    late: int
    p_value: float
    precision_low: float
    precision_high: float
    recall_low: float
    recall_high: float
    lift_low: float
    lift_high: float
    lead_time_low: Any
    lead_time_high: Any

    @classmethod
    def of(cls, rule: ScoredRule) -> "RuleRow":
        return cls(
            *(steps_text(rule.precursor.steps), str(rule.target), rule.within, rule.precursor.max_gap),
            *(rule.precision, rule.recall, rule.lift, rule.lead_time),
            *(rule.hits, rule.misses, rule.late, rule.p_value),
            *(*rule.precision_interval, *rule.recall_interval, *rule.lift_interval),
            *rule.lead_time_quartiles,
        )
