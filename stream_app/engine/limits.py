"""The limits on one source's window. Far from them they cost a comparison; near them each row is judged."""

import heapq
from collections import deque

import numpy as np

from pfse.arrays import Ints
from stream_app.engine.batch import Batch
from stream_app.engine.buffer import Buffer
from stream_app.settings import Settings


def past_event_limit(buffer: Buffer, batch: Batch, settings: Settings) -> Ints:
    """The rows of `batch` that find their window full."""
    refused: list[int] = []
    if len(buffer) + len(batch) > settings.max_window_events:
        order = np.argsort(batch.time, kind="stable")
        times, held = batch.time[order], buffer.readings.time
        # Later events count too, or a flood that arrives newest first would never meet the limit.
        around = held.searchsorted(times + settings.window) - held.searchsorted(
            times - settings.window, "right"
        )
        taken: deque[int] = deque()
        for row, time, count in zip(order.tolist(), times.tolist(), around.tolist(), strict=True):
            while taken and taken[0] <= time - settings.window:
                taken.popleft()
            if count + len(taken) < settings.max_window_events:
                taken.append(time)
            else:
                refused.append(row)
    return np.array(refused, np.int64)


def past_type_limit(buffer: Buffer, batch: Batch, settings: Settings) -> Ints:
    """The rows of `batch` that bring a new type to a window that has all the types it may."""
    limit = settings.max_window_types
    refused: list[int] = []
    if len(buffer.names) + min(len(batch), len(batch.types)) > limit and (
        len({*buffer.names, *batch.used_types()[0]}) > limit
    ):
        last_seen = _last_seen(buffer, int(batch.time.max()) + settings.window)
        expiry = sorted((time, name) for name, time in last_seen.items())
        order = np.argsort(batch.time, kind="stable")
        for row, time, code in zip(
            order.tolist(), batch.time[order].tolist(), batch.type[order].tolist(), strict=True
        ):
            while expiry and expiry[0][0] <= time - settings.window:
                seen, name = heapq.heappop(expiry)
                if last_seen[name] > seen:
                    heapq.heappush(expiry, (last_seen[name], name))
                else:
                    del last_seen[name]
            name = batch.types[code]
            if name in last_seen:
                last_seen[name] = max(last_seen[name], time)
            elif len(last_seen) < limit:
                last_seen[name] = time
                heapq.heappush(expiry, (time, name))
            else:
                refused.append(row)
    return np.array(refused, np.int64)


def _last_seen(buffer: Buffer, before: int) -> dict[str, int]:
    stop = buffer.position(before)
    rows = np.full(len(buffer.names), -1)
    np.maximum.at(rows, buffer.readings.type[:stop], np.arange(stop))
    return {
        name: int(buffer.readings.time[row]) for name, row in zip(buffer.names, rows, strict=True) if row >= 0
    }
