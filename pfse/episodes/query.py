"""What a search is asked for."""

from dataclasses import dataclass
from typing import Literal

Method = Literal["optimized", "paper-exact", "paper-approximate", "paper-optimized"]
Frequency = Literal["non-overlapped", "distinct"]

#: A probability this close below the threshold still passes.
TOLERANCE = 1e-12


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
    state_budget: int = 2048
    normal_above: int = 50
    gamma_normal: float = 0.5
    gamma_binomial: float = 0.7
