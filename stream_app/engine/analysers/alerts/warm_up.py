"""A source's warm-up: the time after its first event in which it is learned and does not alert."""

import msgspec

from stream_app.engine.analysers.alerts.config import AlertConfig

#: A source has at most this many warm-ups, however many wrong dates it begins with.
_MOST_WARM_UPS = 4


class WarmUp(msgspec.Struct, array_like=True, gc=False):
    """`starts` has the event time at which the warm-up began, and more if the first dates were wrong.

    `age` is how long the source has been heard from, to which a silence adds at most one window. It has been
    `live` once its windows have reached the time at which its first event arrived. `unfollowed` is the
    part of its age that has left no history of its types, as it came before an upgrade or a change of
    settings. With `anew`, its next event or reading begins another warm-up.

    A history has `taught` it that much of a past, from the stretch of event time `taught_times`. That counts
    against `unfollowed`, which can then be negative. A long enough history takes the place of the warm-up.
    """

    starts: list[int] = []
    age: int = 0
    live: bool = False
    unfollowed: int = 0
    anew: bool = False
    taught: int = 0
    taught_times: tuple[int, int] | None = None

    def end(self, time: int, config: AlertConfig) -> int | None:
        """The end of the warm-up that `time` is in, if it is in one."""
        # This is asked for nearly every window, and a generator would cost five times as much.
        for start in self.starts:
            if start - config.window <= time < start + config.warm_up and self.taught < config.warm_up:
                return start + config.warm_up
        return None

    def begin(self, time: int, config: AlertConfig) -> None:
        """A timeline begins at `time`. It gets a warm-up, unless the source has been through one."""
        if not self.starts or self.age < config.warm_up:
            self.starts = [*self.starts[: _MOST_WARM_UPS - 1], time]
