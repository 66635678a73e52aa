"""How fast each input format is read, beside `json.loads` on the same events.

Each format gets the same events. The registry is on loopback, and is asked once for each
schema before the clock starts. What the first release could read is then timed in both versions, each in
a process of its own.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet

from benchmarks.plans import fastest
from benchmarks.service.support import PRESENT, released
from stream_app.ingest.decoders import Decoder
from stream_app.ingest.decoders.formats import SchemaRegistry
from stream_app.ingest.files import read_events
from stream_app.settings import Settings
from tests.support.registry import Registry

EVENTS = 30_000

#: Prints the least CPU time of each job. It runs in both versions.
_TIMER = """
import json, pathlib, sys, time, timeit
try:
    from stream_app.ingest.payloads import Decoder
except ImportError:
    from stream_app.ingest.decoders import Decoder
from stream_app.ingest.files import read_events
from stream_app.settings import Settings

folder, settings = pathlib.Path(sys.argv[1]), Settings()
lines, decode = (folder / "a.jsonl").read_bytes().splitlines(), Decoder(settings).decode
jobs = {
    f"plain JSON, {size:,} a fetch": lambda size=size: [
        decode(lines[at : at + size]) for at in range(0, len(lines), size)
    ]
    for size in (100, 5000)
}
jobs["JSON Lines file"] = lambda: read_events(folder / "a.jsonl", settings)
jobs["CSV file"] = lambda: read_events(folder / "a.csv", settings)
least = lambda job: min(timeit.repeat(job, timer=time.process_time, number=1, repeat=9))
print(json.dumps({name: least(job) for name, job in jobs.items()}))
"""


def decoding(values: list[bytes], **options: object) -> Callable[[], object]:
    settings = Settings.model_validate(options)
    job = partial(Decoder(settings, SchemaRegistry.of(settings)).decode, values)
    assert len(job().batch) == EVENTS
    return job


def reading(path: Path) -> Callable[[], object]:
    job = partial(read_events, path, Settings())
    assert len(job().batch) == EVENTS
    return job


def write_files(folder: Path, events: list[dict[str, object]]) -> dict[str, Path]:
    rows = [list(events[0]), *(list(event.values()) for event in events)]
    with (folder / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    (folder / "a.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    (folder / "a.json").write_text(json.dumps(events))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(events), folder / "a.parquet")
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "a.xlsx")
    names = {"CSV": "csv", "JSON Lines": "jsonl", "JSON array": "json", "Parquet": "parquet", "Excel": "xlsx"}
    return {f"{name} file": folder / f"a.{suffix}" for name, suffix in names.items()}


def beside_first_release(folder: str) -> dict[str, float]:
    """How many times as fast as the first release each job is. The versions take turns."""

    def timed(tree: Path) -> dict[str, float]:
        command, env = [sys.executable, "-c", _TIMER, folder], os.environ | {"PYTHONPATH": str(tree)}
        return json.loads(subprocess.check_output(command, cwd=tree, env=env))

    then, now = zip(*((timed(released()), timed(PRESENT)) for _ in range(5)), strict=True)
    return {name: min(run[name] for run in then) / min(run[name] for run in now) for name in now[0]}


def main() -> None:
    random = np.random.default_rng(1)
    events: list[dict[str, object]] = [
        {"source": f"pump-{at % 12}", "type": "ABC"[at % 3], "time": 1_772_352_000 + at, "probability": score}
        for at, score in enumerate(random.uniform(0.3, 1, EVENTS).round(3).tolist())
    ]
    plain = [json.dumps(event).encode() for event in events]
    renamed = [
        json.dumps(dict(zip(["device", "label", "ts", "score"], each.values(), strict=True)))
        for each in events
    ]
    with Registry() as registry, tempfile.TemporaryDirectory() as folder:
        jobs = {
            "json.loads alone": lambda: list(map(json.loads, plain)),
            "plain JSON": decoding(plain),
            "JSON with other names": decoding([text.encode() for text in renamed]),
            "JSON through jq": decoding([b'{"payload":%s}' % value for value in plain], jq=".payload"),
        }
        for name, write in registry.serializers().items():
            jobs[name] = decoding(list(map(write, events)), **registry.settings)
        jobs |= {name: reading(path) for name, path in write_files(Path(folder), events).items()}
        seconds = fastest(*jobs.values())
        ratios = beside_first_release(folder)
    print(f"{'':24}{'events a CPU second':>22}{'× json.loads':>14}")
    for name, taken in zip(jobs, seconds, strict=True):
        print(f"{name:24}{EVENTS / taken:22,.0f}{seconds[0] / taken:14.2f}")
    print(f"\n{'':28}× the first release")
    for name, ratio in ratios.items():
        print(f"{name:28}{ratio:19.2f}")


if __name__ == "__main__":
    main()
