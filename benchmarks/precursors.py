"""`pfse precursors`: what it finds in generated maintenance logs, and its CPU time on large files.

A time is that of the whole command, reading the file included, with the kernels already compiled.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from pfse.precursors import find_precursors
from pfse.synthetic.feed import HOUR, Feed
from pfse.synthetic.maintenance import PLANTED, maintenance_log
from tests.support.cli import PFSE
from tests.support.forecasts import rows_of, sources_of, write_log

RUNS = 100
MOST_SECONDS = 30


def rules_of(feed: Feed) -> list[tuple[str, object]]:
    found = find_precursors(sources_of(rows_of(feed)), "failure_*", 48 * HOUR, day=24 * HOUR)
    return [(rule.target, rule.precursor.steps) for rule in found]


def write_sparse(path: Path, events: int) -> None:
    """Many machines, with few events each."""
    write_log(path, machines=events // 53)


def write_dense(path: Path, events: int) -> None:
    """Ten busy sources with 500 types of uncertain events, of which the most common has a seventh."""
    random = np.random.default_rng(1)
    shares = 1 / np.arange(1, 501)
    types = [f"e{n}" for n in random.choice(500, events, p=shares / shares.sum())]
    columns = random.integers(10, size=events), types, random.integers(events * 60, size=events)
    rows = list(zip(*columns, strict=True))
    rows += [(s, f"failure_{t}", at + 600) for s, t, at in rows if t in ("e20", "e30", "e40", "e50")]
    chances = random.uniform(0.3, 1, len(rows)).round(2)
    lines = (f"s{s},{t},{at},{p}\n" for (s, t, at), p in zip(rows, chances, strict=True))
    path.write_text("source,type,time,probability\n" + "".join(lines))


def cpu_seconds(*arguments: object) -> float:
    """What `pfse` takes with these arguments."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*PFSE, *map(str, arguments)], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> int:
    planted = {(target, steps) for target, steps in PLANTED.items() if steps}
    first = sum(set(rules_of(maintenance_log(seed))[:3]) == planted for seed in range(RUNS))
    quiet = sum(not rules_of(maintenance_log(seed, shuffled=True)) for seed in range(RUNS))
    print(f"The three planted precursors rank first in {first} of {RUNS} logs.")
    print(f"With the targets' times shuffled, {quiet} of {RUNS} logs get no rule.\n")
    met = first >= 0.95 * RUNS and quiet >= 0.95 * RUNS
    print(f"{'CPU seconds':14}{'100,000':>10}{'1,000,000':>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.csv")
        for name, write, within in (("many machines", write_sparse, "2d"), ("many types", write_dense, "1h")):
            times = []
            for events in (100_000, 1_000_000):
                write(path, events)
                times.append(cpu_seconds("precursors", path, "--target", "failure_*", "--within", within))
            print(f"{name:14}{times[0]:10.1f}{times[1]:12.1f}{times[1] / times[0]:8.1f}")
            met &= times[1] < min(MOST_SECONDS, 10 * times[0])
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
