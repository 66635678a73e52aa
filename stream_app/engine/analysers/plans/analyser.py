"""Plans in the stream: mines a source's window, and tells what has changed.

A pattern or rule is published as
- `new` when it meets the settings, rests on `min_plans` whole plans and, for a rule, beats chance;
- `changed` when its support or confidence has moved by more than chance would explain;
- `gone` when it has missed even looser thresholds for `keep_for`, or at once when a wider pattern covers it.
  That record repeats the figures last published.

The gap between the two sets of thresholds keeps what lies near one from coming and going.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from pfse.plans import Planbase, Rule, covers, mine
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.plans.cutting import whole_plans
from stream_app.engine.analysers.plans.records import (
    PlanFigures,
    mining_arguments,
    pattern_fields,
    rule_fields,
    subject,
)
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import SourceView
from stream_app.model.batch import EARLIEST
from stream_app.model.records import Cause, PlanPattern, PlanRecord, PlanRule, timestamp

#: A share must move by this much, and by this many standard errors, before that is news.
LEAST_CHANGE = 0.05
DEVIATIONS = 3.0

#: How much of each threshold is enough to stay published.
_LOOSER = {"min_support": 0.5, "min_gain": 0.5, "min_margin": 0.25, "min_confidence": 0.8}

#: The attribute and the pattern, and for a rule also its segment and its text.
Subject = tuple[str, ...]


class Published(msgspec.Struct, frozen=True):
    """The figures that were last told of a pattern or rule, under which id and for which window.

    `missing_since` is the window end since which it has not been found.
    """

    figures: PlanFigures
    id: str
    window: tuple[str, str]
    changed: bool
    missing_since: int | None = None


class SavedPlans(msgspec.Struct, frozen=True):
    """`watched` has the timelines whose last window held enough events for a pattern."""

    timelines: dict[int, list[Published]]
    watched: list[int] = []


class Plans(Analyser[SavedPlans]):
    """The published patterns and rules of each timeline of one source."""

    __slots__ = ("_dimension", "_keep_for", "_published", "_settings", "_watched")

    name = "plans"
    state_type = SavedPlans

    def __init__(self, config: EngineConfig, saved: Sequence[SavedPlans]) -> None:
        last = saved[-1] if saved else SavedPlans({})
        self._settings, self._dimension, self._keep_for = config.settings, config.dimension, config.keep_for
        self._published = {
            timeline: {subject(entry.figures): entry for entry in entries}
            for timeline, entries in last.timelines.items()
        }
        self._watched = set(last.watched)

    @classmethod
    def enabled(cls, config: EngineConfig) -> bool:
        return config.settings.plans

    def update(self, window: Window, output: Output) -> None:
        published = self._published.setdefault(window.timeline, {})
        found = self._find(window, published) if self._settings.plans else {}
        for key, entry in list(published.items()):
            if key not in found:
                since = window.end if entry.missing_since is None else entry.missing_since
                published[key] = replace(entry, missing_since=since)
                if window.end - since >= self._keep_for or _is_covered(key, found):
                    del published[key]
                    output.records.append(_record(window, key, "gone", entry.figures))
        for key, figures in found.items():
            known = published.get(key)
            if known is None or _has_moved(known.figures, figures):
                record = _record(window, key, "changed" if known else "new", figures)
                output.records.append(record)
                known = Published(figures, record.id, (record.window_start, record.window_end), bool(known))
            published[key] = replace(known, missing_since=None)
        self._watched.discard(window.timeline)
        if self._settings.plans and len(window.items) >= self._settings.min_plans:
            self._watched.add(window.timeline)

    def close(self, window: Window, output: Output, cause: Cause) -> None:
        entries = {key: entry for published in self._published.values() for key, entry in published.items()}
        output.records += [_record(window, (*key, cause), "gone", e.figures) for key, e in entries.items()]

    def has_open(self) -> bool:
        return any(self._published.values())

    def due(self, timeline: int) -> int | None:
        """Which plans are whole depends on the window's edges, so any next window can differ."""
        return EARLIEST if timeline in self._watched or self._published.get(timeline) else None

    def rewind(self, timeline: int, end: int) -> None:
        published = self._published.get(timeline, {})
        for key, entry in published.items():
            if entry.missing_since is not None and entry.missing_since > end:
                published[key] = replace(entry, missing_since=end)

    def drop(self, timeline: int) -> None:
        self._published.pop(timeline, None)

    def save(self, whole: bool) -> SavedPlans:
        timelines = {timeline: list(entries.values()) for timeline, entries in self._published.items()}
        return SavedPlans(timelines, sorted(self._watched))

    def show(self, view: SourceView) -> None:
        entries = {key: each[key] for each in self._published.values() for key in _patterns(each)}
        patterns = [
            PlanPattern(
                id=entry.id,
                source=view.source,
                window_start=entry.window[0],
                window_end=entry.window[1],
                status="changed" if entry.changed else "new",
                **entry.figures,
            )
            for entry in entries.values()
        ]
        view.patterns = tuple(sorted(patterns, key=lambda pattern: -pattern.support))

    def _find(self, window: Window, published: dict[Subject, Published]) -> dict[Subject, PlanFigures]:
        """The fields of all that should stand published after this window."""
        settings = self._settings
        fewer = math.ceil(settings.min_plans / 2)
        least = fewer if published else settings.min_plans
        if len(window.items) < least or len(planbase := whole_plans(window, settings)) < least:
            return {}
        strict = mining_arguments(settings) | {"min_plans": settings.min_plans}
        found = self._mine(planbase, strict, beat_chance=settings.min_margin > 0)
        if not published.keys() <= found.keys():
            loose = strict | {name: strict[name] * share for name, share in _LOOSER.items()}
            lasting = self._mine(planbase, loose | {"min_plans": fewer}, beat_chance=False)
            found |= {key: fields for key, fields in lasting.items() if key in published and key not in found}
        covered = {key for key in _patterns(found) if _is_covered(key, found)}
        return {key: fields for key, fields in found.items() if key[:2] not in covered}

    def _mine(
        self, planbase: Planbase, arguments: dict[str, Any], beat_chance: bool
    ) -> dict[Subject, PlanFigures]:
        found = []
        for finding in mine(planbase, self._dimension, **arguments):
            found.append(pattern_fields(finding))
            found += [rule_fields(finding, r) for r in finding.rules if not beat_chance or _beats_chance(r)]
        for example in (example for fields in found for example in fields["examples"]):
            example["plan"] = timestamp(int(example["plan"]))
        return {subject(fields): fields for fields in found}


