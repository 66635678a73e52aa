"""When a source tells the fleet stage what.

| Summary | When |
| --- | --- |
| An incident | With each of its alerts, and once a period while it fires |
| Routines | Four times in a window's length, after the warm-up, while events come or a routine still counts |
| Links | After each period in which two of its events were close together or of one type |

So a source that is silent, or sends an event now and then, says nothing and is never woken for this.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from pfse.chains import EventLog, occurrences
from stream_app.engine.analysers.alerts.analyser import Alerts
from stream_app.engine.analysers.alerts.ignore import is_ignored
from stream_app.engine.analysers.alerts.lifecycle.incident import Incident
from stream_app.engine.analysers.alerts.lifecycle.report import report
from stream_app.engine.analysers.alerts.memory.routines import Routine
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.summaries.sightings import count_types, may_have_sightings, sightings_in
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.model.acceptances import TypePair
from stream_app.model.records import AlertRecord, AlertRecurred, AlertResolved, OccurrenceEvent, timestamp
from stream_app.model.summaries import ChainFigures, IncidentSummary, LinkSummary, RoutineSummary
from stream_app.settings.values import SECOND

#: A source has a background if one type outside its routines has this many events in a window.
_BUSY = 10


class SavedSummaries(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """`fleet` is the one that it reports to, which stays the same while an incident fires.

    `unreported` pairs timelines with the start of their first period that has links to report. `routines_due`
    is the timeline and the time of the next summary of routines, and `recurred` names incidents that have.
    """

    fleet: str | None = None
    unreported: tuple[tuple[int, int], ...] = ()
    routines_due: tuple[int, int] | None = None
    recurred: tuple[str, ...] = ()


_FRESH = SavedSummaries()


class Summaries(Analyser[SavedSummaries]):
    __slots__ = ("_alerts", "_config", "_saved", "_state")

    name = "summaries"
    state_type = SavedSummaries
    sees_all = True

    def __init__(self, config: EngineConfig, saved: Sequence[SavedSummaries]) -> None:
        self._config = config
        self._state = self._saved = saved[-1] if saved else _FRESH

    def connect(self, others: Sequence[Analyser[Any]]) -> None:
        self._alerts = next(other for other in others if isinstance(other, Alerts))

    def update(self, window: Window, output: Output) -> None:
        if self._alerts.incidents.firing or output.records:
            self._report_incidents(window, output, _crosses(window, self._config.cadence.period))
        if self._state.fleet not in (None, window.fleet) and not self._alerts.incidents.firing:
            output.summaries.append(
                RoutineSummary(self._fleet(window), window.source, window.end, [], [], None)
            )
            self._set(fleet=None)
        if _crosses(window, self._config.alerts.review_every) and not self._alerts.in_warm_up(window.end - 1):
            self._report_routines(window, output)
        elif (due := self._state.routines_due) and due[0] == window.timeline and due[1] <= window.end:
            self._set(routines_due=None)
        self._report_links(window, output)

    def revisit(self, window: Window, output: Output) -> None:
        self._report_incidents(window, output, everything=True)

    def due(self, timeline: int) -> int | None:
        state, times = self._state, []
        if not (state.routines_due or state.unreported):
            return None
        if state.routines_due and state.routines_due[0] == timeline:
            times.append(state.routines_due[1])
        for line, start in state.unreported:
            if line == timeline:
                times.append(self._ready_at(start))
        return min(times, default=None)

    def save(self, whole: bool) -> SavedSummaries | None:
        before, self._saved = _FRESH if whole else self._saved, self._state
        return None if self._state == before else self._state

    def _set(self, **changes: Any) -> None:
        self._state = msgspec.structs.replace(self._state, **changes)

    def _fleet(self, window: Window) -> str:
        if self._state.fleet is None:
            self._set(fleet=window.fleet)
        return self._state.fleet or window.fleet

    def _report_incidents(self, window: Window, output: Output, everything: bool) -> None:
        incidents, descriptions = self._alerts.incidents, self._config.descriptions
        records = [record for record in output.records if isinstance(record, AlertRecord)]
        if everything:
            told = {record.incident for record in records}
            rest = (each for each in incidents.firing if each.id not in told)
            records += [report(window.source, each, descriptions) for each in rest]
        for record in records:
            recurred = isinstance(record, AlertRecurred) or record.incident in self._state.recurred
            cause = record.cause if isinstance(record, AlertResolved) else None
            if recurred:
                others = tuple(each for each in self._state.recurred if each != record.incident)
                self._set(recurred=others if cause else (*others, record.incident))
            incident = next(e for e in (*incidents.firing, *incidents.past[::-1]) if e.id == record.incident)
            output.summaries.append(
                IncidentSummary(
                    *(self._fleet(window), window.source, window.end, incident.id, incident.started),
                    *(record.reason, recurred, _incident_finding(incident, record), incident.whole.episode),
                    *(record.summary, cause),
                )
            )

    def _report_routines(self, window: Window, output: Output) -> None:
        routines, events, ignore = self._alerts.routines, window.events, self._config.settings.ignore
        background = None
        if len(events) >= _BUSY:
            counts = zip(count_types(events.codes, len(events.names)).tolist(), events.names, strict=True)
            most, name = max((each for each in counts if each[1] not in routines.types), default=(0, None))
            background = name if most >= _BUSY else None
        first, later = [], []
        log = EventLog(events, window.start, window.end) if routines.all else None
        for routine in routines.all:
            if log and routine.from_warm_up and not is_ignored(routine.chain.episode, ignore):
                first.append(_routine_finding(routine, log))
            else:
                later.append(routine.chain.episode)
        if first or later or background:
            fleet = self._fleet(window)
            output.summaries.append(
                RoutineSummary(fleet, window.source, window.end, first, later, background)
            )
        every = self._config.alerts.review_every
        due = (window.timeline, (window.end // every + 1) * every) if any(f.count for f in first) else None
        if due != self._state.routines_due:
            self._set(routines_due=due)

    def _report_links(self, window: Window, output: Output) -> None:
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
            self._set(unreported=tuple(unreported.items()))

    def _ready_at(self, start: int) -> int:
        """In its warm-up a source waits a period more, to tell a rare link from the start of a cycle."""
        period = self._config.cadence.period
        waits = 2 * period <= self._config.settings.window and self._alerts.in_warm_up(start)
        return start + period * (1 + waits)

    def _report_period(self, window: Window, start: int, output: Output) -> None:
        config, alerts, warming = self._config, self._alerts, self._alerts.in_warm_up(start)
        # The fleet hears of these as routines and incidents.
        known = {pair for routine in alerts.routines.all for pair in routine.chain.pairs()}
        known.update(*(incident.pairs for incident in alerts.incidents.firing))
        muting = config.settings.ignore or config.accepted.acceptances

        def is_wanted(link: TypePair) -> bool:
            if link in known or not muting:
                return link not in known
            accepted = config.accepted.covers(window.fleet, window.source, link)
            return not (accepted or is_ignored(link, config.settings.ignore))

        sightings, repeats = sightings_in(window.events, start, config.cadence, warming, is_wanted)
        if sightings or repeats:
            output.summaries.append(
                LinkSummary(window.fleet, window.source, window.end, start, window.born, sightings, repeats)
            )


def _crosses(window: Window, length: int) -> bool:
    """Whether a multiple of `length` lies between the end of the last window and that of this one."""
    return window.previous_end is None or window.end // length != window.previous_end // length


def _incident_finding(incident: Incident, record: AlertRecord) -> ChainFigures:
    usual = record.chance_count if record.usual_count is None else record.usual_count
    return ChainFigures(
        *(record.episode, record.together, incident.count, usual, incident.first, incident.last),
        *(record.occurrences, record.typical_gaps, record.p_value),
    )


def _routine_finding(routine: Routine, log: EventLog) -> ChainFigures:
    """Its evidence is its last run in the window."""
    chain = routine.chain
    runs = occurrences(log, chain, log.start)
    finding = ChainFigures(chain.episode, chain.together, 0.0, 0.0, log.start, log.start, [], [])
    if runs:
        events = runs[-1].events(log, chain)
        finding.count = sum(run.probability for run in runs)
        finding.first, finding.last = runs[0].times[0], runs[-1].times[-1]
        finding.occurrences = [[OccurrenceEvent(name, timestamp(time), p) for name, time, p in events]]
        finding.typical_gaps = (np.diff([time for _, time, _ in events]) / SECOND).tolist()
    return finding
