"""One run: feed, strike, wait for real progress, strike again, and at the end compare with `pfse replay`."""

import json
import random
import time
from contextlib import suppress
from signal import SIGTERM

import numpy as np

from stream_app.ingest.decoders import encode
from stream_app.model.records import timestamp
from stream_app.settings.values import MINUTE
from tests.chaos.faults import FAULTS, PARTITIONS, Stage
from tests.chaos.feeder import BAD, SOURCES, Feeder
from tests.chaos.fleet import Fleet
from tests.chaos.mixers import MIXERS, Mixers, check_mixers, is_of_mixers
from tests.chaos.problems import check_accepted, check_problems, check_statuses
from tests.chaos.verdict import Verdict
from tests.chaos.waves import DRYERS, Waves
from tests.support.cli import json_lines, pfse
from tests.support.kafka_site import Site, flags, wait_for

#: Longer than any pause that a fault causes in the feed, so that no event is delayed.
LATENESS = 5
#: Mining is at its defaults, but for the mixers.
ENGINE = {"lateness": f"{LATENESS}m", "threads": 1}
FIELDS = {"value_field": "value", "fleet_field": "fleet"}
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
    if keyed:
        # Once a partition is added, keyed events are forwarded too. Half of the faults should come before.
        half = len(faults) // 2
        faults = sorted(faults[:half], key=lambda name: name == "partitions added") + faults[half:]
    site = Site(kafka.address, folder)
    site.create("events", PARTITIONS, {"message.timestamp.type": "LogAppendTime"})
    site.create("state", PARTITIONS, _COMPACT_SOON)
    waves, mixers = Waves(site, seed), Mixers(site, seed)
    feeder = Feeder(site, PARTITIONS, seed, keyed, waves)
    with Fleet(site, ENGINE | FIELDS | SERVICE, mixers, feeder, transactions) as fleet:
        stage = Stage(kafka, site, fleet, feeder, mixers, random.Random(seed), verdict.outages)
        fleet.add()
        fleet.add()
        feeder.start()
        try:
            fleet.make_progress()
            fleet.until(waves.harmless_problem, "the first problem")
            for number, name in enumerate(faults, 1):
                waves.accept()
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
        replayed = _replay(site, events)
        if transactions:
            _judge_problems(verdict, site, replayed, last_end, waves.accepted)
        for member in list(fleet.members):
            fleet.end(member, SIGTERM)
    _judge_mixers(verdict, site, events, mixers.eras, last_end)
    return _judge(verdict, site, replayed, last_end)


def _is_drained(site, fleet, last_end):
    members = fleet.members
    if sorted(n for member in members for n in member.owns()) != list(range(fleet.partitions)):
        return False
    if any(member.metric("pfse_consumer_lag_records") for member in members):
        return False
    return len({r["source"] for r in site.records("metrics") if r["window_end"] > last_end}) == SOURCES


def _replay(site, events):
    file = site.folder / f"{site.name}.jsonl"
    unchanged = ~np.isin(events.sources, MIXERS)[events.source]
    file.write_bytes(b"\n".join(encode(events.take(unchanged))))
    replayed = pfse("replay", file, *flags(ENGINE | FIELDS))
    assert replayed.exit_code == 0, replayed.stderr
    return json_lines(replayed.stdout)


def _judge_problems(verdict, site, replayed, last_end, accepted):
    """While the workers still run, since a problem that is clear waits a moment before it closes."""

    def is_right():
        published = site.records("alerts", "problems")
        newest = {record.key.decode(): record.value for record in site.raw("status")}
        verdict.wrong = [
            *check_problems(replayed, [r for r in published if not is_of_mixers(r)], last_end, accepted),
            *check_statuses(published, {key: json.loads(value) for key, value in newest.items() if value}),
            *check_accepted(published, accepted),
        ]
        return not verdict.wrong

    with suppress(AssertionError):
        wait_for(is_right, "the problems to be right", patience=30)
    verdict.compared.update(record["kind"] for record in site.records("problems"))
    verdict.compared["accepted"] += len(accepted)


def _judge_mixers(verdict, site, events, eras, last_end):
    published = list(filter(is_of_mixers, site.records()))
    verdict.wrong += check_mixers(events, published, eras, last_end)
    verdict.checked.update(record["kind"] for record in published)


def _judge(verdict, site, replayed, last_end):
    def comparable(record):
        """A replay does not know what was accepted, and has problems of its own."""
        muted = "incident" in record and record["source"] in DRYERS
        return (
            record["window_end"] <= last_end
            and not muted
            and not ("problem" in record or is_of_mixers(record))
        )

    published = site.records("episodes", "alerts", "metrics", "plans")
    verdict.compare(list(filter(comparable, replayed)), list(filter(comparable, published)))
    bad = {(record.partition, record.offset) for record in site.raw("events") if record.value == BAD}
    verdict.compare_dead_letters(bad, site.records("dead-letter"))
    return verdict
