"""Algorithm 3.1: generalise plans by an attribute, merge runs, keep the common shapes and fold them.

A pattern must match a plan's whole sequence. An empty value equals nothing, so a plan that has one matches
no pattern of that attribute, though it still counts among all plans.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pfse.arrays import Codes, Ints
from pfse.plans.columns import EMPTY, distinct_pairs
from pfse.plans.patterns import Pattern, Step, Symbol, fold, spell
from pfse.plans.star import BLOCK, Star
from pfse.plans.thresholds import Thresholds

#: The most runs in a shape. A longer one is no summary, and folding takes time by the square of the length.
MOST_RUNS = 50

_END = -2
_ABSENT = -3


class Match(NamedTuple):
    """The plans that match a pattern, and for each of its steps how many of them use it and repeat it."""

    pattern: Pattern
    plans: Ints
    using: list[int]
    repeating: list[int]


class Shapes:
    """The plans of a star, generalised by the attributes `parts`. Row i has the symbol `codes[i]`."""

    def __init__(self, star: Star, parts: tuple[str, ...]) -> None:
        self.star = star = star.legs() if star.of_legs.intersection(parts) else star
        self.parts = parts
        self.symbols, self.codes = _generalise(star, parts)
        self._code_of = {symbol: code for code, symbol in enumerate(self.symbols)}
        # With an end mark after each plan, no run spans two plans and no match reads past its own.
        narrow = self.codes.astype(np.min_scalar_type(_ABSENT - len(self.symbols)))
        marked = np.insert(narrow[star.rows], star.starts[1:], _END)
        new = np.ones(len(marked) + 1, np.bool_)
        new[1:-1] = (marked[1:] != marked[:-1]) | (marked[1:] == EMPTY)
        self._runs = marked[new[:-1]]
        self._repeated = ~new[1:][new[:-1]]
        self._first = np.append(0, np.flatnonzero(self._runs == _END)[:-1] + 1)

    def code(self, symbol: Symbol) -> int:
        return self._code_of.get(symbol, _ABSENT)

    def sequences(self, merge: bool) -> Iterator[str]:
        """Each plan as in the paper's Table 3, or with `merge` its Table 4. An empty value shows as `?`."""
        words = [*((str(Step(symbol)), str(Step(symbol, True))) for symbol in self.symbols), ("?", "?")]
        if merge:
            codes, repeated = self._runs.tolist(), self._repeated.tolist()
            starts = [*self._first.tolist(), len(codes)]
        else:
            codes, starts = self.codes[self.star.rows].tolist(), self.star.starts.tolist()
            repeated = [False] * len(codes)
        for plan in range(len(self.star)):
            places = range(starts[plan], starts[plan + 1] - merge)
            yield "-".join(words[codes[place]][repeated[place]] for place in places)

    def match(self, pattern: Pattern) -> Match:
        found, using, repeating = [], [0] * len(pattern), [0] * len(pattern)
        for first in range(0, len(self._first), BLOCK):
            found.append(first + self._matching(pattern, self._first[first : first + BLOCK]))
            places = self._first[found[-1]]
            for position, step in enumerate(pattern):
                hit = self._runs[places] == self.code(step.symbol)
                using[position] += int(np.count_nonzero(hit))
                repeating[position] += int(np.count_nonzero(hit & self._repeated[places]))
                places += hit
        return Match(pattern, np.concatenate(found), using, repeating)

    def _matching(self, pattern: Pattern, places: Ints) -> Ints:
        """Which of the plans whose first runs are at `places` match. No step has a choice of runs."""
        plans = np.arange(len(places))
        for step in pattern:
            hit = self._runs[places] == self.code(step.symbol)
            if not step.repeats:
                hit &= ~self._repeated[places]
            places = places + hit
            if not step.optional:
                plans, places = plans[hit], places[hit]
        return plans[np.flatnonzero(self._runs[places] == _END)]

    def patterns(self, thresholds: Thresholds) -> list[Match]:
        """The folded patterns, the commonest first."""
        least = thresholds.support(len(self.star))
        waiting = [shape for _, shape in sorted(self._common(least), key=lambda pair: (-pair[0], pair[1]))]
        found: dict[Pattern, Match] = {}
        while waiting:
            match = self.match(waiting.pop(0))
            while (wider := self._absorb(match.pattern, waiting, thresholds)) is not None:
                match = wider
            match = self._trim(match, thresholds)
            found[match.pattern] = match
        return sorted(found.values(), key=lambda match: (-len(match.plans), spell(match.pattern)))

    def _common(self, least: int) -> Iterator[tuple[int, Pattern]]:
        """Each order of runs that `least` plans share, with `+` on every run that any of them repeats."""
        # Plans that share their first runs are divided by their next. Only large groups are followed.
        groups: list[tuple[tuple[int, ...], Ints]] = [((), self._first)]
        while groups:
            prefix, places = groups.pop()
            following = self._runs[places]
            for code in (np.flatnonzero(np.bincount(following - _END) >= least) + _END).tolist():
                group = places[following == code]
                if code == _END:
                    steps = enumerate(prefix, -len(prefix))
                    shape = (Step(self.symbols[c], bool(self._repeated[group + i].any())) for i, c in steps)
                    yield len(group), tuple(shape)
                elif code != EMPTY and len(prefix) < MOST_RUNS:
                    groups.append(((*prefix, code), group + 1))

    def _absorb(self, pattern: Pattern, waiting: list[Pattern], thresholds: Thresholds) -> Match | None:
        """Fold into `pattern` the first waiting shape with which every optional step earns its place."""
        for position, shape in enumerate(waiting):
            if (folded := fold(pattern, shape)) is not None:
                match = self.match(folded)
                if min(match.using) >= thresholds.gain(len(match.plans)):
                    del waiting[position]
                    return match
        return None

    def _trim(self, match: Match, thresholds: Thresholds) -> Match:
        """Take off each `+` that adds next to nothing, unless the pattern needs it to reach its support."""
        least = thresholds.support(len(self.star))
        gain = thresholds.gain(len(match.plans))
        for count, position in sorted((count, position) for position, count in enumerate(match.repeating)):
            steps = list(match.pattern)
            if steps[position].repeats and count < gain:
                steps[position] = steps[position]._replace(repeats=False)
                narrower = self.match(tuple(steps))
                if len(narrower.plans) >= least:
                    match = narrower
        return match


def _generalise(star: Star, parts: tuple[str, ...]) -> tuple[list[Symbol], Codes]:
    first = star.columns[parts[0]]
    symbols: list[Symbol] = [(value,) for value in first.values]
    codes = first.codes
    for column in (star.columns[part] for part in parts[1:]):
        known = (codes != EMPTY) & (column.codes != EMPTY)
        size = max(len(symbols), len(column.values))
        ones, others, positions = distinct_pairs(codes[known], column.codes[known], size)
        symbols = [
            (*symbols[a], column.values[b]) for a, b in zip(ones.tolist(), others.tolist(), strict=True)
        ]
        codes = np.full(len(known), EMPTY, np.int32)
        codes[known] = positions
    return symbols, codes
