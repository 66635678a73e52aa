"""How well alerting works at default settings: `python -m benchmarks.alerts`.

Replays plant feeds through the engine and holds the alerts against the feeds' ground truth. Seeds below 1000
are for tuning; the figures come from those above. The recorded files are used if PFSE_TEST_DATA names their
folder.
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
from pfse.episodes.counts import expected_counts
from pfse.episodes.mining import measure
from pfse.episodes.surprise import surprise
from pfse.synthetic import plant
from stream_app.engine.analysers.alerts import Alerts
from stream_app.engine.analysers.alerts.ignore import is_part
from stream_app.engine.engine import Engine
from stream_app.engine.playback import play
from stream_app.ingest.files import read_events
from stream_app.model.batch import Batch, concatenate
from stream_app.settings import Settings
from stream_app.settings.values import DAY, HOUR, MINUTE, SECOND

WIRELESS = {"source_field": "device_id", "type_field": "alarm_id", "time_field": "start_timestamp"}


def incidents_in(batch, settings):
    """Each incident's records, in order."""
    incidents = {}
    for step in play(Engine(settings), batch):
        for record in msgspec.to_builtins(step.records):
            if record["kind"].startswith("alert."):
                incidents.setdefault(record["incident"], []).append(record)
    return list(incidents.values())


def moment(record):
    return int(datetime.fromisoformat(record["window_end"]).timestamp()) * SECOND


@dataclass
class Score:
    """An incident belongs to a fault if it fires after the fault starts, under a piece of its chain."""

    hours: int = 0
    counts: Counter = field(default_factory=Counter)
    delays: list = field(default_factory=list)
    problems: list = field(default_factory=list)

    def add(self, seed, feed, hours):
        self.hours += hours * len(feed.sources)
        left = incidents_in(Batch.of(feed), Settings())
        for fault in feed.faults:
            own = [
                records
                for records in left
                if records[0]["source"] == fault.source
                and fault.start < moment(records[0]) <= fault.end + HOUR
                and is_part(records[0]["episode"], fault.episode)
            ]
            left = [records for records in left if records not in own]
            delays = [(moment(records[0]) - fault.start) / MINUTE for records in own[:1]]
            passed = {
                "faults": True,
                "fired exactly once": len(own) == 1,
                "fired within 30 minutes": any(delay <= 30 for delay in delays),
                "ended up naming the whole chain": any(tuple(r[-1]["episode"]) == fault.episode for r in own),
                "resolved after the fault ended": any(
                    r[-1]["kind"] == "alert.resolved" and moment(r[-1]) > fault.end for r in own
                ),
            }
            self.counts.update(passed | {"updates": sum(len(records) - 2 for records in own)})
            self.delays += delays
            self.problems += [f"seed {seed}: not {test}: {fault}" for test, ok in passed.items() if not ok]
        self.counts["false"] += len(left)
        self.problems += [f"seed {seed}: false: {r[0]['window_end']} {r[0]['summary']}" for r in left]


def plant_feeds(first, seeds):
    for label, faults, start in (("With faults", True, first), ("Without faults", False, first + seeds)):
        score = Score()
        for seed in range(start, start + seeds):
            score.add(seed, plant.generate(seed, faults=faults), 6)
        false, updates = score.counts.pop("false"), score.counts.pop("updates", 0)
        print(f"{label}: seeds {start} to {start + seeds - 1}, {score.hours:,} source-hours")
        for test, count in score.counts.items():
            print(f"  {test:<34}{count:>5}")
        if score.delays:
            median, most = statistics.median(score.delays), max(score.delays)
            print(f"  minutes to fire: median {median:.0f}, most {most:.0f}")
            print(f"  alert.updated for each fault: {updates / score.counts['faults']:.1f}")
        print(f"  false incidents: {false}, or {100 * false / score.hours:.2f} in 100 source-hours")
        for problem in score.problems:
            print(f"    {problem}")


