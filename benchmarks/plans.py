"""Mining the flights against reading them with `csv`, and ten times the plans against one.

Mining starts from the rows that `csv` gives, so it includes turning text into columns, and ends with all
patterns and rules. The garbage collector is off throughout, which only helps the reader.
"""

import csv
import gc
import time
from collections.abc import Callable
from pathlib import Path

from pfse.plans import Dimension, mine
from tests.support.needs import data_folder

ROUNDS = 5


def read(path: Path) -> list[list[str]]:
    with path.open(newline="") as file:
        return list(csv.reader(file))


def fastest(*jobs: Callable[[], object]) -> list[float]:
    """Each job's least CPU time. They take turns, so that a busy moment does not fall on one alone."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, taken in zip(jobs, times, strict=True):
            start = time.process_time()
            result = job()
            taken.append(time.process_time() - start)
            del result
    return [min(taken) for taken in times]


def main() -> None:
    gc.disable()
    flights = data_folder() / "flight_plans.txt"
    header, *rows = read(data_folder() / "airports.csv")
    airports = Dimension(dict(zip(header, zip(*rows, strict=True), strict=True)))
    plans = read(flights)
    # Read anew, so that the larger input shares no strings and fits no cache that the smaller does not.
    more = [plan for _ in range(10) for plan in read(flights)]
    reading, once, tenfold = fastest(
        lambda: read(flights), lambda: mine(plans, airports), lambda: mine(more, airports)
    )
    print(f"{'':28}{'CPU seconds':>12}{'ratio':>8}{'limit':>8}")
    print(f"{f'csv reads {len(plans):,} plans':28}{reading:12.3f}")
    print(f"{'mining them':28}{once:12.3f}{once / reading:8.2f}{5:8}")
    print(f"{f'mining {len(more):,} plans':28}{tenfold:12.3f}{tenfold / once:8.2f}{12:8}")


if __name__ == "__main__":
    main()
