"""A step of 20 events and its commit, with 720,000 events buffered, with and without the fields that fold.

The steps fall between two window ends, so they measure admission and not mining.
"""

import statistics
import time
from dataclasses import replace

import numpy as np

from benchmarks.service.support import noise
from stream_app.engine.engine import Engine
from stream_app.engine.state.changelog import Changelog
from stream_app.settings import Settings

BUFFERED, STEP, STEPS = 720_000, 20, 250


def step_seconds(**settings: object) -> float:
    """Each id comes four times, and each plan has ten events."""
    batch = noise(sources=1, types=100, rate=200, hours=1.01)
    rows = np.arange(len(batch), dtype=np.uint64)
    batch = replace(batch, type=batch.type[rows // 4], id=rows // 4 + 1, plan=rows // 10 + 1)
    engine = Engine(Settings.model_validate({"every": "1h", "lateness": "5m"} | settings))
    changelog, spent = Changelog.restore(engine, {}), []
    for stop in range(BUFFERED, BUFFERED + STEP * STEPS, STEP):
        part = batch.take(slice(stop - STEP if spent else 0, stop))
        started = time.process_time()
        engine.step(part, part.time, int(part.time[-1]))
        changelog.commit(b"")
        spent.append(time.process_time() - started)
    return statistics.median(spent)


def main() -> None:
    plain = step_seconds()
    print("| Setting | A step | Beside none | Target |\n| --- | --- | --- | --- |")
    print(f"| None | {1e6 * plain:.0f} µs | | |")
    for name, value in (("id_field", "id"), ("debounce", "1s"), ("plan_field", "plan")):
        seconds = step_seconds(**{name: value})
        print(f"| {name} | {1e6 * seconds:.0f} µs | {seconds / plain:.2f}× | at most 2× |")


if __name__ == "__main__":
    main()
