"""The interface of everything that looks at windows: a new kind of finding is one subclass of `Analyser`.

The engine makes one analyser of each kind for each source. It sees the windows of all the source's
timelines, each timeline's in order of their end. It is shown a window when an event has entered it, or when
the time that it gave as `due` has come, and at no other time. So it costs nothing while nothing can change,
and what it publishes depends on the events alone, not on the other analysers or on how the input was batched.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from pfse.chains import EventLog
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import SourceView
from stream_app.model.findings import Miss
from stream_app.model.records import Cause, Record
from stream_app.model.summaries import Summary

State = TypeVar("State", bound=msgspec.Struct)


class Output(msgspec.Struct, gc=False):
    """What the analysers make of one window. Each adds to it, and can read what those before it added.

    `records` are published. `summaries` go to the next stage, in the same transaction, and to nobody else.
    `misses` came near to alerting. The rest are the figures of the search for episodes, as in `Slide`.
    The detectors add their own work to `work`.
    """

    records: list[Record] = []
    summaries: list[Summary] = []
    misses: list[Miss] = []
    #: Whether the alerts have been shown the window.
    seen_by_alerts: bool = False
    #: Whether the window is the first of a period, so that the fleet stage should be told the time.
    new_period: bool = False
    #: How many events readings have added to the window.
    from_readings: int = 0
    complete_to_length: int | None = None
    frequent: int = 0
    candidates: int = 0
    pruned: int = 0
    work: int = 0


class Analyser(Generic[State]):
    """Finds one kind of thing in one source's windows. It does no I/O and reads no clock.

    `name` is its key in the stored state, and `state_type` is what `save` returns. With `sees_all` it is
    also shown the windows that only others are due for.
    """

    __slots__ = ()

    name: ClassVar[str]
    state_type: ClassVar[Any]
    sees_all: ClassVar[bool] = False

    def __init__(self, config: EngineConfig, saved: Sequence[State]) -> None:
        """`saved` is all that `save` has returned since it was last asked for the whole, oldest first."""

    @classmethod
    def enabled(cls, config: EngineConfig) -> bool:
        return True

    def connect(self, others: Sequence["Analyser[Any]"]) -> None:
        """It is told all the analysers of its source, once, in case it builds on one that comes before it."""

    def update(self, window: Window, output: Output) -> None:
        raise NotImplementedError

    def revisit(self, window: Window, output: Output) -> None:
        """It is shown the last window again, because the accepted chains have changed or it was restored."""

    def due(self, timeline: int) -> int | None:
        """The event time at which something can next change on that timeline without a new event, if ever.

        It is then shown the first window that ends at or after that time, and is later than the last one.
        Once nothing is open it must say None, or the timeline never ends. A restore must not change it.
        """
        return None

    def can_go(self, timeline: int) -> bool:
        """Whether its source may be evicted, as far as that timeline goes."""
        return self.due(timeline) is None

    def close(self, window: Window, output: Output, cause: Cause) -> None:
        """Its source goes, so it must end what it has open. It is shown the last window again."""

    def has_open(self) -> bool:
        """Whether it has published something that it has yet to end. It then runs though it is disabled."""
        return False

    def rewind(self, timeline: int, end: int) -> None:
        """Events have come for windows that silence had closed. The next window will end at `end`."""

    def drop(self, timeline: int) -> None:
        """The timeline has been mined to its end and nothing is due on it. Its number is not used again."""

    def retention(self) -> int:
        """How long a silent source should be kept for what this has learned, if past `forget_after`."""
        return 0

    def save(self, whole: bool) -> State | None:
        """All its state. With `whole` off, it may give only what has changed since the last call.

        Nothing is stored for None, or for a value that equals the one before.
        """
        return None

    def show(self, view: SourceView) -> None:
        """Fill in its part of a new view of the source, with values that it will not change later."""

    def look_ahead(self, view: SourceView, log: EventLog) -> None:
        """Bring a view with a firing incident up to date. `log` has a window up to the newest event."""
