"""Shows a source's windows to the detectors, hands their findings to the incidents, and saves it all.

The detectors see each window that an event has entered. Up to four times in a window's length, that look is a
*review*. In a review the firing incidents are checked, and a detector can do its slower work on the log of
recent events. What is published depends only on the windows and the saved state.
"""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import Any

import msgspec

from pfse.chains import EventLog, take
from stream_app.engine.analysers.alerts import relearning
from stream_app.engine.analysers.alerts.activity import Activity, SavedActivity
from stream_app.engine.analysers.alerts.detectors.base import Detector, Look
from stream_app.engine.analysers.alerts.incidents import Alert, Incident, Incidents
from stream_app.engine.analysers.alerts.records import last_words
from stream_app.engine.analysers.alerts.rescaling import Rescaling
from stream_app.engine.analysers.alerts.routines import Routine
from stream_app.engine.analysers.alerts.warm_up import WarmUp
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.recent import LogChanges, RecentEvents
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import SourceView
from stream_app.engine.saving import TrackedValues
from stream_app.model.batch import EARLIEST
from stream_app.model.findings import RARE, Finding, Miss
from stream_app.model.packing import convert, unpack
from stream_app.model.records import Cause
from stream_app.model.text import name_text

#: Up to this many old events before the live ones are strays. More are a backlog, which is the warm-up.
_FEW_EVENTS = 16

#: A review is put off until the log has `_FEWEST_EVENTS`, and then until `_NEW_SHARE` of it is new or
#: `_OVERDUE` windows have passed. So a sparse source with a long log costs little for each event.
_FEWEST_EVENTS, _NEW_SHARE, _OVERDUE = 5, 1 / 16, 4

_MOST_MISSES = 16


class Schedule(msgspec.Struct, array_like=True, gc=False):
    """How far alerting has come on one timeline.

    The events before `logged` are in the log of recent events, and `pending` says that there are later ones.
    The last review was at `reviewed`, and `unreviewed` events have been logged since. The detectors must not
    see the events before `hidden_before`, which came during maintenance.
    """

    logged: int
    reviewed: int
    unreviewed: int = 0
    pending: bool = False
    hidden_before: int = EARLIEST


#: The length of window that the saved counts are for, the warm-up, and the schedule of each timeline.
Progress = tuple[int, WarmUp, dict[int, Schedule]]


class SavedAlerts(msgspec.Struct, array_like=True):
    """What has changed: packed parts of the analyser, packed states of detectors, and each timeline's log."""

    parts: dict[str, bytes]
    logs: dict[int, LogChanges]
    activity: SavedActivity | None = None


