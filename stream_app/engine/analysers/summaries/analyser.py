"""When a source tells the fleet stage what.

| Summary | When |
| --- | --- |
| An incident | With each of its alerts, whenever its figures change, and once a period while it fires |
| Routines | Four times in a window's length, after the warm-up, while events come or a routine still counts |
| Tallies | With an incident or its routines, for the chains that it counts and does not report |
| Pairs | After each period in which two of its events were close together or of one type |

So a source that is silent, or sends an event now and then, says nothing and is never woken for this.

A window that only episodes, forecasts or plans were due for is passed over. Otherwise their settings would
decide when the fleet hears of an incident, and so when a problem opens.
"""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from pfse.chains import EventLog, as_occurrences, occurrence_table
from pfse.steps import Pair, Steps
from stream_app.engine.analysers.alerts.analyser import Alerts
from stream_app.engine.analysers.alerts.routines import Routine, types_of
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.summaries.counting import ChainCounter
from stream_app.engine.analysers.summaries.sightings import may_have_sightings, sightings_in
from stream_app.engine.analysers.summaries.tallies import Tallies
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import SourceView
from stream_app.model.findings import Finding
from stream_app.model.records import Cause, occurrence_events
from stream_app.model.summaries import IncidentSummary, PairSummary, RoutineSummary, TallySummary, TypeSummary
from stream_app.settings.values import SECOND

#: A source has a background if one type outside its routines has this many events in a window.
_BUSY = 10


class SavedSummaries(msgspec.Struct, array_like=True, gc=False):
    """`fleet` is the one that has been told of the source's routines.

    `unreported` has, for some timelines, the start of their first period that has pairs to report.
    `routines_due` is the timeline and the time of the next summary of routines.
    `last_fleet` is the fleet of the last window, which the source has `joined` at that time if it has moved.
    `last_seen` has, for a timeline whose latest windows were passed over, the end of the one before them.
    """

    fleet: str | None = None
    unreported: tuple[tuple[int, int], ...] = ()
    routines_due: tuple[int, int] | None = None
    counters: list[ChainCounter] = []
    last_fleet: str | None = None
    joined: int | None = None
    last_seen: dict[int, int | None] = {}


