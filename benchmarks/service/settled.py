"""What a live fleet costs the engine as its sources grow older, beside release 0.2.0.

`service.live` runs in real time, and so sees only the first minutes of each source. Here 600 such sources are
followed for two hours, with a step and a commit each five seconds. There is no Kafka and no waiting.
"""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

from benchmarks.service.support import PRESENT, noise, released

SOURCES, STRETCHES = 600, 4

_TIMING = f"""
import gc, json, pickle, sys, time
import numpy as np
from stream_app.engine.engine import Engine
from stream_app.engine.state.changelog import Changelog
from stream_app.fleet.stage import FleetStage
from stream_app.model.batch import Batch
from stream_app.settings import Settings

def rates(feed):
    engine = Engine(Settings())
    changelog, fleet = Changelog.restore(engine, {{}}), FleetStage(engine.config)
    steps = np.split(np.arange(len(feed)), np.flatnonzero(np.diff(feed.time // (5 * 10**9))) + 1)
    for stretch in np.array_split(np.arange(len(steps)), {STRETCHES}):
        started = time.process_time()
        for batch in (feed.take(steps[number]) for number in stretch):
            now = int(batch.time[-1])
            fleet.step(engine.step(batch, batch.time, now).summaries, now)
            changelog.commit(b"", {{"fleet": fleet.save}})
        yield sum(len(steps[number]) for number in stretch) / (time.process_time() - started)

gc.set_threshold(100_000)
feed = Batch(*pickle.load(sys.stdin.buffer))
list(rates(feed.take(feed.source < 5)))
print(json.dumps(list(rates(feed))))
"""


def rates(tree: Path) -> list[float]:
    """Events a CPU second in each stretch. A first run on a few sources loads the kernels."""
    feed = noise(SOURCES, types=40, rate=1 / 20, hours=2)
    columns = pickle.dumps((feed.sources, feed.types, feed.source, feed.type, feed.time, feed.probability))
    command, environment = [sys.executable, "-P", "-c", _TIMING], os.environ | {"PYTHONPATH": str(tree)}
    return json.loads(subprocess.check_output(command, input=columns, env=environment))


def main() -> None:
    print("| Half hour | Events a CPU second, 0.2.0 | Now | Ratio |\n" + "| --- " * 4 + "|")
    for number, (old, new) in enumerate(zip(rates(released(2)), rates(PRESENT), strict=True), 1):
        print(f"| {number} | {old:,.0f} | {new:,.0f} | {new / old:.2f}× |")


if __name__ == "__main__":
    main()
