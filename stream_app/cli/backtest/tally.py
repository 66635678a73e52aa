"""Collects what a replay found. It keeps counts, and only the few records that a person reads."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from stream_app.engine.result import EventCounts, ForecastScore, SourceView, StepResult
from stream_app.model.findings import Miss
from stream_app.model.problems import ProblemStatus
from stream_app.model.records import (
    AlertFiring,
    AlertRecord,
    EventRejected,
    ForecastClosed,
    ProblemClosed,
    ProblemRecord,
    Record,
    WindowMined,
    nanoseconds,
)
from stream_app.model.text import chain_text
from stream_app.settings import Settings

#: How many problems, and how many alerts, are kept in full.
MOST_KEPT = 200


class Story(NamedTuple):
    """The first and the newest record of one problem."""

    opened: ProblemRecord
    newest: ProblemRecord


class SharedMiss(NamedTuple):
    """A chain's nearest miss, the source on which it was, and on how many the chain came near."""

    miss: Miss
    source: str
    source_count: int


@dataclass(slots=True)
class Backtest:
    """Its length is that of the sources' first timelines. `views` has each source as it was last seen."""

    settings: Settings
    counts: EventCounts = field(default_factory=EventCounts)
    kinds: Counter[str] = field(default_factory=Counter)
    firings: Counter[str] = field(default_factory=Counter)
    timelines: Counter[str] = field(default_factory=Counter)
    cut_windows: int = 0
    advice: str = ""
    first_end: str = ""
    last_end: str = ""
    views: dict[str, SourceView] = field(default_factory=dict)
    problems: dict[str, Story] = field(default_factory=dict)
    #: How each problem stood at the end, which can be much later than its newest record.
    statuses: dict[str, ProblemStatus | None] = field(default_factory=dict)
    alerts: dict[str, AlertRecord] = field(default_factory=dict)
    rejected_examples: dict[str, EventRejected] = field(default_factory=dict)
    #: The scores of the rules, by chain and target: over the whole file, and since each rule's `scored_from`.
    forecast_scores: dict[tuple[str, str], tuple[ForecastScore, ForecastScore]] = field(default_factory=dict)
    _scored_from: dict[tuple[str, str], int] = field(default_factory=dict)
    _alerted: defaultdict[str, list[set[str]]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        for rule in self.settings.forecast_rules:
            label = chain_text(rule.steps), rule.target
            self.forecast_scores[label] = ForecastScore(), ForecastScore()
            if rule.scored_from:
                self._scored_from[label] = nanoseconds(rule.scored_from)

    def add(self, step: StepResult) -> None:
        self.counts.add(step.counts)
        self.timelines.update(step.timelines)
        self.views |= {source: view for source, view in step.views.items() if view is not None}
        for record in step.records:
            self.kinds[record.kind] += 1
            self._note(record)

    @property
    def length(self) -> int:
        if not self.last_end:
            return 0
        return nanoseconds(self.last_end) - nanoseconds(self.first_end) + self.settings.every

    def extent_of(self, newest: ProblemRecord) -> tuple[int, int]:
        """A problem's first occurrence, and its last one before it closed or the input ended."""
        status = self.statuses.get(newest.problem)
        if status is None or isinstance(newest, ProblemClosed):
            return nanoseconds(newest.first_occurrence), nanoseconds(newest.last_occurrence)
        return status.first_occurrence, status.last_occurrence

    def nearest_misses(self) -> list[SharedMiss]:
        """One for each chain, the nearest first. A piece of what did alert on its source is no miss."""
        found: defaultdict[object, list[tuple[Miss, str]]] = defaultdict(list)
        for miss, source in sorted(self._misses(), key=lambda pair: pair[0].nearness, reverse=True):
            found[miss.steps].append((miss, source))
        return [SharedMiss(*each[0], len({source for _, source in each})) for each in found.values()]

    def _misses(self) -> Iterator[tuple[Miss, str]]:
        for source, view in sorted(self.views.items()):
            for miss in view.misses:
                if all(
                    len(types & miss.steps.types) < min(len(miss.steps.types), 2)
                    for types in self._alerted.get(source, ())
                ):
                    yield miss, source

    def _note(self, record: Record) -> None:
        match record:
            case WindowMined():
                self.cut_windows += record.complete_to_length is not None
                self.advice = record.advice or self.advice
                if not record.timeline:
                    self.first_end = min(self.first_end or record.window_end, record.window_end)
                    self.last_end = max(self.last_end, record.window_end)
            case AlertRecord():
                if isinstance(record, AlertFiring):
                    self.firings[record.source] += 1
                if (types := set(record.episode)) not in self._alerted[record.source]:
                    self._alerted[record.source].append(types)
                if record.incident in self.alerts or len(self.alerts) < MOST_KEPT:
                    self.alerts[record.incident] = record
            case ProblemRecord():
                if record.problem in self.problems or len(self.problems) < MOST_KEPT:
                    story = self.problems.get(record.problem, Story(record, record))
                    self.problems[record.problem] = story._replace(newest=record)
            case ForecastClosed():
                label = chain_text(record.steps), record.target
                score = ForecastScore.of(record)
                whole, later = self.forecast_scores[label]
                if label in self._scored_from and nanoseconds(record.raised_at) >= self._scored_from[label]:
                    later = later.plus(score)
                self.forecast_scores[label] = whole.plus(score), later
            case EventRejected():
                self.rejected_examples.setdefault(record.reason, record)
