"""When a source began. A few events with an old date are not its beginning, and must not use up its warm-up.

A device that has just booted may send events dated 1970, and an export may have one row from long ago. Such
dates show when a long gap follows them. They are taken for strays if the source had hardly been heard, and

- the other sources of its fleet all began over 24 windows later, or
- no other source can tell, and the gap is longer than `remember_for`.

So a quiet source that began with its siblings gets no second warm-up, however long it then stays silent.
"""

from collections.abc import Callable, Iterable

import msgspec

from stream_app.engine.analysers.alerts.config import AlertConfig


class Beginning(msgspec.Struct, array_like=True, gc=False):
    """The source began at `first`. It has been `moved` there if earlier dates were strays.

    Until it is settled, `last` is the time of its newest event, and `heard` is for how long events have come.
    """

    first: int
    last: int
    heard: int = 0
    moved: bool = False

    def is_settled(self, config: AlertConfig) -> bool:
        return self.heard >= config.warm_up

    def follow(
        self, times: list[int], siblings: Callable[[], Iterable["Beginning"]], config: AlertConfig
    ) -> None:
        """Take note of the source's next events. `siblings` gives the beginnings of some other sources."""
        for time in times:
            if self.is_settled(config):
                return
            if time - self.last > config.horizon and self._was_stray(time, siblings(), config):
                self.first, self.last, self.heard, self.moved = time, time, 0, True
            elif time > self.last:
                self.heard, self.last = self.heard + min(time - self.last, config.review_every), time

    def _was_stray(self, now: int, siblings: Iterable["Beginning"], config: AlertConfig) -> bool:
        # A sibling that has only old dates so far may have booted in 1970 too, so it has no say.
        known = (
            each for each in siblings if each.is_settled(config) or now - each.last <= config.remember_for
        )
        began = min((each.first for each in known if each is not self), default=None)
        return now - self.last > config.remember_for if began is None else began - self.last > config.horizon
