"""How long a standby worker takes to carry on with a partition that holds 1,000,000 buffered events."""

import signal
import time

from benchmarks.service.support import fill, own_broker
from pfse.synthetic import plant
from stream_app.model.batch import Batch
from tests.support.kafka_site import Process, Site

#: A few of these are repeats, and are merged.
EVENTS = 1_000_200

_SETTINGS = {"every": "30m"}


def main() -> None:
    hour = Batch.of(plant.generate(1, sources=260, hours=1))
    with own_broker() as (broker, folder), Site(broker, folder) as site:
        fill(site, hour.take(slice(EVENTS)), partitions=1)
        owner = site.serve(**_SETTINGS)
        owner.until(lambda: owner.metric("pfse_events_read_total") == EVENTS, "the events to be buffered")
        owner.until(lambda: owner.metric("pfse_partition_current"), "their windows to be mined")
        print("| The owner gets | Buffered events | Fence and restore | From the signal to the next commit |")
        print("| --- | --- | --- | --- |")
        for extra, number in enumerate((signal.SIGTERM, signal.SIGKILL)):
            owner = _hand_over(site, owner, number, hour.take(slice(EVENTS + extra, EVENTS + extra + 1)))


def _hand_over(site: Site, owner: Process, number: signal.Signals, event: Batch) -> Process:
    standby = site.serve(**_SETTINGS).ready()
    assert not standby.samples("pfse_partition_current")
    started = time.monotonic()
    owner.stop(number)
    fill(site, event)
    standby.until(lambda: standby.metric("pfse_events_read_total"), "the standby's first commit")
    total, restore = time.monotonic() - started, standby.metric("pfse_restore_seconds_sum")
    buffered = standby.metric("pfse_buffered_events")
    print(f"| {number.name} | {buffered:,.0f} | {restore:.1f} s | {total:.1f} s |", flush=True)
    return standby


if __name__ == "__main__":
    main()
