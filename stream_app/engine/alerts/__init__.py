"""Which of a source's frequent episodes a person should see."""

from collections.abc import Set

import msgspec

from pfse.episodes.results import Episode
from stream_app.engine.outcome import Highlight
from stream_app.engine.records import Record
from stream_app.engine.window import Window
from stream_app.settings import Settings


class SavedAlerts(msgspec.Struct):
    """All that a restart needs."""


class Alerts:
    """The routine and the incidents of one source."""

    def __init__(self, settings: Settings, saved: SavedAlerts | None = None) -> None:
        self.open = False
        self.firing: tuple[Record, ...] = ()
        self.top: tuple[Highlight, ...] = ()

    def update(self, window: Window, frequent: Set[Episode], complete_to_length: int | None) -> list[Record]:
        return []

    def rewind(self, end: int) -> None:
        """The clock went back, and the next window ends at `end`."""

    def save(self) -> SavedAlerts:
        return SavedAlerts()
