"""`pfse serve` on a large, sparse fleet in real time, beside release 0.2.0. Both follow the same topic.

In a backlog a source's events come many at a time. Live, each comes alone, which costs far more.
"""

import argparse
import asyncio
import time
from dataclasses import replace

from aiokafka import AIOKafkaProducer

from benchmarks.service.support import PRESENT, fill, noise, own_broker, released, start_worker, starter
from pfse.synthetic.feed import START
from stream_app.ingest.decoders import encode
from stream_app.kafka.repartition.placement import homes
from stream_app.model.batch import Batch
from stream_app.settings.values import SECOND
from tests.support.kafka_site import Process, Site

SOURCES, EVENTS_A_SECOND = 20_000, 1_000


async def play(site: Site, batch: Batch) -> int:
    """Send each event at its own time. Returns the bytes of the payloads."""
    payloads, home = encode(batch), homes(batch.sources, 4).tolist()
    async with AIOKafkaProducer(bootstrap_servers=site.broker, linger_ms=20) as producer:
        for code, due, payload in zip(batch.source.tolist(), batch.time.tolist(), payloads, strict=True):
            if (early := due - time.time_ns()) > 0:
                await asyncio.sleep(early / SECOND + 0.02)
            await producer.send(site.input, payload, batch.sources[code].encode(), home[code])
    return sum(map(len, payloads))


def seconds_after(worker: Process, events: int) -> float:
    """The worker's CPU time, once it has read that many events."""
    worker.until(lambda: worker.metric("pfse_events_read_total") == events, "the events")
    return worker.metric("pfse_process_cpu_seconds_total")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service.live", description=__doc__)
    parser.add_argument("--minutes", type=float, default=5)
    minutes = parser.parse_args().minutes
    feed, first = noise(SOURCES, types=40, rate=EVENTS_A_SECOND / SOURCES, hours=minutes / 60), starter()
    with own_broker() as (broker, folder), Site(broker, folder) as old, Site(broker, folder) as new:
        fill(new, first)
        workers = start_worker(released(2), old, input_topic=new.input), start_worker(PRESENT, new)
        for worker in workers:
            worker.until(lambda each=worker: each.metric("pfse_windows_mined_total") > 80, "the kernels")
        start_ups = [seconds_after(worker, len(first)) for worker in workers]
        sent = asyncio.run(play(new, replace(feed, time=feed.time - START + time.time_ns() + SECOND)))
        before, now = (
            seconds_after(worker, len(first) + len(feed)) - start_up
            for worker, start_up in zip(workers, start_ups, strict=True)
        )
        stored = [sum(len(each.value or b"") for each in site.raw("state")) for site in (old, new)]
    print(f"{len(feed):,} events of {SOURCES:,} sources in {minutes:g} minutes, 4 partitions\n")
    print("| Work | Events a CPU second | Ratio | Bytes of state for each of input |\n" + "| --- " * 4 + "|")
    for name, seconds, state in zip(("Release 0.2.0", "Now"), (before, now), stored, strict=True):
        print(f"| {name} | {len(feed) / seconds:,.0f} | {before / seconds:.1f}× | {state / sent:.1f} |")


if __name__ == "__main__":
    main()
