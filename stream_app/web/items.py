"""Problems, incidents, sources and forecasts as the page draws them. `steps` is a chain, ready to read."""

import heapq
import shlex
from collections.abc import Iterable, Sequence

import msgspec

from stream_app.engine.result import ForecastScore, Highlight, SourceView
from stream_app.model.acceptances import Acceptance
from stream_app.model.problems import ProblemStatus, SourceStatus
from stream_app.model.records import AlertRecord, ForecastRecord, PlanPattern, timestamp
from stream_app.model.text import Descriptions, steps_of, type_text
from stream_app.settings import KafkaSettings
from stream_app.settings.forecasts import SavedRule
from stream_app.telemetry.intake import Drop
from stream_app.web.knowledge import Knowledge
from stream_app.web.paging import Json, by_name

#: How many sources a problem's card names, and how many chains a source's row.
_NAMED, _HIGHLIGHTS = 5, 3


def by_activity(part: SourceStatus) -> tuple[object, ...]:
    """Sorts the sources of a problem: first those on which it goes on."""
    return not part.active, by_name(part.source)


class Items:
    def __init__(self, knowledge: Knowledge, descriptions: Descriptions) -> None:
        self._knowledge, self._descriptions = knowledge, descriptions
        self._settings = knowledge.monitor.settings

    def steps(self, episode: Iterable[str], together: Iterable[Sequence[str]] = ()) -> list[list[str]]:
        return [
            [type_text(name, self._descriptions) for name in step] for step in steps_of(episode, together)
        ]

    def problem(self, status: ProblemStatus) -> Json:
        """Its newest record, with the figures of now in place of those of then."""
        record = status.record
        return self._record(record, record.episode, record.together) | {
            "state": status.state,
            "subsided": self._knowledge.has_subsided(status),
            "backlog": status.state == "open" and not status.paging,
            "as_of": timestamp(status.as_of),
            "outdated": self._knowledge.monitor.clock() - status.as_of > self._settings.window // 2,
            "expected_count": status.count,
            "usual_count": status.usual,
            "direction": self._direction(status),
            "peak": {"time": timestamp(status.peak.time), "count": status.peak.count},
            "levels": [(level.time // 10**6, round(level.count, 3)) for level in status.levels],
            "first_occurrence": timestamp(status.first_occurrence),
            "last_occurrence": timestamp(self._last_occurrence(status)),
            "sources": [part.source for part in heapq.nsmallest(_NAMED, status.sources, key=by_activity)],
            "source_count": status.source_count,
            "active_count": status.active_count,
            "recurrences": status.recurrences,
            "accept": self._accept(record.problem),
        }

    def part(self, part: SourceStatus) -> Json:
        return msgspec.structs.asdict(part) | {"last_occurrence": timestamp(part.last_occurrence)}

    def incident(self, record: AlertRecord) -> Json:
        """`now` has its present figures, if this worker holds its source or its problem lists it."""
        status, now = self._knowledge.problem_of.get(record.incident), None
        if (own := self._knowledge.highlight(record.source, record.incident)) and own.last_occurrence:
            now = {"count": own.expected_count, "last_occurrence": timestamp(own.last_occurrence)}
        elif status:
            now = next(self.part(part) for part in status.sources if part.incident == record.incident)
        return self._record(record, record.episode, record.together) | {
            "problem": status and status.record.problem,
            "now": now,
        }

    def source(self, name: str) -> Json:
        knowledge = self._knowledge
        view, firing = knowledge.view(name), knowledge.firing_on.get(name, [])
        known: Json = {"name": name, "firing": len(firing), "troubled": name in knowledge.troubled}
        if view is None:
            top = [{"steps": self.steps(r.episode, r.together), "status": "incident"} for r in firing]
            place = {"elsewhere": knowledge.is_elsewhere(name), "partition": knowledge.partition(name)}
            return known | place | {"held": False, "top": top[:_HIGHLIGHTS]}
        return known | self._held(view)

    def highlight(self, highlight: Highlight) -> Json:
        fields = {
            name: getattr(highlight, name) for name in ("episode", "expected_count", "usual_count", "status")
        }
        return fields | {"steps": self.steps(highlight.episode, highlight.together)}

    def forecast(self, record: ForecastRecord) -> Json:
        target = type_text(record.target, self._descriptions)
        return self._record(record, record.episode, record.together) | {"target": target}

    def score(self, rule: SavedRule, score: ForecastScore) -> Json:
        return {
            "steps": self.steps(rule.episode, rule.together),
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
        return {"id": each.key, "steps": self.steps(each.episode), **place}

    def drop(self, drop: Drop) -> Json:
        return drop._asdict() | {"time": timestamp(drop.time)}

    def _held(self, view: SourceView) -> Json:
        return {
            "held": True,
            "fleet": view.fleet,
            "buffered": view.buffered,
            "newest": None if view.newest is None else timestamp(view.newest),
            "episodes": view.episodes,
            "over_budget": view.over_budget,
            "warming": view.warming,
            "silent": self._knowledge.is_silent(view),
            "timelines": view.timelines,
            "top": [self.highlight(each) for each in view.top[:_HIGHLIGHTS]],
        }

    def _record(self, record: object, episode: Sequence[str], together: Sequence[Sequence[str]]) -> Json:
        fields: Json = msgspec.to_builtins(record)
        return fields | {"steps": self.steps(episode, together)}

    def _last_occurrence(self, status: ProblemStatus) -> int:
        """A status is some minutes old. Of its own sources, this worker knows better."""
        own = (self._knowledge.highlight(p.source, p.incident) for p in status.sources if p.incident)
        return max([status.last_occurrence, *(each.last_occurrence or 0 for each in own if each)])

    def _direction(self, status: ProblemStatus) -> str:
        """Against a quarter of a window ago. Less than a tenth, or than one occurrence, is no change."""
        then = status.as_of - self._settings.window // 4
        earlier = [level.count for level in status.levels if level.time <= then] or [
            level.count for level in status.levels[:1]
        ]
        if len(status.levels) < 2:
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
