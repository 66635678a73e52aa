"""What the service's benchmarks share: a broker of their own, and the CPU time of either version."""

import asyncio
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from deploy.kafka import LocalKafka, free_port
from pfse.synthetic import plant
from pfse.synthetic.feed import START
from stream_app.ingest.decoders import encode
from stream_app.kafka.sending import send
from stream_app.model.batch import Batch
from stream_app.settings import KafkaSettings, Settings
from tests.support.kafka_site import Process, Site, flags
from tests.support.release import ROOT, released_tree

#: The folder of the present code. The first release's is `released()`.
PRESENT = ROOT

# -P keeps the working directory's code from hiding that of the chosen version.
_PFSE = (sys.executable, "-P", "-m", "stream_app.cli")
#: How often a worker is asked whether it has finished, and for how long, in seconds.
_POLL, _PATIENCE = 0.5, 900


def released(version: int = 1) -> Path:
    if (tree := released_tree(version)) is None:
        raise SystemExit("the comparison with a release needs git, and this repository's history")
    return tree


@contextmanager
def own_broker() -> Iterator[tuple[str, Path]]:
    """The address of a fresh broker, and a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "kafka.log").open("wb") as log:
        kafka = LocalKafka(Path(scratch, "kafka"), free_port())
        try:
            kafka.start(log)
            yield kafka.address, Path(scratch)
        finally:
            kafka.kill()


def fill(site: Site, batch: Batch, partitions: int = 4) -> Site:
    """One event a record, as `pfse send` writes them."""
    asyncio.run(send(KafkaSettings(**site.settings, partitions=partitions), batch, lambda _: None))
    return site


def noise(sources: int, types: int, rate: float, hours: float) -> Batch:
    """Each source sends `rate` events a second at random, of Zipf types and with any probability."""
    random, count = np.random.default_rng(1), round(sources * rate * hours * 3600)
    weights = 1 / np.arange(1, types + 1)
    return Batch(
        [f"device-{number}" for number in range(sources)],
        [f"code-{number}" for number in range(types)],
        random.integers(0, sources, count, np.int32),
        random.choice(types, count, p=weights / weights.sum()).astype(np.int32),
        START + np.sort(random.integers(0, round(hours * 3_600_000), count)) * 10**6,
        random.uniform(0.01, 1, count).round(3),
    )


def starter(minutes: int = 90) -> Batch:
    """A feed that takes next to no work, but loads the kernels. What it costs is taken to be start-up.

    It is one chain and nothing else, which is learned in the warm-up, and then a second one, which alerts.
    """
    minute = np.repeat(np.arange(minutes), 2)
    types = (2 * (minute >= minutes * 7 // 9) + np.arange(len(minute)) % 2).astype(np.int32)
    times = START + (60 * minute + minute**2 % 47 + types) * 10**9
    return Batch(["starter"], list("ABCD"), 0 * types, types, times, np.full(len(types), 0.9))


def in_turn(*works: Callable[[], float]) -> list[float]:
    """The mean of two runs of each. The second round is in reverse, which evens out a machine's drift."""
    forward, backward = [work() for work in works], [work() for work in works[::-1]]
    return [(one + other) / 2 for one, other in zip(forward, backward[::-1], strict=True)]


def replay_seconds(tree: Path, batch: Batch, **settings: object) -> float:
    """The CPU time of `pfse replay`, less its start-up. The first run compiles whatever is missing."""
    _replay(tree, batch.take(slice(2000)), settings)
    return _replay(tree, batch, settings) - _replay(tree, batch.take(slice(300)), settings)


def serve_seconds(tree: Path, source: Site, batch: Batch, **settings: object) -> float:
    """The CPU time of a new `pfse serve` for `batch`, which is the input of `source`, less its start-up."""
    small = starter()
    start_up = fill(Site(source.broker, source.folder), small)
    _compile(tree, **settings)
    return _serve(tree, source, batch, settings) - _serve(tree, start_up, small, settings)


def start_worker(tree: Path, site: Site, **settings: object) -> Process:
    return site.serve((*_PFSE, "serve"), {"PYTHONPATH": str(tree)}, threads=1, **settings)


def wait_until_mined(worker: Process, windows: int) -> None:
    """Wait until that many windows are committed. A pause is no sign of the end, as silence closes some."""
    deadline = time.monotonic() + _PATIENCE
    while worker.metric("pfse_windows_mined_total") < windows:
        if worker.popen.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"the worker did not finish:\n{worker.log}")
        time.sleep(_POLL)


@cache
def _compile(tree: Path, **settings: object) -> None:
    _replay(tree, Batch.of(plant.generate(1, sources=1, hours=2)), settings)


def _windows_of(tree: Path, batch: Batch) -> int:
    """How many windows the events close. The first release also reports those that no event entered."""
    settings, count = Settings(), 0
    order = batch.source.argsort(kind="stable")
    for times in np.split(batch.time[order], np.bincount(batch.source).cumsum()[:-1]):
        entered, open_from = (
            np.unique(times // settings.every),
            (times.max() - settings.lateness) // settings.every,
        )
        count += (
            max(open_from - entered[0], 0) if tree == released() else np.count_nonzero(entered < open_from)
        )
    return int(count)


def _serve(tree: Path, source: Site, batch: Batch, settings: dict[str, object]) -> float:
    with Site(source.broker, source.folder) as site:
        worker = start_worker(tree, site, input_topic=source.input, **settings)
        wait_until_mined(worker, _windows_of(tree, batch))
        worker.until(lambda: worker.metric("pfse_events_read_total") == len(batch), "the last events")
        return worker.metric("pfse_process_cpu_seconds_total")


def _replay(tree: Path, batch: Batch, settings: dict[str, object]) -> float:
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        file.write(b"\n".join(encode(batch)))
        file.flush()
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [*_PFSE, "replay", file.name, *flags({"threads": 1} | settings)],
            env=os.environ | {"PYTHONPATH": str(tree)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
