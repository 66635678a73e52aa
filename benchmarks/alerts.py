"""How well alerting works: `python -m benchmarks.alerts`.

Replays real logs, scenarios and plant feeds, and holds the alerts against each one's truth. The real logs are
used if PFSE_TEST_DATA names their folder. Seeds below 1000 are for tuning; the figures come from those above.
"""

import argparse
import csv
import os
import statistics
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from itertools import permutations
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np

import pfse
from benchmarks import fleet, labelled
from benchmarks.scenarios import MACHINE_GROUPS
from benchmarks.scenarios.unusual import UNUSUAL_FAULTS, UNUSUAL_LIFE
from pfse.episodes.counts import expected_counts
from pfse.episodes.mining import measure
from pfse.episodes.surprise import surprise
from pfse.synthetic import plant
from pfse.synthetic.feed import START
from pfse.synthetic.scenarios import name_of
from stream_app import Pipeline
from stream_app.engine.analysers.alerts.analyser import Alerts
from stream_app.ingest.files import read_events
from stream_app.model.batch import Batch, concatenate
from stream_app.settings import Settings
from stream_app.settings.values import HOUR, MINUTE, SECOND

ALARM_LOG = {
    "source_field": "device_id",
    "type_field": "alarm_id",
    "time_field": "start_timestamp",
    "time_unit": "s",
    "default_probability": 1,
}

#: Alerts do not depend on `min_count`, and one that nothing reaches saves the search for episodes.
NO_EPISODES = Settings(min_count=10**6)


def incidents_in(batch, settings=NO_EPISODES):
    """Each incident's records, in order."""
    incidents = {}
    for step in Pipeline(settings, threads=1).replay(batch):
        for record in step.records:
            if record.topic == "alerts":
                incidents.setdefault(record.incident, []).append(msgspec.to_builtins(record))
    return list(incidents.values())


def moment(record):
    return int(datetime.fromisoformat(record["window_end"]).timestamp()) * SECOND


def fault_of(records, faults):
    """The fault that an incident is about, if any: it names two of its types, and fired in time."""
    first, types = records[0], {name for record in records for name in record["episode"]}
    fitting = [
        fault
        for fault in faults
        if first["source"] == fault.source
        and fault.start < moment(first) <= fault.end + 2 * HOUR
        and len(types.intersection(fault.episode)) >= min(2, len(types))
    ]
    return max(fitting, key=lambda fault: len(types.intersection(fault.episode)), default=None)


def names(record, fault):
    order = sorted if "together" in record else list
    return order(record["episode"]) == order(fault.episode)


@dataclass
class Score:
    """A run is right when each fault fires exactly once, and no more else fires than its feed allows."""

    runs: int = 0
    right: int = 0
    counts: Counter = field(default_factory=Counter)
    delays: list = field(default_factory=list)
    wrongs: list = field(default_factory=list)

    def add(self, seed, feed):
        left, wrongs = incidents_in(Batch.of(feed)), []
        for fault in feed.faults:
            own = [records for records in left if fault_of(records, feed.faults) == fault]
            left = [records for records in left if records not in own]
            self.delays += [(moment(records[0]) - fault.start) / MINUTE for records in own[:1]]
            self.counts.update(
                {
                    "faults": 1,
                    "fired exactly once": len(own) == 1,
                    "ended up naming the whole chain": any(names(r[-1], fault) for r in own),
                    "resolved after the fault ended": any(
                        r[-1]["kind"] == "alert.resolved" and moment(r[-1]) > fault.end for r in own
                    ),
                    "alert.updated records": sum(r["kind"] == "alert.updated" for rs in own for r in rs),
                }
            )
            if len(own) != 1:
                wrongs.append(f"fired {len(own)} times: {' → '.join(fault.episode)}")
        self.counts["other incidents"] += len(left)
        if len(left) > feed.allowed:
            wrongs += [f"{records[0]['window_end']} {records[0]['summary']}" for records in left]
        self.runs, self.right = self.runs + 1, self.right + (not wrongs)
        self.wrongs += [f"seed {seed}: {wrong}" for wrong in wrongs]

    def delay(self):
        return (
            f"median {statistics.median(self.delays):.0f} min, most {max(self.delays):.0f}"
            if self.delays
            else ""
        )


def scenarios(seeds):
    for label, group in MACHINE_GROUPS.items():
        right = runs = 0
        for make in group:
            score = Score()
            for seed in seeds:
                score.add(seed, make(seed))
            print(f"  {name_of(make):<22}{score.right:>3} of {score.runs} right   {score.delay()}")
            print("".join(f"      {wrong}\n" for wrong in score.wrongs[:5]), end="", flush=True)
            right, runs = right + score.right, runs + score.runs
        print(f"{label}: {right} of {runs} runs right")


def plant_feeds(seeds):
    """Feeds of 6 sources: six hours with faults, and a day without."""
    for label, faults, hours in (("With faults", True, 6), ("Without faults", False, 24)):
        score = Score()
        for seed in seeds:
            score.add(seed, plant.generate(seed + 500 * (not faults), hours=hours, faults=faults))
        print(f"{label}: {6 * hours * score.runs:,} source-hours   {score.delay()}")
        print("".join(f"  {test:<34}{count:>5}\n" for test, count in score.counts.items()), end="")
        print("".join(f"    {wrong}\n" for wrong in score.wrongs), end="", flush=True)


