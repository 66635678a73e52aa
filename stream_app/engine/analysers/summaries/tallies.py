"""The tallies of one source: one for each chain that is a routine there, or has been the name of a fault.

A problem keeps its name when a source goes on under another, or is clear for a while. So a source goes on
counting a chain that it no longer reports. A firing chain and its other forms are counted in every window, so
that the counts of all a problem's sources are of the same window. The rest are counted at each review, from
the log of recent events.
"""

from bisect import bisect_left
from collections.abc import Container, Iterator
from copy import copy
from typing import Any

from msgspec.structs import replace

from pfse.arrays import Ints
from pfse.chains import EventLog, typical_gaps
from pfse.steps import Steps
from stream_app.engine.analysers.alerts.analyser import Alerts
from stream_app.engine.analysers.alerts.incidents import Incident
from stream_app.engine.analysers.alerts.records import figures_of
from stream_app.engine.analysers.summaries.counting import ChainCounter, ChainEvents
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import RoutineView
from stream_app.model.findings import FLOOD, Finding, gap_seconds
from stream_app.model.records import occurrence_events
from stream_app.model.tallies import Tally

#: A source is silent after `_PAUSES` times its longest pause since the fault began, and at most a window.
#: That is taken from at least `_FEWEST_PAUSES`, so a source with fewer in the window gets the whole window.
_PAUSES, _FEWEST_PAUSES = 3, 30

#: A flood goes on while it comes at this many times the pace that is normal.
_FLOOD_PACE = 2.5

_EXAMPLES, _MOST_FORMER = 3, 16

_NO_TYPES = frozenset[str]()


