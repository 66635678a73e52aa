"""The routines and incidents of format version 1, and their migration to version 2.

Version 1 kept a source's routine as whole chains and as each of their pairs. The pairs become the history of
its links. It kept no gaps for them, so each routine is measured again when it next runs.
"""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from pfse.steps import Steps
from stream_app.settings import Settings
from stream_app.settings.values import SECOND

Episode = tuple[str, ...]


class RoutineV1(NamedTuple):
    """A routine. `usual` is its expected count in a window, and `seen` the end of one that had it."""

    episode: Episode
    usual: float
    seen: int


class IncidentV1(msgspec.Struct):
    """`record` is the newest that was published, and `last_seen` has its last occurrences and gaps."""

    id: str
    started: int
    name: Episode
    forms: list[Episode]
    usual: float | None = None
    peak: float = 0.0
    low_since: int | None = None
    record: dict[str, Any] = {}
    last_seen: dict[str, Any] = {}


class AlertsV1(msgspec.Struct):
    """`last_end` and `window` are the end and the length of the last window."""

    last_end: int | None = None
    window: int = 0
    routine: list[RoutineV1] = []
    incidents: list[IncidentV1] = []
    explained: list[Episode] = []


def migrate_alerts(alerts: AlertsV1, born: int, settings: Settings) -> dict[str, Any]:
    """Version 1 had one timeline, which is number 0. Its recent log starts with the last window."""
    window = alerts.window or settings.window
    end = born if alerts.last_end is None else alerts.last_end
    start, span, age = max(end - window, born), settings.max_span or window // 360, end - born
    usual: dict[tuple[str, str], float] = {}
    for routine in alerts.routine:
        for pair in Steps.of(routine.episode).pairs():
            usual[pair] = max(usual.get(pair, 1.0), routine.usual)
    return {
        "life": {
            "window": window,
            "age": age,
            "young": False,
            "warm_ups": [born],
            "timelines": {0: (start, start)},
        },
        "firing": [_incident(incident, end, span, settings) for incident in alerts.incidents],
        "past": [],
        "baselines": [(*pair, count, count, end, age) for pair, count in usual.items()],
        "routines": _routines(alerts.routine, span, age),
    }


def _chain(episode: Episode, max_gap: int) -> tuple[Steps, list[int]]:
    return Steps.of(episode), [max_gap] * (len(episode) - 1)


def _routines(routines: list[RoutineV1], span: int, age: int) -> list[dict[str, Any]]:
    """The 64 fullest chains, without their pieces."""
    kept: dict[Episode, float] = {}
    for episode, usual, _ in sorted(routines, key=lambda each: (-len(set(each.episode)), -each.usual)):
        if not any(set(episode) <= set(other) for other in kept):
            kept[episode] = usual
    return [
        {
            "chain": _chain(episode, span // len(episode)),
            "usual": usual,
            "count": usual,
            "seen": age,
            "from_warm_up": True,
        }
        for episode, usual in kept.items()
    ][:64]


def _incident(old: IncidentV1, end: int, span: int, settings: Settings) -> dict[str, Any]:
    record, chain = old.record, _chain(old.name, span // (len(old.name) - 1))
    pairs = dict.fromkeys(pair for form in (old.name, *old.forms) for pair in Steps.of(form).pairs())
    shown, latest = _evidence(record), _evidence(old.last_seen)
    figures = record | shown | {"count": record["expected_count"], "chance": record["chance_count"]}
    figures |= {
        "start": _time(record["window_start"]),
        "end": _time(record["window_end"]),
        "span": settings.max_span,
    }
    times = [time for events in (*shown["sightings"], *latest["sightings"]) for _, time, _ in events] or [end]
    return latest | {
        "id": old.id,
        "reason": "new" if old.usual is None else "rate",
        "chain": chain,
        "whole": chain,
        "links": [(*pair, span) for pair in pairs],
        "usual": old.usual,
        "usual_level": old.usual or 0.0,
        "started": old.started,
        "first": min(old.started, *times),
        "last": max(times),
        "count": figures["count"],
        "low_since": old.low_since,
        "figures": figures,
    }


def _evidence(fields: dict[str, Any]) -> dict[str, Any]:
    sightings = [
        [(event["type"], _time(event["time"]), event["probability"]) for event in occurrence]
        for occurrence in fields.get("occurrences", ())
    ]
    return {"sightings": sightings, "gaps": [round(gap * SECOND) for gap in fields.get("typical_gaps", ())]}


def _time(text: str) -> int:
    return int(np.datetime64(text.removesuffix("Z"), "ns").astype(np.int64))