class Summaries(Analyser[SavedSummaries]):
    __slots__ = ("_alerts", "_config", "_state", "_tallies")

    name = "summaries"
    state_type = SavedSummaries
    sees_all = True

    def __init__(self, config: EngineConfig, saved: Sequence[SavedSummaries]) -> None:
        self._config, self._state = config, saved[-1] if saved else SavedSummaries()

    def connect(self, others: Sequence[Analyser[Any]]) -> None:
        self._alerts = next(other for other in others if isinstance(other, Alerts))
        self._tallies = Tallies(self._config, self._alerts, self._state.counters)

    def update(self, window: Window, output: Output) -> None:
        state, firing = self._state, self._alerts.incidents.firing
        since = state.last_seen.pop(window.timeline, window.previous_end)
        if not (output.seen_by_alerts or self._is_due(window)):
            state.last_seen[window.timeline] = since
            return
        output.new_period = _crosses(since, window.end, self._config.cadence.period)
        if firing or (output.summaries and IncidentSummary in map(type, output.summaries)):
            self._report_incidents(window, output, output.new_period)
        if state.last_fleet not in (None, window.fleet):
            # Its new fleet would take its types for rare ones.
            counts = [(item, each.periods) for item, each in self._alerts.activity.items.rows.items() if item]
            output.summaries.append(TypeSummary(window.fleet, window.source, window.end, counts, moved=True))
            state.joined = window.end
        state.last_fleet = window.fleet
        if state.fleet is not None and state.fleet != window.fleet and not firing:
            # The source has moved, so its old fleet is told that it has no routines there.
            output.summaries.append(RoutineSummary(state.fleet, window.source, window.end, [], [], None))
            state.fleet = None
        is_review = _crosses(since, window.end, self._config.alerts.review_every)
        tallies = []
        if is_review and (state.counters or self._alerts.routines):
            tallies = self._tallies.review(window)
        if is_review and not self._alerts.in_warm_up(window.end - 1):
            self._report_routines(window, output)
            if tallies:
                output.summaries.append(TallySummary(window.fleet, window.source, window.end, tallies))
        elif (due := state.routines_due) and due[0] == window.timeline and due[1] <= window.end:
            state.routines_due = None
        self._report_pairs(window, output)

    def revisit(self, window: Window, output: Output) -> None:
        self._report_incidents(window, output, all_of_them=True)

    def close(self, window: Window, output: Output, cause: Cause) -> None:
        self.revisit(window, output)

    def due(self, timeline: int) -> int | None:
        state = self._state
        if not (state.routines_due or state.unreported or state.counters):
            return None
        times = list(self._tallies.due(timeline)) if self._alerts.incidents.firing else []
        if state.routines_due and state.routines_due[0] == timeline:
            times.append(state.routines_due[1])
        for line, start in state.unreported:
            if line == timeline:
                times.append(self._ready_at(start))
        return min(times) if times else None

    def drop(self, timeline: int) -> None:
        self._state.last_seen.pop(timeline, None)

    def save(self, whole: bool) -> SavedSummaries:
        return self._state

    def show(self, view: SourceView) -> None:
        for incident, finding in view.findings.items():
            finding.tally = self._tallies.of_incident(incident)
        if self._alerts.routines:
            view.routines = tuple(sorted(self._tallies.routines(), key=lambda each: -each.count))

    def look_ahead(self, view: SourceView, log: EventLog) -> None:
        for incident, finding in view.findings.items():
            self._tallies.look_ahead(log, incident, finding)

    def _is_due(self, window: Window) -> bool:
        return (due := self.due(window.timeline)) is not None and due <= window.end

    def _report_incidents(self, window: Window, output: Output, all_of_them: bool) -> None:
        """Give each summary of an incident its tally, and add one for each incident that is due to report."""
        told = [each for each in output.summaries if isinstance(each, IncidentSummary)]
        for summary in told:
            if summary.cause:
                self._tallies.end(window, summary.incident, summary.finding)
        changed = self._tallies.follow_incidents(window)
        for incident in self._alerts.incidents.firing if told or changed or all_of_them else ():
            steps, own = incident.finding.chain_to_count(), [e for e in told if e.incident == incident.id]
            if not own and (all_of_them or steps in changed):
                own = [incident.summary(window)]
                output.summaries += own
            own = [each for each in own if not each.cause]
            for summary in own:
                if summary.finding.steps == incident.finding.steps:
                    summary.finding.tally = self._tallies.of(steps)
            forms = [each.tally for each in self._tallies.forms_of(incident.finding)]
            if others := [copy(e) for e in forms if e.steps != steps and (own or e.steps in changed)]:
                output.summaries.append(TallySummary(incident.fleet, window.source, window.end, others))

    def _report_routines(self, window: Window, output: Output) -> None:
        routines, events, state = self._alerts.routines, window.events, self._state
        background = None
        if len(events) >= _BUSY:
            counts = zip(np.bincount(events.codes).tolist(), events.names, strict=False)
            in_routines = types_of(routines)
            busy = [(count, name) for count, name in counts if count >= _BUSY and name not in in_routines]
            background = max(busy)[1] if busy else None
        first, later = [], []
        for routine in routines:
            if routine.from_warm_up and not self._config.mutes.ignores(routine.chain.steps):
                first.append(_routine_finding(routine, window.log))
                first[-1].tally = self._tallies.of(routine.chain.steps)
            else:
                later.append(Steps.of(routine.chain.steps.episode))
        if first or later or background:
            state.fleet = state.fleet or window.fleet
            output.summaries.append(
                RoutineSummary(state.fleet, window.source, window.end, first, later, background)
            )
        every = self._config.alerts.review_every
        running = any(each.count for each in self._tallies.routines())
        state.routines_due = (window.timeline, (window.end // every + 1) * every) if running else None

    def _report_pairs(self, window: Window, output: Output) -> None:
        cadence, times = self._config.cadence, window.events.times
        unreported = dict(self._state.unreported)
        start = before = unreported.pop(window.timeline, None)
        if start is None:
            if len(times) < 2 or (newest := times.item(-1)) < (window.previous_end or window.start):
                return
            start = newest // cadence.period * cadence.period
            if not may_have_sightings(window.events, start, cadence):
                return
        while start is not None and self._ready_at(start) <= window.end:
            self._report_period(window, start, output)
            start += cadence.period
            if (
                not len(times)
                or times.item(-1) < start
                or not may_have_sightings(window.events, start, cadence)
            ):
                start = None
        if start != before:
            unreported |= {} if start is None else {window.timeline: start}
            self._state.unreported = tuple(unreported.items())

    def _ready_at(self, start: int) -> int:
        """In its warm-up a source waits a period more, to tell a rare pair from the start of a cycle."""
        period = self._config.cadence.period
        waits = 2 * period <= self._config.settings.window and self._alerts.in_warm_up(start)
        return start + period * (1 + waits)

    def _report_period(self, window: Window, start: int, output: Output) -> None:
        config, alerts, warming = self._config, self._alerts, self._alerts.in_warm_up(start)
        # The fleet already hears of these pairs, as routines and incidents.
        known = {pair for routine in alerts.routines for pair in routine.chain.steps.pair_set()}
        known.update(
            *(incident.finding.pairs() for incident in alerts.incidents.firing if not incident.finding.rank)
        )

        def is_wanted(pair: Pair) -> bool:
            return pair not in known and not (
                config.mutes and config.mutes.cause(window.fleet, window.source, Steps.of(pair))
            )

        sightings, repeats = sightings_in(window.events, start, config.cadence, warming, is_wanted)
        if (sightings or repeats) and not config.mutes.in_maintenance(window.source):
            born = max(window.born, min(self._state.joined or window.born, window.end))
            output.summaries.append(
                PairSummary(window.fleet, window.source, window.end, start, born, sightings, repeats)
            )


def _crosses(since: int | None, end: int, length: int) -> bool:
    """Whether a multiple of `length` lies between the ends of two windows, or there was no earlier one."""
    return since is None or end // length != since // length


def _routine_finding(routine: Routine, log: EventLog) -> Finding:
    """A routine as a finding, in case its siblings lack it. Its example is its last run in the window."""
    times, probabilities = occurrence_table(log, routine.chain, log.start)
    finding = Finding("fleet", "routine", "", routine.chain.steps, 0.0, 0.0, None, log.start, log.start)
    if len(times):
        events = as_occurrences(times[-1:], probabilities[-1:])[0].events(log, routine.chain)
        finding.count, finding.first, finding.last = (
            sum(probabilities.tolist()),
            times.item(0),
            times.item(-1),
        )
        finding.examples = [occurrence_events(events)]
        finding.gaps = [(later[1] - earlier[1]) / SECOND for earlier, later in pairwise(events)]
    return finding
