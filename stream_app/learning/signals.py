"""What the days of a history show of one source's signals: their bands, states and excursions.

Each day learns a band of its own. The lesson has the limits that `needed` days have reached, so it takes in a
daily swing, and leaves out the excursion of one day.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.engine.analysers.alerts.detectors.excursions import Departures, ExcursionParameters
from stream_app.engine.signals.scan import NEVER, new_signals
from stream_app.engine.signals.signals import Signals


class SignalDays:
    def __init__(self) -> None:
        #: For each day, each signal's row, and the count, longest time and furthest excess of excursions.
        self._rows = defaultdict[str, list[NDArray[Any]]](list)
        self._excursions = defaultdict[str, list[tuple[int, int, float]]](list)
        self._states = Counter[tuple[str, str]]()

    def end_day(self, signals: Signals, departures: Departures) -> None:
        """Note what the day has shown. Each signal that has its band starts on another."""
        for name, usual in departures.usual.items():
            self._excursions[name].append(usual)
        states = {(signal, state) for signal, known in departures.states.items() for state in known}
        held = (each for each in signals.views() if isinstance(each.value, str))
        self._states.update(states.union((each.name, f"{each.name}={each.value}") for each in held))
        departures.usual, departures.states = {}, {}
        for name, code in signals.codes.items():
            row = signals.table[code : code + 1]
            if row["time"] != NEVER and np.isfinite(row["band"]["limits"]).all():
                self._rows[name].append(row.copy())
                row["time"], row["age"], row["band"] = NEVER, 0, new_signals(1)["band"]

    def keep_bands(self, signals: Signals, needed: int, most_days: int) -> None:
        """Leave each signal the band of its latest days. With too few of them, it is left to learn live."""
        for name, code in signals.codes.items():
            row, days = signals.table[code : code + 1], self._rows[name][-max(most_days, needed) :]
            if len(days) >= needed:
                row[:], bands = days[-1], np.concatenate(days)["band"]
                for field in ("furthest", "limits"):
                    row["band"][field] = np.sort(bands[field], axis=0)[-needed]
                # The last two slots have yet to be learned, and may hold an excursion.
                row["band"]["dropped"] = 3
            elif row["estimate"]["count"]:
                row["time"] = NEVER

    def keep_departures(
        self, departures: Departures, needed: int, faulty: Container[str]
    ) -> Iterator[tuple[str, int, bool]]:
        """Yields each type of excursion and each state, with its days and whether it is taken for normal."""
        for name, seen in self._excursions.items():
            if is_usual := len(seen) >= needed and name not in faulty:
                counts, lengths, excesses = map(sorted, zip(*seen, strict=True))
                departures.usual[name] = sum(counts), lengths[-needed], excesses[-needed]
            yield name, len(seen), is_usual
        for (signal, state), count in self._states.items():
            known = departures.states.setdefault(signal, {})
            if len(known) <= ExcursionParameters().most_states:
                known[state] = count >= needed and state not in faulty
                yield state, count, known[state]
