"""Format version 1, as the first release stored it, and its migration to the present format.

The structures here are frozen: they describe bytes that exist, and must not follow the code.
"""

from typing import Any, NamedTuple

import msgspec

from stream_app.engine.analysers.episodes import EpisodeChanges, SavedEpisodes
from stream_app.engine.analysers.plans.analyser import Published, SavedPlans
from stream_app.engine.analysers.registry import SavedAnalysers
from stream_app.model.batch import EARLIEST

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


class EpisodesV1(msgspec.Struct):
    frequent: list[Episode] = []
    fading: list[tuple[Episode, int]] = []
    gone: list[Episode] = []


class PublishedV1(msgspec.Struct):
    record: dict[str, Any]
    missing_since: int | None = None


class PlansV1(msgspec.Struct):
    published: list[PublishedV1]


class FindingsV1(msgspec.Struct):
    episodes: EpisodesV1
    alerts: AlertsV1
    plans: PlansV1 | None = None


def migrate_findings(findings: list[FindingsV1], born: int) -> list[SavedAnalysers]:
    """Episodes were saved as changes, and the rest whole. `born` is the time of the source's first event."""
    # `oldest` was not kept, so the next window is due at once.
    parts: list[dict[str, msgspec.Struct]] = [
        {"episodes": SavedEpisodes({0: EpisodeChanges(e.frequent, e.fading, e.gone, oldest=EARLIEST)})}
        for e in (part.episodes for part in findings)
    ]
    if findings:
        parts[-1]["alerts"] = _migrate_alerts(findings[-1].alerts, born)
        if plans := findings[-1].plans:
            parts[-1]["plans"] = SavedPlans({0: [_migrate_plan(each) for each in plans.published]})
    return [{name: msgspec.msgpack.encode(state) for name, state in part.items()} for part in parts]


def _migrate_alerts(alerts: AlertsV1, born: int) -> msgspec.Struct:
    """The alerts analyser's whole state. Version 1 had one timeline, which is number 0."""
    return alerts


def _migrate_plan(published: PublishedV1) -> Published:
    figures = dict(published.record)
    _, id_, _, start, end, status = (
        figures.pop(name) for name in ("kind", "id", "source", "window_start", "window_end", "status")
    )
    return Published(figures, id_, (start, end), status == "changed", published.missing_since)
