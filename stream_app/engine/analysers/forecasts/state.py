"""What forecasting remembers of a timeline, and how that is stored."""

from collections.abc import Sequence

import msgspec
import numpy as np

from pfse.precursors import Track, track_of
from stream_app.engine.result import ForecastScore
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


class SavedLog(msgspec.Struct):
    """The times and probabilities of each type from `since` on. They replace what was saved of that time."""

    since: int
    events: dict[str, tuple[bytes, bytes]]


class SavedForecasts(msgspec.Struct):
    logs: dict[int, SavedLog]
    open: dict[int, list[Forecast]]
    latest: dict[int, dict[str, tuple[int, int, float]]]
    scores: dict[str, ForecastScore]


class Watch:
    """One timeline. `latest` has the time, the close and the probability of each rule's last forecast."""

    __slots__ = ("latest", "log", "open", "unsaved")

    def __init__(self) -> None:
        self.log: dict[str, Track] = {}
        self.open: list[Forecast] = []
        self.latest: dict[str, tuple[int, int, float]] = {}
        self.unsaved: int | None = None

    def track(self, name: str) -> Track:
        return self.log.get(name, _NOTHING)

    def replace(self, since: int, fresh: dict[str, Track]) -> None:
        for name in self.log.keys() | fresh.keys():
            old = self.track(name)
            if name in fresh or (len(old.time) and old.time[-1] >= since):
                self.log[name] = joined(
                    [old.take(slice(old.time.searchsorted(since))), fresh.get(name, _NOTHING)]
                )

    def save(self, since: int | None) -> SavedLog:
        self.unsaved = None
        if since is None:
            return SavedLog(2**63 - 1, {})
        tails = {
            name: each.take(slice(each.time.searchsorted(since), None)) for name, each in self.log.items()
        }
        return SavedLog(
            since, {n: (t.time.tobytes(), t.probability.tobytes()) for n, t in tails.items() if len(t.time)}
        )


def joined(tracks: Sequence[Track]) -> Track:
    return Track._make(map(np.concatenate, zip(*tracks, strict=True)))
