"""Measures a rule on the later part of a history, by the forecasts that the service would have made."""

import math

import numpy as np

from pfse.precursors.chance import Period
from pfse.precursors.history import History
from pfse.precursors.matching import best_before, completions, outcomes, raising
from pfse.precursors.rules import ForecastRule, ScoredRule
from pfse.stats import wilson_interval


def score(history: History, period: Period, rule: ForecastRule, evidence: float) -> ScoredRule | None:
    """`rule` is in ticks, and the result in the caller's unit. A rule without a hit has no score.

    Forecasts that are still open at the last event do not count.
    """
    targets, within, length = period.targets, period.within, history.unit.length
    completed = completions(rule.precursor, history.track)
    raised = completed.take(raising(completed, outcomes(completed, targets, within).closed))
    ends = outcomes(raised, targets, within)
    closed = ends.closed <= history.last
    scored = closed & (raised.time >= history.split)
    count = float(raised.probability[scored].sum())
    precision = float((raised.probability * ends.credit)[scored].sum()) / count
    later = targets.take(targets.time >= history.split)
    to_catch = float(later.probability.sum())
    recall = float((later.probability * best_before(raised, later, 1, within)).sum()) / to_catch
    leads = (ends.closed - raised.time)[scored & ends.hit]
    if not len(leads):
        return None
    early, median, late = (length(float(lead)) for lead in np.quantile(leads, [0.25, 0.5, 0.75]))
    low, high = wilson_interval(precision, count)
    return ScoredRule(
        rule.precursor._replace(max_gap=length(rule.precursor.max_gap)),
        rule.target,
        rule.target_types,
        length(within),
        precision=precision,
        precision_interval=(low, high),
        recall=recall,
        recall_interval=wilson_interval(recall, to_catch),
        lift=precision / period.base_rate,
        lift_interval=(low / period.base_rate, high / period.base_rate),
        lead_time=median,
        lead_time_quartiles=(early, late),
        hits=int((scored & ends.hit).sum()),
        misses=int((scored & ~ends.hit).sum()),
        all_hits=int(ends.hit.sum()),
        all_misses=int((closed & ~ends.hit).sum()),
        p_value=math.exp(-evidence),
    )
