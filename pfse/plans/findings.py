"""What plan mining returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pfse.plans.planbase import Example
from pfse.tables import Tabular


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


class PatternRow(NamedTuple):
    """A row of `Findings.to_frame`. `within` names the patterns whose plans were mined again to find it."""

    attribute: str
    pattern: str
    plans: int
    support: float
    within: str


class SegmentRow(NamedTuple):
    """A row of `Findings.rules.to_frame`: one rule of a pattern's segment."""

    attribute: str
    pattern: str
    segment: str
    rule: str
    plans: int
    support: float
    confidence: float
    lift: float
    within: str


def _nested(found: Iterable[PlanFinding], within: tuple[str, ...] = ()) -> Iterator[tuple[PlanFinding, str]]:
    """Each finding and then those within it, with the patterns above it in words."""
    for each in found:
        yield each, ", ".join(within)
        yield from _nested(each.within, (*within, f"{each.attribute}: {each.pattern}"))


@dataclass(frozen=True, slots=True)
class PlanRules(Tabular):
    """The rules of all patterns, as a table."""

    found: tuple[PlanFinding, ...]
    library: str | None

    def _columns(self) -> dict[str, Any]:
        return SegmentRow.__annotations__

    def _items(self) -> list[SegmentRow]:
        return [
            SegmentRow(
                f.attribute, f.pattern, r.segment, r.text, r.plans, r.support, r.confidence, r.lift, within
            )
            for f, within in _nested(self.found)
            for r in f.rules
        ]

    def _caption(self) -> str:
        return "Rules of the patterns' segments"


@dataclass(frozen=True, slots=True)
class Findings(Tabular):
    """The findings among `plans` plans: by attribute in the order of `attributes`, the commonest first.

    `distinct` has the number of values of every attribute, mined or not. `unknown` has the number of steps
    of each item that the dimension table lacks, the commonest first.
    """

    found: tuple[PlanFinding, ...]
    plans: int
    attributes: tuple[str, ...]
    distinct: dict[str, int]
    unknown: dict[str, int]
    library: str | None = field(default=None, compare=False, repr=False)

    def __iter__(self) -> Iterator[PlanFinding]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)

    def __getitem__(self, position: int) -> PlanFinding:
        return self.found[position]

    @property
    def rules(self) -> PlanRules:
        return PlanRules(self.found, self.library)

    def _columns(self) -> dict[str, Any]:
        return PatternRow.__annotations__

    def _items(self) -> list[PatternRow]:
        return [PatternRow(f.attribute, f.pattern, f.plans, f.support, within) for f, within in _nested(self)]

    def _caption(self) -> str:
        return f"Patterns of {self.plans:,} plans"
