"""What a worker shows of one partition. Totals are kept as views change, so a scrape visits no source."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from stream_app.engine.result import ForecastScore, RuleLabel, SourceView
from stream_app.model.records import AlertRecord


@dataclass(slots=True)
class PartitionStatus:
    """`troubled` has the sources with a firing incident, and `listed` the incidents that are exported."""

    views: dict[str, SourceView] = field(default_factory=dict)
    troubled: dict[str, SourceView] = field(default_factory=dict)
    listed: set[str] = field(default_factory=set)
    #: The sources with an open forecast, and each rule's score over all sources.
    forecasting: dict[str, SourceView] = field(default_factory=dict)
    forecast_scores: dict[RuleLabel, ForecastScore] = field(default_factory=dict)
    #: When each source last had a new event, on the monitor's clock. A restored one is missing until then.
    heard: dict[str, int] = field(default_factory=dict)
    buffered: int = 0
    episodes: int = 0
    over_budget: int = 0
    incidents: int = 0
    lag: int = 0
    current: bool = False
    delay: float | None = None

    def update(self, views: Mapping[str, SourceView | None], now: int = 0) -> int | None:
        """Take in changed views. Returns the newest event time among the sources whose newest changed."""
        times = []
        for source, view in views.items():
            old = self.views.pop(source, None)
            if old is not None:
                self._count(old, -1)
                self.troubled.pop(source, None)
            if view is None:
                self.heard.pop(source, None)
            else:
                self._count(view, 1)
                self.views[source] = view
                if view.findings:
                    self.troubled[source] = view
                if view.newest is not None and (old is None or old.newest != view.newest):
                    times.append(view.newest)
                    if now:
                        self.heard[source] = now
        return max(times, default=None)

    def note_held(self, newest: Mapping[str, int], now: int) -> None:
        """These sources have sent events up to those times, which the engine holds for their next turn."""
        for source, time in newest.items():
            if (view := self.views.get(source)) and (view.newest is None or view.newest < time):
                self.views[source], self.heard[source] = replace(view, newest=time), now

    def firing(self) -> Iterator[AlertRecord]:
        """The newest record of each firing incident."""
        for view in self.troubled.values():
            yield from view.incidents

    def _count(self, view: SourceView, sign: int) -> None:
        if view.forecasts and sign > 0:
            self.forecasting[view.source] = view
        else:
            self.forecasting.pop(view.source, None)
        for rule, score in view.forecast_scores.items():
            self.forecast_scores[rule] = self.forecast_scores.get(rule, ForecastScore()).plus(score, sign)
        self.buffered += sign * view.buffered
        self.episodes += sign * view.episodes
        self.over_budget += sign * view.over_budget
        self.incidents += sign * len(view.incidents)
