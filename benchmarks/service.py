"""`pfse serve` on real Kafka with the plant feed: its rate beside a Faust agent, and its delay.

Rates are events per CPU second of the whole process, with one mining thread and kernels already loaded.
"""

import argparse
import asyncio
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks import kafka_delay
from benchmarks.headlines import headline
from benchmarks.kafka_peers import count_with_agent, fetch_and_decode
from benchmarks.kafka_support import fill, own_broker
from pfse.synthetic import plant
from stream_app.engine.engine import Engine
from stream_app.engine.playback import play
from stream_app.engine.result import StepResult
from stream_app.ingest.decoders import encode
from stream_app.kafka import app, worker
from stream_app.model.batch import Batch
from stream_app.settings import Settings
from stream_app.telemetry.monitor import Monitor
from stream_app.web import routes
from tests.support.kafka_site import Site


class Cost(NamedTuple):
    """CPU seconds in all, and the part of them inside the engine."""

    total: float
    engine: float


def serve(source: Site, events: int, every: str, **more: object) -> Cost:
    """Run a new deployment over the input topic of `source`, until all is mined and committed."""
    names = Site(source.broker, source.folder).settings | {"input_topic": source.input}
    settings = Settings.model_validate(names | {"every": every, "threads": 1, "web_port": 0} | more)
    monitor, step, in_engine = Monitor(settings), Engine.step, []

    def timed_step(*arguments: object) -> StepResult:
        started = time.thread_time()
        done = step(*arguments)  # type: ignore[arg-type]
        in_engine.append(time.thread_time() - started)
        return done

    async def work(stop: asyncio.Event) -> None:
        serving = asyncio.create_task(worker.serve(settings, None, monitor, stop))
        while not (await asyncio.wait([serving], timeout=0.2))[0]:
            if monitor.counts.read == events and all(held.current for held in monitor.partitions.values()):
                stop.set()
        serving.result()

    started = time.process_time()
    with patch.object(Engine, "step", timed_step):
        app.run(settings, routes(monitor), work)
    assert monitor.counts.read == events
    return Cost(time.process_time() - started, sum(in_engine))


def fill_with_arrays(site: Site, batch: Batch, size: int) -> None:
    """Each source's events in records of `size`, in the order in which the records fill up."""
    site.create(config={"message.timestamp.type": "LogAppendTime"})
    records = []
    for name, rows in batch.by_source():
        values = encode(batch.take(rows))
        for start in range(0, len(rows), size):
            message = {"key": name.encode(), "value": b"[%s]" % b",".join(values[start : start + size])}
            records.append((rows[start : start + size][-1], message))
    records.sort(key=lambda pair: pair[0])
    site.produce((message for _, message in records), max_batch_size=2**19)


def rates(single: Site, arrays: Site, batch: Batch) -> None:
    count = len(batch)
    fill(single, batch)
    fill_with_arrays(arrays, batch, 100)
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:
        agent = apart.submit(count_with_agent, single.broker, single.input, count, single.folder).result()
    bare, bare_arrays = (fetch_and_decode(site.broker, site.input, count) for site in (single, arrays))
    five, one, hundred = serve(single, count, "5m"), serve(single, count, "1m"), serve(arrays, count, "5m")
    short = serve(single, count, "5m", max_length=3)

    headline("serve against a Faust agent that only counts", agent / five.total, 5)
    headline("serve, every 1m against every 5m", one.total / five.total, 2, at_most=True)
    print(f"{count:,} events of {len(batch.sources)} sources, 4 partitions\n")
    print("| Work | Events a CPU second | In the engine | Beside | Target |\n| --- | --- | --- | --- | --- |")
    for work, seconds, engine, beside, target in [
        ("A Faust agent that only counts", agent, None, "", ""),
        ("serve, every 5m", *five, f"{agent / five.total:.1f}× the agent", "5×"),
        ("serve, every 1m", *one, f"{one.total / five.total:.2f}× the cost at 5m", "at most 2×"),
        ("serve, every 5m, 100 events a record", *hundred, f"{agent / hundred.total:.1f}× the agent", ""),
        ("serve, every 5m, max_length 3", *short, f"{agent / short.total:.1f}× the agent", ""),
        ("Bare fetch and decode", bare, None, f"serve reaches {bare / five.total:.1%}", ""),
        (
            "The same, 100 events a record",
            bare_arrays,
            None,
            f"serve reaches {bare_arrays / hundred.total:.1%}",
            "",
        ),
    ]:
        share = "" if engine is None else f"{engine / seconds:.0%}"
        print(f"| {work} | {count / seconds:,.0f} | {share} | {beside} | {target} |", flush=True)


def load_kernels() -> None:
    """Compile, or read from the cache, all that a feed with a fault needs."""
    for _ in play(Engine(Settings.model_validate({"every": "10m"})), Batch.of(plant.generate(1, 3, 5))):
        pass


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service", description=__doc__)
    parser.add_argument("--sources", type=int, default=12)
    parser.add_argument("--hours", type=int, default=6)
    parser.add_argument("--only", choices=["rates", "delay"])
    arguments = parser.parse_args()
    load_kernels()
    with own_broker() as (broker, folder):
        if arguments.only != "delay":
            batch = Batch.of(plant.generate(1, arguments.sources, arguments.hours))
            rates(Site(broker, folder), Site(broker, folder), batch)
        if arguments.only != "rates":
            print(f"\n| Due to read, {kafka_delay.SOURCES} sources | Alerts | Median | 99th percentile |")
            print("| --- | --- | --- | --- |")
            for title, flood in (("Plant feed", False), ("With one source flooding", True)):
                with Site(broker, folder) as site:
                    delays = kafka_delay.measure(site, flood)
                median, tail = np.percentile(delays, [50, 99])
                print(f"| {title} | {len(delays)} | {median:.2f} s | {tail:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
