"""The delay from when a window is due, its end plus `lateness`, until a consumer has its alert.

A worker with an hour of the plant feed in each window follows it in real time. In each source two new chains
reach their tenth occurrence, at staggered times. All windows end at once, so an alert also waits for the
windows of other sources.
"""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.service.support import fill, own_broker
from pfse.arrays import Ints
from pfse.synthetic import plant
from stream_app.ingest.decoders import encode
from stream_app.model.batch import Batch, concatenate
from stream_app.settings.values import HOUR, SECOND
from tests.support.kafka_site import Site

SOURCES = 50
SECONDS = 60
EVERY, LATENESS = 5, 1

_SETTINGS = {"lateness": LATENESS, "warm_up": 0, "alert_count": 10, "threads": 1}


def measure(site: Site, flood: bool) -> list[float]:
    """Each alert's delay in seconds. With `flood`, a further source sends 5,000 events within one span."""
    hours = Batch.of(plant.generate(1, SOURCES, 2, start=0, faults=False))
    due = 15 * SECOND + np.arange(2 * SOURCES)[:, None] * (SECONDS * SECOND // (2 * SOURCES))
    # With one period, a source's two chains would be a single longer one.
    periods = np.repeat([150, 113], SOURCES)[:, None] * SECOND
    nine_before = _chains(hours.sources, HOUR + due - np.arange(1, 10) * periods)
    # The hour of history ends now, and the feed skips the time that it takes to load.
    past = _moved(_in_order([hours.take(hours.time < HOUR), nine_before]), time.time_ns() - HOUR)
    fill(site, past)
    loader = site.serve(**_SETTINGS, every="10m")
    loader.until(lambda: loader.metric("pfse_events_read_total") == len(past), "the history")
    loader.stop()
    worker = site.serve(**_SETTINGS, every=EVERY).ready()
    worker.until(lambda: worker.metric("pfse_partition_current") == 4, "the worker to catch up")

    noise = hours.take((hours.time >= HOUR) & (hours.time < HOUR + (SECONDS + 30) * SECOND))
    live = _in_order([_moved(noise, -HOUR), _chains(hours.sources, due), *([_flood()] if flood else [])])
    delays = asyncio.run(_follow(site, _moved(live, time.time_ns())))
    worker.stop()
    return delays


def _moved(batch: Batch, by: int) -> Batch:
    return replace(batch, time=batch.time + by)


def _chains(sources: Sequence[str], starts: Ints) -> Batch:
    """Row i of `starts` has the times at which chain i occurs. A source has two, each of two new types."""
    chain, repeat, step = (grid.ravel() for grid in np.indices((*starts.shape, 2)))
    source, type_ = (chain % SOURCES).astype(np.int32), (chain // SOURCES * 2 + step).astype(np.int32)
    times = starts[chain, repeat] + step * (SECOND // 2)
    return Batch(
        sources, [f"probe_{number}" for number in range(4)], source, type_, times, np.ones(len(times))
    )


def _in_order(batches: Sequence[Batch]) -> Batch:
    joined = concatenate(batches)
    return joined.take(np.argsort(joined.time, kind="stable"))


def _flood() -> Batch:
    random, count = np.random.default_rng(0), 5000
    types, times = (
        [f"flood_{number}" for number in range(30)],
        10 * SECOND + np.arange(count) * (SECOND // 1000),
    )
    codes = random.integers(0, 30, count, np.int32)
    return Batch(["flood"], types, np.zeros(count, np.int32), codes, times, random.uniform(0.3, 1, count))


async def _follow(site: Site, live: Batch) -> list[float]:
    delays: list[float] = []

    async def listen(consumer: AIOKafkaConsumer) -> None:
        async for message in consumer:
            record = json.loads(message.value)
            if record["kind"] == "alert.firing" and record["episode"][0].startswith("probe"):
                delays.append(
                    time.time() - datetime.fromisoformat(record["window_end"]).timestamp() - LATENESS
                )

    async with (
        AIOKafkaProducer(bootstrap_servers=site.broker) as producer,
        AIOKafkaConsumer(
            f"{site.name}.alerts", bootstrap_servers=site.broker, isolation_level="read_committed"
        ) as consumer,
    ):
        listening = asyncio.create_task(listen(consumer))
        for code, due, value in zip(live.source.tolist(), live.time.tolist(), encode(live), strict=True):
            await asyncio.sleep((due - time.time_ns()) / SECOND)
            await producer.send(site.input, value, live.sources[code].encode())
        listening.cancel()
    return delays


def main() -> None:
    print(
        f"| Due to read, {SOURCES} sources | Alerts | Median | 99th percentile |\n| --- | --- | --- | --- |"
    )
    with own_broker() as (broker, folder):
        for title, flood in (("Plant feed", False), ("With one source flooding", True)):
            with Site(broker, folder) as site:
                delays = measure(site, flood)
            median, tail = np.percentile(delays, [50, 99])
            print(f"| {title} | {len(delays)} | {median:.2f} s | {tail:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
