"""What plan mining returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pfse.plans.planbase import Example


@dataclass(frozen=True, slots=True)
class Rule:
    """What tends to be true of a move, from a step x to the next step y, in one segment of a pattern.

    It held in `held` of the segment's `moves`, and in `all_held` of `all_moves` anywhere. Moves with an empty
    value are in none of these. `plans` have a move where it held, and `support` is their share of all plans.
    The operator `is` says that x or y has one `value`.
    """

    segment: str
    attribute: str
    operator: str
    value: str | None
    text: str
    held: int
    moves: int
    all_held: int
    all_moves: int
    plans: int
    support: float
    examples: tuple[Example, ...]

    @property
    def confidence(self) -> float:
        return self.held / self.moves

    @property
    def lift(self) -> float:
        """The confidence, as a multiple of that over all moves."""
        return self.confidence * self.all_moves / self.all_held

    def __str__(self) -> str:
        return f"{self.segment}: {self.text} [{self.confidence:.1%}]"


class Addition(NamedTuple):
    """The optional step at `position`, counted from 0, and how many plans are lost by deleting it."""

    position: int
    step: str
    plans: int


@dataclass(frozen=True, slots=True)
class PlanFinding:
    """A pattern of an attribute, and the rules of its segments.

    `within` holds what was found by mining this pattern's plans again. Shares there are of these plans.
    """

    attribute: str
    pattern: str
    plans: int
    support: float
    adds: tuple[Addition, ...]
    examples: tuple[Example, ...]
    rules: tuple[Rule, ...]
    within: tuple["PlanFinding", ...]

    def __str__(self) -> str:
        return f"{self.attribute}: {self.pattern} [{self.support:.1%}]"


@dataclass(frozen=True, slots=True)
class Findings:
    """The findings among `plans` plans: by attribute in the order of `attributes`, the commonest first.

    `distinct` has the number of values of every attribute, mined or not. `unknown` has the number of steps
    of each item that the dimension table lacks, the commonest first.
    """

    found: tuple[PlanFinding, ...]
    plans: int
    attributes: tuple[str, ...]
    distinct: dict[str, int]
    unknown: dict[str, int]

    def __iter__(self) -> Iterator[PlanFinding]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)

    def __getitem__(self, position: int) -> PlanFinding:
        return self.found[position]
