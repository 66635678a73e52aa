"""What one source has sent and may still be mined: 20 bytes a reading, unless ids or plans are in use.

Readings are kept as sent and folded into events when a window is cut, from those before its end alone.
So a window does not depend on how much of what follows it has already arrived.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from pfse import Events
from pfse.arrays import Codes, Hashes, Ints
from stream_app.engine.events.readings import Readings, find_heads, merge
from stream_app.model.batch import Batch
from stream_app.settings import Settings


class Added(NamedTuple):
    """How many events are new, how many more share their time, and the earliest time that changed."""

    events: int = 0
    tied: int = 0
    changed_from: int | None = None


class Buffer:
    """`names` is sorted, so that the order of codes does not depend on the order of arrival."""

    __slots__ = ("_heads", "_settings", "names", "readings")

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.names: list[str] = []
        ids, plans = (
            np.empty(0, np.uint64) if field else None for field in (settings.id_field, settings.plan_field)
        )
        self.readings = Readings(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0), ids, plans)
        folds = settings.debounce or settings.id_field or settings.plan_field
        self._heads: Ints | None = np.empty(0, np.int64) if folds else None

    def __len__(self) -> int:
        return len(self.readings.time)

    def position(self, time: int) -> int:
        """How many readings are earlier than `time`."""
        return int(self.readings.time.searchsorted(time))

    def add(self, batch: Batch) -> Added:
        """Take in rows of this source, in any order."""
        if not len(batch):
            return Added()
        codes = self._encode(batch)
        old = self.readings
        new = Readings(
            batch.time,
            codes,
            batch.probability,
            None if old.id is None else _or_zeros(batch.id, len(batch)),
            None if old.plan is None else _or_zeros(batch.plan, len(batch)),
        )
        changed_from = int(new.time.min())
        cut = self.position(changed_from)
        before = self._event_times(cut)
        if cut < len(self) or not (new.time[1:] > new.time[:-1]).all():
            new, fresh = merge(old.take(slice(cut, None)), new)
            if not fresh.any():
                return Added()
            old, changed_from = old.take(slice(cut)), int(new.time[fresh.argmax()])
        self.readings = old.followed_by(new)
        if self._heads is not None:
            self._heads = find_heads(self.readings, self._settings.window, self._settings.debounce)
        after = self._event_times(cut)
        return Added(len(after) - len(before), _count_tied(after) - _count_tied(before), changed_from)

    def drop_before(self, time: int) -> None:
        """Forget the events earlier than `time`, but for those that a later reading could still join."""
        if self._heads is None:
            if cut := self.position(time):
                # A copy, since a slice would keep all the old memory.
                self.readings = self.readings.take(np.arange(cut, len(self)))
            return
        reach = self._settings.debounce + (self._settings.window if self._settings.id_field else 0)
        if cut := self.position(time - reach):
            keep = self._heads >= cut
            self.readings = self.readings.take(keep)
            self._heads = (np.cumsum(keep) - 1)[self._heads[keep]]

    def events(self, start: int, end: int) -> Events:
        """The events in [start, end)."""
        return self._cut(start, end, self._heads)[0]

    def steps(self, start: int, end: int) -> tuple[Events, Hashes | None]:
        """The same with their plans, where readings of different plans are different steps."""
        heads = find_heads(self.readings, self._settings.window, self._settings.debounce, within_plans=True)
        events, rows = self._cut(start, end, heads)
        return events, None if self.readings.plan is None else self.readings.plan[rows]

    def first_touched(self, start: int, end: int) -> int:
        """The earliest time whose events can be changed by the readings in [start, end)."""
        if self._heads is not None and len(heads := self._heads[self.position(start) : self.position(end)]):
            return min(start, int(self.readings.time[heads.min()]))
        return start

    def as_batch(self, source: str) -> Batch:
        time, type_, probability, ids, plans = self.readings
        return Batch(
            [source], self.names, np.zeros(len(self), np.int32), type_, time, probability, ids, plans
        )

    def _cut(self, start: int, end: int, heads: Ints | None) -> tuple[Events, Ints | slice]:
        time, type_, probability = self.readings[:3]
        first, stop = self.position(start), self.position(end)
        rows: Ints | slice = slice(first, stop)
        if heads is not None:
            probability = probability[:stop].copy()
            np.maximum.at(probability, heads[rows], self.readings.probability[rows])
            rows = first + np.flatnonzero(heads[rows] == np.arange(first, stop))
        return Events.from_columns(self.names, type_[rows], time[rows], probability[rows]), rows

    def _event_times(self, first: int) -> Ints:
        """The times of the events whose head is reading number `first` or a later one."""
        times = self.readings.time[first:]
        return times if self._heads is None else times[self._heads[first:] == np.arange(first, len(self))]

    def _encode(self, batch: Batch) -> Codes:
        """The batch's types as positions in `names`, which grows to hold them."""
        used, positions = batch.used_types()
        codes = [bisect_left(self.names, name) for name in used]
        if any(
            code == len(self.names) or self.names[code] != name
            for code, name in zip(codes, used, strict=True)
        ):
            self._rename(used)
            codes = [bisect_left(self.names, name) for name in used]
        return np.array(codes, np.int32)[positions]

    def _rename(self, wanted: list[str]) -> None:
        kept = self.names
        present = np.flatnonzero(np.bincount(self.readings.type)).tolist()
        # A new list of names costs the miner what it has kept, so rare types are not dropped eagerly.
        if len(kept) > 2 * len(present) + 64:
            kept = [kept[code] for code in present]
        names = sorted({*kept, *wanted})
        recode = np.array([bisect_left(names, name) for name in self.names], np.int32)
        self.names, self.readings = names, self.readings._replace(type=recode[self.readings.type])


def _count_tied(times: Ints) -> int:
    if len(times) < 2:
        return 0
    same = times[1:] == times[:-1]
    return 2 * int(np.count_nonzero(same)) - int(np.count_nonzero(same[1:] & same[:-1]))


def _or_zeros(column: Hashes | None, length: int) -> Hashes:
    return np.zeros(length, np.uint64) if column is None else column
