"""Which of a source's frequent episodes a person should see. See tracker.py."""

from collections.abc import Sequence
from typing import Any, cast

import msgspec

from stream_app.engine.analysers.alerts.tracker import SavedAlerts, Tracker
from stream_app.engine.analysers.base import Analyser, Output
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import SourceView
from stream_app.model.records import KINDS, AlertRecord

__all__ = ["Alerts", "SavedAlerts"]


class Alerts(Analyser[SavedAlerts]):
    """The routine and the incidents of one source. They follow the timeline that last had an event."""

    __slots__ = ("tracker",)

    name = "alerts"
    state_type = SavedAlerts

    def __init__(self, config: EngineConfig, saved: Sequence[SavedAlerts]) -> None:
        self.tracker = Tracker(config.settings, saved[-1] if saved else None)

    def update(self, window: Window, output: Output) -> None:
        output.records += map(_typed, self.tracker.update(window, output.frequent, output.complete_to_length))

    def due(self, timeline: int) -> int | None:
        return self.tracker.due if timeline == self.tracker.timeline else None

    def rewind(self, timeline: int, end: int) -> None:
        self.tracker.rewind(end)

    def save(self, whole: bool) -> SavedAlerts:
        return self.tracker.save()

    def show(self, view: SourceView) -> None:
        view.top, view.incidents = self.tracker.top, tuple(map(_typed, self.tracker.firing))


def _typed(fields: dict[str, Any]) -> AlertRecord:
    return cast(AlertRecord, msgspec.convert(fields, KINDS[fields["kind"]]))
