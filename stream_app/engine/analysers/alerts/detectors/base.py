"""The interface of a detector, and what it is shown.

A detector says what is wrong with a source. It publishes nothing. `Incidents` turns its findings into alerts,
and from there they reach problems, the page, the report and notifications, with no code for that detector.
"""

from collections.abc import Iterable
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import msgspec

from pfse.chains import EventLog
from pfse.steps import Pair, Steps
from stream_app.engine.analysers.alerts.activity import Activity
from stream_app.engine.analysers.alerts.incidents import Incident, Incidents
from stream_app.engine.analysers.alerts.rescaling import Rescaling
from stream_app.engine.analysers.alerts.routines import Routine
from stream_app.engine.analysers.alerts.warm_up import WarmUp
from stream_app.engine.analysers.recent import RecentEvents
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.model.findings import Finding, Miss
from stream_app.model.records import Cause
from stream_app.model.summaries import Summary
from stream_app.settings import Settings

Parameters = TypeVar("Parameters")
Saved = TypeVar("Saved")

#: What a detector yields. A summary goes straight to the fleet stage.
Found = Finding | Miss | Summary


class Look(msgspec.Struct):
    """One look at a source: a window, and what is known of the source. It is not valid afterwards."""

    config: EngineConfig
    window: Window
    #: Whether this is a review, in which firing incidents are checked. `reviewed` is the time of the last.
    review: bool
    reviewed: int
    #: The events before the window. `recent.log(window)` gives them together with the window's own.
    recent: RecentEvents
    #: The events before this time came during maintenance, and are left out of the window.
    hidden_before: int
    warm_up: WarmUp
    activity: Activity
    routines: list[Routine]
    incidents: Incidents
    #: The source's detectors, by name.
    detectors: dict[str, "Detector[Any, Any]"]
    #: A detector can keep here, under its own name, what it has worked out for this window and needs again.
    scratch: dict[str, Any]

    @property
    def warming_up(self) -> bool:
        return self.in_warm_up(self.window.end - 1)

    @property
    def age(self) -> int:
        """How long the source's `activity` has been followed. A silence adds at most one window."""
        return self.warm_up.age - self.warm_up.unfollowed

    @property
    def has_past(self) -> bool:
        """Whether the warm-up is over, also for a source that was restored without its `activity`."""
        return not self.warming_up and (not self.warm_up.unfollowed or self.age >= self.config.alerts.warm_up)

    @property
    def young(self) -> bool:
        return self.age < self.config.alerts.youth

    def mute_of(self, finding: Finding) -> Cause | None:
        """Why a finding is muted on this source, if it is."""
        return self.config.mutes.cause_of(self.window.fleet, self.window.source, finding)

    def in_warm_up(self, time: int) -> bool:
        return self.warm_up.end(time, self.config.alerts) is not None

    def is_muted(self, steps: Steps) -> bool:
        """Whether a chain is ignored or accepted on this source."""
        return self.config.mutes.cause(self.window.fleet, self.window.source, steps) is not None


class Teaching(NamedTuple):
    """`shift` turns an age in a history into one of the live source. `firing` has its incidents' links."""

    shift: int
    firing: set[Pair]


class Detector(Generic[Parameters, Saved]):
    """Finds one kind of fault on one source. Each source has its own. It does no I/O and reads no clock.

    A subclass sets `name` and writes `detect`, `check` and `describe`. The rest is optional. It keeps its
    thresholds in `parameters`, and all that it remembers in `state`, which is saved and restored for it.
    """

    __slots__ = ("parameters", "state")

    #: Its key in the stored state, so it must never change.
    name: ClassVar[str]
    #: The type of `state`. msgspec must be able to store it, and calling it must give the first state.
    state_type: ClassVar[Any] = type(None)
    #: A subclass of `Finding`, if the detector keeps more about each incident than a finding has room for.
    finding_type: ClassVar[type[Finding]] = Finding
    #: Whether it looks only after the incidents have been checked, because it must know which of them go on.
    after_checks: ClassVar[bool] = False
    #: Whether it is only ever due to see if a silence goes on. A silent source then needs no reviews for its
    #: incidents, and may be evicted to make room for another.
    watches_silence: ClassVar[bool] = False

    def __init__(self, parameters: Parameters, state: Saved) -> None:
        self.parameters, self.state = parameters, state

    @classmethod
    def parameters_for(cls, settings: Settings) -> Parameters | None:
        """Its thresholds under these settings. All the sources with those settings share them."""
        return None

    def detect(self, look: Look) -> Iterable[Found]:
        """The findings and near misses of a window. It is shown each one that an event has entered.

        A finding opens an incident, or updates the firing one with the same key. That happens as soon as it
        is yielded. A finding is dropped if it is muted, or would open an incident during the warm-up.
        """
        raise NotImplementedError

    def check(self, look: Look, incident: Incident[Any]) -> bool:
        """Whether a firing incident goes on. It resolves when the answer has been no for `keep_for`."""
        raise NotImplementedError

    def describe(self, look: Look, incident: Incident[Any]) -> str:
        """What was found, in words that complete the sentence `On pump-7, ...`."""
        raise NotImplementedError

    def is_news(self, look: Look, old: Any, new: Any) -> bool:
        """Whether a firing incident's `new` finding is worth an update, though its name is the same."""
        return False

    def close(self, look: Look, incident: Incident[Any]) -> str | None:
        """The incident resolves. Bring its finding up to date and, if it likes, say how it has stopped."""
        return None

    def skip(self, look: Look) -> None:
        """It is shown a window during maintenance, in which it must find nothing and learn nothing."""

    def work(self, look: Look) -> int:
        """About how many nanoseconds its part of `look.scratch` has taken, counted and not timed.

        A source whose windows take much work gives way to the others after each.
        """
        return 0

    def due(self, timeline: int) -> int | None:
        """The event time at which it must be shown a window of that timeline even if no event comes."""
        return None

    def rescale(self, rescaling: Rescaling) -> None:
        """The window's length has changed, so the counts in `state` must be adjusted."""

    def start_over(self) -> None:
        """The input is read in another way from now on, so it must no longer expect the old events."""

    def learn(self, past: Saved, teaching: Teaching) -> None:
        """Merge into `state` the one that a history has left. Doing that twice must change nothing more."""

    def explain(self, steps: Steps, now: int) -> Miss | None:
        """Why it would not report a chain now, if what it has learned is the reason. It changes nothing."""
        return None

    def evidence(self, log: EventLog, steps: Steps) -> Iterable[str]:
        """Lines for `pfse explain`, with the figures by which it would judge a chain in these events."""
        return ()
