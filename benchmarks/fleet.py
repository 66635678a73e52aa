"""How well problems match faults, and what the fleet stage costs: `python -m benchmarks.fleet`.

Alerting runs at default settings. Seeds below 1000 are for tuning, and the figures come from those above.
The recorded files are used if PFSE_TEST_DATA names their folder.
"""

import argparse
import csv
import os
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.scenarios import FLEET_GROUPS
from benchmarks.scenarios.unusual import SETTINGS, UNUSUAL_FAULTS
from pfse import Query
from pfse.episodes.pooled import Pool
from pfse.steps import Steps
from pfse.synthetic import plant
from pfse.synthetic.scenarios import name_of
from stream_app import Pipeline
from stream_app.cli.loading import load, load_sources
from stream_app.engine.analysers.summaries.analyser import Summaries
from stream_app.model.batch import Batch
from stream_app.model.findings import Finding
from stream_app.model.records import AlertFiring, ProblemOpened, ProblemRecord, nanoseconds
from stream_app.model.summaries import IncidentSummary, PairSummary, RoutineSummary, Sighting
from stream_app.settings import Settings
from stream_app.settings.values import DAY, HOUR, MINUTE, SECOND

ALARMS = {"source_field": "device_id", "type_field": "alarm_id", "time_field": "start_timestamp"}
ALARMS |= {"time_unit": "s", "default_probability": 1}


def replay(batch, settings=None, cost=None):
    """The number of incidents, and each problem's records. `cost` gains the stage's CPU seconds."""
    pipeline, incidents, problems = Pipeline(settings, threads=1), 0, {}
    if cost is not None:
        step_fleet = pipeline.fleet.step

        def timed(*arguments, **options):
            started = time.process_time()
            records = step_fleet(*arguments, **options)
            pipeline.fleet.take_statuses()
            pipeline.fleet.save(whole=False)
            cost["stage"] += time.process_time() - started
            return records

        pipeline.fleet.step = timed
    for step in pipeline.replay(batch):
        incidents += sum(isinstance(record, AlertFiring) for record in step.records)
        for record in step.records:
            if isinstance(record, ProblemRecord):
                problems.setdefault(record.problem, []).append(record)
    return incidents, list(problems.values())


def is_of(problem, fault):
    """Whether the problem ends up on the fault's source, with most of its name from the fault's chain."""
    last = problem[-1]
    there = fault.source in last.sources or last.source_count > len(last.sources)
    shared = set(last.episode) & set(fault.episode)
    return there and (2 * len(shared) > len(set(last.episode)) or last.episode == fault.episode)


def run(scenario, seed):
    """Whether a run is right, its number of incidents, and its problems.

    It is right with as many problems as the scenario allows, each of one of its faults if it has any. A rare
    type, a flood or a stop must also be found on every source that has it, and in time.
    """
    feed = scenario(seed)
    incidents, problems = replay(Batch.of(feed), Settings(min_count=10**6, **SETTINGS.get(scenario, {})))
    right = not feed.faults or all(any(is_of(p, fault) for fault in feed.faults) for p in problems)
    if scenario in UNUSUAL_FAULTS:
        right &= all(
            is_of(p, f) and f.start < nanoseconds(p[0].started) <= f.end
            for p in problems
            for f in feed.faults
        )
    return right and len(problems) in feed.problems, incidents, problems


def scenarios(seeds, names):
    for title, group in FLEET_GROUPS.items():
        if not (chosen := [each for each in group if not names or name_of(each) in names]):
            continue
        print(f"\n| {title} | Right | Incidents | Problems | Updates |\n| --- | --- | --- | --- | --- |")
        for scenario in chosen:
            totals = np.zeros(4)
            for seed in seeds:
                right, incidents, problems = run(scenario, seed)
                updates = sum(record.kind == "problem.updated" for life in problems for record in life)
                totals += right, incidents, len(problems), updates
            means = " | ".join(f"{mean:.1f}" for mean in totals[1:] / len(seeds))
            print(f"| `{name_of(scenario)}` | {totals[0]:.0f} of {len(seeds)} | {means} |", flush=True)


