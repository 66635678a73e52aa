"""`pfse replay` on real feeds beside release 0.2.0, and on files that are made to be hard.

Each release gets the config that its own `pfse suggest` proposes. The hard files are those in the folder
that `PFSE_TEST_LOAD` names, if it is set.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.service.support import PRESENT, released

FEEDS = ("windfarm_events", "wireless_alarms", "microwave_alarms")

#: How many events of the cloud's first source are replayed, and how many stand for the start-up.
_CLOUD_EVENTS, _START_UP = 10_000, 300


class Run(NamedTuple):
    seconds: float
    megabytes: int
    output: bytes


def run(tree: Path, *arguments: object) -> Run:
    command = [sys.executable, "-P", "-m", "stream_app.cli", *map(str, arguments)]
    with tempfile.TemporaryFile() as output:
        environment = os.environ | {"PYTHONPATH": str(tree)}
        with subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"pfse {arguments[0]} failed on {arguments[1]}")
        output.seek(0)
        return Run(usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024, output.read())


def first_rows(file: Path, count: int, into: Path, source: str | None = None) -> Path:
    with file.open(encoding="utf-8", newline="") as rows, into.open("w", encoding="utf-8", newline="") as out:
        reader = csv.reader(rows)
        header = next(reader)
        csv.writer(out).writerows(
            [header, *islice((row for row in reader if source in (None, row[0])), count)]
        )
    return into


def replay(tree: Path, file: Path, config: bytes, folder: Path) -> tuple[float, int]:
    """The CPU time less the start-up, and the number of windows that were cut."""
    (folder / "pfse.toml").write_bytes(config)
    options = "--config", folder / "pfse.toml", "--threads", 1, "--only", "metrics"
    # The first run compiles whatever is missing.
    run(tree, "replay", first_rows(file, 10 * _START_UP, folder / "start.csv"), *options)
    start_up = run(tree, "replay", first_rows(file, _START_UP, folder / "start.csv"), *options)
    whole = run(tree, "replay", file, *options)
    cut = sum(json.loads(line).get("complete_to_length") is not None for line in whole.output.splitlines())
    return whole.seconds - start_up.seconds, cut


def compare(title: str, file: Path, configs: list[bytes], folder: Path) -> None:
    events = len(file.read_bytes().splitlines()) - 1
    (old, old_cut), (new, cut) = (
        replay(tree, file, config, folder)
        for tree, config in zip((released(2), PRESENT), configs, strict=True)
    )
    print(
        f"| {title} | {events / old:,.0f} | {events / new:,.0f} | {old / new:.1f}× | {old_cut}, {cut} |",
        flush=True,
    )


def suggested(file: Path) -> list[bytes]:
    return [run(tree, "suggest", file).output for tree in (released(2), PRESENT)]


def compare_publish(file: Path, folder: Path) -> None:
    """The `publish` that `suggest` proposes, beside the other."""
    config = run(PRESENT, "suggest", file).output
    own, other = (b'"all"', b'"surprising"') if b'"all"' in config else (b'"surprising"', b'"all"')
    chosen, rival = (replay(PRESENT, file, config.replace(own, each), folder)[0] for each in (own, other))
    print(f"| {file.stem.partition('_')[0]} | {own.decode()} | {rival / chosen:.2f}× |", flush=True)


def every_for(hard: Path) -> str:
    """The file of many incidents is hard only if they all resolve in one window."""
    return "15m" if hard.name.startswith("many") else "1m"


def main() -> None:
    if "PFSE_TEST_DATA" not in os.environ:
        print("The real feeds are left out, since PFSE_TEST_DATA is not set.")
        return
    data = Path(os.environ["PFSE_TEST_DATA"])
    print("| Feed | Events a CPU second, 0.2.0 | Now | Ratio | Windows cut |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cloud = first_rows(data / "cloud_events.csv", _CLOUD_EVENTS, folder / "cloud.csv", "cloud-0")
        compare("cloud, suggested", cloud, suggested(data / "cloud_events.csv"), folder)
        compare("cloud, default", cloud, [b"default_probability = 1"] * 2, folder)
        for name in FEEDS:
            compare(name.partition("_")[0], data / f"{name}.csv", suggested(data / f"{name}.csv"), folder)
        print("\n| Feed | Suggested publish | Time with the other |\n| --- | --- | --- |")
        for name in (*FEEDS, "seismic_picks"):
            compare_publish(data / f"{name}.csv", folder)
    print("\n| Hard file | CPU seconds, with the start-up | MB |\n| --- | --- | --- |")
    hard = os.environ.get("PFSE_TEST_LOAD")
    for file in sorted(Path(hard).iterdir()) if hard else ():
        seconds, megabytes, _ = run(PRESENT, "replay", file, "--every", every_for(file), "--only", "problems")
        print(f"| {file.name} | {seconds:.1f} | {megabytes} |", flush=True)


if __name__ == "__main__":
    main()
