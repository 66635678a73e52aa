"""The engine alone, on the plant feed: ten times the sources, two threads, and the memory of a source."""

import gc
import statistics
import time
import tracemalloc
from dataclasses import replace

from pfse.episodes.core.memo import MEMO
from pfse.synthetic import plant
from stream_app.engine.engine import Engine
from stream_app.engine.miners import Miners
from stream_app.engine.playback import play
from stream_app.model.batch import Batch, concatenate
from stream_app.settings import Settings

SOURCES = 3
HOURS = 2


def feed(copies: int) -> Batch:
    """The same sources under more names, so that ten times the sources is ten times the work.

    Their probabilities differ slightly, or each would profit from the segments that another has solved.
    """
    one = Batch.of(plant.generate(seed=1, sources=SOURCES, hours=HOURS))
    return concatenate(
        [
            replace(
                one,
                sources=[f"{name}/{copy}" for name in one.sources],
                probability=one.probability * (1 - 1e-9 * copy),
            )
            for copy in range(copies)
        ]
    )


def run(batch: Batch, miners: Miners | None = None, **settings: object) -> tuple[Engine, int]:
    """The engine after the feed, and a digest of what it published."""
    engine, digest = Engine(Settings(**settings), miners=miners), 0
    for step, _ in play(engine, batch):
        digest = hash((digest, *(record.id for record in step.records)))
    return engine, hash((digest, *(record.id for record in engine.finish().records)))


def timed(batch: Batch, miners: Miners | None = None) -> tuple[float, float, int]:
    MEMO[:] = 0
    cpu, wall = time.process_time(), time.perf_counter()
    _, digest = run(batch, miners)
    return time.process_time() - cpu, time.perf_counter() - wall, digest


def held(batch: Batch, **settings: object) -> tuple[int, Engine]:
    """The bytes that go when the engine goes."""
    gc.collect()
    tracemalloc.start()
    engine, _ = run(batch, **settings)
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size, engine


def main() -> None:
    few, many = feed(1), feed(10)
    run(few)
    # The small runs surround the large one, so that a machine whose speed drifts treats both alike.
    before = [timed(few)[0] for _ in range(3)]
    many_cpu, wall, digest = timed(many)
    cpu = statistics.mean(before + [timed(few)[0] for _ in range(3)])
    with Miners(2) as miners:
        _, shared_wall, shared_digest = timed(many, miners)
    if shared_digest != digest:
        raise SystemExit("two threads published other records than one")
    (size, _), (many_size, engine) = held(few), held(many)
    # With a threshold that nothing reaches, no episode is held.
    bare, buffering = held(many, min_count=10**6)
    print(f"{SOURCES} sources: {1e6 * cpu / len(few):.0f} µs of CPU an event")
    print(f"Ten times the sources: {many_cpu / cpu:.1f} times the time (limit 12)")
    print(f"Ten times the sources: {many_size / size:.1f} times the memory (limit 12)")
    print(f"Sources on two threads: {wall / shared_wall:.2f} times as fast (target 1.6)")
    print(f"A source without episodes: {bare / len(buffering.sources) / 1000:.0f} kB")
    print(
        f"A source with its episodes: {many_size / len(engine.sources) / 1000:.0f} kB "
        f"for {engine.buffered // len(engine.sources):,} events"
    )


if __name__ == "__main__":
    main()
