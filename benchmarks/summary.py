"""`pfse mine --summary`: what it finds on the plant feed, and its size and CPU time on the `cloud` log.

A time is that of the whole command, reading the file included, with the kernels already compiled.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.real import first_rows, run
from pfse import Events, summarise
from pfse.synthetic.feed import SECOND
from pfse.synthetic.plant import generate

TREE = Path(__file__).parent.parent
SEEDS = range(1000, 1030)
MOST_CHAINS, LEAST_SHARE, MOST_SECONDS = 40, 0.5, 10


def plant() -> bool:
    planted, found = set(), set()
    for seed in SEEDS:
        feed = generate(seed)
        planted |= {(seed, each.source, each.episode) for each in (*feed.routines, *feed.faults)}
        columns = np.array(feed.types)[feed.type], feed.time, feed.probability
        sources = {
            name: Events(*(column[feed.source == code] for column in columns))
            for code, name in enumerate(feed.sources)
        }
        found |= {(seed, chain.source, chain.episode) for chain in summarise(sources, max_gap=10 * SECOND)}
    print(
        f"In {len(SEEDS)} plant feeds it finds {len(found & planted)} of {len(planted)} routines and faults, "
        f"and {len(found - planted)} other chains."
    )
    return found == planted


def cloud(log: Path, folder: Path) -> bool:
    met, options = True, ("--summary", "--default-probability", 1, "--format", "jsonl")
    run(TREE, "mine", first_rows(log, 3000, folder / "start.csv"), *options)
    print(f"{'':10}{'events':>8}{'chains':>8}{'longest':>9}{'share':>8}{'CPU s':>8}{'MB':>6}")
    for source in ("cloud-0", "cloud-1", "cloud-2"):
        for count in (10_000, sys.maxsize):
            file = first_rows(log, count, folder / "cloud.csv", source)
            seconds, megabytes, output = run(TREE, "mine", file, *options)
            chains, events = list(map(json.loads, output.splitlines())), file.read_bytes().count(b"\n") - 1
            share, longest = sum(each["share"] for each in chains), max(len(c["episode"]) for c in chains)
            print(f"{source:10}{events:8,}{len(chains):8}{longest:9}{share:8.1%}{seconds:8.1f}{megabytes:6}")
            met &= len(chains) <= MOST_CHAINS and share >= LEAST_SHARE and seconds < MOST_SECONDS
    return met


def main() -> int:
    # The commands run first, since a child's peak memory is never reported as less than its parent's.
    met = True
    if data := os.environ.get("PFSE_TEST_DATA"):
        with tempfile.TemporaryDirectory() as folder:
            met = cloud(Path(data, "cloud_events.csv"), Path(folder))
    else:
        print("The cloud log is left out, since PFSE_TEST_DATA is not set.")
    return int(not (plant() and met))


if __name__ == "__main__":
    sys.exit(main())
