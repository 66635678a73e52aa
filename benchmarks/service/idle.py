"""What 50,000 sources cost `pfse serve` after each has sent one event and its window has been mined.

Windows are of ten seconds, so that the events have left them before the worker is watched.
"""

import time

import numpy as np

from benchmarks.service.support import PRESENT, fill, own_broker, start_worker, wait_until_mined
from stream_app.model.batch import Batch
from tests.support.kafka_site import Site

SOURCES = 50_000
WINDOW, WATCHED = 10, 30

_METRICS = ("pfse_records_published_total", "pfse_commits_total", "pfse_process_cpu_seconds_total")


def main() -> None:
    names, codes = [f"device-{number}" for number in range(SOURCES)], np.arange(SOURCES, dtype=np.int32)
    batch = Batch(names, ["boot"], codes, 0 * codes, np.full(SOURCES, time.time_ns()), np.ones(SOURCES))
    with own_broker() as (broker, folder), Site(broker, folder) as site:
        worker = start_worker(PRESENT, fill(site, batch), window=WINDOW, every=1, lateness=1)
        wait_until_mined(worker, SOURCES)
        time.sleep(2 * WINDOW)
        before, logged = [worker.metric(name) for name in _METRICS], len(worker.log)
        time.sleep(WATCHED)
        records, commits, cpu = (
            worker.metric(name) - was for name, was in zip(_METRICS, before, strict=True)
        )
        # A rebalance or a lost broker would explain any work.
        print(worker.log[logged:], end="")
        held, resident = map(worker.metric, ("pfse_sources", "pfse_process_resident_memory_bytes"))
    print(
        f"{held:,.0f} sources published {before[0]:,.0f} records. In {WATCHED} seconds of silence after that:"
    )
    print(f"{records:.0f} records, {commits:.0f} commits, {cpu / WATCHED:.2%} of a core (limits 0, 0 and 2%)")
    print(f"The worker holds {resident / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
