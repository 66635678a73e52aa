"""Plans in the stream: cuts a source's window into plans, mines them, and tells what has changed.

A plan is made of the events with a probability of 0.5 or more. Only whole plans count: one that lies so
near an edge of the window that it may go on beyond it is left out.

A pattern or rule is published as `new` when it is first found, as `changed` when its support or confidence
has moved by more than chance would explain, and as `gone` when it has not been found for `keep_for`.
"""

import math
from collections.abc import Iterator

import msgspec
import numpy as np

from pfse.plans import Dimension, Planbase, Rule, mine
from pfse.plans.columns import Column
from stream_app.engine.plan_records import mining_arguments, pattern_fields, rule_fields, subject
from stream_app.engine.records import Record, timestamp
from stream_app.engine.window import Window
from stream_app.settings import Settings

LIKELY = 0.5

#: A share must move by this much, and by this many standard errors, before that is news.
LEAST_CHANGE = 0.05
DEVIATIONS = 3.0

_STAMP = ("kind", "id", "source", "window_start", "window_end", "status")


class Published(msgspec.Struct, frozen=True):
    """The newest record of a pattern or rule, and the first window end since which it has not been found."""

    record: Record
    missing_since: int | None = None


class SavedPlans(msgspec.Struct, frozen=True):
    published: list[Published]


class Plans:
    """The published patterns and rules of one source."""

    __slots__ = ("_dimension", "_published", "_settings")

    def __init__(
        self, settings: Settings, dimension: Dimension | None, saved: SavedPlans | None = None
    ) -> None:
        self._settings, self._dimension = settings, dimension
        self._published = {subject(entry.record): entry for entry in (saved.published if saved else ())}

    @property
    def open(self) -> bool:
        """Whether something is published whose going would have to be told."""
        return bool(self._published)

    @property
    def patterns(self) -> tuple[Record, ...]:
        """The newest record of each published pattern, the commonest first."""
        records = [
            entry.record for entry in self._published.values() if entry.record["kind"] == "plan.pattern"
        ]
        return tuple(sorted(records, key=lambda record: -record["support"]))

    def save(self) -> SavedPlans:
        return SavedPlans(list(self._published.values()))

    def rewind(self, end: int) -> None:
        for key, entry in self._published.items():
            if entry.missing_since is not None and entry.missing_since > end:
                self._published[key] = Published(entry.record, end)

    def update(self, window: Window) -> list[Record]:
        found = {subject(fields): (kind, fields) for kind, fields in self._mine(window)}
        records = []
        for key, entry in list(self._published.items()):
            if key not in found:
                since = window.end if entry.missing_since is None else entry.missing_since
                self._published[key] = Published(entry.record, since)
                if window.end - since >= self._settings.patience:
                    del self._published[key]
                    last = {name: value for name, value in entry.record.items() if name not in _STAMP}
                    records.append(window.record(entry.record["kind"], key, status="gone", **last))
        for key, (kind, fields) in found.items():
            record = self._published[key].record if key in self._published else None
            if record is None or _has_moved(record, fields):
                record = window.record(kind, key, status="new" if record is None else "changed", **fields)
                records.append(record)
            self._published[key] = Published(record)
        return records

    def _mine(self, window: Window) -> Iterator[tuple[str, Record]]:
        settings = self._settings
        planbase = whole_plans(window, settings) if len(window.items) >= settings.min_plans else None
        if planbase is None or len(planbase) < settings.min_plans:
            return
        for finding in mine(
            planbase, self._dimension, min_plans=settings.min_plans, **mining_arguments(settings)
        ):
            yield "plan.pattern", _dated(pattern_fields(finding))
            for rule in finding.rules:
                if not settings.min_margin or _beats_chance(rule):
                    yield "plan.rule", _dated(rule_fields(finding, rule))


def whole_plans(window: Window, settings: Settings) -> Planbase | None:
    """The window's whole plans in the order of their start, which is also their id."""
    likely = window.items.probabilities >= LIKELY
    if settings.plan_field is not None:
        if window.plans is None:
            return None
        likely &= window.plans != 0
    rows = np.flatnonzero(likely)
    if not len(rows):
        return None
    margin = settings.plan_gap
    if settings.plan_field is None or window.plans is None:
        times = window.items.times[rows]
        breaks = np.diff(times) >= margin
    else:
        _, first, plan = np.unique(window.plans[rows], return_index=True, return_inverse=True)
        order = np.argsort(first[plan], kind="stable")
        rows = rows[order]
        times, breaks = window.items.times[rows], np.diff(plan[order]) != 0
        # A field does not say when its plan is over, so the margin is a pause that plans hardly ever outlast.
        if len(pauses := np.diff(times)[~breaks]):
            margin = max(margin, int(np.quantile(pauses, 0.99, method="higher")) + 1)
    starts = np.flatnonzero(np.concatenate(([True], breaks, [True])))
    began, lengths = times[starts[:-1]], np.diff(starts)
    whole = window.end - times[starts[1:] - 1] >= margin
    if window.born < window.start:
        whole &= began - window.start >= margin
    items = Column(window.items.names, window.items.codes[rows[np.repeat(whole, lengths)]])
    return Planbase.from_columns(began[whole].tolist(), np.append(0, np.cumsum(lengths[whole])), items)


def _dated(fields: Record) -> Record:
    for example in fields["examples"]:
        example["plan"] = timestamp(int(example["plan"]))
    return fields


def _differ(one: float, among: float, other: float, among_other: float) -> bool:
    """Whether two shares, each of so many cases, are further apart than chance would put them."""
    pooled = (one * among + other * among_other) / (among + among_other)
    return abs(one - other) >= DEVIATIONS * math.sqrt(
        max(0, pooled * (1 - pooled)) * (1 / among + 1 / among_other)
    )


def _beats_chance(rule: Rule) -> bool:
    others = rule.all_moves - rule.moves
    return not others or _differ(rule.confidence, rule.moves, (rule.all_held - rule.held) / others, others)


def _has_moved(old: Record, new: Record) -> bool:
    (was, of), (now, among) = (
        (r["confidence"], r["moves"]) if "rule" in r else (r["support"], r["plans"] / r["support"])
        for r in (old, new)
    )
    return abs(now - was) >= LEAST_CHANGE and _differ(was, of, now, among)
