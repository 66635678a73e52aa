"""The routines and incidents of format version 1, and their migration to the present format.

Version 1 kept a source's routine as whole chains and as each of their pairs. The pairs become the history of
its links. It kept no gaps for them, so each routine is measured again when it next runs.
"""

from itertools import combinations
from typing import Any, NamedTuple

import msgspec
import numpy as np

from pfse.chains import Chain, Nominee
from stream_app.engine.analysers.alerts.life import Life, Schedule
from stream_app.engine.analysers.alerts.lifecycle.incident import AlertFigures, Incident
from stream_app.engine.analysers.alerts.memory.history import Baseline
from stream_app.engine.analysers.alerts.memory.routines import MOST_ROUTINES, Routine
from stream_app.engine.analysers.alerts.state import SavedAlerts
from stream_app.settings import Settings
from stream_app.settings.values import SECOND

Episode = tuple[str, ...]


class HabitV1(NamedTuple):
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
    routine: list[HabitV1] = []
    incidents: list[IncidentV1] = []
    explained: list[Episode] = []


def migrate_alerts(alerts: AlertsV1, born: int, settings: Settings) -> SavedAlerts:
    """Version 1 had one timeline, which is number 0. Its recent log starts with the last window."""
    window = alerts.window or settings.window
    end = born if alerts.last_end is None else alerts.last_end
    start, reach = max(end - window, born), settings.max_span or window // 360
    life = Life(window, age=end - born, young=False, warm_ups=[born], timelines={0: Schedule(start, start)})
    levels: dict[tuple[str, str], float] = {}
    for habit in alerts.routine:
        for pair in _pairs(habit.episode):
            levels[pair] = max(levels.get(pair, 1.0), habit.usual)
    return SavedAlerts(
        life,
        [_incident(incident, end, reach, settings) for incident in alerts.incidents],
        past=[],
        baselines=[Baseline(*pair, level, level, end, life.age) for pair, level in levels.items()],
        routines=_routines(alerts.routine, reach, life.age),
    )


def _pairs(episode: Episode) -> list[tuple[str, str]]:
    return [pair for pair in combinations(episode, 2) if pair[0] != pair[1]]


def _routines(habits: list[HabitV1], reach: int, age: int) -> list[Routine]:
    """The fullest chains, without their pieces."""
    routines: list[Routine] = []
    for episode, usual, _ in sorted(habits, key=lambda each: (-len(set(each.episode)), -each.usual)):
        if not any(set(episode) <= set(each.chain.episode) for each in routines):
            routines.append(Routine(Chain.of(episode, reach // len(episode)), usual, usual, age, True))
    return routines[:MOST_ROUTINES]


def _incident(old: IncidentV1, end: int, reach: int, settings: Settings) -> Incident:
    record, seen = old.record, old.last_seen
    chain = Chain.of(old.name, reach // (len(old.name) - 1))
    pairs = dict.fromkeys(pair for form in (old.name, *old.forms) for pair in _pairs(form))
    sightings, gaps = _evidence(seen)
    figures = AlertFigures(
        kind=record["kind"],
        id=record["id"],
        start=_time(record["window_start"]),
        end=_time(record["window_end"]),
        span=settings.max_span,
        probability=record["probability"],
        count=record["expected_count"],
        chance=record["chance_count"],
        p_value=record["p_value"],
        probability_error=record.get("probability_error", 0.0),
    )
    figures.sightings, figures.gaps = _evidence(record)
    times = [time for sighting in (*figures.sightings, *sightings) for _, time, _ in sighting] or [end]
    return Incident(
        id=old.id,
        reason="new" if old.usual is None else "rate",
        chain=chain,
        whole=chain,
        links=[Nominee(*pair, reach) for pair in pairs],
        usual=old.usual,
        usual_level=old.usual or 0.0,
        started=old.started,
        first=min(old.started, *times),
        last=max(times),
        count=figures.count,
        peak=old.peak,
        low_since=old.low_since,
        day=old.started,
        sightings=sightings,
        gaps=gaps,
        figures=figures,
    )


def _evidence(fields: dict[str, Any]) -> tuple[list[list[tuple[str, int, float]]], list[int]]:
    sightings = [
        [(event["type"], _time(event["time"]), event["probability"]) for event in occurrence]
        for occurrence in fields.get("occurrences", ())
    ]
    return sightings, [round(gap * SECOND) for gap in fields.get("typical_gaps", ())]


def _time(text: str) -> int:
    return int(np.datetime64(text.removesuffix("Z"), "ns").astype(np.int64))
