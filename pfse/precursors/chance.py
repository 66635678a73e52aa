"""How often a forecast would be right by luck, and how strong the evidence is that a rule does better.

A worn machine has more errors and more failures, and a plant has more of both by day. Neither makes an
error a precursor. So luck is the share of *that source's* time which the target follows within the horizon,
times a factor for the hour of the day.
"""

from typing import NamedTuple

import numpy as np

from pfse.arrays import Floats, Ints
from pfse.precursors.history import History
from pfse.precursors.matching import Outcomes, Track, outcomes, raising
from pfse.stats import binomial_evidence

_HOURS = 24

#: A rule must raise the odds of the target this much. With enough events, slighter effects show everywhere.
_LEAST_ODDS_RATIO = 1.5


class Trials(NamedTuple):
    """Weighted sums over forecasts: how many there were, how many were right, and how many luck explains."""

    count: float  # type: ignore[assignment]
    right: float
    lucky: float

    @property
    def precision(self) -> float:
        return self.right / self.count if self.count else 0.0

    def evidence(self) -> float:
        """Against the rule being little better than luck."""
        return self.evidence_well_above(self.lucky / self.count if self.count else 1.0)

    def evidence_well_above(self, share: float) -> float:
        return self.evidence_above(share * _LEAST_ODDS_RATIO / (1 + share * (_LEAST_ODDS_RATIO - 1)))

    def evidence_above(self, share: float) -> float:
        """Against the rule's true precision being only `share`."""
        if not self.count or share >= 1:
            return 0.0
        return binomial_evidence(self.right, self.count - self.right, max(share, 1e-12))


class Horizon(NamedTuple):
    """A target must come from `min_lead` to `within` after a forecast. `day` is a day's length, if known."""

    within: int
    min_lead: int
    day: int | None


class Period:
    """One target in one part of a history: the times from `start` to `stop` at which forecasts are tried."""

    def __init__(self, history: History, targets: Track, horizon: Horizon, start: int, stop: int) -> None:
        self.targets, self.start, self.stop = targets, start, stop
        self.within, self.min_lead, self._day = within, min_lead, day = horizon
        born, gone = (np.clip(ends, start, max(start, stop)) for ends in history.lives)
        # Before each target lies the stretch of time from which it is the next one, and within the horizon.
        source, time, _ = targets
        first = time - within
        first[1:] = np.where(source[1:] == source[:-1], np.maximum(first[1:], time[:-1]), first[1:])
        last = np.maximum(time - min_lead, first)
        first, last = (np.clip(ends, born[source], gone[source]) for ends in (first, last))
        credit = outcomes(targets._replace(time=time - 1), targets, within).credit
        covered = np.bincount(source, credit * (last - first), len(born))
        lived = (gone - born).astype(float)
        #: The probability that the target follows a moment picked at random.
        self.base_rate = float(covered.sum() / max(lived.sum(), 1))
        self._of_source = covered / np.maximum(lived, 1)
        self._of_hour = np.ones(_HOURS)
        if day and self.base_rate:
            usual = _by_hour(born, gone, self._of_source, day)
            np.divide(_by_hour(first, last, credit, day), usual, out=self._of_hour, where=usual > 0)

    def luck(self, moments: Track) -> Floats:
        chance: Floats = self._of_source[moments.source]
        if self._day:
            chance = np.minimum(chance * self._of_hour[moments.time // (self._day // _HOURS) % _HOURS], 1)
        return chance

    def tried(self, completed: Track) -> Track:
        """The completions that count as trials. Their horizons do not overlap, so a burst is one trial."""
        time = completed.time
        kept = raising(completed, time + self.within) & (time >= self.start) & (time < self.stop)
        return completed.take(np.flatnonzero(kept))

    def outcomes(self, raised: Track) -> Outcomes:
        return outcomes(raised, self.targets, self.within, self.min_lead)

    def trials(self, tried: Track) -> Trials:
        weight, credit = tried.probability, self.outcomes(tried).credit
        return Trials(*(float((weight * each).sum()) for each in (1, credit, self.luck(tried))))


def _by_hour(first: Ints, last: Ints, weight: Floats, day: int) -> Floats:
    """How much of these stretches of time falls in each hour of the day."""
    hour = day // _HOURS
    (days_a, rest_a), (days_b, rest_b) = np.divmod(first, hour * _HOURS), np.divmod(last, hour * _HOURS)
    whole = (days_b - days_a) * hour
    inside = (
        whole + np.clip(rest_b - at, 0, hour) - np.clip(rest_a - at, 0, hour)
        for at in range(0, hour * _HOURS, hour)
    )
    return np.array([(weight * each).sum() for each in inside])
