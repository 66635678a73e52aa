"""`pfse generate`: seeded synthetic data."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np
from click.core import ParameterSource

from pfse.synthetic import paper, plant
from pfse.synthetic.feed import Fault, Feed
from pfse.synthetic.maintenance import maintenance_log
from pfse.synthetic.scenarios import SCENARIOS
from stream_app.cli.output.feedback import say
from stream_app.cli.output.summary import counted
from stream_app.errors import BadInput
from stream_app.model.records import timestamp
from stream_app.settings.values import SECOND

_FIELDS = ("source", "type", "time", "probability")
_OWN_OPTIONS = {
    "plant": ("sources", "hours", "faults", "truth"),
    "maintenance": (),
    "paper": ("length", "per_slot", "types", "distribution"),
} | dict.fromkeys(SCENARIOS, ("truth",))
_MOST_PAPER_EVENTS = 10**7
_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

TableRows = Iterable[tuple[object, ...]]


def _scenario_list() -> str:
    lines = (f"{name:<20}{(make.__doc__ or '').splitlines()[0]}" for name, make in SCENARIOS.items())
    return "\b\nScenarios:\n" + "\n".join(lines)


@click.command(context_settings={"show_default": True}, epilog=_scenario_list())
@click.argument("kind", type=click.Choice(list(_OWN_OPTIONS)), default="plant", metavar="[KIND]")
@click.option("--seed", type=click.IntRange(0), default=1, help="The same seed gives the same data.")
@click.option("--output", "-o", type=_FILE, help="Write here instead of to standard output.")
@click.option("--format", "layout", type=click.Choice(["csv", "jsonl"]), help="Default: by --output, or csv.")
@click.option("--sources", type=click.IntRange(1, 1000), default=6, help="Plant: how many machines.")
@click.option("--hours", type=click.IntRange(1, 100_000), default=6, help="Plant: how long the feed is.")
@click.option("--faults/--no-faults", default=True, help="Plant: whether there are faults.")
@click.option("--truth", type=_FILE, help="Write the faults and routines here, as JSON.")
@click.option("--length", type=click.IntRange(1), default=400, help="Paper: ℓ, the number of time slots.")
@click.option("--per-slot", type=click.IntRange(1), default=30, help="Paper: m, the most events in a slot.")
@click.option("--types", type=click.IntRange(1, 10**6), default=100, help="Paper: d, the number of types.")
@click.option("--distribution", default="uniform", help="Paper: uniform, g1 to g4, or zipf:SKEW.")
def command(kind: str, seed: int, output: Path | None, layout: str | None, **options: Any) -> None:
    """Write seeded synthetic events.

    KIND is `plant` for a plant's sensor feed with known faults, `maintenance` for a year's errors and
    failures of 100 machines, `paper` for a sequence as in Wan et al. (2013), or a scenario that --help lists.
    """
    context = click.get_current_context()
    for name in options.keys() - _OWN_OPTIONS[kind]:
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise BadInput(f"--{name.replace('_', '-')} is not an option of `pfse generate {kind}`")
    paths = [path.resolve() for path in (output, options["truth"]) if path]
    if len(set(paths)) < len(paths):
        raise BadInput("--output and --truth name the same file")
    for path in paths:
        if not path.parent.is_dir():
            raise BadInput(f"cannot write {path.name}: there is no folder {path.parent}")
    parts = _parts(kind, seed, {name: options[name] for name in _OWN_OPTIONS[kind]})
    name = output.name.lower() if output else ""
    suffix = Path(name.removesuffix(".gz")).suffix
    layout = layout or ("jsonl" if suffix in (".jsonl", ".ndjson") else "csv")
    separator = "\t" if suffix == ".tsv" else ","
    opener = gzip.open if name.endswith(".gz") else open
    with opener(output, "wb") if output else nullcontext(sys.stdout.buffer) as stream:
        if layout == "csv":
            stream.write(_table([_FIELDS], separator))
        for rows in parts:
            stream.write(_table(rows, separator) if layout == "csv" else _json_lines(rows))
        stream.flush()


def _table(rows: TableRows, separator: str) -> bytes:
    """Generated names need no quoting."""
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def _json_lines(rows: TableRows) -> bytes:
    return msgspec.json.Encoder().encode_lines(dict(zip(_FIELDS, row, strict=True)) for row in rows)


def _parts(kind: str, seed: int, options: dict[str, Any]) -> Iterable[TableRows]:
    if kind == "paper":
        return [_paper(seed, **options)]
    if kind == "maintenance":
        return _with_truth([maintenance_log(seed)], None)
    if kind != "plant":
        return _with_truth([SCENARIOS[kind](seed)], options["truth"])
    hours, faults = options["hours"], options["faults"]
    hint = " (faults need --hours 5 or more)" if faults and hours < 5 else ""
    return _with_truth(plant.hourly(seed, options["sources"], hours, faults=faults), options["truth"], hint)


def _with_truth(feeds: Iterable[Feed], truth: Path | None, hint: str = "") -> Iterator[TableRows]:
    """The rows of each part of a feed. After the last, writes the truth and says what was written."""
    planted: list[Fault] = []
    events = 0
    for feed in feeds:
        planted += feed.faults
        events += len(feed.time)
        yield zip(
            np.array(feed.sources, object)[feed.source],
            np.array(feed.types, object)[feed.type],
            np.datetime_as_string(feed.time.astype("M8[ns]"), "ms", "UTC").tolist(),
            feed.probability.tolist(),
            strict=True,
        )
    if truth:
        document: dict[str, object] = {
            "faults": [f._asdict() | {"start": timestamp(f.start), "end": timestamp(f.end)} for f in planted],
            "routines": [r._asdict() | {"period": r.period / SECOND} for r in feed.routines],
            "allowed_alerts": len(planted) + feed.allowed,
        }
        if feed.problems is not None:
            document["right_problem_counts"] = list(feed.problems)
        truth.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    sources = counted(len(feed.sources), "source")
    say(f"{counted(events, 'event')} of {sources}, {counted(len(planted), 'fault')}{hint}")


def _paper(seed: int, length: int, per_slot: int, types: int, distribution: str) -> TableRows:
    if length * per_slot > _MOST_PAPER_EVENTS:
        raise BadInput(f"--length times --per-slot is past the limit of {_MOST_PAPER_EVENTS:,}")
    try:
        events = paper.generate(length, per_slot, types, distribution, seed)
    except ValueError as error:
        raise BadInput(str(error)) from None
    columns = events.codes.tolist(), events.times.tolist(), events.probabilities.tolist()
    return (
        ("default", events.names[code], time, chance) for code, time, chance in zip(*columns, strict=True)
    )
