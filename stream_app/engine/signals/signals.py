"""The signals of one source: a few hundred bytes for each, and none of their readings."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.engine.config import EngineConfig
from stream_app.engine.signals.band import HELD
from stream_app.engine.signals.changes import SignalChange
from stream_app.engine.signals.scan import (
    FINDING,
    FIRST_STATE,
    NEVER,
    NUMBER_AGAIN,
    SIGNAL,
    ScanParameters,
    new_signals,
    scan,
)
from stream_app.model.batch import Value
from stream_app.model.records import OccurrenceEvent, timestamp

_SIDES = ("high", "low")

#: How many of a source's latest excursions can be shown with their values.
_MOST_SHOWN = 128


class SavedSignals(msgspec.Struct, array_like=True, gc=False):
    """`table` has a `SIGNAL` for each name. `passed` has the value and the limit of recent excursions."""

    names: list[str]
    table: bytearray
    states: dict[str, str]
    passed: dict[tuple[str, str], tuple[float, float]]


class SignalView(NamedTuple):
    """A signal at a glance. A limit is None while it is learned, and `given` names what is not learned."""

    name: str
    time: int
    value: Value
    low: float | None
    high: float | None
    noise: float | None
    given: tuple[str, ...]
    #: The side on which it is past its limit, if it is.
    excursion: str | None


class Signals:
    """`codes` has each signal's row in the table."""

    __slots__ = ("_changed", "_config", "_passed", "_rows", "_states", "codes")

    def __init__(self, config: EngineConfig, saved: SavedSignals | None = None) -> None:
        saved = saved or SavedSignals([], bytearray(), {}, {})
        self._config, self._states, self._passed = config, saved.states, saved.passed
        self._replace(saved.names, saved.table)
        if self.codes:
            self.table["given"] = [config.limits_of(name) for name in self.codes]
        self._changed = False

    @property
    def table(self) -> NDArray[Any]:
        return np.frombuffer(self._rows[1], SIGNAL)

    def register(self, names: Iterable[str], now: int, waiting: Callable[[], set[str]]) -> set[str]:
        """Make room for those of `names` that are new. Returns the ones for which there is none.

        At the limit, the signals go that have been silent for `forget_after`, unless they are `waiting`.
        """
        wanted, settings = dict.fromkeys(names), self._config.settings
        if not (new := [name for name in wanted if name not in self.codes]):
            return set()
        if len(self.codes) + len(new) > settings.max_signals:
            silent = np.flatnonzero(self.table["time"] < now - settings.forget_after).tolist()
            if silent:
                self._forget(set(map([*self.codes].__getitem__, silent)) - wanted.keys() - waiting())
        room = max(settings.max_signals - len(self.codes), 0)
        if taken := new[:room]:
            rows = new_signals(len(taken))
            rows["given"] = [self._config.limits_of(name) for name in taken]
            self._replace([*self.codes, *taken], self._rows[1] + rows.tobytes())
        return set(new[room:])

    def read(
        self, times: list[int], names: list[str], values: Sequence[Value], fleet: str, source: str
    ) -> list[SignalChange]:
        """Take readings in order of time. Returns what they have brought about, in the same order."""
        config, count = self._config, len(times)
        states = np.zeros(count, np.int64)
        numbers: Sequence[Value] = values
        if str in set(map(type, values)):
            states = np.array([_hash(each) if isinstance(each, str) else 0 for each in values], np.int64)
            numbers = [0.0 if isinstance(each, str) else each for each in values]
        codes = np.fromiter(map(self.codes.__getitem__, names), np.int32, count)
        is_learning = not config.mutes.in_maintenance(source)
        found = np.empty(3 * count, FINDING)
        columns = np.array(times, np.int64), codes, np.array(numbers, np.float64), states
        table, self._changed = self.table, True
        self._note_accepted(table, fleet, source)
        rows = scan(table, *columns, _parameters(config), is_learning, found)
        return [self._change(times, names, values, *each) for each in found[:rows].tolist()] if rows else []

    def learn(self, past: "Signals") -> None:
        """Take the bands that a history has given. A signal that has a band already gets the wider one."""
        names = [name for name, code in past.codes.items() if past.table["time"][code] != NEVER]
        self.register(names, NEVER + self._config.settings.forget_after, set)
        table, self._changed = self.table, True
        for name in filter(self.codes.__contains__, names):
            own, taught = table[self.codes[name]], past.table[past.codes[name]]
            if own["time"] == NEVER:
                # It gets no state, so that its first live one is judged like any that it enters.
                for field in ("time", "estimate", "age", "band"):
                    own[field] = taught[field]
            elif np.isfinite(own["band"]["limits"]).all():
                if np.isfinite(taught["band"]["limits"]).all():
                    for field in ("furthest", "limits"):
                        own["band"][field] = np.maximum(own["band"][field], taught["band"][field])
            elif taught["age"] > own["age"]:
                own["age"], own["band"] = taught["age"], taught["band"]

    def note(self, changes: Iterable[SignalChange]) -> None:
        """These changes have entered a window, so evidence may show their values."""
        for each in changes:
            if each.value is not None and each.limit is not None:
                self._passed[each.type, timestamp(each.began)], self._changed = (each.value, each.limit), True
        while len(self._passed) > _MOST_SHOWN:
            del self._passed[next(iter(self._passed))]

    def add_values(self, occurrences: Iterable[list[OccurrenceEvent]]) -> None:
        """Give each excursion among these events its value and its limit, unless it has them."""
        for event in (event for events in occurrences for event in events if event.value is None):
            event.value, event.limit = self._passed.get((event.type, event.time), (None, None))

    def views(self) -> list[SignalView]:
        """The signals as they are now. Any thread may ask, as `scan` holds the GIL while it works."""
        names, table = self._rows
        rows = zip(names, np.frombuffer(bytes(table), SIGNAL), strict=True)
        return [_view(name, row, self._states) for name, row in rows if row["time"] != NEVER]

    def save(self, whole: bool) -> SavedSignals | None:
        """All its state, unless `whole` is off and nothing has changed since the last call."""
        changed, self._changed = self._changed, False
        if whole or changed:
            return SavedSignals([*self.codes], self._rows[1], self._states, self._passed)
        return None

    def _replace(self, names: Sequence[str], table: bytearray) -> None:
        """The names and their table are one value, so that `views` never has one without the other."""
        self.codes = {name: code for code, name in enumerate(names)}
        self._rows, self._changed = (self.codes, table), True

    def _forget(self, names: set[str]) -> None:
        kept = {name: code for name, code in self.codes.items() if name not in names}
        self._replace([*kept], bytearray(self.table[[*kept.values()]].tobytes()))
        self._states = {name: state for name, state in self._states.items() if name in kept}

    def _note_accepted(self, table: NDArray[Any], fleet: str, source: str) -> None:
        """An excursion that a person has accepted is learned, so that the band comes to include it."""
        accepted = self._config.mutes.accepted_types(fleet, source)
        table["accepted"] = (
            [[accepted(f"{name}_{side}") for side in _SIDES] for name in self.codes] if accepted else 0
        )

    def _change(
        self,
        times: list[int],
        names: list[str],
        values: Sequence[Value],
        row: int,
        kind: int,
        began: int,
        *rest: Any,
    ) -> SignalChange:
        """The change that a row of `scan`'s result stands for."""
        name, (probability, peak, limit, opens, goes_on, confirmed, young) = names[row], rest
        change = SignalChange(times[row], name, "", began, 0.0, opens=False, young=young)
        if kind < len(_SIDES):
            change.type, change.probability = f"{name}_{_SIDES[kind]}", round(probability, 4)
            change.opens, change.goes_on, change.confirmed = opens, goes_on, confirmed
            change.is_learned = math.isnan(self._config.limits_of(name)[kind])
            change.value, change.limit = peak, float(f"{limit:.9g}") if change.is_learned else limit
        elif kind == NUMBER_AGAIN:
            self._states.pop(name, None)
        else:
            self._states[name], change.type = str(values[row]), f"{name}={values[row]}"
            change.opens = kind != FIRST_STATE
            change.probability = float(change.opens)
        return change


