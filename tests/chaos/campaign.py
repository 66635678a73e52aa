"""One run: feed, strike, wait for real progress, strike again, and at the end compare with `pfse replay`."""

import random
import time
from signal import SIGTERM

from stream_app.ingest.decoders import encode
from stream_app.model.records import timestamp
from stream_app.settings.values import MINUTE
from tests.chaos.faults import FAULTS, Stage
from tests.chaos.feeder import BAD, SOURCES, Feeder
from tests.chaos.fleet import Fleet
from tests.chaos.verdict import Verdict
from tests.support.cli import json_lines, pfse
from tests.support.kafka_site import Site, flags

PARTITIONS = 4

#: Longer than any pause that a fault causes in the feed, so that no event is delayed.
LATENESS = 5
#: Mining is at its defaults.
ENGINE = {"lateness": f"{LATENESS}m", "threads": 1}
SERVICE = {"session_timeout": "2s", "forward_grace": "1s"}

_COMPACT_SOON = {
    "cleanup.policy": "compact",
    "segment.ms": "3000",
    "min.cleanable.dirty.ratio": "0.01",
    "delete.retention.ms": "1000",
}


def schedule(seed, count):
    """The names of `count` faults, in rounds that each have every kind once."""
    shuffler, names = random.Random(seed), []
    while len(names) < count:
        names += shuffler.sample(list(FAULTS), len(FAULTS))
    return names[:count]


def run(kafka, folder, seed, faults, keyed, transactions=True):
    title = f"{'Keyed' if keyed else 'Keyless'} input, {len(faults)} faults"
    verdict = Verdict(title)
    site = Site(kafka.address, folder)
    site.create("events", PARTITIONS, {"message.timestamp.type": "LogAppendTime"})
    site.create("state", PARTITIONS, _COMPACT_SOON)
    feeder = Feeder(site, PARTITIONS, seed, keyed)
    with Fleet(site, ENGINE | SERVICE, PARTITIONS, transactions) as fleet:
        stage = Stage(kafka, site, fleet, random.Random(seed), verdict.outages)
        fleet.add()
        fleet.add()
        feeder.start()
        try:
            fleet.make_progress()
            for number, name in enumerate(faults, 1):
                started = time.monotonic()
                FAULTS[name](stage)
                fleet.make_progress()
                print(f"{title}: {number}. {name} ({time.monotonic() - started:.1f} s)", flush=True)
        finally:
            feeder.abandon()
        events = feeder.finish()
        assert feeder.aborted
        # Every source's clock passes this by its own events. Later windows are left to silence.
        newest = min(int(events.time[rows[-1]]) for _, rows in events.by_source())
        last_end = timestamp((newest // MINUTE - LATENESS - 2) * MINUTE)
        fleet.until(lambda: _is_drained(site, fleet, last_end), "the last windows")
        for member in list(fleet.members):
            fleet.end(member, SIGTERM)
    return _judge(verdict, site, events, last_end)


def _is_drained(site, fleet, last_end):
    members = fleet.members
    if sorted(n for member in members for n in member.owns()) != list(range(PARTITIONS)):
        return False
    if any(member.metric("pfse_consumer_lag_records") for member in members):
        return False
    return len({r["source"] for r in site.records("metrics") if r["window_end"] > last_end}) == SOURCES


def _judge(verdict, site, events, last_end):
    file = site.folder / f"{site.name}.jsonl"
    file.write_bytes(b"\n".join(encode(events)))
    replayed = pfse("replay", file, *flags(ENGINE))
    assert replayed.exit_code == 0, replayed.stderr
    published = site.records("episodes", "alerts", "metrics", "plans")
    verdict.compare(
        [record for record in json_lines(replayed.stdout) if record["window_end"] <= last_end],
        [record for record in published if record["window_end"] <= last_end],
    )
    bad = {(record.partition, record.offset) for record in site.raw("events") if record.value == BAD}
    verdict.compare_dead_letters(bad, site.records("dead-letter"))
    return verdict
