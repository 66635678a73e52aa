"""What the page shows, as JSON. Every list is cut to a fixed length, and comes with its full count."""

import heapq
import time
from collections.abc import Iterator
from typing import Any

from stream_app.engine.result import SourceView
from stream_app.model.records import timestamp
from stream_app.settings.values import format_duration
from stream_app.telemetry.monitor import HARMLESS, Monitor
from stream_app.telemetry.rates import POINTS, WIDTH

MOST_INCIDENTS = 20
MOST_SOURCES = 24
MOST_EPISODES = 3
MOST_PATTERNS = 20


def snapshot(monitor: Monitor, search: str) -> dict[str, Any]:
    """`search` keeps the sources, and the incidents of sources, whose name holds it in any letter case."""
    partitions = monitor.partitions.values()
    wanted = search.casefold()
    firing = (r for held in partitions for r in held.firing() if wanted in r.source.casefold())
    # The busiest are chosen, but listed by name so that they keep their places from second to second.
    sources = sorted(
        heapq.nlargest(MOST_SOURCES, _sources(monitor, wanted), key=_interest), key=lambda s: s[0]
    )
    patterns = (record for _, view in sources for record in view.patterns)
    dropped = {r: count for r, count in monitor.counts.rejected.most_common() if count and r not in HARMLESS}
    return {
        "name": monitor.settings.name,
        "status": _status(monitor),
        "now": timestamp(monitor.clock()),
        "window": format_duration(monitor.settings.window),
        "partitions": sorted(monitor.partitions),
        "lag": sum(held.lag for held in partitions),
        "read": monitor.counts.read,
        "dropped": dropped | ({"expired": monitor.lost} if monitor.lost else {}),
        "rates": {"seconds": WIDTH, "most": POINTS, "points": monitor.rates.points(time.monotonic())},
        "firing_count": sum(held.incidents for held in partitions),
        "firing": heapq.nlargest(MOST_INCIDENTS, firing, key=lambda r: (r.started, r.incident)),
        "resolved": [r for r in reversed(monitor.resolved) if wanted in r.source.casefold()],
        "source_count": sum(len(held.views) for held in partitions),
        "buffered": sum(held.buffered for held in partitions),
        "sources": [_source(name, view) for name, view in sources],
        "patterns": heapq.nlargest(MOST_PATTERNS, patterns, key=lambda r: (r.plans, r.support)),
    }


def _status(monitor: Monitor) -> str:
    if monitor.stalled:
        return "stalled"
    if not monitor.ready:
        return "starting"
    if not monitor.partitions:
        return "standby"
    return "healthy" if all(held.current for held in monitor.partitions.values()) else "behind"


def _sources(monitor: Monitor, wanted: str) -> Iterator[tuple[str, SourceView]]:
    for held in monitor.partitions.values():
        yield from (source for source in held.views.items() if not wanted or wanted in source[0].casefold())


def _interest(source: tuple[str, SourceView]) -> tuple[int, bool, int]:
    view = source[1]
    return len(view.incidents), view.over_budget, view.buffered


def _source(name: str, view: SourceView) -> dict[str, Any]:
    return {
        "name": name,
        "buffered": view.buffered,
        "newest": None if view.newest is None else timestamp(view.newest),
        "episodes": view.episodes,
        "over_budget": view.over_budget,
        "firing": len(view.incidents),
        "top": [highlight._asdict() for highlight in view.top[:MOST_EPISODES]],
    }
