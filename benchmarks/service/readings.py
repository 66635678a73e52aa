"""`pfse serve` on real Kafka with quiet readings: their cost beside a bare fetch and decode, and memory.

Each reading is a record of its own, and each signal has one every ten seconds.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.service.peers import fetch_and_decode
from benchmarks.service.support import PRESENT, fill, in_turn, own_broker, start_worker
from pfse.synthetic.feed import START
from stream_app.model.batch import Batch
from stream_app.settings.values import SECOND
from tests.support.kafka_site import Site


def quiet(sources: int, signals: int, polls: int) -> Batch:
    random, count = np.random.default_rng(1), sources * signals * polls
    period = 10 * SECOND
    poll, rest = np.divmod(np.arange(count), sources * signals)
    source, signal = (each.astype(np.int32) for each in np.divmod(rest, signals))
    return Batch(
        [f"device-{number}" for number in range(sources)],
        [f"signal-{number}" for number in range(signals)],
        source,
        signal,
        START + poll * period + source.astype(np.int64) * (period // sources // 10**6 * 10**6),
        np.ones(count),
        value=(50 + signal + random.normal(size=count)).round(2),
    )


def served(source: Site, batch: Batch) -> tuple[float, float]:
    """The CPU seconds and the peak memory of a new worker for `batch`, which is the input of `source`."""
    with Site(source.broker, source.folder) as site:
        worker, deadline = start_worker(PRESENT, site, input_topic=source.input), time.monotonic() + 900
        while worker.metric("pfse_readings_total") < len(batch) or worker.metric("pfse_consumer_lag_records"):
            if worker.popen.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"the worker did not finish:\n{worker.log}")
            time.sleep(0.5)
        with Path(f"/proc/{worker.popen.pid}/status").open() as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        return worker.metric("pfse_process_cpu_seconds_total"), peak * 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service.readings", description=__doc__)
    parser.add_argument("--sources", type=int, default=100, help="for the cost; each has ten signals")
    parser.add_argument("--hours", type=float, default=3)
    arguments = parser.parse_args()
    small, batch = quiet(1, 10, 500), quiet(arguments.sources, 10, round(arguments.hours * 360))
    fleets = [quiet(sources, 100_000 // sources, 20) for sources in (1_000, 10_000)]
    with own_broker() as (broker, folder):
        start_up, site = (fill(Site(broker, folder), each) for each in (small, batch))
        # The first run compiles whatever is missing.
        served(start_up, small)
        idle, whole, bare = in_turn(
            lambda: served(start_up, small)[0],
            lambda: served(site, batch)[0],
            partial(fetch_and_decode, broker, site.input, len(batch)),
        )
        peaks = [served(fill(Site(broker, folder), each), each)[1] for each in fleets]
    print(f"{len(batch):,} readings of {10 * arguments.sources:,} signals, 4 partitions\n")
    print("| Work | Figure | Beside | Target |\n| --- | --- | --- | --- |")
    print(f"| Bare fetch and decode | {len(batch) / bare:,.0f} a CPU second | | |")
    cost = f"{(whole - idle) / bare:.1f}× its cost"
    print(f"| serve | {len(batch) / (whole - idle):,.0f} a CPU second | {cost} | at most 3× |")
    for fleet, peak in zip(fleets, peaks, strict=True):
        work = f"serve, a backlog of 100,000 signals on {len(fleet.sources):,} sources"
        print(f"| {work} | {peak / 1e6:,.0f} MB at its peak | | 500 MB |")


if __name__ == "__main__":
    main()
