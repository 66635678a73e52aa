"""Counts over moves. A move goes from a step x to the next step y of the same plan.

Moves between the same two rows of the star are alike, so each such pair is looked at once, with a weight.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pfse.arrays import Bools, Codes, Ints
from pfse.plans.columns import EMPTY, Column, distinct_pairs, tally
from pfse.plans.operators import Comparison
from pfse.plans.star import BLOCK, Star


class Block(NamedTuple):
    """Moves of whole plans. For each: its plan, the step that it leaves, and its pair."""

    plans: Ints
    steps: Ints
    pairs: Ints

    def take(self, chosen: Bools) -> "Block":
        rows = np.flatnonzero(chosen)
        return Block(self.plans[rows], self.steps[rows], self.pairs[rows])

    def count_plans(self) -> int:
        return int(np.count_nonzero(self.plans[1:] != self.plans[:-1])) + bool(len(self.plans))


class Moves:
    """All the moves of a star. Pair p goes from row `x[p]` to row `y[p]`, in `weights[p]` moves."""

    def __init__(self, star: Star) -> None:
        self._starts = star.starts
        continues = star.continues()
        rows = star.rows[continues], star.rows[1:][continues[:-1]]
        self.x, self.y, self._pairs = distinct_pairs(*rows, len(star.weights))
        self.weights = tally(self._pairs, len(self.x))

    def of(self, plans: Ints) -> Iterator[Block]:
        for first in range(0, len(plans), BLOCK):
            some = plans[first : first + BLOCK]
            starts = self._starts[some]
            counts = self._starts[some + 1] - starts - 1
            steps = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
            owners = np.repeat(some, counts)
            # Each plan has one move fewer than steps.
            yield Block(owners, steps, self._pairs[steps - owners].astype(np.int64))


class Claim(NamedTuple):
    """A possible rule. Either it has an `operator`, or it says that x (`side` 0) or y (1) has `value`.

    It holds for the pairs in `truth`. The counts are those of `Rule`.
    """

    attribute: str
    truth: Bools
    held: int
    moves: int
    all_held: int
    all_moves: int
    operator: Comparison | None = None
    side: int = 0
    value: int = EMPTY

    @property
    def confidence(self) -> float:
        return self.held / self.moves

    @property
    def margin(self) -> float:
        """By how much its confidence beats that in all other moves. With no others, the confidence."""
        return self.confidence - (self.all_held - self.held) / max(1, self.all_moves - self.moves)


class Evidence:
    """What one attribute says of each pair, worked out once for all segments."""

    def __init__(self, attribute: str, column: Column, moves: Moves, operators: Sequence[Comparison]) -> None:
        self.attribute = attribute
        self._sides = x, y = column.codes[moves.x], column.codes[moves.y]
        self._counts = [_count_values(codes, moves.weights) for codes in self._sides]
        self._known = known = (x != EMPTY) & (y != EMPTY)
        self._all_moves = int(moves.weights @ known)
        self._truths: list[tuple[Comparison, Bools, int]] = []
        for operator in operators:
            if operator.applies(attribute, column):
                truth = known.copy()
                truth[known] = operator.holds(column, x[known], y[known])
                self._truths.append((operator, truth, int(moves.weights @ truth)))

    def claims(self, pairs: Ints, weights: Ints) -> Iterator[Claim]:
        """All that holds at least once in a segment which has `weights` moves of each of `pairs`."""
        moves = int(weights @ self._known[pairs])
        for operator, truth, all_held in self._truths:
            if held := int(weights @ truth[pairs]):
                yield Claim(self.attribute, truth, held, moves, all_held, self._all_moves, operator)
        for side, (codes, everywhere) in enumerate(zip(self._sides, self._counts, strict=True)):
            counts = _count_values(codes[pairs], weights)
            if counts.any():
                value = int(counts.argmax())
                here = int(counts[value]), int(counts.sum())
                overall = int(everywhere[value]), int(everywhere.sum())
                yield Claim(self.attribute, codes == value, *here, *overall, None, side, value)


def _count_values(codes: Codes, weights: Ints) -> Ints:
    # Shifted by one, so that the empty value is counted first and can be dropped.
    return np.bincount(codes + 1, weights, minlength=1)[1:].astype(np.int64)
