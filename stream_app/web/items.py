"""Problems, incidents, sources and forecasts as the page draws them. `steps` is a chain, ready to read."""

import heapq
import shlex

import msgspec

from pfse.steps import Steps
from stream_app.engine.result import ForecastScore, RoutineView, SourceView
from stream_app.model.acceptances import Acceptance
from stream_app.model.findings import Finding
from stream_app.model.problems import ProblemStatus, SourceStatus
from stream_app.model.records import AlertRecord, ForecastRecord, PlanPattern, Record, timestamp
from stream_app.model.text import Descriptions, duration_text, type_text
from stream_app.settings import KafkaSettings
from stream_app.settings.forecasts import SavedRule
from stream_app.telemetry.intake import Drop
from stream_app.web.paging import Json, by_name
from stream_app.web.snapshot import Snapshot

#: How many sources a problem's card names, and how many chains a source's row.
_NAMED, _HIGHLIGHTS = 5, 3


def by_activity(part: SourceStatus) -> tuple[object, ...]:
    """Sorts the sources of a problem: first those on which it goes on."""
    return not part.active, by_name(part.source)


class Items:
    def __init__(self, snapshot: Snapshot, descriptions: Descriptions) -> None:
        self._snapshot, self._descriptions = snapshot, descriptions
        self._settings = snapshot.monitor.settings

    def steps(self, steps: Steps) -> list[list[str]]:
        return [[type_text(name, self._descriptions) for name in step] for step in steps]

    def problem(self, status: ProblemStatus) -> Json:
        """Its newest record, with the figures of now in place of those of then."""
        record = status.record
        return self._record(record) | {
            "state": status.state,
            "subsided": self._snapshot.has_subsided(status),
            "backlog": status.state == "open" and not status.paging,
            "as_of": timestamp(status.as_of),
            "outdated": self._snapshot.monitor.clock() - status.as_of > self._settings.window // 2,
            "expected_count": status.count,
            "usual_count": status.usual,
            "direction": self._direction(status),
            "peak": {"time": timestamp(status.peak.time), "count": status.peak.count},
            "levels": [(point.time // 10**6, round(point.count, 3)) for point in status.trend],
            "first_occurrence": timestamp(status.first_occurrence),
            "last_occurrence": timestamp(self._last_occurrence(status)),
            "sources": [part.source for part in heapq.nsmallest(_NAMED, status.sources, key=by_activity)],
            "source_count": status.source_count,
            "active_count": status.active_count,
            "returns": status.returns,
            "accept": self._accept(record.problem),
        }

    def part(self, part: SourceStatus) -> Json:
        return msgspec.structs.asdict(part) | {"last_occurrence": timestamp(part.last_occurrence)}

    def incident(self, record: AlertRecord) -> Json:
        """`now` has its present figures, if this worker holds its source or its problem lists it."""
        status, now = self._snapshot.problem_of.get(record.incident), None
        if own := self._snapshot.finding(record.source, record.incident):
            now = {"count": own.count, "last_occurrence": timestamp(own.last)}
        elif status:
            now = next(self.part(part) for part in status.sources if part.incident == record.incident)
        return self._record(record) | {
            "problem": status and status.record.problem,
            "now": now,
        }

    def source(self, name: str) -> Json:
        snapshot = self._snapshot
        view, firing = snapshot.view(name), snapshot.firing_on.get(name, [])
        known: Json = {"name": name, "firing": len(firing), "troubled": name in snapshot.troubled}
        if view is None:
            top = [{"steps": self.steps(r.steps), "reason": r.reason, "status": "incident"} for r in firing]
            place = {"elsewhere": snapshot.is_elsewhere(name), "partition": snapshot.partition(name)}
            return known | place | {"held": False, "top": top[:_HIGHLIGHTS]}
        return known | self._held(view)

    def routine(self, routine: RoutineView) -> Json:
        return self._highlight(routine.steps, routine, "ignored" if routine.ignored else "routine")

    def forecast(self, record: ForecastRecord) -> Json:
        target = type_text(record.target, self._descriptions)
        return self._record(record) | {"target": target}

    def score(self, rule: SavedRule, score: ForecastScore) -> Json:
        return {
            "steps": self.steps(rule.steps),
            "target": type_text(rule.target, self._descriptions),
            "hits": score.hits,
            "misses": score.misses,
            "precision": score.precision,
        }

    def pattern(self, record: PlanPattern) -> Json:
        return {
            name: getattr(record, name) for name in ("source", "attribute", "pattern", "plans", "support")
        }

    def acceptance(self, each: Acceptance) -> Json:
        place = {"fleet": each.fleet, "source": each.source, "until": each.until and timestamp(each.until)}
        return {
            "id": each.key,
            "pause": each.pause and duration_text(each.pause),
            "steps": self.steps(each.steps),
            **place,
        }

    def drop(self, drop: Drop) -> Json:
        return drop._asdict() | {"time": timestamp(drop.time)}

    def _held(self, view: SourceView) -> Json:
        top = [
            self._highlight(r.steps, view.findings[r.incident], "incident") | {"reason": r.reason}
            for r in view.incidents[:_HIGHLIGHTS]
        ]
        return {
            "held": True,
            "fleet": view.fleet,
            "buffered": view.buffered,
            "newest": None if view.newest is None else timestamp(view.newest),
            "episodes": view.episodes,
            "over_budget": view.over_budget,
            "warming": view.warming,
            "silent": self._snapshot.is_silent(view),
            "timelines": view.timelines,
            "top": [*top, *map(self.routine, view.routines[: _HIGHLIGHTS - len(top)])],
        }

    def _highlight(self, steps: Steps, counts: Finding | RoutineView, status: str) -> Json:
        figures = {"expected_count": counts.count, "usual_count": counts.usual, "status": status}
        return figures | {"episode": steps.episode, "steps": self.steps(steps)}

    def _record(self, record: Record) -> Json:
        fields: Json = msgspec.to_builtins(record)
        return fields | {"steps": self.steps(record.steps)}

    def _last_occurrence(self, status: ProblemStatus) -> int:
        """A status is some minutes old. Of its own sources, this worker knows better."""
        own = (self._snapshot.finding(part.source, part.incident) for part in status.sources)
        return max([status.last_occurrence, *(each.last for each in own if each)])

    def _direction(self, status: ProblemStatus) -> str:
        """Against a quarter of a window ago. Less than a tenth, or than one occurrence, is no change."""
        then = status.as_of - self._settings.window // 4
        earlier = [point.count for point in status.trend if point.time <= then] or [
            point.count for point in status.trend[:1]
        ]
        if len(status.trend) < 2:
            return ""
        change = status.count - earlier[-1]
        return "steady" if abs(change) < max(1, earlier[-1] / 10) else "rising" if change > 0 else "falling"

    def _accept(self, problem: str) -> str:
        """The command, with what it needs to find this deployment."""
        words = ["pfse", "accept", problem]
        for name in ("name", "broker"):
            if (value := getattr(self._settings, name)) != KafkaSettings.model_fields[name].default:
                words += [f"--{name}", value]
        return shlex.join(words)
