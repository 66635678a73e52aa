"""Plays a whole set of events through the engine in time order, each arriving at its own time."""

from collections.abc import Iterator

import numpy as np

from stream_app.engine.engine import Engine
from stream_app.engine.result import StepResult
from stream_app.model.batch import EARLIEST, Batch
from stream_app.model.records import Record

_ROWS_A_STEP = 100_000
_WINDOWS_A_STEP = 120


def play(engine: Engine, batch: Batch, since: int = EARLIEST) -> Iterator[StepResult]:
    """Steps whose records are in order of window end, and whose rejections name rows of `batch`.

    Events from before `since` arrive at that time. The input is not taken to end with them.
    """
    order = np.argsort(batch.time, kind="stable")
    times = batch.time[order]
    longest = _WINDOWS_A_STEP * engine.config.timing.every
    first = 0
    while first < len(order):
        stop = min(first + _ROWS_A_STEP, int(times.searchsorted(min(int(times[first]) + longest, 2**63 - 1))))
        rows, now = order[first:stop], max(int(times[stop - 1]), since)
        step = catch_up(engine, engine.step(batch.take(rows), np.maximum(times[first:stop], since), now), now)
        step.rejections = [each._replace(position=int(rows[each.position])) for each in step.rejections]
        yield step
        first = stop


def catch_up(engine: Engine, step: StepResult, now: int) -> StepResult:
    """`step` together with all that it left for later, with the records in order of window end."""
    while step.behind:
        step.extend(engine.step(Batch.empty(), np.empty(0, np.int64), now))
    step.records = in_window_order(step.records)
    return step


def in_window_order(records: list[Record]) -> list[Record]:
    reached: dict[str | None, str] = {}

    def place(record: Record) -> str:
        # A source's records keep their order, also where it went back. Fractions would not sort as text.
        key = record.key
        end = reached[key] = max(reached.get(key, ""), getattr(record, "window_end", "")[:19])
        return end

    return sorted(records, key=place)
