"""The limits on one source's window. Far from them they cost a comparison; near them each row is judged."""

import heapq
from collections import deque
from collections.abc import Callable
from typing import cast

import numpy as np

from pfse.arrays import Ints
from stream_app.engine.events.buffer import Buffer
from stream_app.engine.events.readings import Keys, starts
from stream_app.engine.time.clock import Clock, Timing
from stream_app.model.batch import EARLIEST, Batch, concatenate
from stream_app.model.rejections import LimitReason
from stream_app.settings import Settings

#: How many events dated far ahead of both its clock and real time a source may hold back.
MOST_HELD = 10_000

Refused = list[tuple[LimitReason, Ints]]


def screen(batch: Batch, **tests: Callable[[Batch], Ints]) -> tuple[Batch, Refused]:
    """The rows that pass, and the others by reason. A test is named for its reason, and sees the rest."""
    rows = np.arange(len(batch))
    refused: Refused = []
    for reason, test in tests.items():
        if len(batch) and len(failed := test(batch)):
            refused.append((cast(LimitReason, reason), rows[failed]))
            rows, batch = np.delete(rows, failed), batch.take(np.delete(np.arange(len(rows)), failed))
    return batch, refused


def past_hold_limit(buffer: Buffer, batch: Batch, clock: Clock, now: int, timing: Timing) -> Ints:
    """The rows of `batch` that are dated far ahead, when too many such events are held already."""
    horizon = max(clock.latest, now) + timing.window
    if not (batch.time >= horizon).any():
        return np.empty(0, np.int64)
    # Events that only wait for other partitions will move the clock, and are not held for their dates.
    trial = Clock()
    trial.observe(batch.time, np.full(len(batch), now), timing)
    waiting = [sighting.newest or EARLIEST for sighting in clock.sightings]
    horizon = max(horizon, max([trial.latest, *waiting]) + timing.window)
    room = MOST_HELD - len(buffer) + buffer.position(horizon)
    return np.flatnonzero(batch.time >= horizon)[max(room, 0) :]


def past_event_limit(buffer: Buffer, batch: Batch, settings: Settings) -> Ints:
    """The rows of `batch` that find their window full."""
    if len(buffer) + len(batch) <= settings.max_window_events:
        return np.empty(0, np.int64)
    # A repeat takes no room, and shares the fate of its first reading.
    firsts = _first_readings(buffer, batch)
    order = np.flatnonzero(firsts == np.arange(len(batch)))
    order = order[np.argsort(batch.time[order], kind="stable")]
    times, held, window = batch.time[order], buffer.readings.time, settings.window
    # Later events count too, or a flood that arrives newest first would never meet the limit.
    around = held.searchsorted(times + window) - held.searchsorted(times - window, "right")
    taken: deque[int] = deque()
    refused = []
    for row, time, count in zip(order.tolist(), times.tolist(), around.tolist(), strict=True):
        while taken and taken[0] <= time - window:
            taken.popleft()
        if count + len(taken) < settings.max_window_events:
            taken.append(time)
        else:
            refused.append(row)
    return np.flatnonzero(np.isin(firsts, refused))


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


def _first_readings(buffer: Buffer, batch: Batch) -> Ints:
    """For each row, the first row with the same reading. It is negative if the buffer has that reading."""
    first, stop = buffer.position(int(batch.time.min())), buffer.position(int(batch.time.max()) + 1)
    both = concatenate([buffer.as_batch("").take(slice(first, stop)), batch])
    held = buffer.readings
    keys: Keys = [both.type, both.time]
    keys[:0] = [
        new
        for old, new in ((held.plan, both.plan), (held.id, both.id))
        if old is not None and new is not None
    ]
    order = np.lexsort(keys)
    opening = starts(keys, order)
    firsts = np.empty(len(order), np.int64)
    firsts[order] = order[opening][np.cumsum(opening) - 1]
    return firsts[stop - first :] - (stop - first)


def _last_seen(buffer: Buffer, before: int) -> dict[str, int]:
    stop = buffer.position(before)
    rows = np.full(len(buffer.names), -1)
    np.maximum.at(rows, buffer.readings.type[:stop], np.arange(stop))
    return {
        name: int(buffer.readings.time[row]) for name, row in zip(buffer.names, rows, strict=True) if row >= 0
    }
