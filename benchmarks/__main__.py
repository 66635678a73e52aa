"""Runs benchmarks one after another, each in a process of its own. Leave the machine to them."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.headlines import COLLECTOR, draw

#: What the name `service` stands for.
SERVICE = ("service.plant", "service.dense", "service.sparse", "service.idle", "service.folding")
#: The comparisons that have a target, which are the ones that run unless others are named.
TARGETS = ("mining", *SERVICE, "scaling", "plans")
OTHERS = (
    "formats",
    "precursors",
    "suggest",
    "compile",
    "service.delay",
    "service.takeover",
    "service.soak",
    "alerts",
    "source_memory",
    "fleet",
    "paper",
)
PLOT = Path(__file__).parent.parent / "docs/images/performance.png"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"service, or any of {', '.join(TARGETS + OTHERS)}"
    )
    names = parser.parse_args().names
    names = [each for name in names for each in (SERVICE if name == "service" else (name,))]
    if unknown := set(names).difference(TARGETS, OTHERS):
        parser.error(f"no benchmark is called {min(unknown)}")
    failed = False
    with tempfile.NamedTemporaryFile() as collected:
        for name in names or TARGETS:
            print(f"\n## {name}\n", flush=True)
            command = [sys.executable, "-m", f"benchmarks.{name}"]
            failed |= subprocess.call(command, env=os.environ | {COLLECTOR: collected.name}) != 0
        if not names:
            draw(Path(collected.name), PLOT)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
