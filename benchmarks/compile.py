"""What the kernels cost on a first run and on later ones: `python -m benchmarks.compile`."""

import json
import os
import subprocess
import sys
import tempfile

_STEPS = """
import json, time
import pfse

events, query = pfse.Events([1, 2] * 20, range(40), [0.9] * 40), pfse.Query(max_span=3)
marks = [time.process_time()]
from pfse.episodes.mining import measure, search
from pfse.episodes.sliding import SlidingMiner
marks.append(time.process_time())
measure(events, [(1, 2)], query)
marks.append(time.process_time())
search(events, query)
marks.append(time.process_time())
SlidingMiner(query).update(events, None)
marks.append(time.process_time())
from pfse.synthetic import plant
from stream_app import Pipeline
from stream_app.model.batch import Batch
for publish in ("all", "surprising"):
    all(Pipeline(publish=publish, every="5m", max_length=3).replay(Batch.of(plant.generate(1, 1, 5))))
    marks.append(time.process_time())
print(json.dumps([after - before for before, after in zip(marks, marks[1:])]))
"""

_NAMES = (
    "Importing Numba",
    "Probabilities (every use)",
    "The search (`mine`)",
    "Windows (`serve`, `replay`)",
    "Alerts and summaries, on five hours of a source",
    "`publish = surprising`, on the same",
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        first, later = (
            json.loads(subprocess.check_output([sys.executable, "-c", _STEPS], env=environment))
            for _ in range(2)
        )
    print("| CPU seconds | First run | Later runs |\n| --- | --- | --- |")
    for name, cold, warm in zip((*_NAMES, "All"), (*first, sum(first)), (*later, sum(later)), strict=True):
        print(f"| {name} | {cold:.1f} | {warm:.2f} |")
