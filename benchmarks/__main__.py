"""Runs benchmarks one after another, each in a process of its own. Leave the machine to them.

With no name it runs them all, the longest on fewer seeds.
"""

import argparse
import signal
import subprocess
import sys
import tempfile

#: What the name `service` stands for.
SERVICE = (
    "service.plant",
    "service.dense",
    "service.sparse",
    "service.live",
    "service.settled",
    "service.idle",
    "service.folding",
    "service.readings",
)
NAMES = (
    *("mining", *SERVICE, "scaling", "plans", "formats", "precursors", "suggest", "compile", "source_memory"),
    *("service.delay", "service.takeover", "service.soak", "alerts", "fleet", "signals", "paper", "real"),
    *("library", "summary", "commands", "service.neighbour"),
)

#: In a run of them all, one that takes longer than this is stopped and counts as failed.
LIMIT_MINUTES = 10


def run(name: str, arguments: list[str], minutes: int | None) -> bool:
    """Whether the benchmark ended well, and in time."""
    command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    with subprocess.Popen(command) as process:
        try:
            return process.wait(minutes and 60 * minutes) == 0
        except subprocess.TimeoutExpired:
            # As Ctrl-C does, so that it stops its broker and workers.
            process.send_signal(signal.SIGINT)
            print(f"{name} was stopped after {minutes} minutes.", flush=True)
            return False


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"service, or any of {', '.join(NAMES)}")
    named = [
        each for name in parser.parse_args().names for each in (SERVICE if name == "service" else [name])
    ]
    if unknown := set(named).difference(NAMES):
        parser.error(f"no benchmark is called {min(unknown)}")
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        brief = {"alerts": ["--seeds", "1"], "fleet": ["--seeds", "1"], "paper": ["--plots", scratch]}
        for name in named or NAMES:
            print(f"\n## {name}\n", flush=True)
            arguments, minutes = ([], None) if named else (brief.get(name, []), LIMIT_MINUTES)
            if not run(name, arguments, minutes):
                failed.append(name)
        if failed:
            print(f"\nFailed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
