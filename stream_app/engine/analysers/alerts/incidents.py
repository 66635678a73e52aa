"""The life of a source's incidents: findings in, alerts out. It is the same for every detector.

    finding ──► firing ──► low for keep_for ──► resolved, and remembered
                  ▲                                  │ a finding with its key comes
                  ├── alert.recurred ◄───────────────┤ soon
                  └── alert.firing, a new incident ◄─┘ later

Either way the fleet stage is told, and decides whether a problem opens. A firing incident is never dropped
without a record.

One fault is one incident, however many detectors see it. Findings rest on the same stretch of a source if
they share a type or began together. The most telling of them names the incident, and the others are dropped.

An incident whose finding is *pending* has the same life, but no records. Only the fleet stage hears of it.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from stream_app.engine.analysers.alerts.records import alert_record
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.model.findings import FLOOD, SILENCES, WHOLE_SOURCE, Finding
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

MOST_REMEMBERED, _MOST_SUBJECTS = 200, 64

#: A record to publish unless the incident is pending, and what the fleet stage is told with it.
Alert = tuple[AlertRecord | None, IncidentSummary]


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
    #: Its newest record, or None once it has resolved. While it is pending it has only that record's `text`.
    record: AlertFiring | AlertRecurred | AlertUpdated | None = None
    text: str = ""
    #: What the other findings of its fault were about: their types, and `WHOLE_SOURCE` for such a flood.
    others: list[str] = []
    #: `ended` is the source's age when it resolved, and `muted` says that muting resolved it.
    ended: int = 0
    muted: bool = False

    def recurs_at(self, time: int) -> bool:
        """Whether its return at that time is the same incident again. After being muted it is a new one."""
        return not self.muted and abs(time - self.finding.last) <= RECURRENCE

    def resumes_from(self, end: int) -> int | None:
        """After it has resolved, only the events from this time on can bring it back."""
        return self.finding.last + 1 if self.finding.last < end else None

    def subjects(self) -> set[str]:
        return _subjects(self.finding).union(self.others)

    def is_same_stretch(self, finding: Finding, config: EngineConfig) -> bool:
        """Whether a finding with another key is more of this fault."""
        own, theirs = self.finding, _subjects(finding)
        if not (own.rank or finding.rank):
            return False
        shared, apart = theirs & self.subjects(), abs(own.first - finding.first)
        # A chain can fire for days. Something that begins later and has further types is another fault.
        if shared and (
            own.rank or shared == theirs or WHOLE_SOURCE in shared or apart <= config.alerts.review_every
        ):
            return True
        if finding.reason in SILENCES and own.rank > finding.rank:
            # Errors or a flood, and then nothing, are one crash.
            apart = 0 if abs(finding.first - own.last) <= config.alerts.window // 2 else apart
        during = (a.first <= b.first <= a.last for a, b in ((own, finding), (finding, own)) if _is_storm(a))
        return own.pending == finding.pending and (apart <= config.cadence.period or any(during))

    def gives_way_to(self, finding: Finding) -> bool:
        """Whether a finding of the same fault should name it, as it is more telling or has outlasted it."""
        has_ended = self.low_since is not None and self.finding.rank > 0 and not finding.pending
        return has_ended or _standing(finding) < _standing(self.finding)

    def move_to(self, window: Window) -> None:
        """It goes on in this window, which may be of another timeline than before."""
        if window.timeline != self.timeline:
            self.timeline, self.low_since = window.timeline, None
            self.finding.first = self.finding.last = window.start

    def summary(self, window: Window, cause: Cause | None = None) -> IncidentSummary:
        place = self.fleet, window.source, window.end
        text = self.record.summary if self.record else self.text
        return IncidentSummary(*place, self.id, self.fired, self.finding.snapshot(), text, cause)


class Incidents:
    """`firing` and `past` are in the order in which the incidents fired and resolved."""

    __slots__ = ("firing", "past")

    def __init__(self, firing: list[Incident[Any]], past: list[Incident[Any]]) -> None:
        self.firing, self.past = firing, past

    @property
    def alerting(self) -> bool:
        """Whether an incident is firing that is not pending."""
        return any(each.record for each in self.firing)

    def apply(
        self,
        window: Window,
        finding: Finding,
        config: EngineConfig,
        describe: Callable[[Incident[Any]], str],
        news: bool,
    ) -> Alert | None:
        """Open an incident for a finding, or give it to the firing one of the same fault.

        The firing one publishes an update only if it gets another name by that, or the finding is `news`.
        """
        same = (each for each in self.on(window.timeline) if each.is_same_stretch(finding, config))
        incident = self.find(finding) or min(same, key=lambda each: _standing(each.finding), default=None)
        if incident is None:
            incident, news = self._open(window, finding), True
        else:
            old = incident.finding
            if old.rank or finding.rank:
                incident.others = sorted(incident.subjects() | _subjects(finding))[:_MOST_SUBJECTS]
            if (old.detector, old.key) != (finding.detector, finding.key):
                if not incident.gives_way_to(finding):
                    return None
                incident.low_since = None
            elif old.pending < finding.pending:
                return None
            else:
                incident.move_to(window)
                finding.first = min(finding.first, old.first)
            named = incident.record.episode if incident.record else old.steps.episode
            news |= named != finding.steps.episode or (old.reason, old.pending) != (
                finding.reason,
                finding.pending,
            )
            incident.finding = finding
        if not news:
            return None
        if finding.pending:
            incident.text = describe(incident)
            return None, incident.summary(window)
        if not (incident.record or incident.recurred):
            incident.started = window.end
        kind: Any = AlertUpdated if incident.record else AlertRecurred if incident.recurred else AlertFiring
        incident.record = alert_record(
            kind, window, incident.id, incident.started, finding, describe(incident)
        )
        return incident.record, incident.summary(window)

    def resolve(self, window: Window, incident: Incident[Any], cause: Cause, text: str, age: int) -> Alert:
        """End a firing incident. `text` is the sentence of its last record, and `age` is the source's."""
        self.firing = [each for each in self.firing if each is not incident]
        incident.record, incident.text, finding = None, text, incident.finding
        summary = incident.summary(window, cause)
        if finding.pending:
            return None, summary
        record = alert_record(AlertResolved, window, incident.id, incident.started, finding, text, cause)
        incident.text, incident.ended, incident.muted = "", age, cause in ("ignored", "accepted")
        finding.examples, finding.figures = [], None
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
            if not finding.pending:
                self.past = [each for each in self.past if each is not earlier]
        else:
            earlier = next((each for each in reversed(self.past) if _is_return(each, finding)), None)
        if (
            earlier
            and earlier.recurs_at(finding.first)
            and all(each.id != earlier.id for each in self.firing)
        ):
            incident.id, incident.started, incident.recurred = earlier.id, earlier.started, True
        self.firing.append(incident)
        return incident


def _with_key(incidents: list[Incident[Any]], finding: Finding) -> Incident[Any] | None:
    same = (e for e in incidents if e.finding.key == finding.key and e.finding.detector == finding.detector)
    return next(same, None)


def _subjects(finding: Finding) -> set[str]:
    return {*finding.whole.types, *([WHOLE_SOURCE] if _is_storm(finding) else [])}


def _is_storm(finding: Finding) -> bool:
    """Whether it is a flood of a whole source. Whatever begins during that is part of it."""
    return finding.reason == FLOOD and finding.is_of_whole_source


def _standing(finding: Finding) -> tuple[bool, int]:
    """Lower for the more telling finding."""
    return finding.pending, finding.rank


def _is_return(earlier: Incident[Any], finding: Finding) -> bool:
    """Whether a finding with another key has most of the types of a resolved incident, and few others."""
    ours, theirs = finding.whole.types, earlier.finding.whole.types
    is_alike = bool(finding.routine) == bool(earlier.finding.routine) and (
        finding.rank or earlier.finding.rank
    )
    return bool(is_alike) and 2 * len(ours & theirs) > max(len(ours), len(theirs))
