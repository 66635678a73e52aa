"""The one object that a driver of the engine reports to. Call it on the event loop; nothing here blocks.

An incident is listed in the metrics once its partition is current, so history found in a backlog pages
nobody. It then stays listed until it resolves: neither a later backlog nor newer incidents push it out.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import get_args

from stream_app.engine.result import EventCounts, ForecastScore, RuleLabel, SourceView, StepResult
from stream_app.model import rejections
from stream_app.model.acceptances import Acceptance
from stream_app.model.problems import ProblemStatus
from stream_app.model.records import KINDS, EventRejected, Record, WindowMined
from stream_app.model.text import episode_text
from stream_app.settings import Settings
from stream_app.settings.values import SECOND
from stream_app.telemetry import catalogue as metrics
from stream_app.telemetry.deployment import Deployment
from stream_app.telemetry.exporter import Exporter, GaugeValues
from stream_app.telemetry.intake import Intake
from stream_app.telemetry.partition import PartitionStatus
from stream_app.telemetry.problems import problem_gauges
from stream_app.telemetry.rates import Rates

#: These start at 0, because Prometheus sees no increase in the first sample of a series.
REASONS: tuple[str, ...] = (*get_args(rejections.ReadReason), *get_args(rejections.LimitReason))

#: Rejections that lose nothing that was wanted.
HARMLESS = tuple(sorted(rejections.HARMLESS))

#: The longest `episode` label, in characters.
_LONGEST_CHAIN = 500


class Monitor:
    """`clock` gives the time that events are compared with, in nanoseconds since the epoch."""

    def __init__(self, settings: Settings, clock: Callable[[], int] = time.time_ns) -> None:
        self.settings = settings
        self.clock = clock
        self.ready = False
        self._reachable = True
        #: How many partitions the input has, here and on other workers. 0 without Kafka.
        self.partition_count = 0
        self.blocked: set[int] = set()
        self.partitions: dict[int, PartitionStatus] = {}
        #: The problems of the whole deployment, and the monotonic time at which they were last up to date.
        self.problems: Mapping[str, ProblemStatus] = {}
        self.problems_heard: float | None = None
        self.acceptances: tuple[Acceptance, ...] = ()
        self.counts = EventCounts()
        self.lost = 0
        self.deployment = Deployment()
        self.last_beat = time.monotonic()
        self.rates = Rates(self.last_beat)
        self.intake = Intake(self.last_beat)
        self._exporter = Exporter()
        for reason in REASONS:
            self._exporter.add(metrics.REJECTED, 0, reason)
        for reason in ("truncated", "recreated"):
            self._exporter.add(metrics.RESETS, 0, reason)
        for kind in KINDS:
            self._exporter.add(metrics.RECORDS, 0, kind)

    @property
    def reachable(self) -> bool:
        return self._reachable

    @reachable.setter
    def reachable(self, is_reachable: bool) -> None:
        self._reachable = is_reachable
        self.intake.interrupted |= not is_reachable

    @property
    def stalled(self) -> bool:
        return time.monotonic() - self.last_beat > self.settings.stall_after / SECOND

    def beat(self) -> None:
        """The processing loop is alive."""
        self.last_beat = time.monotonic()

    def assigned(self, partition: int, views: Mapping[str, SourceView], restore_seconds: float) -> None:
        self.partitions[partition] = PartitionStatus()
        self.partitions[partition].update(views)
        self._exporter.observe(metrics.RESTORE, restore_seconds)

    def revoked(self, partition: int) -> None:
        self.partitions.pop(partition, None)

    def progress(self, partition: int, lag: int, current: bool) -> None:
        """`current` says that the partition is not working off a backlog."""
        if held := self.partitions.get(partition):
            held.lag, held.current = lag, current

    def lagging(self, partition: int, records: int) -> None:
        """At least this many records wait, whatever the last step said."""
        if held := self.partitions.get(partition):
            held.lag = max(held.lag, records)

    def stepped(self, partition: int, step: StepResult, seconds: float) -> None:
        """A step that took the engine `seconds` has been committed."""
        self._count_events(step.counts)
        self._exporter.add(metrics.EVICTED, step.evicted)
        self._count_records(step.records, seconds)
        self._exporter.add(metrics.TIMELINES, step.timelines.total())
        held, now = self.partitions.get(partition), self.clock()
        if held:
            newest = held.update(step.views, now)
            held.note_held(step.held, now)
            if times := [*step.held.values(), *([] if newest is None else [newest])]:
                held.delay = (now - max(times)) / SECOND

    def heard_problems(self, problems: Mapping[str, ProblemStatus]) -> None:
        self.problems, self.problems_heard = problems, time.monotonic()

    def committed(self, seconds: float) -> None:
        self._exporter.add(metrics.COMMITS, 1)
        self._exporter.observe(metrics.COMMIT, seconds)

    def aborted(self) -> None:
        self._exporter.add(metrics.ABORTS, 1)

    def forwarded(self, events: int) -> None:
        self._exporter.add(metrics.FORWARDED, events)
        self.intake.add(time.monotonic(), events, 0)

    def expired(self, records: int) -> None:
        self.lost += records
        self._exporter.add(metrics.EXPIRED, records)

    def forecast_scores(self) -> dict[RuleLabel, ForecastScore]:
        """The running score of each rule over this worker's sources."""
        scores: dict[RuleLabel, ForecastScore] = {}
        for held in self.partitions.values():
            for rule, score in held.forecast_scores.items():
                scores[rule] = scores.get(rule, ForecastScore()).plus(score)
        return scores

    def reset(self, reason: str) -> None:
        self._exporter.add(metrics.RESETS, 1, reason)

    def exposition(self) -> bytes:
        """The body of /metrics."""
        self._list_incidents()
        return self._exporter.render(self._gauges())

    def _count_events(self, counts: EventCounts) -> None:
        self.counts.add(counts)
        dropped = sum(count for reason, count in counts.rejected.items() if reason not in HARMLESS)
        self.rates.add(time.monotonic(), counts.read, dropped)
        self.intake.add(time.monotonic(), counts.accepted + counts.merged, dropped)
        self._exporter.add(metrics.READ, counts.read)
        self._exporter.add(metrics.ACCEPTED, counts.accepted)
        self._exporter.add(metrics.MERGED, counts.merged)
        self._exporter.add(metrics.READINGS, counts.readings)
        self._exporter.add(metrics.FROM_READINGS, counts.from_readings)
        for reason, count in counts.rejected.items():
            self._exporter.add(metrics.REJECTED, count, reason)

    def _count_records(self, records: list[Record], seconds: float) -> None:
        kinds: Counter[type[Record]] = Counter(map(type, records))
        for kind, count in kinds.items():
            self._exporter.add(metrics.RECORDS, count, str(kind.__struct_config__.tag))
        if kinds[EventRejected]:
            self.intake.add_drops(self.clock(), (r for r in records if isinstance(r, EventRejected)))
        if kinds[WindowMined]:
            windows = [record for record in records if isinstance(record, WindowMined)]
            self._exporter.observe(metrics.MINING, seconds)
            self._exporter.add(metrics.WINDOWS, len(windows))
            self._exporter.add(metrics.WINDOWS_CUT, sum(w.complete_to_length is not None for w in windows))
            self._exporter.add(metrics.CANDIDATES, sum(w.candidates for w in windows))
            self._exporter.add(metrics.PRUNED, sum(w.pruned for w in windows))

    def _list_incidents(self) -> None:
        room = self.settings.max_listed_incidents
        for held in self.partitions.values():
            held.listed.intersection_update(record.incident for record in held.firing())
            room -= len(held.listed)
        for held in self.partitions.values():
            if held.current:
                waiting = [r.incident for r in held.firing() if r.incident not in held.listed][:room]
                held.listed.update(waiting)
                room -= len(waiting)

    def _gauges(self) -> GaugeValues:
        held, scores = self.partitions, self.forecast_scores().items()
        forecasting = [view for p in held.values() for view in p.forecasting.values()]
        return {
            metrics.READY: [((), self.ready)],
            metrics.STALLED: [((), self.stalled)],
            metrics.CURRENT: [((n,), p.current and n not in self.blocked) for n, p in held.items()],
            metrics.BLOCKED: [((n,), n in self.blocked) for n in held.keys() | self.blocked],
            metrics.LAG: [((n,), p.lag) for n, p in held.items() if n not in self.blocked],
            metrics.DELAY: [((n,), p.delay) for n, p in held.items() if p.delay is not None],
            **problem_gauges(self.problems, self.problems_heard, self.settings.max_listed_problems),
            metrics.INCIDENTS: [((), sum(p.incidents for p in held.values()))],
            metrics.INCIDENT_FIRING: [
                ((n, r.source, r.incident, r.reason, episode_text(r.steps, r.reason)[:_LONGEST_CHAIN]), 1)
                for n, p in held.items()
                for r in p.firing()
                if r.incident in p.listed
            ],
            metrics.UNLISTED: [((n,), p.incidents - len(p.listed)) for n, p in held.items()],
            metrics.FORECASTS_OPEN: [((), sum(len(view.forecasts) for view in forecasting))],
            metrics.FORECAST_HITS: [(rule, score.hits) for rule, score in scores],
            metrics.FORECAST_MISSES: [(rule, score.misses) for rule, score in scores],
            metrics.FORECAST_LATE: [(rule, score.late) for rule, score in scores],
            metrics.FORECAST_PRECISION: [
                (rule, s.precision) for rule, s in scores if s.precision is not None
            ],
            metrics.SOURCES: [((), sum(len(p.views) for p in held.values()))],
            metrics.BUFFERED: [((), sum(p.buffered for p in held.values()))],
            metrics.EPISODES: [((), sum(p.episodes for p in held.values()))],
            metrics.OVER_BUDGET: [((), sum(p.over_budget for p in held.values()))],
        }
