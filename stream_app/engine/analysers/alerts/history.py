"""How one episode fares in each window of a source's events, for `pfse explain`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pfse import Events
from pfse.episodes.results import Episode
from pfse.episodes.sliding import SlidingMiner
from pfse.episodes.surprise.scene import Verdict
from stream_app.engine.analysers.alerts.incident import Fields
from stream_app.engine.analysers.alerts.look import Look
from stream_app.engine.analysers.alerts.routine import warm_up_of
from stream_app.engine.analysers.alerts.tracker import Tracker
from stream_app.engine.analysers.window import Window
from stream_app.settings import Settings


@dataclass(slots=True)
class History:
    """Each count of windows is of those that also passed the tests before it.

    `incidents` has the records of each incident that the episode was part of.
    """

    windows: int = 0
    frequent: int = 0
    surprising: int = 0
    warm: int = 0
    best_probability: float = 0.0
    best_verdict: Verdict | None = None
    highest_count: float = 0.0
    usual: float | None = None
    incidents: list[list[Fields]] = field(default_factory=list)


def between(events: Events, start: int, end: int) -> Events:
    rows = slice(*events.times.searchsorted([start, end]))
    return Events.from_columns(
        events.names, events.codes[rows], events.times[rows], events.probabilities[rows]
    )


def trace(
    source: str, events: Events, episode: Episode, settings: Settings, advance: Callable[[float], None]
) -> History:
    """Run alerting over the source as `replay` would. `advance` is told how many events are behind it."""
    history, involved = History(), set()
    published: dict[str, list[Fields]] = {}
    for look, alerts, records in _windows(source, events, settings):
        advance(int(events.times.searchsorted(look.window.end)))
        for record in records:
            published.setdefault(record["incident"], []).append(record)
        history.windows += bool(len(look.window.events))
        history.best_probability = max(history.best_probability, look.found(episode).probability)
        if not look.is_frequent(episode):
            continue
        history.frequent += 1
        history.best_verdict = min(look.verdict(episode), history.best_verdict or look.verdict(episode))
        if not look.surprising(episode):
            continue
        history.surprising += 1
        if look.window.end > look.window.born + warm_up_of(settings):
            history.warm += 1
            history.highest_count = max(history.highest_count, look.count(episode))
            history.usual = alerts.routine.usual(episode) or history.usual
            if incident := alerts.incident_of(episode):
                involved.add(incident.id)
    history.incidents = [records for key, records in published.items() if key in involved]
    return history


def _windows(source: str, events: Events, settings: Settings) -> Iterator[tuple[Look, Tracker, list[Fields]]]:
    query, every, times = settings.query(settings.window_budget), settings.every, events.times
    born = int(times[0])
    miner, alerts, end = SlidingMiner(query), Tracker(settings), (born // every + 1) * every
    while end - every <= times[-1]:
        part = between(events, end - settings.window, end)
        window = Window(source, end - settings.window, end, part, part, None, born, 0, end - every)
        cut = miner.update(part, window.stable_before).complete_to_length
        yield Look(window, miner.frequent, cut, query), alerts, alerts.update(window, miner.frequent, cut)
        if not len(part) and not alerts.open:
            before, after = times[times.searchsorted(end) - 1 :][:2].tolist()
            end = after // every * every
            if after - before >= settings.forget_after:
                born, alerts = after, Tracker(settings)
        end += every
