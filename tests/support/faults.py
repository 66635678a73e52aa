"""A small feed whose fault starts as two steps, grows a third and stops, for tests of what shows it."""

import numpy as np

from stream_app.model.batch import Batch
from stream_app.settings.values import MINUTE, SECOND

START = 1_772_323_200 * SECOND

#: Short windows, so that an incident fires and resolves within each of the parts below.
SETTINGS = {"window": "20m", "every": "1m", "keep_for": "2m", "lateness": "0s"}

QUIET, PAIR, WHOLE, OVER = (0, 30), (30, 50), (50, 80), (80, 120)


def events(part, source="pump", chain=("heat", "noise", "trip")):
    """The events in the minutes of `part`. A tick every 25 s is all that there is outside the fault."""
    steps = {PAIR: 2, WHOLE: 3}.get(part, 0)
    begin, end = (START + minute * MINUTE for minute in part)
    rows = [(time, len(chain), 1.0) for time in range(begin, end, 25 * SECOND)]
    for n, time in enumerate(range(begin + 12 * SECOND, end, 25 * SECOND)):
        rows += [(time + step * SECOND, step, (0.95, 0.8, 0.9)[(n + step) % 3]) for step in range(steps)]
    times, types, probabilities = zip(*sorted(rows), strict=True)
    return Batch(
        [source],
        [*chain, "tick"],
        np.zeros(len(rows), np.int32),
        np.array(types, np.int32),
        np.array(times, np.int64),
        np.array(probabilities),
    )
