"""When alerting looks at a source, and what it saves.

Each window with new events gets a quick sweep at the fast time scales. A *review* comes four times in a
window's length. It adds the new events to the recent log, and *searches* that log at all scales: for slow
chains, broken routines and incidents that have stopped. It also learns. A quick sweep that finds something
starts a search at once, so every alert rests on the same evidence.

Records depend on the windows and the saved state alone.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import sub

import numpy as np

from pfse.chains import EventLog, Nominee, nominate
from stream_app.engine.analysers.alerts.detection.breaks import find_breaks, is_broken
from stream_app.engine.analysers.alerts.detection.detector import Detector
from stream_app.engine.analysers.alerts.ignore import is_ignored
from stream_app.engine.analysers.alerts.life import Schedule
from stream_app.engine.analysers.alerts.lifecycle.incident import Incident
from stream_app.engine.analysers.alerts.lifecycle.incidents import Incidents
from stream_app.engine.analysers.alerts.lifecycle.report import report
from stream_app.engine.analysers.alerts.memory.history import LinkHistory
from stream_app.engine.analysers.alerts.memory.recent import RecentEvents
from stream_app.engine.analysers.alerts.memory.routines import Routines
from stream_app.engine.analysers.alerts.state import SavedAlerts, merge
from stream_app.engine.analysers.alerts.survey import Survey, sweep
from stream_app.engine.analysers.alerts.thresholds import SLOW_COUNT
from stream_app.engine.analysers.alerts.view import highlights, nearest_misses
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import Miss, SourceView
from stream_app.model.records import AlertRecord, Cause

#: More old events than this are a backlog, which is a warm-up like any other.
_FEW_EVENTS = 16

#: A link needs about this many hits to be learned.
_FEWEST_HITS = 2.5

#: A review also sweeps the events of at least this probability on their own.
_LIKELY = 0.75


class Alerts(Analyser[SavedAlerts]):
    """Decides which of a source's chains a person should see."""

    __slots__ = (
        "_changed",
        "_config",
        "_learned",
        "_life",
        "_logs",
        "_thresholds",
        "history",
        "incidents",
        "misses",
        "routines",
    )

    name = "alerts"
    state_type = SavedAlerts

    def __init__(self, config: EngineConfig, saved: Sequence[SavedAlerts]) -> None:
        self._config = config
        thresholds = self._thresholds = config.alerts
        state = merge(saved, thresholds.window)
        self._life = state.life
        self._logs = {line: RecentEvents(thresholds.horizon, chunks) for line, chunks in state.logs.items()}
        self.history = LinkHistory(thresholds.horizon, state.baselines or ())
        self.routines = Routines(state.routines or ())
        self.incidents = Incidents(config.descriptions, state.firing, state.past or ())
        self.misses: tuple[Miss, ...] = ()
        # Whether anything has changed since the last save, and whether the larger parts have.
        self._changed = self._learned = False

    def in_warm_up(self, time: int) -> bool:
        return self._life.in_warm_up(time, self._thresholds)

    def update(self, window: Window, output: Output) -> None:
        schedule = self._schedule(window)
        review = window.end >= self._next_review(window.timeline, schedule)
        if review and self._log_and_check(window, schedule):
            output.records += self._search(window, schedule, review)
        elif self.incidents.firing or self._may_have_new_hit(window):
            survey = self._sweep(window)
            if survey.nominees and self._detector(survey).has_candidate():
                output.records += self._search(window, schedule, review=False)
            elif self.incidents.firing:
                output.records += self._update_firing(survey, self.incidents.firing, regrow=False)

    def revisit(self, window: Window, output: Output) -> None:
        if muted := [each for each in self.incidents.firing if self._cause_to_mute(window, each)]:
            output.records += self._update_firing(self._sweep(window), muted, regrow=False)

    def due(self, timeline: int) -> int | None:
        schedule = self._life.timelines.get(timeline)
        if schedule and (schedule.pending or self._firing_on(timeline)):
            return self._next_review(timeline, schedule)
        return None

    def rewind(self, timeline: int, end: int) -> None:
        if schedule := self._life.timelines.get(timeline):
            last = end - self._config.timing.every
            schedule.logged, schedule.searched = min(schedule.logged, last), min(schedule.searched, last)
            for incident in self._firing_on(timeline):
                incident.low_since = None
            self._changed = True

    def drop(self, timeline: int) -> None:
        self._life.timelines.pop(timeline, None)
        self._logs.pop(timeline, None)
        self._changed = True

    def retention(self) -> int:
        """A source that is forgotten would warm up again, so it is kept until its room is needed."""
        return 2**62

    def save(self, whole: bool) -> SavedAlerts | None:
        if not (whole or self._changed):
            return None
        state = SavedAlerts(self._life, self.incidents.firing)
        if whole or self._learned:
            state.past, state.routines = self.incidents.past, self.routines.all
            state.baselines = list(self.history.baselines.values())
        for timeline, log in self._logs.items():
            if whole or log.unsaved is None:
                state.logs[timeline] = log.chunks
            elif log.unsaved:
                state.chunks[timeline] = log.unsaved
            log.unsaved = []
        self._changed = self._learned = False
        return state

    def show(self, view: SourceView) -> None:
        firing, descriptions = self.incidents.firing, self._config.descriptions
        view.warming, view.misses = self.in_warm_up(view.window_end or view.newest or 0), self.misses
        if firing or self.routines.all:
            view.incidents = tuple(report(view.source, incident, descriptions) for incident in firing)
            view.top = tuple(highlights(firing, self.routines.all, self._config.settings.ignore))

    def _schedule(self, window: Window) -> Schedule:
        """The schedule of the window's timeline, after taking note of new events and of going live."""
        life, times = self._life, window.events.times
        schedule = life.timelines.get(window.timeline)
        if schedule is None:
            schedule, self._changed = life.begin(window, self._thresholds), True
        if not schedule.pending and len(times) and times[-1] >= schedule.logged:
            schedule.pending = self._changed = True
        arrival = window.first_arrival
        if life.young and arrival is not None and 0 <= window.end - arrival <= self._thresholds.window:
            life.young, self._changed = False, True
            # A few old events that arrive just before the live ones must not use up the warm-up.
            if 0 < self._count_before(window, arrival - self._thresholds.watch_every) <= _FEW_EVENTS:
                life.warm_ups = [*life.warm_ups, arrival]
        return schedule

    def _count_before(self, window: Window, time: int) -> int:
        """About how many of the source's events are older than `time`, which is near the window's end."""
        logged = sum(log.size for log in self._logs.values())
        return max(logged, int(window.events.times.searchsorted(time)))

    def _next_review(self, timeline: int, schedule: Schedule) -> int:
        """The next in the regular series, or an earlier one at which an incident can resolve."""
        every = self._thresholds.review_every
        time = (schedule.logged // every + 1) * every
        for incident in self.incidents.firing:
            if incident.low_since is not None and incident.timeline == timeline:
                time = min(time, incident.low_since + self._config.settings.patience)
        return time

    def _firing_on(self, timeline: int) -> list[Incident]:
        return [incident for incident in self.incidents.firing if incident.timeline == timeline]

    def _recent(self, timeline: int) -> RecentEvents:
        if timeline not in self._logs:
            self._logs[timeline] = RecentEvents(self._thresholds.horizon)
        return self._logs[timeline]

    def _log_and_check(self, window: Window, schedule: Schedule) -> bool:
        """Add the events since the last review to the log. Returns whether it is time to search that."""
        recent, length = self._recent(window.timeline), self._thresholds.window
        schedule.unsearched += recent.add(window, schedule.logged)
        self._life.age += min(window.end - schedule.logged, length)
        schedule.logged, schedule.pending, self._changed = window.end, False, True
        if self.incidents.firing and self._firing_on(window.timeline):
            return True
        return recent.size >= 2 * _FEWEST_HITS and schedule.is_search_due(recent.size, length)

    def _may_have_new_hit(self, window: Window) -> bool:
        """False for most windows of a sparse source, in which a new event has no other just before it.

        The last event of the window before counts as new too, since its hit may have been no evidence yet.
        """
        times = window.events.times
        if len(times) < max(2 * self._thresholds.query.min_count, 4):
            return False
        latest = times[-4:].tolist()
        if window.previous_end is None or latest[1] >= window.previous_end:
            return True
        latest = latest if latest[2] >= window.previous_end else latest[1:]
        return bool(min(map(sub, latest[1:], latest)) <= self._thresholds.fast_reach)

    def _sweep(self, window: Window) -> Survey:
        """The quick look: the window alone, at the fast scales."""
        thresholds, times = self._thresholds, window.events.times
        log = EventLog(window.events, max(window.start, min(window.born, window.end - 1)), window.end)
        new_from = window.start if window.previous_end is None else window.previous_end
        nominees: list[Nominee] = []
        if len(times) and times[-1] >= new_from and not self.in_warm_up(window.end - 1):
            nominees = sweep(log, thresholds, new_from, window.start)
        return self._survey(window, log, nominees)

    def _survey(self, window: Window, log: EventLog, nominees: list[Nominee]) -> Survey:
        return Survey(
            window, log, nominees, self._thresholds, self._config.settings.ignore, self.routines.types
        )

    def _detector(self, survey: Survey) -> Detector:
        is_muted = partial(self._is_muted, survey.window)
        return Detector(
            survey, self.history, self.routines, self.incidents, self.in_warm_up, is_muted, self._life.age
        )

    def _is_muted(self, window: Window, episode: Sequence[str]) -> bool:
        return self._muted(window, episode) is not None

    def _cause_to_mute(self, window: Window, incident: Incident) -> Cause | None:
        routine = incident.routine and self._muted(window, incident.routine.episode)
        return routine or self._muted(window, incident.chain.episode)

    def _muted(self, window: Window, episode: Sequence[str]) -> Cause | None:
        if is_ignored(episode, self._config.settings.ignore):
            return "ignored"
        return "accepted" if self._config.accepted.covers(window.fleet, window.source, episode) else None

    def _search(self, window: Window, schedule: Schedule, review: bool) -> Iterator[AlertRecord]:
        """The thorough look: the recent log, at all scales."""
        log = self._recent(window.timeline).log(window)
        nominees = self._nominate(log, min(schedule.searched, window.start), window.start, review)
        if nominees or self.incidents.firing or self.routines.all:
            survey = self._survey(window, log, nominees)
            older, detector = list(self.incidents.firing), self._detector(survey)
            yield from detector.search(schedule.searched)
            self.misses = nearest_misses([*self.misses, *detector.misses], self.incidents.firing)
            yield from self._update_firing(survey, older, regrow=True)
            if review:
                yield from self._review(survey, schedule)
        if review:
            self.history.forget(self._life.age - self._thresholds.memory)
            self.incidents.forget(self._life.age - self._thresholds.memory)
            schedule.searched, schedule.unsearched = window.end, 0
        self._changed = self._learned = True

    def _nominate(self, log: EventLog, new_from: int, recent: int, review: bool) -> list[Nominee]:
        scales, least = self._thresholds.scales, self._thresholds.least_hits
        nominees = nominate(log, scales, min(_FEWEST_HITS, least), new_from, recent)
        # Over minutes, faint noise of the same types can drown a link.
        if review and SLOW_COUNT * least <= np.count_nonzero(log.probabilities >= _LIKELY) < len(log.times):
            likely = nominate(log.above(_LIKELY), scales, SLOW_COUNT * least, new_from, recent)
            pairs = {each.pair for each in nominees}
            nominees += [each for each in likely if each.pair not in pairs]
        return nominees

    def _update_firing(
        self, survey: Survey, incidents: list[Incident], regrow: bool
    ) -> Iterator[AlertRecord]:
        """Count firing incidents, rename them, and resolve the muted. `regrow` looks for further steps."""
        every = self._thresholds.watch_every
        for incident in incidents:
            self._changed = True
            if cause := self._cause_to_mute(survey.window, incident):
                self._learned = True
                yield self.incidents.resolve(survey, incident, cause, self._life.age)
            elif incident.timeline == survey.window.timeline:
                if regrow or incident.watched // every != survey.window.end // every:
                    incident.watch(survey)
                in_reach = regrow or incident.stretch_start(survey) >= survey.window.start
                if in_reach and (record := self.incidents.rename(survey, incident, regrow)):
                    yield record

    def _review(self, survey: Survey, schedule: Schedule) -> Iterator[AlertRecord]:
        """Resolve what has stopped, open incidents for broken routines, and learn the routines."""
        window, age = survey.window, self._life.age
        for incident in self._firing_on(window.timeline):
            broken = incident.routine is not None and is_broken(survey, incident, self.routines)
            if broken or (incident.routine is None and incident.goes_on(survey, self.history)):
                incident.low_since = None
                continue
            if incident.low_since is None:
                incident.low_since = window.end
            if window.end - incident.low_since >= self._config.settings.patience:
                silent = window.silent_since is not None and not len(window.events)
                yield self.incidents.resolve(survey, incident, "silent" if silent else "stopped", age)
        if not self.in_warm_up(window.end - 1):
            yield from find_breaks(survey, self.routines, self.incidents, partial(self._is_muted, window))
        usual = {n.pair: level for n in survey.nominees if (level := self.history.usual(n.pair, window.end))}
        self.routines.update(survey, usual, age, self.in_warm_up(max(schedule.searched, window.born)))
