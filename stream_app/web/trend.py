"""One word for how a fault is going.

Its count in the window cannot tell, since that rises for a whole window at any steady pace. So the word goes
by the fault's pace: its count in the last quarter of a window, against that in the quarter before.
"""

import math

import numpy as np

from stream_app.model.problems import ProblemStatus

#: A fault has stopped when this many occurrences in a row have failed to come, and for a twelfth of a window.
_MISSED = 5

#: A change of pace must be this large a share of the lower pace, and larger than chance usually gives.
_CHANGE = 1 / 3


def direction(status: ProblemStatus, last: int, now: int, window: int) -> str:
    """`rising`, `steady`, `falling` or `stopped`. It last occurred at `last`, as far as is known at `now`."""
    first, points = status.first_occurrence, [e for e in status.trend if e.time > status.first_occurrence]
    if not points or last <= first:
        return ""
    times, totals = [0, *(each.time - first for each in points)], [0.0, *(each.total for each in points)]

    def count(start: int, end: int) -> float:
        before, after = np.interp([start - first, end - first], times, totals)
        return float(after - before)

    length = min(window // 4, last - first)
    if now - last >= window // 12 and count(last - length, now) * (now - last) >= _MISSED * length:
        return "stopped"
    end = points[-1].time
    length = min(window // 4, (end - first) // 2)
    earlier, later = count(end - 2 * length, end - length), count(end - length, end)
    if abs(later - earlier) <= max(_CHANGE * min(earlier, later), math.sqrt(max(earlier + later, 1))):
        return "steady"
    return "rising" if later > earlier else "falling"
