"""How each forecast rule has done in a replay."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from pfse import Events
from pfse.precursors import best_before, track_of
from stream_app.engine.analysers.forecasts.rules import WatchedRule
from stream_app.engine.result import ForecastScore
from stream_app.model.records import ForecastClosed, nanoseconds


@dataclass(slots=True)
class RuleRecord:
    """A rule's score over the whole input, and since its `scored_from`."""

    whole: ForecastScore = field(default_factory=ForecastScore)
    later: ForecastScore = field(default_factory=ForecastScore)
    #: The time from precursor to target of each hit.
    leads: list[int] = field(default_factory=list)
    #: For each source, the time and the precursor's probability of each forecast that was not late.
    warnings: defaultdict[str, list[tuple[int, float]]] = field(default_factory=lambda: defaultdict(list))

    def add(self, closed: ForecastClosed, rule: WatchedRule, keep: bool) -> None:
        score, raised, since = ForecastScore.of(closed), nanoseconds(closed.raised_at), rule.saved.scored_from
        self.whole = self.whole.plus(score)
        if since and raised >= nanoseconds(since):
            self.later = self.later.plus(score)
        if keep and not score.late:
            self.warnings[closed.source].append((raised, closed.precursor_probability))
            if score.hits:
                self.leads.append(nanoseconds(closed.closed_at) - raised)

    @property
    def lead_time(self) -> float | None:
        return median(self.leads) if self.leads else None

    def recall(self, rule: WatchedRule, sources: Mapping[str, Events]) -> float | None:
        """The share of the target's events that a forecast warned of, or None if there were none."""
        warned = total = 0.0
        for source, events in sources.items():
            rows = np.isin(
                events.codes, [code for code, name in enumerate(events.names) if name in rule.targets]
            )
            targets = track_of(events.times[rows], events.probabilities[rows])
            total += float(targets.probability.sum())
            if warnings := sorted(self.warnings.get(source, ())):
                raised = track_of([time for time, _ in warnings], [each for _, each in warnings])
                warned += float(targets.probability @ best_before(raised, targets, 1, rule.within))
        return warned / total if total else None