@lru_cache(maxsize=64)
def _parameters(config: EngineConfig) -> ScanParameters:
    """A band adapts at the pace at which it was learned, so a short warm-up makes short slots."""
    alerts = config.alerts
    return ScanParameters(
        warm_up=float(config.signal_warm_up),
        slot=min(alerts.window, config.signal_warm_up) / 4,
        era=float(alerts.remember_for),
        long=float(alerts.review_every),
        min_probability=float(config.settings.min_probability),
    )


@lru_cache(maxsize=4096)
def _hash(state: str) -> int:
    return int.from_bytes(hashlib.blake2b(state.encode(), digest_size=7).digest()) + 1


def _view(name: str, row: Any, states: dict[str, str]) -> SignalView:
    if not row["estimate"]["count"]:
        return SignalView(name, int(row["time"]), states.get(name, ""), None, None, None, (), None)
    given = row["given"].tolist()
    high, low = (
        row["band"]["limits"][side, HELD].item() if math.isnan(given[side]) else given[side]
        for side in (0, 1)
    )
    return SignalView(
        name,
        int(row["time"]),
        states.get(name, row["estimate"]["value"].item()),
        -low if math.isfinite(low) else None,
        high if math.isfinite(high) else None,
        math.sqrt(row["estimate"]["variance"]),
        tuple(key for key, value in zip((*_SIDES, "noise"), given, strict=True) if not math.isnan(value)),
        next((side for side in _SIDES if row[side]["open"]), None),
    )
