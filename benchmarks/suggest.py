"""The CPU time of `pfse suggest` on large files.

A time is that of the whole command, with the kernels already compiled.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.precursors import MOST_SECONDS, cpu_seconds, write_dense
from tests.support.exports import STYLES, alarms, write_table


def write_export(style: str, path: Path, events: int) -> None:
    write_table(path, list(map(STYLES[style][1], alarms(events, units=200, days=365))))


FILES: dict[str, Callable[[Path, int], None]] = {
    "four plain columns": write_dense,
    "a wind farm's export": partial(write_export, "wind farm"),
    "11 columns, US dates": partial(write_export, "network manager"),
}


def main() -> int:
    met = True
    print(f"{'CPU seconds':22}{'100,000':>10}{'1,000,000':>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.csv")
        for name, write in FILES.items():
            times = []
            for events in (100_000, 1_000_000):
                write(path, events)
                times.append(cpu_seconds("suggest", path))
            print(f"{name:22}{times[0]:10.1f}{times[1]:12.1f}{times[1] / times[0]:8.1f}", flush=True)
            met &= times[1] < min(MOST_SECONDS, 10 * times[0])
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
