"""Reports as arrays, in order of time and then of type, id and plan."""

from typing import Any, NamedTuple

import numpy as np

from pfse.arrays import Bools, Codes, Floats, Hashes, Ints


class ReportColumns(NamedTuple):
    time: Ints
    type: Codes
    probability: Floats
    id: Hashes | None
    plan: Hashes | None

    @classmethod
    def empty(cls, rows: int, ids: object, plans: object) -> "ReportColumns":
        """Room for `rows`, with those of the last two columns that are asked for."""
        return cls(
            np.empty(rows, np.int64),
            np.empty(rows, np.int32),
            np.empty(rows),
            np.zeros(rows, np.uint64) if ids else None,
            np.zeros(rows, np.uint64) if plans else None,
        )

    def take(self, rows: Ints | Bools | slice) -> "ReportColumns":
        time, type_, probability, ids, plans = self
        ids, plans = None if ids is None else ids[rows], None if plans is None else plans[rows]
        return ReportColumns(time[rows], type_[rows], probability[rows], ids, plans)

    def write(self, first: int, columns: tuple[Any, ...], count: int) -> None:
        """Copy `count` rows of `columns`, which are arrays or lists, to the rows from `first` on."""
        rows = slice(first, first + count)
        self.time[rows], self.type[rows], self.probability[rows] = columns[:3]
        if self.id is not None:
            self.id[rows] = 0 if columns[3] is None else columns[3]
        if self.plan is not None:
            self.plan[rows] = 0 if columns[4] is None else columns[4]


def merge(both: ReportColumns, old: int) -> tuple[ReportColumns, Bools]:
    """`both` in order, with the most probable of equal reports, and which are not of the first `old`."""
    fresh = np.arange(len(both.time)) >= old
    keys = [key for key in (both.plan, both.id, both.type, both.time) if key is not None]
    order = np.argsort(both.time, kind="stable")
    times = both.time[order]
    tied = times[1:] == times[:-1]
    if tied.any():
        # Only rows that share a time need the other keys, and they are usually few.
        places = np.flatnonzero(np.append(tied, False) | np.append(False, tied))
        rows = order[places]
        order[places] = rows[np.lexsort([key[rows] for key in (fresh, -both.probability, *keys)])]
        for key in keys[:-1]:
            column = key[order]
            tied &= column[1:] == column[:-1]
        order = order[np.append(True, ~tied)]
    return both.take(order), fresh[order]
