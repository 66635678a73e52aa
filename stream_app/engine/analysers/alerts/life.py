"""The calendar of a source's alerting: its warm-up, its age, and how far each timeline has been reviewed."""

import msgspec

from stream_app.engine.analysers.alerts.thresholds import AlertThresholds
from stream_app.engine.analysers.window import Window

#: A review searches the log once this share of it is new, or after this many windows. A sparse source with
#: a long log then costs little for each event.
_NEW_SHARE, _OVERDUE = 1 / 16, 4

#: A source has at most this many warm-ups, however many wrong dates it begins with.
_MOST_WARM_UPS = 4


class Schedule(msgspec.Struct, array_like=True, gc=False):
    """Where one timeline stands.

    Its events before `logged` are in the recent log, and `pending` says that later ones are waiting. The last
    review that searched the log was at `searched`, and `unsearched` events have been logged since.
    """

    logged: int
    searched: int
    unsearched: int = 0
    pending: bool = False

    def is_search_due(self, log_size: int, window_length: int) -> bool:
        overdue = self.unsearched > 0 and self.logged - self.searched >= _OVERDUE * window_length
        return overdue or self.unsearched >= _NEW_SHARE * log_size


class Life(msgspec.Struct, omit_defaults=True):
    """`age` is how long the source has been heard from. A silence hardly adds to it.

    `warm_ups` has the start of its warm-up. There is another if its first events turn out to be old or
    wrongly dated, which can happen while it is `young`. All saved counts are for a window of the length
    `window`.
    """

    window: int
    age: int = 0
    young: bool = True
    warm_ups: list[int] = []
    timelines: dict[int, Schedule] = {}

    def in_warm_up(self, time: int, thresholds: AlertThresholds) -> bool:
        length, window = thresholds.warm_up, thresholds.window
        # Asked for nearly every window, and a generator would cost five times as much.
        for start in self.warm_ups:
            if start - window <= time < start + length:
                return length > 0
        return False

    def begin(self, window: Window, thresholds: AlertThresholds) -> Schedule:
        """Start the window's timeline. It has a warm-up unless the source has been through one."""
        if not self.warm_ups or self.age < thresholds.warm_up:
            self.warm_ups = [*self.warm_ups[: _MOST_WARM_UPS - 1], window.born]
        start = min(max(window.born, window.start), window.end - 1)
        self.timelines[window.timeline] = Schedule(start, start)
        return self.timelines[window.timeline]
