"""Prints every experiment's table and a summary to set beside the paper's claims, and draws the plots."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.paper.accuracy import model_errors, recall, sequences
from benchmarks.paper.plots import Panel, draw
from benchmarks.paper.runs import MAX_LENGTH, Setup, run
from benchmarks.paper.sweeps import Sweep, recorded, synthetic
from pfse.episodes.query import Frequency, Query
from pfse.synthetic import paper, plant
from stream_app.ingest.files import read_events
from stream_app.model.batch import Batch
from stream_app.settings import Settings
from tests.support.needs import data_folder

FREQUENCIES: tuple[Frequency, ...] = ("distinct", "non-overlapped")
Results = dict[str, list[Sweep]]


def show(frequency: str, sweep: Sweep) -> None:
    print(f"\n{frequency}, {sweep.topic}")
    print(f"{sweep.parameter:>12} {'method':12}  seconds episodes speedup saving recall precision")
    for at, value in enumerate(sweep.values):
        for label, line in sweep.lines.items():
            print(
                "{:>12} {:12} {:8.4f} {:8.0f} {:7.2f} {:6.2f} {:6.3f} {:9.3f}".format(
                    value, label, *line[at]
                ),
                flush=True,
            )


def summarise(results: Results) -> None:
    print("\nSummary: least / median / most. Saving is paper-exact's steps of recognition over the method's.")
    for topics, names in (
        (["scaling"], ["speedup", "saving"]),
        (["Table 3", "Table 4"], ["recall", "precision"]),
        (["distributions", "bounds"], ["recall"]),
        (["seismic"], ["speedup", "saving", "recall"]),
    ):
        for frequency, sweeps in results.items():
            for label in ("approximate", "optimized"):
                points = [each for s in sweeps if s.topic in topics for each in s.lines.get(label, ())]
                for name in names if points else ():
                    values = [getattr(each, name) for each in points]
                    spread = " / ".join(f"{pick(values):.3f}" for pick in (min, median, max))
                    print(f"{', '.join(topics):22} {frequency:15} {label:12} {name:10} {spread}")


def show_model_errors() -> None:
    print("\nLargest error of each model, by the number of occurrences and the events' probabilities")
    for low in (0, 0.8):
        for size in (5, 10, 20, 50, 100):
            errors = "  ".join(f"{name} {error:.4f}" for name, error in model_errors(size, low).items())
            print(f"{size:4} occurrences, {low:.1f} to 1: {errors}")


def show_recall(picks: Batch) -> None:
    print("\nRecall of paper-exact against optimized: two or more steps")
    service = Query(max_span=10 * 10**9)
    for name, all_events, query in (
        ("generator, ℓ = 400", [paper.generate(400)], Query(16, 0.1, max_length=MAX_LENGTH)),
        ("pairs at ℓ = 600", [paper.generate(600)], Query(16, 0.1, max_length=2)),
        ("plant feed, by hour", [*sequences(plant.generate(0), hourly=True)], service),
        ("seismic, by hour", [*sequences(picks, hourly=True)], service),
        ("seismic, whole", [*sequences(picks, hourly=False)], service),
    ):
        # With no span, up to a million triples have a distinct count that costs milliseconds.
        triples = query.max_span is None and query.max_length == MAX_LENGTH
        for frequency in FREQUENCIES[1:] if triples else FREQUENCIES:
            frequent, found, false, doubtful = recall(all_events, replace(query, frequency=frequency))
            print(
                f"{name:20} {frequency:15} {found:7,} of {frequent:9,} = {found / frequent:7.2%}, "
                f"{false} false, {doubtful:,} within their error of the threshold",
                flush=True,
            )


def plot(results: Results, folder: Path) -> None:
    def panels(frequency: str, topics: Sequence[str], name: str) -> list[Panel]:
        return [(f"{frequency}, {s.topic}", s, name) for s in results[frequency] if s.topic in topics]

    def grid(topics: Sequence[str], *names: str) -> list[list[Panel]]:
        return [[panel for name in names for panel in panels(each, topics, name)] for each in results]

    folder.mkdir(parents=True, exist_ok=True)
    draw(folder / "paper-scaling.png", grid(["scaling"], "seconds") + grid(["scaling"], "episodes"))
    draw(
        folder / "paper-accuracy.png",
        grid(["Table 3", "Table 4", "models"], "precision")
        + grid(["Table 3", "Table 4", "models"], "recall"),
        3,
    )
    draw(folder / "paper-bounds.png", grid(["bounds"], "seconds", "recall"))
    draw(folder / "paper-distributions.png", grid(["distributions"], "seconds", "episodes"), 5.5)
    draw(folder / "paper-seismic.png", grid(["seismic"], "seconds", "episodes"))


def main(arguments: Sequence[str] = ()) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="sequences to average over; the paper uses 5")
    parser.add_argument("--plots", type=Path, default=Path("docs/images"), help="the folder to draw into")
    options = parser.parse_args(arguments)
    picks = read_events(data_folder() / "seismic_picks.csv", Settings()).batch
    busiest = max(sequences(picks, hourly=False), key=len)
    # Compile before anything is timed.
    run(Setup("distinct", length=20, min_count=2), 0)
    results: Results = {}
    for frequency in FREQUENCIES:
        for experiments in (synthetic(frequency, options.seeds), recorded(busiest, frequency)):
            for sweep in experiments:
                show(frequency, sweep)
                results.setdefault(frequency, []).append(sweep)
    summarise(results)
    plot(results, options.plots)
    show_model_errors()
    show_recall(picks)
    return 0


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