def hovering(seed):
    """A chain that swings about the threshold for ten hours. Returns its firings and its crossings."""
    feed, random = plant.generate(seed, sources=1, hours=14, faults=False), np.random.default_rng(seed)
    steps = random.choice(np.argsort(-np.bincount(feed.type))[10:], 3, replace=False)
    starts = [2.0]
    while starts[-1] < 12:
        starts.append(starts[-1] + random.uniform(0.5, 1.5) / (16 + 4 * np.sin(np.pi * starts[-1])))
    seconds = np.array(starts)[:, None] * 3600 + random.uniform(0.2, 1.8, (len(starts), 3)).cumsum(axis=1)
    times = plant.START + (seconds.ravel() * 1000).astype(np.int64) * 10**6
    types = np.tile(steps, len(starts)).astype(np.int32)
    chain = Batch(feed.sources, feed.types, 0 * types, types, times, random.uniform(0.8, 1, len(types)))
    batch, settings = concatenate([Batch.of(feed), chain]), Settings()
    episode, frequent = tuple(feed.types[step] for step in steps), []
    for end in range(plant.START + 3 * HOUR, plant.START + 12 * HOUR, 5 * MINUTE):
        part = batch.take((batch.time >= end - HOUR) & (batch.time < end) & np.isin(batch.type, steps))
        events = pfse.Events([part.types[code] for code in part.type], part.time, part.probability)
        frequent.append(measure(events, [episode], settings.query(None))[0].probability >= 0.9)
    fired = sum(is_part(records[0]["episode"], episode) for records in incidents_in(batch, settings))
    return fired, np.count_nonzero(np.diff(frequent))


def cost(seed):
    """The CPU time of `Alerts.update`, as the engine calls it."""
    spent, update, batch = [], Alerts.update, Batch.of(plant.generate(seed))

    def timed(*arguments):
        started = time.thread_time()
        records = update(*arguments)
        spent.append(time.thread_time() - started)
        return records

    with mock.patch.object(Alerts, "update", timed):
        started = time.process_time()
        incidents_in(batch, Settings())
        whole = time.process_time() - started
    median, mean, most = (figure(spent) * 1e3 for figure in (statistics.median, statistics.mean, max))
    print(
        f"Cost of a window: median {median:.2f} ms, mean {mean:.2f} ms, most {most:.1f} ms;"
        f" {sum(spent) / whole:.0%} of the engine's CPU time"
    )


def backtest(label, batch, settings):
    incidents, days = incidents_in(batch, settings), np.ptp(batch.time) / DAY
    print(
        f"{label}: {len(incidents)} incidents of {len(batch.sources)} sources in {days:.1f} days,"
        f" {len(incidents) / days:.2f} a day"
    )


def true_edges(label, events, edges):
    pairs = list(permutations(events.names, 2))
    counts, found = expected_counts(events, pairs, 60 * SECOND), surprise(events, pairs, 60 * SECOND)
    by_count = sorted(range(len(pairs)), key=lambda i: -counts[i])
    by_surprise = sorted(range(len(pairs)), key=lambda i: (found[i].p_value, -counts[i]))
    hits = [sum(pairs[i] in edges for i in order[:20]) for order in (by_surprise, by_count)]
    print(f"  true edges in the top 20 pairs, {label}: {hits[0]} by surprise, {hits[1]} by count")


def recorded(folder):
    picks = read_events(folder / "seismic_picks.csv", Settings()).batch
    backtest("Seismic", picks, Settings())
    backtest("Seismic, warm_up 0", picks, Settings(warm_up=0))
    settings = Settings(**WIRELESS, default_probability=1, time_unit="s")
    batch = read_events(folder / "wireless_alarms.csv", settings).batch
    backtest("Wireless", batch, settings)
    backtest(
        "Wireless, window 1d, every 10m, max_span 1m",
        batch,
        Settings(window="1d", every="10m", max_span="1m"),
    )
    with (folder / "wireless_true_edges.csv").open() as file:
        edges = {(row["cause"], row["effect"]) for row in csv.DictReader(file)}
    types = [batch.types[code] for code in batch.type]
    true_edges("all devices as one source", pfse.Events(types, batch.time), edges)
    end_to_end = batch.time + batch.source * (np.ptp(batch.time) + HOUR)
    true_edges("within a device", pfse.Events(types, end_to_end), edges)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10, help="feeds with faults, and as many without")
    arguments = parser.parse_args()
    first, seeds = arguments.first_seed, arguments.seeds
    plant_feeds(first, seeds)
    fired, crossings = zip(*(hovering(seed) for seed in range(first, first + seeds)), strict=True)
    print(
        f"Hovering: {fired.count(1)} of {seeds} chains fired exactly once;"
        f" each crossed the threshold {min(crossings)} to {max(crossings)} times"
    )
    cost(first)
    if folder := os.environ.get("PFSE_TEST_DATA"):
        recorded(Path(folder))


if __name__ == "__main__":
    main()