def _record(window: Window, key: Subject, status: str, figures: PlanFigures) -> PlanRecord:
    kind: type[PlanRecord] = PlanRule if "rule" in figures else PlanPattern
    return window.record(kind, key, status=status, **figures)


def _patterns(subjects: Iterable[Subject]) -> list[Subject]:
    return [key for key in subjects if len(key) == 2]


def _is_covered(key: Subject, found: Iterable[Subject]) -> bool:
    """Whether another pattern that was found matches every plan that this one's pattern does."""
    wider = [pattern for name, pattern in _patterns(found) if name == key[0] and pattern != key[1]]
    return any(covers(pattern, key[1]) for pattern in wider)


def _differ(one: float, among: float, other: float, among_other: float) -> bool:
    """Whether two shares, each of so many cases, are further apart than chance would put them."""
    pooled = (one * among + other * among_other) / (among + among_other)
    variance = max(0, pooled * (1 - pooled)) * (1 / among + 1 / among_other)
    return abs(one - other) >= DEVIATIONS * math.sqrt(variance)


def _beats_chance(rule: Rule) -> bool:
    others = rule.all_moves - rule.moves
    return not others or _differ(rule.confidence, rule.moves, (rule.all_held - rule.held) / others, others)


def _has_moved(old: PlanFigures, new: PlanFigures) -> bool:
    (was, of), (now, among) = (
        (r["confidence"], r["moves"]) if "rule" in r else (r["support"], r["plans"] / r["support"])
        for r in (old, new)
    )
    return abs(now - was) >= LEAST_CHANGE and _differ(was, of, now, among)
