"""What a search is asked for."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

Method = Literal["optimized", "paper-exact", "paper-approximate", "paper-optimized"]
Frequency = Literal["non-overlapped", "distinct"]

#: A probability this close below the threshold still passes.
TOLERANCE = 1e-12

#: The default budget for the search of a whole sequence. A unit of work is about a nanosecond.
WORK_BUDGET = 20_000_000_000

STATE_BUDGET = 2048
MOST_STATES = 1_000_000


@dataclass(frozen=True, slots=True)
class Query:
    """Thresholds, method and budgets. `max_span` is in the unit of the events' times."""

    min_count: int = 10
    min_probability: float = 0.9
    max_span: int | float | None = None
    max_length: int | None = 5
    method: Method = "optimized"
    frequency: Frequency = "non-overlapped"
    work_budget: int | None = None
    state_budget: int = STATE_BUDGET
    normal_above: int = 50
    gamma_normal: float = 0.5
    gamma_binomial: float = 0.7

    def __post_init__(self) -> None:
        for name in ("min_count", "max_length", "work_budget", "state_budget"):
            value = getattr(self, name)
            if value is not None or name in ("min_count", "state_budget"):
                self._need(name, _is(value, Integral) and value >= 1, "a whole number of at least 1")
        self._need("state_budget", self.state_budget <= MOST_STATES, f"at most {MOST_STATES:,}")
        probability = self.min_probability
        self._need(
            "min_probability", _is(probability, Real) and 0 < probability <= 1, "above 0 and at most 1"
        )
        for name in ("max_span", "normal_above", "gamma_normal", "gamma_binomial"):
            value = getattr(self, name)
            if value is not None or name != "max_span":
                self._need(name, _is(value, Real) and value >= 0, "a number of at least 0")
        for name, choices in (("method", get_args(Method)), ("frequency", get_args(Frequency))):
            self._need(name, getattr(self, name) in choices, f"one of {', '.join(choices)}")
        if self.frequency == "distinct" and self.method == "optimized":
            raise ValueError(
                "the optimized method counts only non-overlapped occurrences: for the distinct frequency "
                "choose the method paper-exact, paper-approximate or paper-optimized"
            )

    @property
    def threshold(self) -> float:
        """The least probability that passes."""
        return self.min_probability - TOLERANCE

    def _need(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {rule}, not {getattr(self, name)!r}")


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
