"""Memory and stored state over 100 window lengths, while sources come and go past `max_sources`."""

import gc
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pfse.synthetic import plant
from stream_app.engine.engine import Engine
from stream_app.engine.playback import catch_up
from stream_app.engine.state.changelog import Changelog
from stream_app.model.batch import Batch
from stream_app.settings import Settings

HOURS = 100
SOURCES = 4
SHOWN = (5, 10, 25, 50, 75, 100)


def churning_feed() -> Iterator[Batch]:
    """An hour a batch. Each plant source is replaced every four hours, and 200 more send one event each."""
    random = np.random.default_rng(0)
    for hour, feed in enumerate(plant.hourly(seed=0, sources=SOURCES, hours=HOURS)):
        names = [f"{name}/{(hour + i) // 4}" for i, name in enumerate(feed.sources)]
        source = feed.source.copy()
        source[random.choice(len(source), 200, replace=False)] = SOURCES + np.arange(200)
        batch = Batch(names, feed.types, source, feed.type, feed.time, feed.probability)
        yield replace(batch, sources=names + [f"once/{hour}/{i}" for i in range(200)])


def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main() -> None:
    engine = Engine(Settings(forget_after="2h", max_sources=1000))
    changelog, stored = Changelog.restore(engine, {}), {}
    print("| Window lengths | Sources | Sources so far | Resident MB | Live objects | Stored MB |")
    print("| --- | --- | --- | --- | --- | --- |")
    seen = set()
    for hour, batch in enumerate(churning_feed(), 1):
        for rows in np.array_split(np.arange(len(batch)), 12):
            now = int(batch.time[rows[-1]])
            catch_up(engine, engine.step(batch.take(rows), batch.time[rows], now), now)
            for key, value in changelog.commit(b""):
                stored[key] = len(value or b"")
            stored = {key: size for key, size in stored.items() if size}
        seen.update(map(hash, batch.sources))
        if hour in SHOWN:
            gc.collect()
            print(
                f"| {hour} | {len(engine.sources)} | {len(seen):,} | {resident() / 1e6:.0f} | "
                f"{len(gc.get_objects()):,} | {sum(stored.values()) / 1e6:.1f} |"
            )


if __name__ == "__main__":
    main()
