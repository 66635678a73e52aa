"""What this worker knows at one moment, of its own sources and of the other workers'."""

from collections import defaultdict
from functools import cached_property

from stream_app.engine.result import SourceView
from stream_app.kafka.repartition.placement import home
from stream_app.model.findings import Finding
from stream_app.model.problems import ProblemStatus
from stream_app.model.records import AlertRecord, ForecastRaised
from stream_app.telemetry.monitor import Monitor


class Snapshot:
    """Made for one request. For its own partitions memory is believed, and for the rest the topics."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        self._held = monitor.partitions.values()

    def view(self, source: str) -> SourceView | None:
        return next((held.views[source] for held in self._held if source in held.views), None)

    def finding(self, source: str, incident: str | None) -> Finding | None:
        """The present figures of an incident that is firing on this worker."""
        view = self.view(source)
        return view.findings.get(incident) if view and incident else None

    def has_subsided(self, status: ProblemStatus) -> bool:
        """Whether a problem has not occurred for a whole window, though it has yet to close."""
        quiet = status.as_of - status.last_occurrence
        return status.state == "open" and (quiet >= self.monitor.settings.window or not status.active_count)

    def partition(self, source: str) -> int:
        return home(source, self.monitor.partition_count or 1)

    def is_elsewhere(self, source: str) -> bool:
        """Whether the source belongs to a partition that this worker does not hold."""
        return self.view(source) is None and self.partition(source) not in self.monitor.partitions

    def is_silent(self, view: SourceView) -> bool:
        """Whether a window has passed with no event. One with a wrong date counts from when it came."""
        heard = max(view.newest or 0, *(held.heard.get(view.source, 0) for held in self._held))
        return self.monitor.clock() - heard > self.monitor.settings.window

    @cached_property
    def firing(self) -> dict[str, AlertRecord]:
        others = (r for r in self.monitor.deployment.firing.values() if self.is_elsewhere(r.source))
        return {r.incident: r for r in (*others, *(r for held in self._held for r in held.firing()))}

    @cached_property
    def firing_on(self) -> dict[str, list[AlertRecord]]:
        by_source = defaultdict(list)
        for record in self.firing.values():
            by_source[record.source].append(record)
        return dict(by_source)

    @cached_property
    def forecasts(self) -> list[ForecastRaised]:
        others = (r for r in self.monitor.deployment.raised.values() if self.is_elsewhere(r.source))
        views = (view for held in self._held for view in held.forecasting.values())
        return [*others, *(record for view in views for record in view.forecasts)]

    @cached_property
    def problem_of(self) -> dict[str, ProblemStatus]:
        """By incident."""
        # An incident that has recurred is in several, and the newest counts.
        problems = sorted(self.monitor.problems.values(), key=lambda each: (each.state == "open", each.as_of))
        return {part.incident: status for status in problems for part in status.sources if part.incident}

    def sources_of(self, status: ProblemStatus) -> list[str]:
        """A status lists only so many. Past that, those on which one of its chains is firing stand in."""
        names = [part.source for part in status.sources]
        if status.active_count > len(names):
            names += [record.source for record in self.firing.values() if record.episode in status.forms]
        return names

    @cached_property
    def troubled(self) -> set[str]:
        """The sources with a firing incident or a part in a problem that goes on."""
        problems = self.monitor.problems.values()
        return {part.source for status in problems for part in status.sources if part.active}.union(
            self.firing_on
        )

    def sources(self) -> list[str]:
        """Its own, and those of others of which it has heard."""
        deployment, problems = self.monitor.deployment, self.monitor.problems.values()
        heard = {part.source for status in problems for part in status.sources}.union(self.firing_on)
        heard.update(r.source for r in self.forecasts)
        heard.update(r.source for r in deployment.resolved.values())
        return [*(name for held in self._held for name in held.views), *filter(self.is_elsewhere, heard)]