def with_chain(feed, steps, starts, random):
    """A feed of one source, with a chain of the types `steps` at each of `starts`, which are in hours."""
    gaps = random.uniform(0.2, 1.8, (len(starts), len(steps)))
    seconds = np.array(starts)[:, None] * 3600 + gaps.cumsum(axis=1)
    times = START + (seconds.ravel() * 1000).astype(np.int64) * 10**6
    types = np.tile(steps, len(starts)).astype(np.int32)
    chain = Batch(feed.sources, feed.types, 0 * types, types, times, random.uniform(0.8, 1, len(types)))
    return concatenate([Batch.of(feed), chain])


def hovering(seed):
    """A chain that swings about `alert_count` for ten hours. Returns its firings and its crossings."""
    feed, random = plant.generate(seed, sources=1, hours=14, faults=False), np.random.default_rng(seed)
    steps = random.choice(np.argsort(-np.bincount(feed.type))[10:], 3, replace=False)
    starts = [2.0]
    while starts[-1] < 12:
        starts.append(starts[-1] + random.uniform(0.5, 1.5) / (8 + 3 * np.sin(np.pi * starts[-1])))
    batch, settings = with_chain(feed, steps, starts, random), Settings(min_count=5)
    episode, frequent = tuple(feed.types[step] for step in steps), []
    for end in range(START + 3 * HOUR, START + 12 * HOUR, 5 * MINUTE):
        part = batch.take((batch.time >= end - HOUR) & (batch.time < end) & np.isin(batch.type, steps))
        events = pfse.Events([part.types[code] for code in part.type], part.time, part.probability)
        frequent.append(measure(events, [episode], settings.query(None))[0].probability >= 0.9)
    fired = sum(set(records[0]["episode"]) <= set(episode) for records in incidents_in(batch))
    return fired, np.count_nonzero(np.diff(frequent))


def cost(seed):
    """The CPU time of `Alerts.update`, as the engine calls it."""
    spent, update, batch = [], Alerts.update, Batch.of(plant.generate(seed))

    def timed(*arguments):
        started = time.thread_time()
        update(*arguments)
        spent.append(time.thread_time() - started)

    with mock.patch.object(Alerts, "update", timed):
        started = time.process_time()
        incidents_in(batch, Settings())
        whole = time.process_time() - started
    median, mean, most = (figure(spent) * 1e3 for figure in (statistics.median, statistics.mean, max))
    print(
        f"Cost of a window: median {median:.2f} ms, mean {mean:.2f} ms, most {most:.1f} ms;"
        f" {sum(spent) / whole:.0%} of the engine's CPU time"
    )


def true_edges(label, events, edges):
    pairs = list(permutations(events.names, 2))
    counts, found = expected_counts(events, pairs, 60 * SECOND), surprise(events, pairs, 60 * SECOND)
    by_count = sorted(range(len(pairs)), key=lambda i: -counts[i])
    by_surprise = sorted(range(len(pairs)), key=lambda i: (found[i].p_value, -counts[i]))
    hits = [sum(pairs[i] in edges for i in order[:20]) for order in (by_surprise, by_count)]
    print(f"  true edges in the top 20 pairs, {label}: {hits[0]} by surprise, {hits[1]} by count")


def recorded(folder):
    """How many of the wireless file's published pairs of cause and effect come first, in two rankings."""
    batch = read_events(folder / "wireless_alarms.csv", Settings(**ALARM_LOG)).batch
    with (folder / "wireless_true_edges.csv").open() as file:
        edges = {(row["cause"], row["effect"]) for row in csv.DictReader(file)}
    types = [batch.types[code] for code in batch.type]
    true_edges("all devices as one source", pfse.Events(types, batch.time), edges)
    end_to_end = batch.time + batch.source * (np.ptp(batch.time) + HOUR)
    true_edges("within a device", pfse.Events(types, end_to_end), edges)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ("real", "scenarios", "unusual", "plant", "pairs")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10, help="runs of each scenario and each kind of feed")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    chosen, folder = arguments.parts or parts, os.environ.get("PFSE_TEST_DATA")
    if "real" in chosen and folder:
        labelled.report(Path(folder))
    elif "real" in chosen:
        print("The real logs are left out, since PFSE_TEST_DATA is not set.")
    if "scenarios" in chosen:
        scenarios(seeds)
    if "unusual" in chosen:
        fleet.scenarios(seeds, [name_of(each) for each in (*UNUSUAL_FAULTS, *UNUSUAL_LIFE)])
    if "plant" in chosen:
        plant_feeds(seeds)
        fired, crossings = zip(*map(hovering, seeds), strict=True)
        print(
            f"Hovering: {fired.count(1)} of {len(seeds)} chains fired exactly once;"
            f" each crossed the threshold {min(crossings)} to {max(crossings)} times"
        )
        cost(seeds[0])
    if "pairs" in chosen and folder:
        recorded(Path(folder))


if __name__ == "__main__":
    main()
