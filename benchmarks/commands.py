"""Each command that reads a file, and `Pipeline`, on the first rows of a real file and on all of it.

Times are those of the whole process, start-up included, with kernels compiled. It needs `PFSE_TEST_DATA`.
"""

import csv
import os
import tempfile
import time
import tomllib
from pathlib import Path

from benchmarks.real import first_rows, run
from benchmarks.service.support import PRESENT
from stream_app import Pipeline

FEW_ROWS, ROWS_A_PUSH = 1_000, 100

#: A file, a command and its further arguments. Each gets the config that `suggest` proposes for the file.
WORK = (
    ("seismic_picks.csv", "replay"),
    ("seismic_picks.csv", "mine"),
    ("seismic_picks.csv", "explain", "P", "S", "--source", "CI.IMP..HH"),
    ("microwave_alarms.csv", "mine"),
    ("microwave_alarms.csv", "mine", "--pool"),
    ("microwave_alarms.csv", "mine", "--summary"),
    ("wireless_alarms.csv", "precursors", "--target", "7", "--within", "2h"),
    ("process_events.csv", "replay"),
    ("pumps_readings.csv", "replay"),
)


def push_seconds(file: Path, config: Path) -> float:
    """`Pipeline.push`, as a program calls it with the dictionaries that it has consumed."""
    with file.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines))
    pipeline, started = Pipeline(**tomllib.loads(config.read_text("utf-8")), threads=1), time.process_time()
    for first in range(0, len(rows), ROWS_A_PUSH):
        pipeline.push(rows[first : first + ROWS_A_PUSH])
    pipeline.finish()
    return time.process_time() - started


def row(work: str, file: Path, few: float, whole: float) -> None:
    rows = len(file.read_bytes().splitlines()) - 1
    print(f"| {work} | {file.stem}, {rows:,} rows | {few:.1f} | {whole:.1f} |", flush=True)


def main() -> None:
    if "PFSE_TEST_DATA" not in os.environ:
        print("The commands are left out, since PFSE_TEST_DATA is not set.")
        return
    data = Path(os.environ["PFSE_TEST_DATA"])
    print(f"| Work | File | CPU seconds, {FEW_ROWS:,} rows | All rows |\n" + "| --- " * 4 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in dict.fromkeys(each[0] for each in WORK):
            file, config = data / name, Path(scratch, "pfse.toml")
            few = first_rows(file, FEW_ROWS, Path(scratch, name))
            runs = [run(PRESENT, "suggest", each) for each in (few, few, file)]
            config.write_bytes(runs[-1].output)
            row("suggest", file, runs[1].seconds, runs[2].seconds)
            for _, command, *more in (each for each in WORK if each[0] == name):
                runs = [run(PRESENT, command, each, *more, "--config", config) for each in (few, few, file)]
                row(" ".join([command, *more[: command == "mine"]]), file, runs[1].seconds, runs[2].seconds)
            if name == WORK[0][0]:
                row("Pipeline.push", file, *[push_seconds(each, config) for each in (few, few, file)][1:])
        file, options = data / "flight_plans.txt", ("--layout", "lines", "--dimension", data / "airports.csv")
        few = Path(scratch, file.name)
        few.write_bytes(b"\n".join(file.read_bytes().splitlines()[:FEW_ROWS]))
        row("plans", file, *(run(PRESENT, "plans", each, *options).seconds for each in (few, file)))


if __name__ == "__main__":
    main()
