"""The memory that one source of the plant feed holds, beside the first release's.

Each version plays the same feed in a process of its own. A source's memory is what is freed with it.
"""

import os
import subprocess
import sys

from benchmarks.service.support import PRESENT, released

#: It runs under both versions, so it uses only names that both have.
_SCRIPT = """
import contextlib, gc, tracemalloc
from pfse.synthetic import plant
from stream_app.engine.engine import Engine
from stream_app.engine.playback import Batch, play
from stream_app.settings import Settings

class Running(Engine):
    def finish(self):
        raise EOFError("the sources are measured as they are in mid-feed")

def played(hours):
    feed, engine = plant.generate(1, sources=3, hours=hours), Running(Settings())
    batch = Batch(feed.sources, feed.types, feed.source, feed.type, feed.time, feed.probability)
    with contextlib.suppress(EOFError):
        all(play(engine, batch))
    return engine

def held():
    gc.collect()
    return tracemalloc.get_traced_memory()[0]

played(2)
tracemalloc.start()
engine = played(7)
sources, whole = list(engine.sources.values()), held()
del engine
own = held()
del sources
print((own - held()) / 3, whole - own)
"""


def measure(tree):
    """The bytes of a source, and those that its partition holds besides."""
    done = subprocess.run(
        [sys.executable, "-P", "-c", _SCRIPT],
        env=os.environ | {"PYTHONPATH": str(tree)},
        stdout=subprocess.PIPE,
        check=True,
    )
    return [float(figure) for figure in done.stdout.split()]


def main():
    (before, _), (now, shared) = measure(released()), measure(PRESENT)
    print(f"A plant source after 7 hours: {now / 1e3:,.0f} kB, {now / before:.2f} times release 0.1.0's")
    print(f"The partition of three such sources, to tell repeats: {shared / 1e3:,.0f} kB")


if __name__ == "__main__":
    main()
