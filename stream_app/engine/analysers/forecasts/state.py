"""What forecasting remembers of a timeline, and how that is stored."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from pfse import Events
from pfse.chains import take
from pfse.precursors import Track, track_of
from stream_app.engine.analysers.recent import LogChanges, RecentEvents
from stream_app.engine.result import ForecastScore
from stream_app.model.batch import EARLIEST, LATEST
from stream_app.model.records import ForecastRaised

_NOTHING = track_of([], [])


class Forecast(msgspec.Struct):
    """It holds all that closing it takes, so it still closes if its rule has been taken out of the file.

    `closes` is its due time, until a hit brings that forward.
    """

    rule: str
    targets: tuple[str, ...]
    time: int
    closes: int
    record: ForecastRaised


class SavedForecasts(msgspec.Struct):
    logs: dict[int, LogChanges]
    open: dict[int, list[Forecast]]
    latest: dict[int, dict[str, tuple[int, int, float]]]
    scores: dict[str, ForecastScore]


class Watch(RecentEvents):
    """One timeline: its open forecasts, and its log of the events that rules name.

    `latest` has the time, the close and the probability of each rule's last forecast. `needed` says, for each
    type, how long before the newest event its events can still matter.
    """

    __slots__ = ("_tracks", "latest", "needed", "open")

    room = 2**62

    def __init__(
        self, needed: Mapping[str, int], forecasts: Iterable[Forecast] = (), saved: LogChanges | None = None
    ) -> None:
        self.needed, self.open = needed, list(forecasts)
        self.latest: dict[str, tuple[int, int, float]] = {}
        self._tracks: dict[str, Track] | None = None
        super().__init__(LATEST - EARLIEST, saved or ())

    def add(self, events: Events, start: int, end: int) -> int:
        self._tracks = None
        return super().add(events, start if self.size else EARLIEST, end)

    def track(self, name: str) -> Track:
        if self._tracks is None:
            log = self.events()
            rows = {log.names[code]: log.codes == code for code in np.unique(log.codes).tolist()}
            self._tracks = {
                name: track_of(log.times[own], log.probabilities[own]) for name, own in rows.items()
            }
        return self._tracks.get(name, _NOTHING)

    def thin(self, events: Events) -> tuple[Events, dict[str, int]]:
        """Keep the events that are needed. An open forecast needs its targets even if its rule is gone."""
        newest, lengths = events.times.item(-1), dict(self.needed)
        lengths |= {
            name: newest - each.time
            for each in self.open[::-1]
            for name in each.targets
            if name not in self.needed
        }
        codes, places = np.unique(events.codes, return_inverse=True)
        oldest = np.array([max(newest - lengths.get(events.names[code], 0), EARLIEST) for code in codes])
        return take(events, events.times >= oldest[places]), {}


def joined(tracks: Sequence[Track]) -> Track:
    return Track._make(map(np.concatenate, zip(*tracks, strict=True)))
