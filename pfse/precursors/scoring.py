"""Measures a rule on the later part of a history, by the forecasts that the service would have made."""

import math
from typing import NamedTuple

import numpy as np

from pfse.arrays import Bools
from pfse.precursors.chance import Period
from pfse.precursors.history import History
from pfse.precursors.matching import Outcomes, Track, best_before, completions, raising
from pfse.precursors.rules import ForecastRule, ScoredRule
from pfse.stats import wilson_interval

#: Fewer hits than this on the later part are an anecdote, whatever share of the forecasts they are.
_FEWEST_HITS = 3


class PastForecasts(NamedTuple):
    """The forecasts that some completions raise. Those that are `scored` closed, and are of the later part.

    `forecasts` and `targets` are the expected numbers on which the precision and the recall rest.
    """

    raised: Track
    ends: Outcomes
    scored: Bools
    forecasts: float
    targets: float
    precision: float
    recall: float


def past_forecasts(history: History, period: Period, completed: Track) -> PastForecasts:
    """Forecasts that are still open at the last event do not count, and a late one warns of nothing."""
    raised = completed.take(raising(completed, period.outcomes(completed).closed))
    ends, later = period.outcomes(raised), period.targets.take(period.targets.time >= history.split)
    scored = (ends.closed <= history.last) & (raised.time >= history.split)
    forecasts, targets = float(raised.probability[scored].sum()), float(later.probability.sum())
    right = float((raised.probability * ends.credit)[scored].sum())
    warned = best_before(raised.take(~ends.late), later, max(period.min_lead, 1), period.within)
    shares = right / (forecasts or 1), float((later.probability * warned).sum()) / (targets or 1)
    return PastForecasts(raised, ends, scored, forecasts, targets, *shares)


def score(history: History, period: Period, rule: ForecastRule, evidence: float) -> ScoredRule | None:
    """`rule` is in ticks, and the result in the caller's unit. A rule with few hits has no score."""
    completed, length = completions(rule.precursor, history.track), history.unit.length
    raised, ends, scored, count, to_catch, precision, recall = past_forecasts(history, period, completed)
    leads, missed = (ends.closed - raised.time)[scored & ends.hit], ~(ends.hit | ends.late)
    if len(leads) < _FEWEST_HITS:
        return None
    early, median, late = (length(float(lead)) for lead in np.quantile(leads, [0.25, 0.5, 0.75]))
    low, high = wilson_interval(precision, count)
    return ScoredRule(
        rule.precursor._replace(max_gap=length(rule.precursor.max_gap)),
        rule.target,
        rule.target_types,
        length(period.within),
        precision=precision,
        precision_interval=(low, high),
        recall=recall,
        recall_interval=wilson_interval(recall, to_catch),
        lift=precision / period.base_rate,
        lift_interval=(low / period.base_rate, high / period.base_rate),
        lead_time=median,
        lead_time_quartiles=(early, late),
        hits=int((scored & ends.hit).sum()),
        misses=int((scored & missed).sum()),
        all_hits=int(ends.hit.sum()),
        all_misses=int(((ends.closed <= history.last) & missed).sum()),
        p_value=math.exp(-evidence),
        late=int((scored & ends.late).sum()),
    )
