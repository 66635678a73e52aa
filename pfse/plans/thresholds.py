"""How much evidence a pattern or a rule needs."""

import math
from dataclasses import dataclass

from pfse.plans.columns import PlanError

#: So that a share which equals its threshold passes, however the two were rounded.
TOLERANCE = 1e-12


@dataclass(frozen=True, slots=True)
class Thresholds:
    """The arguments of `mine` that have these names."""

    min_support: float
    min_gain: float
    min_confidence: float
    min_margin: float
    min_plans: int

    def __post_init__(self) -> None:
        for name in ("min_support", "min_gain", "min_confidence", "min_margin"):
            if not 0 <= getattr(self, name) <= 1:
                raise PlanError(f"{name} is a share from 0 to 1, not {getattr(self, name)}")

    def support(self, plans: int) -> int:
        """How many of all `plans` a shape or a segment must occur in."""
        return self._count(self.min_support, plans)

    def gain(self, plans: int) -> int:
        """How many of a pattern's `plans` an optional step or a `+` must add."""
        return self._count(self.min_gain, plans)

    def _count(self, share: float, plans: int) -> int:
        return max(1, self.min_plans, math.ceil((share - TOLERANCE) * plans))
