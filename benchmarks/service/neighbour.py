"""How long an alert waits beside each hard file in `PFSE_TEST_LOAD`, on one partition and one thread.

While the file is mined, one source after another sends three hours of events that end in a fault. Then a new
worker starts on the same input, and is told to stop while it is at work.
"""

import asyncio
import math
import os
import time
from pathlib import Path

import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.real import every_for
from benchmarks.service.support import fill, own_broker, starter
from stream_app.cli.loading import load
from stream_app.engine.time.watermark import MOST_JUMPS
from stream_app.ingest.decoders import encode
from stream_app.model.batch import Batch, concatenate
from stream_app.settings import Settings
from stream_app.settings.values import MINUTE
from tests.support.kafka_site import PATIENCE, Site

#: Long enough for silence to close a file's last windows, and for the slowest file to be mined.
SECONDS = 70


def fault_of(source: str) -> bytes:
    """One record with all the events: a routine, and then a new chain."""
    own = starter(minutes=180)
    batch = Batch([source], own.types, own.source, own.type, own.time, own.probability)
    return b"[%s]" % b",".join(encode(batch))


def as_sent(file: Path) -> Batch:
    """The file's events in order. Its busiest source then ticks on, so that its last windows are due."""
    batch = load([file], Settings()).batch
    busiest, codes = batch.sources[np.bincount(batch.source).argmax()], np.zeros(2 * MOST_JUMPS, np.int32)
    times = batch.time.max() + np.arange(1, len(codes) + 1) * MINUTE
    ticks = Batch([busiest], ["tick"], codes, codes, times, np.ones(len(codes)))
    return concatenate([batch.take(np.argsort(batch.time, kind="stable")), ticks])


async def delays(site: Site, hard: Batch) -> list[float]:
    """The seconds from each fault to its alert. The first loads the kernels, and comes before the file."""
    found: list[float] = []
    until = math.inf
    options = {"bootstrap_servers": site.broker}
    async with (
        asyncio.timeout(PATIENCE),
        AIOKafkaProducer(**options) as producer,
        AIOKafkaConsumer(f"{site.name}.alerts", **options, isolation_level="read_committed") as alerts,
    ):
        while time.monotonic() < until:
            source, started = f"neighbour-{len(found)}", time.monotonic()
            await producer.send_and_wait(site.input, fault_of(source), source.encode())
            while (await alerts.getone()).key != source.encode():
                pass
            found.append(time.monotonic() - started)
            if len(found) == 1:
                await asyncio.to_thread(fill, site, hard, 1)
                until = time.monotonic() + SECONDS
    return found[1:]


def seconds_to_stop(source: Site, every: str) -> float:
    with Site(source.broker, source.folder) as site:
        worker = site.serve(input_topic=source.input, threads=1, lateness=1, every=every).ready()
        worker.until(lambda: worker.metric("pfse_consumer_lag_records"), "work to begin")
        started = time.monotonic()
        worker.stop()
        return time.monotonic() - started


def main() -> None:
    if "PFSE_TEST_LOAD" not in os.environ:
        print("The hard files are left out, since PFSE_TEST_LOAD is not set.")
        return
    print("| Hard file | Its alerts | Others | Their longest wait | Seconds to stop |\n" + "| --- " * 5 + "|")
    with own_broker() as (broker, folder):
        for file in sorted(Path(os.environ["PFSE_TEST_LOAD"]).iterdir()):
            with Site(broker, folder) as site:
                site.create(partitions=1)
                worker = site.serve(threads=1, lateness=1, every=every_for(file)).ready()
                waits = asyncio.run(delays(site, as_sent(file)))
                worker.stop()
                own = sum(not each.key.startswith(b"neighbour") for each in site.raw("alerts"))
                stop = seconds_to_stop(site, every_for(file))
            print(f"| {file.name} | {own} | {len(waits)} | {max(waits):.1f} | {stop:.1f} |", flush=True)


if __name__ == "__main__":
    main()
