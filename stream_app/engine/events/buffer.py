"""What a timeline has been sent and may still mine: 20 bytes a report, unless ids or plans are in use.

Reports are kept as sent and folded into events when a window is cut, from those before its end alone.
So a window does not depend on how much of what follows it has already arrived. The arrays have room to
spare at the end and dead rows at the front, so adding and dropping cost what is new, not what is held.
"""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import groupby, repeat
from operator import lt

import numpy as np

from pfse import Events
from pfse.arrays import Hashes, Ints
from stream_app.engine.events.columns import ReportColumns, merge
from stream_app.engine.events.folding import Folding
from stream_app.engine.events.reports import Reports, SavedReports, join
from stream_app.model.batch import EARLIEST, LATEST, Batch
from stream_app.settings import Settings

#: Reports that were added, or the time from which all were removed.
BufferChange = SavedReports | int

#: How many events are new, how many more share their time, and the earliest time that changed.
Added = tuple[int, int, int | None]

#: New reports are not noted for the next save if they are this many, and a quarter of what is held.
#: Most of a backlog has been mined and dropped by then, so it is cheaper to save what is left.
_MANY = 256

_NOTHING = ReportColumns.empty(0, False, False)
_NO_TIMES = _NOTHING.time.data


class Buffer:
    """`names` is sorted, so that the order of codes does not depend on the order of arrival.

    The live rows are those from `_first` to `_stop`. Arrays that it hands out hold until it next changes.
    """

    __slots__ = ("_columns", "_first", "_folding", "_settings", "_stop", "_times", "_unsaved", "names")

    def __init__(self, settings: Settings, saved: Iterable[BufferChange] | None = None) -> None:
        """`saved` is all that `save` has returned since the last whole. With None it notes no changes."""
        self._settings = settings
        self.names: list[str] = []
        self._columns, self._times, self._first, self._stop = _NOTHING, _NO_TIMES, 0, 0
        self._folding: Folding | None = None
        #: The changes since the last save, or None if the next one is to replace everything.
        self._unsaved: list[BufferChange] | None = None
        if saved is not None:
            for cuts, changes in groupby(saved, key=lambda change: isinstance(change, int)):
                if cuts:
                    self.cut_from(min(each for each in changes if isinstance(each, int)))
                else:
                    self.add(join([each for each in changes if not isinstance(each, int)], settings))
            self._unsaved = []

    def __len__(self) -> int:
        return self._stop - self._first

    @property
    def columns(self) -> ReportColumns:
        return self._columns.take(slice(self._first, self._stop))

    @property
    def folds(self) -> bool:
        """Whether several reports can be one event though their times differ."""
        return bool(self._settings.debounce or self._settings.id_field or self._settings.plan_field)

    def last_time(self) -> int:
        return self._times[self._stop - 1] if self._stop > self._first else EARLIEST

    def count_from(self, time: int) -> int:
        return self._stop - self._row(time)

    def first_from(self, time: int) -> int | None:
        """The time of the first report that is not earlier than `time`."""
        row = bisect_left(self._times, time, self._first, self._stop)
        return self._times[row] if row < self._stop else None

    def add(self, new: Reports) -> Added:
        """Take in reports, in any order."""
        times, count = new.time, len(new.time)
        if not count:
            return 0, 0, None
        if count >= _MANY and 4 * count >= len(self):
            self._unsaved = None
        elif self._unsaved is not None:
            self._unsaved.append(SavedReports.of(new))
        self._append((times, self._encode(new.type), *new[2:]), count)
        stop = self._stop
        if (stop > self._first and times[0] <= self._times[stop - 1]) or not all(map(lt, times, times[1:])):
            return self._sort_in(count, min(times))
        self._stop += count
        if self._folding is None:
            return count, 0, times[0]
        self._fold(stop)
        return len(self._event_times(stop)), 0, times[0]

    def add_batch(self, batch: Batch) -> Added:
        """The same for many rows at once, in a buffer that is not saved."""
        used, positions = batch.used_types()
        codes = np.array(self._encode(used), np.int32)[positions]
        self._append((batch.time, codes, batch.probability, batch.id, batch.plan), len(batch))
        return self._sort_in(len(batch), int(batch.time.min())) if len(batch) else (0, 0, None)

    def improve(self, repeats: Reports, row: int) -> bool:
        """Raise the probability of the report that `row` repeats. Says whether it is here and was lower."""
        time, name, columns = repeats.time[row], repeats.type[row], self._columns
        code, tied = bisect_left(self.names, name), (self._row(time), self._row(time + 1))
        if self.names[code : code + 1] != [name]:
            return False
        # Reports of one time are in the order of their types.
        codes = columns.type.data
        for held in range(bisect_left(codes, code, *tied), bisect_left(codes, code + 1, *tied)):
            if (
                (columns.id is None or repeats.id is None or columns.id[held] == repeats.id[row])
                and (columns.plan is None or repeats.plan is None or columns.plan[held] == repeats.plan[row])
                and columns.probability[held] < repeats.probability[row]
            ):
                columns.probability[held] = repeats.probability[row]
                if self._unsaved is not None:
                    self._unsaved.append(SavedReports.of(repeats.take([row])))
                return True
        return False

    def cut_from(self, time: int) -> Reports:
        """Remove the reports from `time` on, and return them."""
        row, removed = self._row(time), self.reports(time, LATEST)
        self._stop = row
        self._fold(row)
        self._shrink()
        if self._unsaved is not None:
            self._unsaved.append(time)
        return removed

    def reports(self, start: int, end: int) -> Reports:
        """The reports in [start, end), as they were sent."""
        columns = self._columns.take(slice(self._row(start), self._row(end)))
        times, codes, *others = (each if each is None else each.tolist() for each in columns)
        return Reports._make((times, [self.names[code] for code in codes or ()], *others, None))

    def drop_before(self, time: int) -> None:
        """Forget the events earlier than `time`, but for those that a later report could still join."""
        if self._folding is not None:
            time -= self._settings.debounce + (self._settings.window if self._settings.id_field else 0)
        self._first = bisect_left(self._times, time, self._first, self._stop)
        self._shrink()

    def events(self, start: int, end: int) -> Events:
        """The events in [start, end)."""
        if self._folding is not None:
            return self._cut(start, end, self._folding)[0]
        times, (time, type_, probability, _, _) = self._times, self._columns
        first = bisect_left(times, start, self._first, self._stop)
        rows = slice(first, bisect_left(times, end, first, self._stop))
        return Events.from_columns(self.names, type_[rows], time[rows], probability[rows])

    def steps(self, start: int, end: int) -> tuple[Events, Hashes | None]:
        """The same with their plans, where reports of different plans are different steps."""
        time, type_, _, ids, plans = self._columns
        if plans is None:
            return self.events(start, end), None
        folding = self._new_folding(self._stop, self._stop)
        folding.fold(time, type_, ids, 0, self._row(end), plans)
        events, rows = self._cut(start, end, folding)
        return events, plans[rows]

    def first_touched(self, start: int, end: int) -> int:
        """The earliest time whose events can be changed by the reports in [start, end)."""
        if self._folding is not None and len(heads := self._folding.heads[self._row(start) : self._row(end)]):
            return min(start, self._times[int(heads.min())])
        return start

    def save(self, whole: bool) -> list[BufferChange]:
        """All that it holds, or with `whole` off what has changed since the last call."""
        changes, self._unsaved = self._unsaved, []
        if not whole and changes is not None:
            return changes
        changes = [] if whole else [EARLIEST]
        columns = (column if column is None else column.tolist() for column in self._live())
        return [*changes, SavedReports(self.names, *columns)] if len(self) else changes  # type: ignore[arg-type]

    def _row(self, time: int) -> int:
        return bisect_left(self._times, time, self._first, self._stop)

    def _append(self, columns: tuple[object, ...], count: int) -> None:
        """Write rows after the live ones, which they are not yet among."""
        if self._stop + count > len(self._times):
            self._reallocate(count)
        self._columns.write(self._stop, columns, count)

    def _sort_in(self, count: int, earliest: int) -> Added:
        cut = self._row(earliest)
        before = self._event_times(cut)
        events, tied = len(before), _count_tied(before)
        merged, fresh = merge(self._columns.take(slice(cut, self._stop + count)), self._stop - cut)
        if not fresh.any():
            return 0, 0, None
        self._columns.write(cut, merged, len(fresh))
        self._stop = cut + len(fresh)
        self._fold(cut)
        after = self._event_times(cut)
        return len(after) - events, _count_tied(after) - tied, int(merged.time[fresh.argmax()])

    def _live(self) -> ReportColumns:
        """The live rows, less those whose head is dead: without it they would be taken for events."""
        if self._folding is None:
            return self.columns
        return self.columns.take(self._folding.heads[self._first : self._stop] >= self._first)

    def _shrink(self) -> None:
        if len(self._times) > 4 * (self._stop - self._first) + 64:
            self._reallocate(0)

    def _reallocate(self, more: int) -> None:
        live, settings = self._live(), self._settings
        count = len(live.time)
        room = count + max(more, count // 4) + 16
        self._columns = ReportColumns.empty(room, settings.id_field, settings.plan_field)
        self._columns.write(0, live, count)
        self._times, self._first, self._stop = self._columns.time.data, 0, count
        if self.folds:
            self._folding = self._new_folding(room, min(room, settings.max_window_types))
            self._fold(0)

    def _new_folding(self, rows: int, keys: int) -> Folding:
        settings = self._settings
        return Folding(rows, keys, settings.window, settings.debounce, bool(settings.id_field))

    def _fold(self, first: int) -> None:
        if self._folding is not None:
            self._folding.fold(self._columns.time, self._columns.type, self._columns.id, first, self._stop)

    def _cut(self, start: int, end: int, folding: Folding) -> tuple[Events, Ints]:
        time, type_, probability = self._columns[:3]
        first, stop = self._row(start), self._row(end)
        heads = folding.heads[first:stop] - first
        best, inside = probability[first:stop].copy(), heads >= 0
        np.maximum.at(best, heads[inside], best[inside])
        own = np.flatnonzero(heads == np.arange(stop - first))
        rows = first + own
        return Events.from_columns(self.names, type_[rows], time[rows], best[own]), rows

    def _event_times(self, first: int) -> Ints:
        """The times of the events whose head is in row `first` or a later one."""
        times = self._columns.time[first : self._stop]
        if self._folding is None:
            return times
        return times[self._folding.heads[first : self._stop] == np.arange(first, self._stop)]  # type: ignore[no-any-return]

    def _encode(self, types: list[str]) -> list[int]:
        """`types` as positions in `names`, which grows to hold them."""
        names, codes = self.names, dict.fromkeys(types, 0)
        for name in codes:
            code = codes[name] = bisect_left(names, name)
            if code == len(names) or names[code] != name:
                self._rename(codes)
                return list(map(bisect_left, repeat(self.names), types))
        return list(map(codes.__getitem__, types))

    def _rename(self, wanted: Iterable[str]) -> None:
        kept = self.names
        # A new list of names costs the miner what it has kept, so rare types are not dropped eagerly.
        if len(kept) > 64:
            self._reallocate(0)
            present = np.flatnonzero(np.bincount(self._columns.type[: self._stop])).tolist()
            if len(kept) > 2 * len(present) + 64:
                kept = [kept[code] for code in present]
        names = sorted({*kept, *wanted})
        if self._stop:
            renamed = np.array([*map(bisect_left, repeat(names), self.names)], np.int32)
            codes = self._columns.type[: self._stop]
            renamed.take(codes, out=codes)
            self._fold(0)
        self.names = names


def _count_tied(times: Ints) -> int:
    if len(times) < 2:
        return 0
    same = times[1:] == times[:-1]
    return 2 * int(np.count_nonzero(same)) - int(np.count_nonzero(same[1:] & same[:-1]))