def plant_feed(seeds):
    counts, cost, update = Counter(), Counter(), Summaries.update

    def timed(*arguments):
        started = time.process_time()
        update(*arguments)
        cost["summaries"] += time.process_time() - started

    replay(Batch.of(plant.generate(seed=0, sources=1, hours=2)))
    for seed in seeds:
        feed, started = plant.generate(seed=seed, sources=6, hours=6), time.process_time()
        with mock.patch.object(Summaries, "update", timed):
            _, problems = replay(Batch.of(feed), cost=cost)
        cost["all"] += time.process_time() - started
        matches = np.array([[is_of(p, fault) for p in problems] for fault in feed.faults], bool)
        counts.update(faults=len(feed.faults), problems=len(problems))
        counts["matched"] += int(((matches & (matches.sum(axis=0) == 1)).sum(axis=1) == 1).sum())
    print(
        f"\nPlant feed: {counts['matched']} of {counts['faults']} faults have one problem of their own, "
        f"among {counts['problems']} problems. Writing summaries takes {cost['summaries'] / cost['all']:.1%} "
        f"of the CPU time, and the stage with its saving {cost['stage'] / cost['all']:.1%}."
    )


def state_size(sources=100_000, hours=4):
    """Every source has a routine, an incident of one fault, and a pair of its own in each hour."""
    stage, random = Pipeline().fleet, np.random.default_rng(0)
    print()
    for hour in range(hours):
        now, started = (hour + 2) * HOUR, time.process_time()
        cycle, fault = (
            Finding("chains", "new", chain, Steps.of(chain), 40.0, 0.1, None, 0, now)
            for chain in ("ABCD", "XYZ")
        )
        for number, (first, second) in enumerate(random.integers(0, 1000, (sources, 2)).tolist()):
            head, start = ("default", f"machine-{number}", now), now - 5 * MINUTE
            pair = Sighting(f"a{first}", f"b{second}", start, SECOND, 1.0, 1.0, 1.0, False)
            summaries = [
                RoutineSummary(*head, [cycle], [], None),
                IncidentSummary(*head, f"{number:032x}", 2 * HOUR, fault, ""),
                PairSummary(*head, start, 0, [pair], {}),
            ]
            stage.step(summaries, now)
        seconds, size = time.process_time() - started, len(stage.save(whole=True))
        print(
            f"{sources:,} sources, hour {hour + 1}: {size / 2**20:.1f} MiB of state, {seconds:.1f} s of CPU"
        )


def recorded(folder, name):
    settings = Settings(**ALARMS)
    batch = load([folder / f"{name}_alarms.csv"], settings).batch
    incidents, problems = replay(batch, settings)
    days, reasons = np.ptp(batch.time) / DAY, Counter(problem[0].reason for problem in problems)
    assert all(isinstance(problem[0], ProblemOpened) for problem in problems)
    print(
        f"\n{name}: {incidents} incidents and {len(problems)} problems, {len(problems) / days:.2f} a day: "
        f"{dict(reasons)}"
    )
    with (folder / f"{name}_true_edges.csv").open() as file:
        true = {(row["cause"], row["effect"]) for row in csv.DictReader(file)}
    sources = load_sources([folder / f"{name}_alarms.csv"], settings).events
    for seconds in (10, 60):
        pool = Pool(sources, seconds * SECOND)
        pairs = [found.episode for found in pool.search(Query(max_length=2)) if len(set(found.episode)) == 2]
        surprises, types = dict(zip(pairs, pool.surprise(pairs), strict=True)), len(batch.used_types()[0])
        ranks = {
            "surprise": [(s.p_value, s.chance_count / s.expected_count) for s in surprises.values()],
            "count": [-s.expected_count for s in surprises.values()],
            "sources": [-spread.sources for spread in pool.spread(pairs)],
        }
        hits = {
            by: sum(p in true for _, p in sorted(zip(rank, pairs, strict=True))[:20])
            for by, rank in ranks.items()
        }
        chance = 20 * len(true) / (types * (types - 1))
        print(f"  True pairs among the best 20 at max_span {seconds}s: {hits}, by chance {chance:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ("scenarios", "plant", "state", "recorded")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", action="append", metavar="SCENARIO")
    options = parser.parse_args()
    seeds, chosen = range(options.first_seed, options.first_seed + options.seeds), options.parts or parts
    if "scenarios" in chosen:
        scenarios(seeds, options.only)
    if "plant" in chosen:
        plant_feed(seeds)
    if "state" in chosen:
        state_size()
    if "recorded" in chosen and (folder := os.environ.get("PFSE_TEST_DATA")):
        for name in ("microwave", "wireless"):
            recorded(Path(folder), name)


if __name__ == "__main__":
    main()
