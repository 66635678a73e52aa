"""What the kernels cost at first use, beside release 0.2.0: `python -m benchmarks.compile`.

The commands run in this order on an empty cache, so each pays only for what the ones before it did not need.
"""

import os
import tempfile
from pathlib import Path

from benchmarks.real import run
from benchmarks.service.support import PRESENT, released

COMMANDS = (
    ("mine", "--max-length", 2),
    ("replay", "--every", "5m", "--max-length", 3),
    ("replay", "--every", "5m", "--publish", "surprising"),
)


def compile_seconds(tree: Path, feed: Path) -> list[float]:
    """The CPU time of each command's first run, less that of its second."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        runs = [[run(tree, name, feed, *options).seconds for _ in range(2)] for name, *options in COMMANDS]
    return [first - second for first, second in runs]


def main() -> None:
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        run(PRESENT, "generate", "--sources", 1, "--hours", 5, "--output", file.name)
        before, now = (compile_seconds(tree, Path(file.name)) for tree in (released(2), PRESENT))
    print("| First use of | CPU seconds, 0.2.0 | Now |\n| --- | --- | --- |")
    names = [" ".join(map(str, each)) for each in COMMANDS]
    for name, old, new in zip([*names, "All"], [*before, sum(before)], [*now, sum(now)], strict=True):
        print(f"| {name} | {old:.1f} | {new:.1f} |")


if __name__ == "__main__":
    main()
