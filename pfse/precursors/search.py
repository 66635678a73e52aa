"""Chooses one target's precursors, on the earlier part of a history alone.

1. One pass over the events screens every type, and every pair of types that come close together.
2. The best of those are tried properly, and so is every pair of the best few types.
3. The best pairs grow by one type at a time.
4. A precursor is kept if it beats luck and each of its parts, and is no echo of a better one.

Each stage tries a fixed number of precursors, so the time grows with the events and not with the types.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product

import numpy as np

from pfse.arrays import Floats
from pfse.precursors.chance import Period, Trials
from pfse.precursors.history import History
from pfse.precursors.matching import Track, best_before, completions
from pfse.precursors.rules import Precursor
from pfse.steps import Steps

_SCREENED = 40
_PAIRED = 8
_GROWN = 4
_KEPT = 20

#: The evidence that a choice needs: a p-value under 1%. The later part then has to confirm it.
ENOUGH = 4.6

#: Fewer right forecasts than this are an anecdote.
_LEAST_RIGHT = 2.5


class PrecursorSearch:
    """`gaps` are the values of `max_gap` to try, the preferred one first."""

    def __init__(self, history: History, period: Period, targets: Sequence[str], gaps: Sequence[int]) -> None:
        self._history, self._period, self._targets, self._gaps = history, period, set(targets), gaps
        self._trials: dict[Precursor, Trials] = {}

    def trials(self, precursor: Precursor) -> Trials:
        if precursor not in self._trials:
            self._trials[precursor] = self._period.trials(self._tried(precursor))
        return self._trials[precursor]

    def choose(self, max_length: int, known: Sequence[Precursor] = ()) -> list[Precursor]:
        """The precursors worth scoring, best first. Echoes of the `known` ones are left out too."""
        singles, pairs = self._screen()
        found = level = self._ranked(singles)
        types = [precursor.episode[0] for precursor in level[:_PAIRED]]
        for length in range(2, max_length + 1):
            if length == 2:
                pairs += map(Steps.of, product(types, repeat=2))
                level = self._ranked([*pairs, *(Steps([tied]) for tied in combinations(sorted(types), 2))])
            else:
                best = [precursor for precursor in level if self._is_sound(precursor)][:_GROWN]
                level = self._ranked(steps for each in best for steps in _grown(each.steps, types))
            found = found + level
        chosen: list[Precursor] = []
        for precursor in sorted(found, key=self._order):
            if (
                len(chosen) < _KEPT
                and self._is_sound(precursor)
                and not self._is_echo(precursor, [*known, *chosen])
            ):
                chosen.append(precursor)
        return chosen

    def _tried(self, precursor: Precursor) -> Track:
        return self._period.tried(completions(precursor, self._history.track))

    def _screen(self) -> tuple[list[Steps], list[Steps]]:
        """The types, and the pairs of near events, after which the target comes most clearly above luck."""
        history, period, names = self._history, self._period, self._history.names
        events, near = history.events, history.near_pairs
        weight = events.probability * (events.time < period.stop)
        right = weight * period.outcomes(events).credit
        lucky = weight * period.luck(events)
        allowed = np.array([name not in self._targets for name in names])

        def best(right: Floats, lucky: Floats, possible: object) -> list[int]:
            excess = (right - lucky) / np.sqrt(right + lucky + 1)
            rows = np.flatnonzero((right >= _LEAST_RIGHT) & np.asarray(possible))
            return list(rows[np.argsort(-excess[rows], kind="stable")[:_SCREENED]])

        by_type = (np.bincount(history.codes, each, len(names)).astype(float) for each in (right, lucky))
        by_pair = (
            np.bincount(near.pair, each[near.row], len(near.kinds)).astype(float) for each in (right, lucky)
        )
        singles = best(next(by_type), next(by_type), allowed)
        pairs = near.kinds[best(next(by_pair), next(by_pair), allowed[near.kinds[:, :2]].all(axis=1))]
        return [Steps.of([names[code]]) for code in singles], [
            Steps([(names[a], names[b])]) if tied else Steps.of([names[a], names[b]]) for a, b, tied in pairs
        ]

    def _ranked(self, candidates: Iterable[Steps]) -> list[Precursor]:
        return sorted(map(self._with_best_gap, set(candidates)), key=self._order)

    def _with_best_gap(self, steps: Steps) -> Precursor:
        if len(steps) == 1:
            return Precursor(steps)
        usual, *others = (Precursor(steps, gap) for gap in self._gaps)
        best = min(others, key=self._order, default=usual)
        return best if self.trials(best).evidence() > self.trials(usual).evidence() + ENOUGH / 2 else usual

    def _order(self, precursor: Precursor) -> tuple[float, int, Precursor]:
        return -self.trials(precursor).evidence(), len(precursor.episode), precursor

    def _is_sound(self, precursor: Precursor) -> bool:
        trials = self.trials(precursor)
        return (
            trials.right >= _LEAST_RIGHT
            and trials.evidence() >= ENOUGH
            and all(
                trials.evidence_well_above(self.trials(part).precision) >= ENOUGH
                for part in precursor.parts()
            )
        )

    def _is_echo(self, precursor: Precursor, better: Sequence[Precursor]) -> bool:
        """Whether it only works where a better one that shares a type with it is near.

        If A → B predicts the target, then A does too, a little, and so does A → anything. A precursor that
        holds the better one as a part has beaten it, and is no echo of it.
        """
        types, parts = set(precursor.episode), {part.steps for part in precursor.parts()}
        alone = self._tried(precursor)
        for other in better:
            if types.intersection(other.episode) and other.steps not in parts:
                within, ahead = self._period.within, other.max_gap * (len(other.steps) - 1)
                theirs = completions(other, self._history.track)
                near = best_before(theirs, alone, -max(within, ahead), within)
                alone = alone.take(near < alone.probability / 4)
        return self._period.trials(alone).evidence() < ENOUGH


def _grown(steps: Steps, types: Sequence[str]) -> Iterator[Steps]:
    """`steps` with one more type. Beside a group no type comes twice: a flat episode would be ambiguous."""
    for name, at in product(types, range(len(steps) + 1)):
        longer = [(*steps[:at], (name,), *steps[at:])]
        if at < len(steps):
            longer.append((*steps[:at], tuple(sorted((*steps[at], name))), *steps[at + 1 :]))
        for each in map(Steps, longer):
            if not each.together or len(each.types) == len(each.episode):
                yield each
