"""Plans in the stream: mines a source's window, and tells what has changed.

A pattern or rule is published as
- `new` when it meets the settings, rests on `min_plans` whole plans and, for a rule, beats chance;
- `changed` when its support or confidence has moved by more than chance would explain;
- `gone` when it has missed even looser thresholds for `keep_for`, or at once when a wider pattern covers it.
  That record repeats the figures last published.

The gap between the two sets of thresholds keeps what lies near one from coming and going.
"""

import math
from collections.abc import Iterable
from typing import Any

import msgspec

from pfse.plans import Dimension, Planbase, Rule, covers, mine
from stream_app.engine.analysers.plans.cutting import whole_plans
from stream_app.engine.analysers.plans.records import mining_arguments, pattern_fields, rule_fields, subject
from stream_app.engine.analysers.window import Window
from stream_app.model.records import Record, timestamp
from stream_app.settings import Settings

#: A share must move by this much, and by this many standard errors, before that is news.
LEAST_CHANGE = 0.05
DEVIATIONS = 3.0

#: How much of each threshold is enough to stay published.
_LOOSER = {"min_support": 0.5, "min_gain": 0.5, "min_margin": 0.25, "min_confidence": 0.8}

_STAMP = ("kind", "id", "source", "window_start", "window_end", "status")

#: The attribute and the pattern, and for a rule also its segment and its text.
Subject = tuple[str, ...]


class Published(msgspec.Struct, frozen=True):
    """The newest record of a pattern or rule, and the window end since which it has not been found."""

    record: Record
    missing_since: int | None = None


class SavedPlans(msgspec.Struct, frozen=True):
    published: list[Published]


class Plans:
    """The published patterns and rules of one source."""

    __slots__ = ("_dimension", "_published", "_settings")

    def __init__(self, settings: Settings, dimension: Dimension | None, saved: SavedPlans | None) -> None:
        self._settings, self._dimension = settings, dimension
        self._published = {subject(entry.record): entry for entry in (saved.published if saved else ())}

    @property
    def open(self) -> bool:
        """Whether something is published whose going would have to be told."""
        return bool(self._published)

    @property
    def patterns(self) -> tuple[Record, ...]:
        """The newest record of each published pattern, the commonest first."""
        records = [self._published[key].record for key in _patterns(self._published)]
        return tuple(sorted(records, key=lambda record: -record["support"]))

    def save(self) -> SavedPlans:
        return SavedPlans(list(self._published.values()))

    def rewind(self, end: int) -> None:
        for key, entry in self._published.items():
            if entry.missing_since is not None and entry.missing_since > end:
                self._published[key] = Published(entry.record, end)

    def update(self, window: Window) -> list[Record]:
        found = self._find(window)
        records = []
        for key, entry in list(self._published.items()):
            if key not in found:
                since = window.end if entry.missing_since is None else entry.missing_since
                self._published[key] = Published(entry.record, since)
                if window.end - since >= self._settings.patience or _is_covered(key, found):
                    del self._published[key]
                    last = {name: value for name, value in entry.record.items() if name not in _STAMP}
                    records.append(window.record(entry.record["kind"], key, status="gone", **last))
        for key, fields in found.items():
            record = self._published[key].record if key in self._published else None
            if record is None or _has_moved(record, fields):
                kind = "plan.rule" if "rule" in fields else "plan.pattern"
                record = window.record(kind, key, status="new" if record is None else "changed", **fields)
                records.append(record)
            self._published[key] = Published(record)
        return records

    def _find(self, window: Window) -> dict[Subject, Record]:
        """The fields of all that should stand published after this window."""
        settings, published = self._settings, self._published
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
    ) -> dict[Subject, Record]:
        found = []
        for finding in mine(planbase, self._dimension, **arguments):
            found.append(pattern_fields(finding))
            found += [rule_fields(finding, r) for r in finding.rules if not beat_chance or _beats_chance(r)]
        for example in (example for fields in found for example in fields["examples"]):
            example["plan"] = timestamp(int(example["plan"]))
        return {subject(fields): fields for fields in found}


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


def _has_moved(old: Record, new: Record) -> bool:
    (was, of), (now, among) = (
        (r["confidence"], r["moves"]) if "rule" in r else (r["support"], r["plans"] / r["support"])
        for r in (old, new)
    )
    return abs(now - was) >= LEAST_CHANGE and _differ(was, of, now, among)
