"""The life of a source's incidents: findings in, alerts out. It is the same for every detector.

    finding ──► firing ──► low for keep_for ──► resolved, and remembered
                  ▲                                  │ a finding with its key comes
                  ├── alert.recurred ◄───────────────┤ soon
                  └── alert.firing, a new incident ◄─┘ later

Either way the fleet stage is told, and decides whether a problem opens. A firing incident is never dropped
without a record.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from stream_app.engine.analysers.alerts.records import alert_record
from stream_app.engine.analysers.window import Window
from stream_app.model.findings import Finding
from stream_app.model.records import (
    AlertFiring,
    AlertRecord,
    AlertRecurred,
    AlertResolved,
    AlertUpdated,
    Cause,
)
from stream_app.model.summaries import IncidentSummary
from stream_app.settings.values import HOUR

F = TypeVar("F", bound=Finding)

#: A fault that returns within this time of its last occurrence is the same incident again.
RECURRENCE = 30 * HOUR

MOST_REMEMBERED = 200

#: A record to publish, and what the fleet stage is told with it.
Alert = tuple[AlertRecord, IncidentSummary]


class Incident(msgspec.Struct, Generic[F], omit_defaults=True, kw_only=True):
    """One fault of one source. It is firing, or has resolved and is remembered in case it returns."""

    id: str
    #: What its detector last found. The detector may update this in place while the incident fires.
    finding: F
    #: The fleet that was told of it, even if its source has since moved to another.
    fleet: str
    #: The timeline on which it last occurred.
    timeline: int = 0
    #: The ends of the windows in which it first fired, and in which it last fired or recurred.
    started: int
    fired: int
    recurred: bool = False
    #: The end of the first window in a row in which it was checked and did not go on.
    low_since: int | None = None
    #: Its newest record, or None once it has resolved.
    record: AlertFiring | AlertRecurred | AlertUpdated | None = None
    #: `ended` is the source's age when it resolved, and `muted` says that muting resolved it.
    ended: int = 0
    muted: bool = False

    def recurs_at(self, time: int) -> bool:
        """Whether its return at that time is the same incident again. After being muted it is a new one."""
        return not self.muted and abs(time - self.finding.last) <= RECURRENCE

    def resumes_from(self, end: int) -> int | None:
        """After it has resolved, only the events from this time on can bring it back."""
        return self.finding.last + 1 if self.finding.last < end else None

    def move_to(self, window: Window) -> None:
        """It goes on in this window, which may be of another timeline than before."""
        if window.timeline != self.timeline:
            self.timeline, self.low_since = window.timeline, None
            self.finding.first = self.finding.last = window.start

    def summary(self, window: Window, text: str, cause: Cause | None = None) -> IncidentSummary:
        place = self.fleet, window.source, window.end
        return IncidentSummary(*place, self.id, self.fired, self.finding.snapshot(), text, cause)


class Incidents:
    """`firing` and `past` are in the order in which the incidents fired and resolved."""

    __slots__ = ("firing", "past")

    def __init__(self, firing: list[Incident[Any]], past: list[Incident[Any]]) -> None:
        self.firing, self.past = firing, past

    def apply(
        self, window: Window, finding: Finding, describe: Callable[[Incident[Any]], str]
    ) -> Alert | None:
        """Open an incident for a finding, or give it to the firing one that has its key.

        The firing one publishes an update only if the finding has another episode than its last record.
        """
        kind: type[AlertFiring | AlertRecurred | AlertUpdated] = AlertUpdated
        if incident := self.find(finding):
            incident.move_to(window)
            finding.first, incident.finding = min(finding.first, incident.finding.first), finding
            if incident.record and incident.record.episode == finding.steps.episode:
                return None
        else:
            incident = self._open(window, finding)
            kind = AlertRecurred if incident.recurred else AlertFiring
        incident.record = alert_record(
            kind, window, incident.id, incident.started, finding, describe(incident)
        )
        return incident.record, incident.summary(window, incident.record.summary)

    def resolve(self, window: Window, incident: Incident[Any], cause: Cause, text: str, age: int) -> Alert:
        """End a firing incident. `text` is the sentence of its last record, and `age` is the source's."""
        record = alert_record(
            AlertResolved, window, incident.id, incident.started, incident.finding, text, cause
        )
        summary = incident.summary(window, text, cause)
        self.firing = [each for each in self.firing if each is not incident]
        incident.record, incident.ended = None, age
        incident.finding.examples, incident.finding.figures = [], None
        incident.muted = cause in ("ignored", "accepted")
        self.past = [*self.past, incident][-MOST_REMEMBERED:]
        return record, summary

    def find(self, finding: Finding) -> Incident[Any] | None:
        """The firing incident that has this finding's key."""
        return _with_key(self.firing, finding)

    def on(self, timeline: int) -> list[Incident[Any]]:
        """Those that are firing on that timeline."""
        return [incident for incident in self.firing if incident.timeline == timeline]

    def forget(self, before: int) -> None:
        """Drop the incidents that resolved before the source had that age."""
        self.past = [each for each in self.past if each.ended >= before]

    def _open(self, window: Window, finding: Finding) -> Incident[Any]:
        end, id_ = window.end, window.id("incident", (finding.routine or finding.steps).episode)
        if any(each.id == id_ for each in self.firing):
            # Two findings of this window have the same name.
            id_ = window.id("incident", (finding.detector, finding.key))
        incident = Incident(
            id=id_, finding=finding, fleet=window.fleet, timeline=window.timeline, started=end, fired=end
        )
        if earlier := _with_key(self.past, finding):
            self.past = [each for each in self.past if each is not earlier]
            if earlier.recurs_at(finding.first):
                incident.id, incident.started, incident.recurred = earlier.id, earlier.started, True
        self.firing.append(incident)
        return incident


def _with_key(incidents: list[Incident[Any]], finding: Finding) -> Incident[Any] | None:
    same = (e for e in incidents if e.finding.key == finding.key and e.finding.detector == finding.detector)
    return next(same, None)
