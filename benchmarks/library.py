"""`pfse.mine` beside release 0.2.0, on the kinds of search that `benchmarks.mining` times."""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.service.support import PRESENT, released

#: The number of events, their least probability, and `min_count`.
SEARCHES = ((100_000, 1.0, 100), (100_000, 1.0, 15), (100_000, 0.5, 100), (10_000, 0.0, 15))

_TIMING = f"""
import json, time, timeit
import numpy as np
import pfse
from pfse.episodes.core.memo import MEMO

def seconds(size, least, count):
    random, weights = np.random.default_rng(0), 1 / np.arange(1, 101)
    types = random.choice(100, size, p=weights / weights.sum())
    events = pfse.Events(types, np.arange(size), random.uniform(least, 1, size))
    mine = lambda: pfse.mine(events, min_count=count, max_span=9, max_length=None)
    return min(timeit.repeat(mine, lambda: MEMO.fill(0), time.process_time, repeat=7, number=1))

print(json.dumps([seconds(*each) for each in {SEARCHES}]))
"""


def seconds(tree: Path) -> list[float]:
    environment = os.environ | {"PYTHONPATH": str(tree)}
    return json.loads(subprocess.check_output([sys.executable, "-P", "-c", _TIMING], env=environment))


def main() -> None:
    runs = [seconds(tree) for tree in (released(2), PRESENT, PRESENT, released(2))]
    print("| Events | Least probability | min_count | 0.2.0 | Now | Ratio |\n" + "| --- " * 6 + "|")
    for (size, least, count), times in zip(SEARCHES, zip(*runs, strict=True), strict=True):
        old, new = min(times[::3]), min(times[1:3])
        print(
            f"| {size:,} | {least} | {count} | {1000 * old:.0f} ms | {1000 * new:.0f} ms | {old / new:.2f}× |"
        )


if __name__ == "__main__":
    main()
