"""The public calls: choose the attributes, find their patterns, and characterise each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pfse.frames import Frame, is_frame, read_frame
from pfse.plans.columns import PlanError
from pfse.plans.dimension import Dimension
from pfse.plans.findings import Addition, Findings, PlanFinding
from pfse.plans.operators import BUILT_IN, Comparison, Operator
from pfse.plans.patterns import Pattern, parse, spell
from pfse.plans.planbase import Planbase
from pfse.plans.rules import Characteriser
from pfse.plans.shapes import Shapes
from pfse.plans.star import Star
from pfse.plans.thresholds import Thresholds

PlanSet = Planbase | Iterable[Sequence[Any]] | Mapping[Any, Sequence[Any]] | Frame
Parts = tuple[str, ...]


def mine(
    plans: PlanSet,
    dimension: Dimension | Frame | None = None,
    *,
    attributes: str | Iterable[str] = (),
    patterns: str | Iterable[str] = (),
    max_values: int = 8,
    min_support: float = 0.08,
    min_gain: float = 0.02,
    min_confidence: float = 0.5,
    min_margin: float = 0.1,
    min_plans: int = 1,
    operators: Iterable[Operator] = (),
    depth: int = 1,
) -> Findings:
    """The patterns of `plans` and their rules. Raises PlanError, a ValueError, for bad input.

    plans: lists of items, a `Planbase`, or a data frame with the columns `plan` and `step`, and either `item`
        or `from` and `to`. `dimension` may be a data frame too.
    attributes: what to generalise by, such as `size` or `size&region`. By default those with 2 to
        `max_values` distinct values, or failing that the one with the fewest.
    patterns: count and characterise these, however rare, instead of searching.
    min_support: the share of plans in which a shape, and the segment of a rule, must occur.
    min_gain: the share of a pattern's plans that each optional step and each `+` must add.
    min_confidence: the share of a segment's moves in which a rule must hold.
    min_margin: by how much that must beat the rule's confidence in all other moves. 0 does not compare.
    min_plans: the fewest plans behind any shape, optional step, `+` or rule, whatever their share.
    operators: your own, tried beside the built-in ones.
    depth: with 2 or more, each pattern's plans are mined again on the other attributes.
    """
    thresholds = Thresholds(min_support, min_gain, min_confidence, min_margin, min_plans)
    if depth < 1:
        raise PlanError(f"depth is at least 1, not {depth}")
    planbase, library = _planbase(plans)
    table = _dimension(dimension)
    star = Star.join(planbase, table)
    operators = tuple(operators)
    for operator in operators:
        star.parts(operator.attribute)
    asked = list(dict.fromkeys(star.parts(name) for name in _several(attributes)))
    chosen = asked or _promising(star, max_values) or _fewest(star)
    given = [parse(text) for text in _several(patterns)]
    if given and not asked:
        chosen = list(dict.fromkeys(_attribute_of(pattern, star) for pattern in given))
    for pattern in given:
        if not any(_fits(pattern, star, parts) for parts in chosen):
            names = " or ".join("&".join(parts) for parts in chosen)
            raise PlanError(f"the pattern {spell(pattern)} has values that {names} does not have")
    search = _PlanSearch(asked, max_values, thresholds, (*BUILT_IN, *operators))
    found = tuple(search.find(star, chosen, given, frozenset(), depth))
    mined = tuple(map("&".join, chosen))
    return Findings(found, len(star), mined, star.distinct, _unknown(star, table), library)


def generalise(
    plans: PlanSet, dimension: Dimension | Frame | None, attribute: str, *, merge: bool = False
) -> list[str]:
    """Each plan's sequence of an attribute, such as `S-L-L-S`, or with `merge` `S-L+-S`."""
    star = Star.join(_planbase(plans)[0], _dimension(dimension))
    return list(Shapes(star, star.parts(attribute)).sequences(merge))


