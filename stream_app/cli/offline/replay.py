"""`pfse replay`: the service's engine over a file or standard input."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

import click
import numpy as np

from stream_app.cli.backtest.profile import FeedProfile
from stream_app.cli.backtest.summary import summary
from stream_app.cli.backtest.tally import Backtest, nanoseconds
from stream_app.cli.loading import files_argument, load, report_unknown_types
from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import announce_compiling, progress, say
from stream_app.cli.output.files import OUTPUT_FILE, check_output
from stream_app.cli.output.kinds import kinds_named
from stream_app.cli.output.text import listed, print_json_lines
from stream_app.cli.pipe import arriving_lines
from stream_app.engine.analysers.alerts.ignore import unmatched
from stream_app.engine.config import EngineConfig
from stream_app.engine.engine import Engine
from stream_app.engine.miners import Miners
from stream_app.engine.playback import catch_up, play
from stream_app.engine.result import StepResult
from stream_app.errors import BadInput
from stream_app.fleet.stage import FleetStage
from stream_app.ingest.decoders import Decoded, Decoder, encode
from stream_app.ingest.tables.dimension import load_dimension
from stream_app.model.batch import EARLIEST, Batch
from stream_app.model.records import KINDS, ForecastClosed, Record
from stream_app.model.rejections import Rejection
from stream_app.settings import (
    AlertSettings,
    ForecastSettings,
    InputSettings,
    MiningSettings,
    PlanSettings,
    Settings,
    WindowSettings,
)

#: More records than anyone reads in a terminal.
_READABLE = 200


@click.command()
@files_argument
@click.option(
    "--only",
    multiple=True,
    metavar="KIND",
    help="Print only these records: a topic such as problems, or a kind such as alert.firing. Repeatable.",
)
@click.option("--report", type=OUTPUT_FILE, help="Also write the backtest here, as one HTML page.")
@with_settings(MiningSettings, WindowSettings, AlertSettings, ForecastSettings, InputSettings, PlanSettings)
def command(files: tuple[Path, ...], only: tuple[str, ...], report: Path | None, settings: Settings) -> None:
    """Run the service's engine over FILE in time order, and print its records as JSON Lines.

    With - as FILE, read JSON Lines from standard input in arrival order, as the service would.
    """
    announce_compiling()
    check_output(report, files, settings)
    wanted = {kind for each in only for kind in kinds_named(each)} or set(KINDS)
    backtest, piped = Backtest(settings), files == (Path("-"),)
    profile = FeedProfile()
    # A pipe may never end, and a profile grows with it.
    seen = profile.add if report or (settings.ignore and not piped) else lambda _: None
    with Miners(settings.thread_count) as miners:
        engine = Engine(settings, load_dimension(settings), miners if settings.thread_count > 1 else None)
        steps = _from_stdin(engine, seen) if piped else _from_files(files, engine, backtest, seen)
        fleets = FleetStage(engine.config)
        for step in map(fleets.follow, steps):
            backtest.add(step)
            _print([record for record in step.records if record.kind in wanted], carry_on=bool(report))
    backtest.statuses = fleets.take_statuses()
    for line in (*summary(backtest, engine.config.descriptions), *_idle_ignores(engine.config, profile)):
        say(line)
    if not only and sys.stdout.isatty() and backtest.kinds.total() > _READABLE:
        say("To print only what a person would be told, add --only problems.")
    if piped and backtest.counts.rejected["malformed"] and not backtest.counts.accepted:
        say("Standard input must be JSON Lines. Give a CSV or gzipped file by its name.")
    if report:
        # Imported here, so that a replay without a report need not load Jinja.
        from stream_app.cli.backtest.report import render

        name = "standard input" if piped else listed([file.name for file in files], 3)
        report.write_text(render(name, backtest, profile, engine.config.descriptions), encoding="utf-8")
        say(f"Report: {report}")


def _print(records: list[Record], carry_on: bool) -> None:
    """With `carry_on`, a reader that has had enough, as `head` does, does not cost the user the report."""
    with suppress(BrokenPipeError) if carry_on else nullcontext():
        print_json_lines(records)


def _idle_ignores(config: EngineConfig, profile: FeedProfile) -> Iterator[str]:
    names, level = list(profile.types), config.settings.level
    if names and config.dimension is not None and level:
        names += config.dimension.look_up(level, names).values
    for entry in unmatched(config.settings.ignore, names) if names else ():
        yield f"The ignore entry {entry!r} matched no type."


def _from_files(
    files: tuple[Path, ...], engine: Engine, backtest: Backtest, seen: Callable[[Batch], None]
) -> Iterator[StepResult]:
    loaded = load(files, engine.config.settings)
    batch = loaded.batch
    seen(batch)
    report_unknown_types(batch, engine.config.dimension)
    backtest.counts.rejected += loaded.rejected
    last = int(batch.time.max(initial=EARLIEST))
    done = 0
    # A bar would tear the records apart if both went to the terminal.
    with progress("Replaying", len(batch), shown=not sys.stdout.isatty()) as advance:
        for step in play(engine, batch):
            rows = np.array([each.position for each in step.rejections], np.int64)
            for each, original in zip(step.rejections, encode(batch.take(rows)), strict=True):
                origin = loaded.origin(each.position)
                step.records.append(each._replace(original=original).dead_letter(**origin))
            step.records = [record for record in step.records if not _is_unfounded(record, last)]
            done += step.counts.read
            advance(done)
            yield step


def _is_unfounded(record: Record, last: int) -> bool:
    """The last window ends after the file does. A forecast that was due in between may have been a hit."""
    return isinstance(record, ForecastClosed) and record.outcome == "miss" and nanoseconds(record.due) > last


def _from_stdin(engine: Engine, seen: Callable[[Batch], None]) -> Iterator[StepResult]:
    settings = engine.config.settings
    if settings.source_from_key or settings.time_from_record:
        raise BadInput(
            "source_from_key and time_from_record need Kafka records, which standard input has not"
        )
    decoder = Decoder(settings)
    now, first_line = time.time_ns(), 1
    for lines, waited in arriving_lines(sys.stdin.buffer):
        # Time spent on mining is no silence of the sources.
        now += waited
        decoded = decoder.decode(lines)
        if warning := decoder.census.warning():
            say(warning)
        batch = decoded.batch
        seen(batch)
        step = catch_up(engine, engine.step(batch, np.full(len(batch), now), now), now)
        rejections = [each for each in decoded.bad if lines[each.position].strip()]
        for each in rejections:
            step.counts.rejected[each.reason] += each.count
        rejections += _by_line(step.rejections, decoded, lines)
        step.records += [
            each.dead_letter(line=first_line + each.position, item=each.item)
            for each in rejections
            if not each.harmless
        ]
        first_line += len(lines)
        yield step
    if complaint := decoder.census.complaint():
        raise BadInput(f"standard input: {complaint}")
    yield catch_up(engine, engine.finish(), now)


def _by_line(rejections: list[Rejection], decoded: Decoded, lines: list[bytes]) -> Iterator[Rejection]:
    """The engine's rejections of rows as those of lines, one for each line and reason."""
    groups: defaultdict[tuple[int, str], list[Rejection]] = defaultdict(list)
    for each in rejections:
        groups[int(decoded.record[each.position]), each.reason].append(each)
    for (line, _), (first, *others) in groups.items():
        source = first.source if all(each.source == first.source for each in others) else None
        item = int(decoded.item[first.position])
        yield Rejection(line, item, first.reason, first.detail, lines[line], source, 1 + len(others))
