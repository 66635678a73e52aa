"""Reads a command's file of events."""

from pathlib import Path

import click

from pfse import Events
from pfse.plans import Dimension
from stream_app.cli.output.feedback import progress, say
from stream_app.cli.output.text import listed
from stream_app.engine.events.buffer import Buffer
from stream_app.engine.events.taxonomy import Taxonomy
from stream_app.engine.result import EventCounts
from stream_app.errors import BadInput
from stream_app.ingest.files import Loaded, read_events
from stream_app.ingest.tables.dimension import load_dimension
from stream_app.model.batch import EARLIEST, LATEST, Batch
from stream_app.settings import Settings

skip_bad_option = click.option(
    "--skip-bad", is_flag=True, help="Count bad rows and go on, instead of stopping."
)


def load(path: Path, settings: Settings, skip_bad: bool) -> Loaded:
    if str(path) == "-":
        raise BadInput("only `pfse replay` reads standard input as -; give a file, or /dev/stdin")
    with progress(f"Reading {path.name}", 1) as advance:
        return read_events(path, settings, skip_bad, advance)


def report_unknown_types(batch: Batch, dimension: Dimension | None) -> None:
    if dimension is not None and (unknown := sorted(t for t in batch.used_types()[0] if t not in dimension)):
        say(f"Not in the dimension table, so without a class: {listed(unknown)}")


def load_sources(
    path: Path, settings: Settings, skip_bad: bool, only: tuple[str, ...] = ()
) -> tuple[dict[str, Events], EventCounts]:
    """Each source's events as the engine would mine them: repeats folded, at the chosen level.

    With `only`, just those sources, which must all be in the file.
    """
    dimension = load_dimension(settings)
    loaded = load(path, settings, skip_bad)
    report_unknown_types(loaded.batch, dimension)
    rows_of = dict(sorted(loaded.batch.by_source(), key=lambda pair: pair[0]))
    if unknown := [name for name in only if name not in rows_of]:
        raise BadInput(f"{path} has no source {unknown[0]!r}, only: {listed(rows_of)}")
    sources, counts = {}, EventCounts(rejected=loaded.rejected)
    for name in sorted(set(only)) or rows_of:
        buffer = Buffer(settings)
        added = buffer.add(loaded.batch.take(rows_of[name]))
        counts.add(EventCounts(added.events, len(rows_of[name]) - added.events, tied=added.tied))
        sources[name] = buffer.events(EARLIEST, LATEST + 1)
        if dimension is not None and settings.level:
            sources[name] = Taxonomy(dimension, settings.level).lift(sources[name])
    return sources, counts