@dataclass(frozen=True, slots=True)
class _PlanSearch:
    """What stays the same at every depth."""

    asked: list[Parts]
    max_values: int
    thresholds: Thresholds
    operators: tuple[Comparison, ...]

    def find(
        self, star: Star, chosen: list[Parts], given: list[Pattern], used: frozenset[str], depth: int
    ) -> Iterator[PlanFinding]:
        """The findings of `star`, a partition that was selected by the attributes `used`."""
        characteriser = None
        for parts in chosen:
            shapes = Shapes(star, parts)
            if given:
                matches = [shapes.match(pattern) for pattern in given if _fits(pattern, star, parts)]
            else:
                matches = shapes.patterns(self.thresholds)
            for match in matches:
                if characteriser is None or characteriser.star is not shapes.star:
                    characteriser = Characteriser(shapes.star, self.operators, self.thresholds, used)
                within: tuple[PlanFinding, ...] = ()
                if depth > 1 and len(match.plans):
                    within = tuple(self._again(star.select(match.plans), used.union(parts), depth - 1))
                steps = enumerate(zip(match.pattern, match.using, strict=True))
                yield PlanFinding(
                    attribute="&".join(parts),
                    pattern=spell(match.pattern),
                    plans=len(match.plans),
                    support=len(match.plans) / len(star),
                    adds=tuple(Addition(i, str(step), plans) for i, (step, plans) in steps if step.optional),
                    examples=star.examples(match.plans),
                    rules=tuple(characteriser.rules(shapes, match)),
                    within=within,
                )

    def _again(self, partition: Star, used: frozenset[str], depth: int) -> Iterator[PlanFinding]:
        candidates = dict.fromkeys([*self.asked, *_promising(partition, self.max_values)])
        # Region would only restate the pattern of a partition that was selected by state.
        fresh = [
            parts
            for parts in candidates
            if not all(any(partition.is_finer(earlier, part) for earlier in used) for part in parts)
        ]
        return self.find(partition, fresh, [], used, depth)


def _planbase(plans: Any) -> tuple[Planbase, str | None]:
    """The plans, and the library of the data frame that they came in."""
    if not is_frame(plans):
        return plans if isinstance(plans, Planbase) else Planbase(plans), None
    frame = read_frame(plans)
    read = Planbase.from_legs if {"from", "to"} <= set(frame.columns) else Planbase.from_steps
    return read(frame), frame.implementation.value


def _dimension(table: Any) -> Dimension | None:
    return table if table is None or isinstance(table, Dimension) else Dimension(table)


def _several(texts: str | Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts


def _promising(star: Star, max_values: int) -> list[Parts]:
    """Step 2 of Algorithm 3.1: the attributes with few values, the fewest first."""
    # An attribute with a value for each item only renames them. Without a dimension, items stand as they are.
    plain = star.own | {star.key} if len(star.columns) == len(star.own) + 1 else star.own
    names = [
        name
        for name, count in star.distinct.items()
        if 2 <= count <= max_values and (name in plain or count < star.distinct[star.key])
    ]
    return [(name,) for name in sorted(names, key=star.distinct.__getitem__)]


def _fewest(star: Star) -> list[Parts]:
    varied = [name for name, count in star.distinct.items() if count >= 2]
    return [(min(varied, key=lambda name: (star.distinct[name], name == star.key), default=star.key),)]


def _fits(pattern: Pattern, star: Star, parts: Parts) -> bool:
    values = [set(star.columns[part].values) for part in parts]
    return all(
        len(step.symbol) == len(parts) and all(map(set.__contains__, values, step.symbol)) for step in pattern
    )


def _attribute_of(pattern: Pattern, star: Star) -> Parts:
    fitting = [name for name in star.distinct if _fits(pattern, star, (name,))]
    if len(fitting) != 1:
        which = f"{' and '.join(fitting)} each have" if fitting else "no single attribute has"
        raise PlanError(f"{which} the values in the pattern {spell(pattern)}; name its attribute")
    return (fitting[0],)


def _unknown(star: Star, dimension: Dimension | None) -> dict[str, int]:
    items = star.planbase.items
    missing = [] if dimension is None else [c for c, item in enumerate(items.values) if item not in dimension]
    if not missing:
        return {}
    counts = np.bincount(items.codes, minlength=len(items.values)).tolist()
    ranked = sorted((-counts[code], items.values[code]) for code in missing if counts[code])
    return {item: -count for count, item in ranked}
