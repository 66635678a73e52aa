"""Algorithm 3.2: split a pattern into segments, select their moves, and find what holds in them.

The segment `S-L` is transitional: it has the moves from an S to an L in the pattern's plans. `L+` is
repetitive: it has the moves from an L to an L. A rule is a finding only if all of this is true:
- its segment occurs in `min_support` of all plans, and it holds in `min_confidence` of the segment's moves;
- that beats its confidence in all other moves by `min_margin`;
- the segment's symbols do not all but decide it, as they would for the pattern's own attribute;
- no other rule says as much.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pfse.arrays import Codes, Ints
from pfse.plans.columns import EMPTY, Column
from pfse.plans.findings import Rule
from pfse.plans.moves import Block, Claim, Evidence, Moves
from pfse.plans.operators import EQUALS, NOT_EQUALS, Comparison
from pfse.plans.patterns import Pattern, Step, quote, spell
from pfse.plans.planbase import Example
from pfse.plans.shapes import Match, Shapes
from pfse.plans.star import Star
from pfse.plans.thresholds import TOLERANCE, Thresholds

#: A rule that holds this often, and would for any two steps with the segment's symbols, only restates them.
DECIDED = 0.95

_QUANTILES = (np.arange(64) + 0.5) / 64


class _PatternSegment(NamedTuple):
    """Its name, the codes of its two symbols, its moves, their distinct pairs and how often each occurs."""

    name: str
    symbols: tuple[int, int]
    blocks: list[Block]
    pairs: Ints
    weights: Ints


class Characteriser:
    """Finds the rules of patterns over one star."""

    def __init__(
        self, star: Star, operators: Sequence[Comparison], thresholds: Thresholds, skip: Collection[str]
    ) -> None:
        self.star, self._thresholds = star, thresholds
        self._moves = moves = Moves(star)
        self._evidence = [Evidence(a, c, moves, operators) for a, c in star.columns.items() if a not in skip]

    def rules(self, shapes: Shapes, match: Match) -> Iterator[Rule]:
        """The rules of each segment in the pattern's order, first those that stand out the most."""
        for segment in self._segments(shapes, match):
            claims = [
                claim
                for evidence in self._evidence
                if evidence.attribute not in shapes.parts
                for claim in evidence.claims(segment.pairs, segment.weights)
                if self._is_notable(claim) and not self._is_decided(claim, shapes, segment)
            ]
            claims.sort(key=lambda claim: -claim.margin)
            for claim in claims[::-1]:
                others = [other for other in claims if other is not claim]
                if any(self._says_as_much(other, claim) for other in others):
                    claims = others
            rules = (self._rule(claim, segment) for claim in claims)
            yield from (rule for rule in rules if rule.plans >= self._thresholds.min_plans)

    def _segments(self, shapes: Shapes, match: Match) -> Iterator[_PatternSegment]:
        moves = self._moves
        blocks = list(moves.of(match.plans))
        weights = np.zeros(len(moves.x), np.int64)
        for block in blocks:
            np.add.at(weights, block.pairs, 1)
        x, y = shapes.codes[moves.x], shapes.codes[moves.y]
        for segment in dict.fromkeys(_split(match.pattern)):
            symbols = shapes.code(segment[0].symbol), shapes.code(segment[-1].symbol)
            fitting = (x == symbols[0]) & (y == symbols[1]) & (weights > 0)
            inside = [block.take(fitting[block.pairs]) for block in blocks]
            if sum(block.count_plans() for block in inside) >= self._thresholds.support(len(self.star)):
                yield _PatternSegment(
                    spell(segment), symbols, inside, np.flatnonzero(fitting), weights[fitting]
                )

    def _is_notable(self, claim: Claim) -> bool:
        limits = self._thresholds
        if claim.side and claim.attribute in self.star.of_legs:
            return False  # What the next leg is belongs to the next segment.
        if claim.confidence < limits.min_confidence - TOLERANCE:
            return False
        if not limits.min_margin:
            return True
        # With no other moves to compare with, that two steps differ is what anyone would guess.
        obvious = claim.all_moves == claim.moves and claim.operator is NOT_EQUALS
        return not obvious and claim.margin >= limits.min_margin - TOLERANCE

    def _is_decided(self, claim: Claim, shapes: Shapes, segment: _PatternSegment) -> bool:
        own = self.star.own
        # Only a column of the same table can be what the symbols were made from.
        unrelated = all((part in own) != (claim.attribute in own) for part in shapes.parts)
        if claim.confidence < DECIDED or unrelated:
            return False
        column = self.star.columns[claim.attribute]
        x, y = sides = [_typical(column, self.star.weights * (shapes.codes == s)) for s in segment.symbols]
        if claim.operator is None:
            return bool(np.mean(sides[claim.side] == claim.value) >= DECIDED)
        return bool(claim.operator.holds(column, np.repeat(x, len(y)), np.tile(y, len(x))).mean() >= DECIDED)

    def _says_as_much(self, one: Claim, other: Claim) -> bool:
        """Whether `other` is redundant beside `one`. Equal state implies equal region, and so on."""
        if one.operator is not other.operator or one.side != other.side:
            return False
        close = abs(other.confidence - one.confidence) <= self._thresholds.min_gain
        finer = self.star.is_finer
        if one.operator is EQUALS:
            return close and finer(one.attribute, other.attribute)
        if one.operator is NOT_EQUALS:
            return close and finer(other.attribute, one.attribute)
        if one.operator is None:
            # "Is DFW", "is TX" and "is South" are one fact at three levels, told at the most striking.
            related = finer(one.attribute, other.attribute) or finer(other.attribute, one.attribute)
            return related and one.margin >= other.margin and bool((one.truth & other.truth).any())
        return False

    def _rule(self, claim: Claim, segment: _PatternSegment) -> Rule:
        names = ("leg", "next leg") if claim.attribute in self.star.of_legs else ("x", "y")
        sides = [f"{claim.attribute}({name})" for name in names]
        if claim.operator is None:
            operator, value = "is", self.star.columns[claim.attribute].values[claim.value]
            text = f"{sides[claim.side]} is {quote(value)}"
        else:
            operator, value, text = claim.operator.name, None, claim.operator.spell(*sides)
        plans = 0
        examples: tuple[Example, ...] = ()
        for block in segment.blocks:
            held = block.take(claim.truth[block.pairs])
            plans += held.count_plans()
            examples = examples or self.star.examples(held.plans, held.steps)
        return Rule(
            segment=segment.name,
            attribute=claim.attribute,
            operator=operator,
            value=value,
            text=text,
            held=claim.held,
            moves=claim.moves,
            all_held=claim.all_held,
            all_moves=claim.all_moves,
            plans=plans,
            support=plans / len(self.star),
            examples=examples,
        )


def _split(pattern: Pattern) -> Iterator[Pattern]:
    """Each repeated step, and each pair of steps that can be neighbours."""
    for position, step in enumerate(pattern):
        if step.repeats:
            yield (Step(step.symbol, repeats=True),)
        for later in pattern[position + 1 :]:
            yield Step(step.symbol), Step(later.symbol)
            if not later.optional:
                break


def _typical(column: Column, weights: Ints) -> Codes:
    """A fixed number of the column's values, each about as often as the weights of its rows say."""
    known = column.codes != EMPTY
    running = np.cumsum(np.bincount(column.codes[known], weights[known], minlength=len(column.values)))
    return np.asarray(np.searchsorted(running, _QUANTILES * running[-1]), np.int32)