class Tallies:
    """`counters` is all that must be saved."""

    __slots__ = ("_alerts", "_config", "_forms", "counters")

    def __init__(self, config: EngineConfig, alerts: Alerts, counters: list[ChainCounter]) -> None:
        self._config, self._alerts, self.counters = config, alerts, counters
        #: What `forms_of` has answered so far. It is emptied whenever the list of counters is replaced.
        self._forms: dict[tuple[Steps | None, frozenset[str]], list[ChainCounter]] = {}

    def of(self, steps: Steps | None) -> Tally | None:
        return copy(counter.tally) if (counter := self._find(steps)) else None

    def of_incident(self, incident: str) -> Tally | None:
        return copy(counter.tally) if (counter := self._of_incident(incident)) else None

    def follow_incidents(self, window: Window) -> set[Steps]:
        """Count the firing chains and their other forms. Returns those whose figures have changed."""
        changed: set[Steps] = set()
        entered = set(window.fresh.type)
        for incident in self._alerts.incidents.on(window.timeline):
            is_named = self._name(window, incident)
            for counter in self.forms_of(incident.finding):
                if not counter.can_follow(window):
                    continue
                tally = counter.tally
                before = tally.count, tally.total, tally.silent_since
                may_end = _may_end(tally.steps, entered)
                if tally.until == window.previous_end and not (may_end or counter.is_stale(window.end)):
                    tally.until = window.end
                elif tally.until != window.end or (window.stable_before is None and not is_named):
                    self._advance(window, window.log, counter, incident.finding)
                if counter.incident:
                    self._note_silence(window, counter)
                if is_named or before != (tally.count, tally.total, tally.silent_since):
                    changed.add(tally.steps)
        return changed

    def forms_of(self, finding: Finding) -> list[ChainCounter]:
        """The counter of a finding and, if it is a chain, those of the chains that share two of its types.

        The list is kept for later calls, so it must not be changed.
        """
        steps, types = key = finding.chain_to_count(), _NO_TYPES if finding.rank else finding.whole.types
        if (forms := self._forms.get(key)) is None:
            forms = [
                e for e in self.counters if e.tally.steps == steps or len(types & e.tally.steps.types) > 1
            ]
            self._forms[key] = forms
        return forms

    def end(self, window: Window, incident: str, finding: Finding) -> None:
        """Count a resolved incident to its end, and give `finding` its last tally."""
        for counter in (each for each in self.counters if each.incident == incident):
            if counter.can_follow(window):
                self._advance(window, window.log, counter, finding)
            counter.incident = counter.tally.silent_since = None
            finding.tally = copy(counter.tally)

    def review(self, window: Window) -> list[Tally]:
        """Count the chains that are not firing. Returns the tallies of those that occur or have changed."""
        config, routines = self._config, {each.chain.steps: each.chain for each in self._alerts.routines}
        self._forget(window, routines)
        log, changed = self._alerts.log(window), []
        for steps, chain in routines.items():
            origin = max(log.start_of(*steps.episode), window.born)
            self._counter(window, steps, origin, config.alerts.span(chain))
        # A chain needs counting only if its last step has come. That event may be up to a window late.
        since = min([each.tally.until for each in self.counters], default=window.end) - config.alerts.window
        present = {log.names[code] for code in set(log.codes[bisect_left(log.times.data, since) :].tolist())}
        for counter in self.counters:
            tally = counter.tally
            if (
                tally.until != window.end
                and not (counter.incident or counter.is_flood)
                and counter.can_follow(window)
            ):
                before, may_end = (tally.count, tally.before + tally.total), _may_end(tally.steps, present)
                if tally.steps in routines and 2 * tally.count < config.settings.alert_count:
                    counter.begin(ChainEvents(log, tally, config), window.start, config)
                elif may_end or counter.is_stale(window.end):
                    counter.advance(ChainEvents(log, tally, config), config)
                else:
                    tally.until = window.end
                if tally.count or before != (tally.count, tally.before + tally.total):
                    changed.append(copy(tally))
        return changed

    def due(self, timeline: int) -> Iterator[int]:
        """The times at which the figures of a firing chain change if no event comes."""
        for incident in self._alerts.incidents.on(timeline):
            for counter in self.forms_of(incident.finding):
                for time in (counter.expires, counter.silent_at if counter.incident else None):
                    if time is not None and time > counter.tally.until and counter.timeline == timeline:
                        yield time

    def routines(self) -> Iterator[RoutineView]:
        for routine in self._alerts.routines:
            steps, ignored = routine.chain.steps, self._config.mutes.ignores(routine.chain.steps)
            if tally := self.of(steps):
                tally.since, tally.total, tally.before = tally.origin, tally.before + tally.total, 0.0
                mean = tally.total / max((tally.until - tally.since) / self._config.alerts.window, 1)
                yield RoutineView(steps, tally.count, mean, ignored, tally)
            else:
                yield RoutineView(steps, routine.count, None, ignored)

    def look_ahead(self, log: EventLog, incident: str, finding: Finding) -> None:
        """Bring a copy of a firing incident's finding up to the end of a log that no window has reached."""
        counter = self._of_incident(incident)
        if counter and counter.tally.until < log.end <= counter.tally.until + self._config.alerts.window:
            finding.tally = replace(counter.tally, silent_since=None)
            self._count(log, replace(counter, tally=finding.tally), finding)

    def _find(self, steps: Steps | None) -> ChainCounter | None:
        for each in self.counters:
            if each.tally.steps == steps:
                return each
        return None

    def _of_incident(self, incident: str) -> ChainCounter | None:
        for each in self.counters:
            if each.incident == incident:
                return each
        return None

    def _counter(self, window: Window, steps: Steps, origin: int, span: int | None) -> ChainCounter:
        """The counter of a chain. If it has none that can go on, a new one counts from `origin` on."""
        if (counter := self._find(steps)) and (counter.incident or counter.can_follow(window)):
            return counter
        new = ChainCounter.of(steps, span, window.timeline, origin)
        self._keep([*(each for each in self.counters if each is not counter), new])
        return new

    def _keep(self, counters: list[ChainCounter]) -> None:
        self.counters[:] = counters
        self._forms.clear()

    def _forget(self, window: Window, routines: Container[Steps]) -> None:
        """Of the chains that are neither firing nor routines, keep the few that have occurred last."""
        former = (
            each.tally for each in self.counters if not each.incident and each.tally.steps not in routines
        )
        ranked = sorted(former, key=lambda each: -each.last)
        long_ago = (each for each in ranked if window.end - each.last > self._config.alerts.remember_for)
        gone = {each.steps for each in (*ranked[_MOST_FORMER:], *long_ago)}
        self._keep([each for each in self.counters if each.tally.steps not in gone])

    def _name(self, window: Window, incident: Incident[Any]) -> bool:
        """Start a spell if the incident is new or has another name. Returns whether it has."""
        finding, steps = incident.finding, incident.finding.chain_to_count()
        old = self._of_incident(incident.id)
        if old and old.tally.steps == steps and old.can_follow(window):
            return False
        if old:
            old.incident = old.tally.silent_since = None
        if steps is None or any(each.incident and each.tally.steps == steps for each in self.counters):
            return False
        has_grown = old and old.can_follow(window) and not finding.rank and steps.contains(old.tally.steps)
        self._begin(window, incident, steps, old.tally.since if old and has_grown else None)
        return True

    def _begin(self, window: Window, incident: Incident[Any], steps: Steps, began: int | None) -> None:
        """Count an incident from where its alert did, or from when it `began` under a shorter name.

        A flood and a broken routine are counted from their onset, since the events before that were normal.
        """
        finding, config, log = incident.finding, self._config, self._alerts.log(window)
        figures = figures_of(window, finding)
        since = (
            finding.first if finding.reason == FLOOD or finding.routine else min(figures.start, finding.first)
        )
        since = max(since if began is None else min(since, began), log.start_of(*steps.episode))
        span = figures.max_span or config.settings.max_span
        self._keep([e for e in self.counters if e.tally.steps != steps or e.tally.max_span == span])
        own = self._counter(window, steps, since, span)
        forms = self.forms_of(finding) if began is None else [own]
        for counter in (each for each in forms if each.can_follow(window) and not each.incident):
            counter.begin(ChainEvents(log, counter.tally, config), since, config)
        own.incident, own.silent_at = incident.id, None
        if finding.reason == FLOOD:
            events = ChainEvents(log, own.tally, config).count(figures.start, window.end)
            own.begin_flood(round(figures.count - events, 6))

    def _advance(self, window: Window, log: EventLog, counter: ChainCounter, finding: Finding) -> None:
        tally, config = counter.tally, self._config
        counted = counter.counted if counter.is_flood else min(tally.until, window.end - config.timing.every)
        if window.start > counted - (tally.max_span or 0):
            log = self._alerts.log(window)
        if counter.is_flood and window.repeats:
            types = tally.steps.types
            if own := [(at, n) for (at, name), n in window.repeats.items() if name in types or not types]:
                counter.repeats = [*counter.repeats, (max(own)[0], sum(count for _, count in own))]
        self._count(log, counter, finding)

    def _count(self, log: EventLog, counter: ChainCounter, finding: Finding) -> None:
        """Count up to the log's end, and give the finding its latest occurrences as examples."""
        config, events = self._config, ChainEvents(log, counter.tally, self._config)
        if counter.is_flood:
            rate = _FLOOD_PACE * max(finding.usual, 1.0) / config.alerts.window
            likely = counter.advance_flood(events, rate, config)
        else:
            likely = counter.advance(events, config)
        if likely and events.chain.steps == finding.steps:
            finding.examples = [occurrence_events(e.events(log, events.chain)) for e in likely[-_EXAMPLES:]]
            finding.gaps = gap_seconds(finding.steps, typical_gaps(likely))

    def _note_silence(self, window: Window, counter: ChainCounter) -> None:
        times, tally, length = window.events.times, counter.tally, self._config.alerts.window
        if counter.silent_at is None or window.newest >= (window.previous_end or window.start):
            allowed = length
            if len(times) > _FEWEST_PAUSES:
                allowed = min(_PAUSES * _longest_pause(times, tally.first), length)
            counter.silent_at = max(window.newest + allowed, window.end) + 1
        tally.silent_since = window.silent_since if window.end >= counter.silent_at else None


def _may_end(steps: Steps, types: set[str]) -> bool:
    """Whether an occurrence can end in events of these types. With no steps, any event is one."""
    return not steps or types.issuperset(steps[-1])


def _longest_pause(times: Ints, since: int) -> int:
    """The longest of the pauses that end from `since` on, and of the last `_FEWEST_PAUSES`."""
    ends = times[max(min(bisect_left(times.data, since), len(times) - _FEWEST_PAUSES) - 1, 0) :]
    pauses = ends[1:] - ends[:-1]
    return int(pauses.item(pauses.argmax()))