class Alerts(Analyser[SavedAlerts]):
    """The detectors and the incidents of one source."""

    __slots__ = (
        "_config",
        "_logs",
        "_misses",
        "_saved",
        "_schedules",
        "activity",
        "detectors",
        "incidents",
        "routines",
        "warm_up",
    )

    name = "alerts"
    state_type = SavedAlerts

    def __init__(self, config: EngineConfig, saved: Sequence[SavedAlerts]) -> None:
        self._config, self._saved, window = config, TrackedValues(), config.alerts.window
        parts = {name: packed for each in saved for name, packed in each.parts.items()}

        def restore(name: str, kind: Any) -> Any:
            return unpack(parts[name], kind) if name in parts else kind()

        self.detectors: dict[str, Detector[Any, Any]] = {
            kind.name: kind(parameters, restore(_part_of(kind.name), kind.state_type))
            for kind, parameters in config.detectors
        }
        progress: Progress = unpack(parts["progress"], Progress) if parts else (window, WarmUp(), {})
        saved_window, self.warm_up, self._schedules = progress
        self.routines: list[Routine] = restore("routines", list[Routine])
        self.incidents = Incidents(*(self._typed(restore(name, list)) for name in ("firing", "past")))
        self._logs = {
            timeline: RecentEvents(
                config.alerts.horizon, [c for e in saved for c in e.logs.get(timeline, ())]
            )
            for timeline in self._schedules
        }
        self.activity = Activity(config, (each.activity for each in saved if each.activity))
        self._misses: tuple[Miss, ...] = ()
        if saved_window != window:
            relearning.rescale(
                self, Rescaling(saved_window, window, (log.events() for log in self._logs.values()))
            )
        if "meaning" in parts and unpack(parts["meaning"], str) != config.meaning:
            relearning.start_over(self)

    def in_warm_up(self, time: int) -> bool:
        return self.warm_up.end(time, self._config.alerts) is not None

    def update(self, window: Window, output: Output) -> None:
        schedule, output.seen_by_alerts = self._schedule(window), True
        if self._config.mutes.in_maintenance(window.source):
            look = self._look(window, False, window.end)
            self._resolve_muted(look, output)
            for detector in self.detectors.values():
                detector.skip(look)
            schedule.logged = schedule.hidden_before = window.end
            schedule.pending = False
            if self.in_warm_up(window.end - 1):
                self.warm_up.starts = [window.end]
            return
        if window.start < schedule.hidden_before:
            window = window.with_events(take(window.events, window.events.times >= schedule.hidden_before))
        review = window.end >= self._next_review(window.timeline, schedule) and self._log(window, schedule)
        look = self._look(window, review, schedule.reviewed)
        self.activity.add(window, self.warm_up.age, self.warm_up.taught_times)
        if self.incidents.firing:
            self._resolve_muted(look, output)
        self._detect(look, output, after_checks=False)
        if review:
            self._check(look, output)
        self._detect(look, output, after_checks=True)
        for name in look.scratch:
            if name in self.detectors:
                output.work += self.detectors[name].work(look)
        if review:
            self.incidents.forget(self.warm_up.age - self._config.alerts.remember_for)
            schedule.reviewed, schedule.unreviewed = window.end, 0

    def revisit(self, window: Window, output: Output) -> None:
        self._resolve_muted(self._look(window, False, window.end), output)

    def close(self, window: Window, output: Output, cause: Cause) -> None:
        look = self._look(window, False, window.end)
        for incident in self.incidents.firing:
            self._resolve(look, incident, cause, output)

    def due(self, timeline: int, silence: bool = True) -> int | None:
        """Without `silence`, it leaves out the looks that only see whether a silence goes on."""
        schedule, earliest = self._schedules.get(timeline), None
        if schedule and (schedule.pending or (self.incidents.firing and self._needs_review(timeline))):
            earliest = self._next_review(timeline, schedule)
        for detector in self.detectors.values():
            time = detector.due(timeline) if silence or not detector.watches_silence else None
            if time is not None and (earliest is None or time < earliest):
                earliest = time
        return earliest

    def can_go(self, timeline: int) -> bool:
        return self.due(timeline, silence=False) is None

    def rewind(self, timeline: int, end: int) -> None:
        if schedule := self._schedules.get(timeline):
            last = end - self._config.timing.every
            schedule.logged, schedule.reviewed = min(schedule.logged, last), min(schedule.reviewed, last)
            for incident in self.incidents.on(timeline):
                incident.low_since = None

    def drop(self, timeline: int) -> None:
        self._schedules.pop(timeline, None)
        self._logs.pop(timeline, None)

    def retention(self) -> int:
        """A source that is forgotten would warm up again, so it is kept until its room is needed."""
        return 2**62

    def save(self, whole: bool) -> SavedAlerts | None:
        parts = {
            "progress": (self._config.alerts.window, self.warm_up, self._schedules),
            "meaning": self._config.meaning,
            "routines": self.routines,
            "firing": self.incidents.firing,
            "past": self.incidents.past,
            **{_part_of(name): detector.state for name, detector in self.detectors.items()},
        }
        logs = {timeline: changes for timeline, log in self._logs.items() if (changes := log.save(whole))}
        saved = SavedAlerts(self._saved.save(parts, whole), logs, self.activity.save(whole))
        return saved if saved.parts or saved.logs or saved.activity else None

    def show(self, view: SourceView) -> None:
        view.warming, view.misses = self.in_warm_up(max(view.window_end or 0, view.newest or 0)), self._misses
        if firing := self.incidents.firing:
            view.incidents = tuple(each.record for each in firing if each.record)
            view.findings = {each.id: each.finding.snapshot() for each in firing}

    def drop_logs(self) -> None:
        """Forget the events that have left the window."""
        self._logs = {timeline: RecentEvents(self._config.alerts.horizon) for timeline in self._logs}

    def log(self, window: Window) -> EventLog:
        """The window's events, after the recent ones of its timeline."""
        return self._recent(window).log(window)

    def _recent(self, window: Window) -> RecentEvents:
        return self._logs.get(window.timeline) or RecentEvents(self._config.alerts.horizon)

    def _typed(self, saved: list[dict[str, Any]]) -> list[Incident[Any]]:
        """Saved incidents, each with its detector's type of finding. That detector may have been removed."""
        incidents = []
        for each in saved:
            detector = self.detectors.get(each["finding"][0])
            kind: Any = detector.finding_type if detector else Finding
            incidents.append(convert(each, Incident[kind]))
        return incidents

    def _look(self, window: Window, review: bool, reviewed: int) -> Look:
        schedule = self._schedules.get(window.timeline)
        return Look(
            self._config,
            window,
            review,
            reviewed,
            self._recent(window),
            schedule.hidden_before if schedule else EARLIEST,
            self.warm_up,
            self.activity,
            self.routines,
            self.incidents,
            self.detectors,
            {},
        )

    def _schedule(self, window: Window) -> Schedule:
        """The schedule of the window's timeline, after taking note of new events and of going live."""
        config, warm_up, times = self._config.alerts, self.warm_up, window.events.times
        schedule = self._schedules.get(window.timeline)
        if schedule and window.born - schedule.logged > config.window:
            # The timeline's first events have turned out to be wrongly dated, so the source begins anew.
            schedule, warm_up.starts, warm_up.age, warm_up.unfollowed = None, [], 0, -warm_up.taught
        if schedule is None:
            start = min(max(window.born, window.start), window.end - 1)
            schedule = self._schedules[window.timeline] = Schedule(start, start)
            self._logs[window.timeline] = RecentEvents(config.horizon)
            warm_up.begin(window.born, config)
        if warm_up.anew and (first := _first_new(window)) is not None:
            # The first few may have been read before the change, and have only waited for their window.
            warm_up.starts, warm_up.anew = [first, first + self._config.timing.max_skew], False
            if not self.incidents.firing:
                # A routine that is learned from both kinds of events would seem to have lost a step.
                schedule.logged = schedule.hidden_before = first
                self._logs[window.timeline] = RecentEvents(config.horizon)
        if not schedule.pending and len(times) and times.item(-1) >= schedule.logged:
            schedule.pending = True
        arrival = window.first_arrival
        if not warm_up.live and arrival is not None and 0 <= window.end - arrival <= config.window:
            warm_up.live = True
            # A few old events that arrive just before the live ones must not use up the warm-up.
            older = int(times.searchsorted(arrival - config.count_every))
            # Readings give few events however many they are, and each signal has its own warm-up.
            if (
                0 < max(older, sum(log.size for log in self._logs.values())) <= _FEW_EVENTS
                and not window.beats
            ):
                warm_up.starts.append(arrival)
        return schedule

    def _next_review(self, timeline: int, schedule: Schedule) -> int:
        """The time of the next regular review, or an earlier time at which an incident can resolve."""
        every = self._config.alerts.review_every
        time = (schedule.logged // every + 1) * every
        for incident in self.incidents.firing:
            if incident.low_since is not None and incident.timeline == timeline:
                time = min(time, incident.low_since + self._config.keep_for)
        return time

    def _needs_review(self, timeline: int) -> bool:
        """Whether an incident can change without an event. A silence that goes on cannot."""
        for each in self.incidents.on(timeline):
            detector = self.detectors.get(each.finding.detector)
            if each.low_since is not None or not (detector and detector.watches_silence):
                return True
        return False

    def _log(self, window: Window, schedule: Schedule) -> bool:
        """Add the new events to the log. Returns whether there is enough reason for a review."""
        recent, length = self._logs[window.timeline], self._config.alerts.window
        schedule.unreviewed += recent.add(window.events, schedule.logged, window.end)
        self.warm_up.age += min(window.end - schedule.logged, length)
        schedule.logged, schedule.pending = window.end, False
        if self.incidents.firing and self.incidents.on(window.timeline):
            return True
        overdue = schedule.unreviewed > 0 and window.end - schedule.reviewed >= _OVERDUE * length
        return recent.size >= _FEWEST_EVENTS and (overdue or schedule.unreviewed >= _NEW_SHARE * recent.size)

    def _detect(self, look: Look, output: Output, after_checks: bool) -> None:
        misses = []
        for detector in self.detectors.values():
            if detector.after_checks == after_checks:
                for found in detector.detect(look):
                    if isinstance(found, Miss):
                        misses.append(found)
                    elif isinstance(found, Finding):
                        self._apply(look, found, output)
                    else:
                        output.summaries.append(found)
        if misses or (look.review and self._misses and self.incidents.firing):
            output.misses += misses
            self._keep_nearest([*self._misses, *misses])

    def _apply(self, look: Look, finding: Finding, output: Output) -> None:
        detector, firing = self.detectors[finding.detector], self.incidents.find(finding)

        def describe(incident: Incident[Any]) -> str:
            return f"On {name_text(look.window.source)}, {detector.describe(look, incident)}."

        if (firing or not look.warming_up) and not look.mute_of(finding):
            news = firing is not None and detector.is_news(look, firing.finding, finding)
            _publish(self.incidents.apply(look.window, finding, self._config, describe, news), output)

    def _check(self, look: Look, output: Output) -> None:
        """Ask whether each incident goes on, and resolve those that have not for `keep_for`."""
        window = look.window
        for incident in self.incidents.on(window.timeline):
            detector = self.detectors.get(incident.finding.detector)
            if detector and detector.check(look, incident):
                incident.low_since = None
                continue
            if incident.low_since is None:
                incident.low_since = window.end
            if window.end - incident.low_since >= self._config.keep_for:
                # Rare events are over once they have come, whether or not their source goes on.
                silent = window.silent_since is not None and window.newest < window.start
                silent &= incident.finding.reason != RARE
                self._resolve(look, incident, "silent" if silent else "stopped", output)

    def _resolve_muted(self, look: Look, output: Output) -> None:
        for incident in self.incidents.firing:
            if cause := look.mute_of(incident.finding):
                self._resolve(look, incident, cause, output)

    def _resolve(self, look: Look, incident: Incident[Any], cause: Cause, output: Output) -> None:
        detector = self.detectors.get(incident.finding.detector)
        ending = detector.close(look, incident) if detector else None
        text = last_words(look.window, incident.finding, cause, ending, self._config.descriptions)
        _publish(self.incidents.resolve(look.window, incident, cause, text, self.warm_up.age), output)

    def _keep_nearest(self, misses: list[Miss]) -> None:
        """Remember the few misses that came nearest: one for each chain, and none of a chain that fires."""
        nearness = attrgetter("nearness")
        best = {miss.tested.episode: miss for miss in sorted(misses, key=nearness)}.values()
        findings = [each.finding for each in self.incidents.firing]
        apart = (
            miss
            for miss in sorted(best, key=nearness, reverse=True)
            if not any(each.covers(miss.tested) for each in findings)
        )
        self._misses = tuple(islice(apart, _MOST_MISSES))


@cache
def _part_of(detector: str) -> str:
    """The key of a detector's saved state. All sources share one copy of it."""
    return f"{detector} detector"


def _first_new(window: Window) -> int | None:
    """The time of the first event or reading that this window has and the last one had not."""
    times = window.events.times
    events = times[times >= (window.previous_end or window.start)][:1].tolist()
    return min([*events, *(time for time, _ in window.beats)], default=None)


def _publish(alert: Alert | None, output: Output) -> None:
    if alert:
        output.records += filter(None, alert[:1])
        output.summaries.append(alert[1])
