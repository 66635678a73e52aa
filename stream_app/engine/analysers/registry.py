"""The list of analysers, and all those of one source as one object."""

from collections.abc import Mapping, Sequence
from typing import Any

from stream_app.engine.analysers.alerts.analyser import Alerts
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.episodes import Episodes
from stream_app.engine.analysers.forecasts import Forecasts
from stream_app.engine.analysers.plans.analyser import Plans
from stream_app.engine.analysers.summaries.analyser import Summaries
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import SourceView
from stream_app.engine.saving import TrackedValues
from stream_app.model.packing import unpack
from stream_app.model.records import (
    CUT_ADVICE,
    Cause,
    EpisodeEmerged,
    EpisodeFaded,
    PlanRecord,
    WindowMined,
    WindowRecord,
)

#: In the order in which they see a window.
ANALYSERS: list[type[Analyser[Any]]] = [
    Episodes,
    Alerts,
    Summaries,
    Forecasts,
    Plans,
]

#: What analysers have saved, by their names. Each value is MessagePack that only its analyser can read.
SavedAnalysers = dict[str, bytes]


class Analysers:
    """The analysers of one source, which it shows each window to in turn.

    Most events of a live source close no window. So this remembers when each analyser is due and that it has
    been saved, until `touch` is called. Whoever changes an analyser from outside must call that.
    """

    __slots__ = ("_config", "_due", "_is_saved", "_saved", "alerts", "members")

    def __init__(self, config: EngineConfig, saved: Sequence[Mapping[str, bytes]] = ()) -> None:
        """`saved` is all that `save` has returned since it was last asked for the whole, oldest first."""
        self._config, self._saved = config, TrackedValues()
        self.members: list[Analyser[Any]] = []
        for kind in ANALYSERS:
            own = [unpack(part[kind.name], kind.state_type) for part in saved if kind.name in part]
            if (enabled := kind.enabled(config)) or own:
                analyser = kind(config, own)
                if enabled or analyser.has_open():
                    self.members.append(analyser)
        for analyser in self.members:
            analyser.connect(self.members)
        self.alerts = next(each for each in self.members if isinstance(each, Alerts))
        self.touch()

    def touch(self) -> None:
        """Some analyser may have changed."""
        self._is_saved = False
        self._due: tuple[int, list[int | None]] | None = None

    def update(self, window: Window, entered: bool) -> Output:
        """Show the window to all if an event has `entered` it, and else to those that are due."""
        output, query, members = Output(), self._config.query, self.members
        if not entered:
            times = zip(members, self._due_times(window.timeline), strict=True)
            members = [
                each for each, due in times if each.sees_all or (due is not None and due <= window.end)
            ]
        self.touch()
        for analyser in members:
            analyser.update(window, output)
        if entered or output.records:
            mined = window.record(
                WindowMined,
                None,
                events=len(window.events.times),
                candidates=output.candidates,
                pruned=output.pruned,
                frequent=output.frequent,
                complete_to_length=output.complete_to_length,
                timeline=window.timeline,
            )
            if output.complete_to_length is not None and self._config.settings.publish == "all":
                mined.advice = CUT_ADVICE
            output.records.append(mined)
        if not query.is_default_count:
            # Under the default method, alerts keep to the non-overlapped count.
            named = (
                (EpisodeEmerged, EpisodeFaded, WindowMined) if query.method == "optimized" else WindowRecord
            )
            for record in output.records:
                if isinstance(record, named) and not isinstance(record, PlanRecord):
                    record.method, record.frequency = query.method, query.frequency
        return output

    def revisit(self, window: Window, closing: Cause | None) -> Output:
        self.touch()
        output = Output()
        for analyser in self.members:
            if closing:
                analyser.close(window, output, closing)
            else:
                analyser.revisit(window, output)
        return output

    def can_go(self, timeline: int) -> bool:
        return all(analyser.can_go(timeline) for analyser in self.members)

    def due(self, timeline: int) -> int | None:
        earliest = None
        for time in self._due_times(timeline):
            if time is not None and (earliest is None or time < earliest):
                earliest = time
        return earliest

    def retention(self) -> int:
        return max(analyser.retention() for analyser in self.members)

    def drop(self, timeline: int) -> None:
        self.touch()
        for analyser in self.members:
            analyser.drop(timeline)

    def rewind(self, timeline: int, end: int) -> None:
        self.touch()
        for analyser in self.members:
            analyser.rewind(timeline, end)

    def save(self, whole: bool) -> SavedAnalysers:
        if self._is_saved and not whole:
            return {}
        self._is_saved = True
        return self._saved.save({each.name: each.save(whole) for each in self.members}, whole)

    def show(self, view: SourceView) -> None:
        for analyser in self.members:
            analyser.show(view)

    def _due_times(self, timeline: int) -> list[int | None]:
        if self._due is None or self._due[0] != timeline:
            self._due = timeline, [analyser.due(timeline) for analyser in self.members]
        return self._due[1]
