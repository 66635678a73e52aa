"""What time it is while history is played, when there is nothing to go by but the events' own dates.

Silence is measured by that time, so a wrong date must not move it. Otherwise one row dated next year would
make every source look silent, and close all that is open at the end of a backtest.
"""

import heapq
from collections.abc import Iterable

import msgspec
import numpy as np

from pfse.arrays import Ints
from stream_app.engine.time.watermark import MOST_JUMPS
from stream_app.model.batch import EARLIEST, Batch


def agreed_end(ends: Iterable[int]) -> int:
    """When an input ends, given the time of each source's last event.

    With three sources or more that is the second latest, so that one wrong clock cannot move it.
    """
    last = heapq.nlargest(3, ends)
    return last[1] if len(last) == 3 else max(last, default=EARLIEST)


class InputClock(msgspec.Struct, array_like=True):
    """`newest` is the latest date that is believed, and `strays` counts the later events that are not.

    `ends` has the latest believed date of the three sources that are furthest. `now` never goes back.
    """

    now: int = EARLIEST
    newest: int = EARLIEST
    strays: int = 0
    ends: dict[str, int] = {}

    def advance(self, batch: Batch, longest_gap: int) -> Ints:
        """Move on by some events, which are in order of time. Returns the time at which each arrives.

        That is its own date, but not before the events that came earlier. The last few events are strays if
        they follow a gap of over `longest_gap`. They arrive before that gap, as events from the future.
        """
        since, last = self.now, batch.time[-(MOST_JUMPS - self.strays) - 1 :].tolist()
        if len(batch) <= MOST_JUMPS - self.strays and self.newest > EARLIEST:
            last.insert(0, self.newest)
        gaps = [place for place in range(1, len(last)) if last[place] - last[place - 1] > longest_gap]
        strays = len(last) - gaps[0] if gaps else 0
        believed = len(batch) - strays
        self.strays = strays if believed else self.strays + strays
        if believed:
            ends = np.full(len(batch.sources), EARLIEST)
            np.maximum.at(ends, batch.source[:believed], batch.time[:believed])
            for code in np.argsort(ends)[-3:].tolist():
                if (end := int(ends[code])) > self.ends.get(batch.sources[code], EARLIEST):
                    self.ends[batch.sources[code]] = end
            self.ends = dict(heapq.nlargest(3, self.ends.items(), key=lambda each: each[1]))
            self.newest, self.now = max(self.ends.values()), max(since, agreed_end(self.ends.values()))
        return np.clip(batch.time, since, max(since, self.newest))
