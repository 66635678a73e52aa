"""`pfse replay`: the service's engine over a file or standard input."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import click
import numpy as np

from pfse.arrays import Ints
from stream_app.cli.backtest.profile import FeedProfile
from stream_app.cli.backtest.summary import summary
from stream_app.cli.backtest.tally import Backtest
from stream_app.cli.loading import files_argument, load, report_unknown_types
from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import announce_compiling, progress, say
from stream_app.cli.output.files import OUTPUT_FILE, check_output
from stream_app.cli.output.text import print_json_lines
from stream_app.cli.pipe import arriving_lines
from stream_app.engine.analysers.alerts.mutes import unmatched
from stream_app.engine.config import EngineConfig
from stream_app.engine.result import StepResult
from stream_app.errors import BadInput
from stream_app.ingest.census import unseen_text
from stream_app.ingest.decoders import encode
from stream_app.model.batch import Batch
from stream_app.model.kinds import kinds_named
from stream_app.model.records import KINDS, Record
from stream_app.model.text import listed
from stream_app.pipeline import Pipeline
from stream_app.settings import (
    AlertSettings,
    ForecastSettings,
    InputSettings,
    MiningSettings,
    PlanSettings,
    Settings,
    SignalSettings,
    WindowSettings,
)
from stream_app.settings.values import matches

#: More records than anyone reads in a terminal.
_READABLE = 200

#: Is shown each batch that is read, with a function that says where a row of it is.
Seen = Callable[[Batch, Callable[[int], str]], None]


@click.command()
@files_argument
@click.option(
    "--only",
    multiple=True,
    metavar="KIND",
    help="Print only these records: a topic such as problems, or a kind such as alert.firing. Repeatable.",
)
@click.option("--report", type=OUTPUT_FILE, help="Also write the backtest here, as one HTML page.")
@with_settings(
    MiningSettings,
    WindowSettings,
    AlertSettings,
    ForecastSettings,
    InputSettings,
    SignalSettings,
    PlanSettings,
)
def command(files: tuple[Path, ...], only: tuple[str, ...], report: Path | None, settings: Settings) -> None:
    """Run the service's engine over FILE in time order, and print its records as JSON Lines.

    With - as FILE, read JSON Lines from standard input in arrival order, as the service would.
    """
    announce_compiling()
    check_output(report, files, settings)
    wanted = {kind for each in only for kind in kinds_named(each)} or set(KINDS)
    backtest, piped = Backtest(settings, keeps_forecasts=bool(report)), files == (Path("-"),)
    profile = FeedProfile(settings)
    # A pipe may never end, and a profile grows with it.
    seen = profile.add if report or (settings.ignore and not piped) else lambda *_: None
    pipeline = Pipeline(settings)
    config = pipeline.engine.config
    for step in _from_stdin(pipeline, seen) if piped else _from_files(files, pipeline, backtest, seen):
        backtest.add(step)
        if report:
            backtest.follow(pipeline.fleet)
        _print([record for record in step.records if record.kind in wanted], carry_on=bool(report))
    for line in (
        *summary(backtest, config.descriptions),
        *_idle_ignores(config, profile),
        *_idle_sections(backtest),
    ):
        say(line)
    if not only and sys.stdout.isatty() and backtest.kinds.total() > _READABLE:
        say("To print only what a person would be told, add --only problems.")
    if piped and backtest.counts.rejected["malformed"] and not backtest.counts.accepted:
        say("Standard input must be JSON Lines. Give a CSV or gzipped file by its name.")
    if report:
        # Imported here, so that a replay without a report need not load Jinja.
        from stream_app.cli.backtest.report import render

        backtest.finish(pipeline.fleet, config)
        name = "standard input" if piped else listed([file.name for file in files], 3)
        report.write_text(render(name, backtest, profile, config), encoding="utf-8")
        say(f"Report: {report}")


def _print(records: list[Record], carry_on: bool) -> None:
    """With `carry_on`, a reader that has had enough, as `head` does, does not cost the user the report."""
    with suppress(BrokenPipeError) if carry_on else nullcontext():
        print_json_lines(records)


def _idle_ignores(config: EngineConfig, profile: FeedProfile) -> Iterator[str]:
    # The types that readings give are not in the profile.
    if config.settings.has_readings:
        return
    names, level = list(profile.types), config.settings.level
    if names and config.dimension is not None and level:
        names += config.dimension.look_up(level, names).values
    for entry in unmatched(config.settings.ignore, names) if names else ():
        yield f"The ignore entry {entry!r} matched no type."


def _idle_sections(backtest: Backtest) -> Iterator[str]:
    """A section whose name fits nothing is probably misspelt."""
    settings, views = backtest.settings, backtest.views.values()
    for name in sorted(settings.fleet.keys() - {view.fleet for view in views}) if views else ():
        yield f"The section [fleet.{name}] matched no source."
    patterns = {name for each in (settings, *settings.fleet_settings.values()) for name in each.signal}
    signals = {signal.name for view in views for signal in view.signals()} if patterns else ()
    for name in sorted(patterns) if views else ():
        if not any(matches(signal, name) for signal in signals):
            yield f"The section [signal.{name}] matched no signal."


def _from_files(
    files: tuple[Path, ...], pipeline: Pipeline, backtest: Backtest, seen: Seen
) -> Iterator[StepResult]:
    loaded = load(files, pipeline.settings)
    batch = loaded.batch
    seen(batch, loaded.place)
    report_unknown_types(batch, pipeline.engine.config.dimension)
    backtest.counts.rejected += loaded.rejected
    backtest.rejected_examples |= loaded.faults
    done = 0
    # A bar would tear the records apart if both went to the terminal.
    with progress("Replaying", len(batch), shown=not sys.stdout.isatty()) as advance:
        for step in pipeline.replay(batch):
            rows = np.array([each.position for each in step.rejections], np.int64)
            for each, original in zip(step.rejections, encode(batch.take(rows)), strict=True):
                origin = loaded.origin(each.position)
                step.records.append(each._replace(original=original).dead_letter(**origin))
            done += step.counts.read
            advance(done)
            yield step


def _line_of(lines: Ints, row: int) -> str:
    return f"line {lines[row]}"


def _from_stdin(pipeline: Pipeline, seen: Seen) -> Iterator[StepResult]:
    census, now, first_line = pipeline.decoder.census, time.time_ns(), 1
    for lines, waited in arriving_lines(sys.stdin.buffer):
        # Time spent on mining is no silence of the sources.
        now += waited
        decoded, step = pipeline.read(lines, now)
        if warning := census.warning():
            say(warning)
        seen(decoded.batch, partial(_line_of, first_line + decoded.record))
        first_line += len(lines)
        yield step
    unseen = unseen_text(census.unseen, pipeline.settings) if census.events else None
    if complaint := census.complaint() or unseen:
        raise BadInput(f"standard input: {complaint}")
    yield pipeline.last_step()
