"""`pfse explain`: one chain's numbers, and why it does or does not alert and page."""

import difflib
import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

import click

from pfse.chains import Chain, EventLog, measure_chain
from pfse.steps import Steps
from stream_app.cli.loading import load_sources, named
from stream_app.cli.offline.explain import numbers
from stream_app.cli.offline.explain.outcome import outcome, trace
from stream_app.cli.offline.explain.paging import paging
from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import announce_compiling, progress
from stream_app.cli.output.summary import counted
from stream_app.cli.output.text import printable
from stream_app.engine.config import EngineConfig
from stream_app.errors import BadInput
from stream_app.ingest.tables.dimension import load_descriptions
from stream_app.ingest.values import read_moment
from stream_app.model.records import timestamp
from stream_app.model.text import chain_text, listed
from stream_app.settings import (
    AlertSettings,
    InputSettings,
    MiningSettings,
    Settings,
    SignalSettings,
    WindowSettings,
)
from stream_app.settings.plans import TaxonomySettings

_MOST_STEPS = 100
_SIGNS = re.compile(r"(->|→|(?<!\S)\+(?!\S))")


@click.command()
@click.argument("file", metavar="FILE...", type=Path)
@click.argument("types", nargs=-1, required=True)
@click.option("--source", metavar="NAME", help="Needed if the file has several.")
@click.option(
    "--at", metavar="TIME", help="Give the numbers of the window that ends then, not the whole file's."
)
@with_settings(
    MiningSettings,
    WindowSettings,
    AlertSettings,
    InputSettings,
    SignalSettings,
    TaxonomySettings,
    also=("plan_field",),
)
def command(
    file: Path, types: tuple[str, ...], source: str | None, at: str | None, settings: Settings
) -> None:
    """Show the count distribution, occurrences and surprise of the chain TYPES, and whether it alerts.

    Write types that share a timestamp as in alerts: A + C → B.
    """
    announce_compiling()
    end = None if at is None else read_moment(at, "--at", settings)
    files = [file, *takewhile(lambda path: path.suffix and path.is_file(), map(Path, types[:-1]))]
    loaded = load_sources(files, settings, () if source is None else (source,))
    sources = loaded.events
    if not sources:
        raise BadInput(f"{named(files)} has no events")
    if len(sources) > 1:
        raise BadInput(
            f"{named(files)} has {len(sources):,} sources. Choose one with --source: {listed(sources)}"
        )
    [(source, events)] = sources.items()
    if not len(events):
        raise BadInput(
            f"the readings of source {source!r} gave no event: no signal left its band or changed its state. "
            "To set limits, add a section [signal.NAME] to the config"
        )
    all_fleets, settings = settings, settings.of_fleet(loaded.fleets[source])
    whole = EventLog(events, int(events.times[0]), int(events.times[-1]) + 1)
    chain = _chain(types[len(files) - 1 :], source, whole, settings.max_span)
    log = whole if end is None else whole.between(end - settings.window, end)
    if not len(log.times):
        raise BadInput(f"the window that ends at {at} is empty: {source!r} has {_extent(whole)}")
    name = chain_text(chain.steps, load_descriptions(settings))
    click.echo(click.style(printable(f"{source}: {name}"), bold=True))
    click.echo(f"{'Whole file' if at is None else 'Window'}: {_extent(log)}")
    query = settings.query(settings.work_budget)
    _show(numbers.frequency(log, chain, query))
    _show(numbers.latest_occurrences(log, chain, query))
    if not chain.steps.together:
        count = measure_chain(log, chain, log.start, query).expected_count
        _show(numbers.surprise(log.events, chain.steps.episode, count, query))
    for kind, parameters in EngineConfig(settings).detectors:
        if lines := [*kind(parameters, kind.state_type()).evidence(log, chain.steps)]:
            _show(lines)
    rows = loaded.rows.take(loaded.rows.source == loaded.rows.sources.index(source))
    with progress("Replaying", len(rows)) as advance:
        found = trace(source, rows, chain.steps, all_fleets, advance)
    _show(outcome(found, whole, chain, settings))
    if len(loaded.rows.sources) > 1:
        with progress("Replaying all sources", len(loaded.rows)) as advance:
            incidents = found.incidents.keys() | found.absorbed.keys()
            lines = [*paging(source, loaded.rows, chain.steps, incidents, all_fleets, advance)]
        _show(lines)


def _extent(log: EventLog) -> str:
    first, last = timestamp(int(log.times[0])), timestamp(int(log.times[-1]))
    return f"{counted(len(log.times), 'event')} from {first} to {last}"


def _chain(words: tuple[str, ...], source: str, log: EventLog, max_span: int | None) -> Chain:
    """Arrows and plus signs between the types are allowed, so that a chain can be pasted from an alert."""
    steps: list[tuple[str, ...]] = []
    tied = False
    for word in words:
        for part in [word] if word in log.names else map(str.strip, _SIGNS.split(word)):
            if part in log.names:
                steps.append((*steps.pop(), part) if tied and steps else (part,))
            elif part not in ("", "->", "→", "+"):
                close = difflib.get_close_matches(part, log.names, n=1)
                hint = f"; did you mean {close[0]}?" if close else ""
                raise BadInput(f"source {source!r} has no event of type {part!r}{hint}")
            tied = part == "+" or (tied and not part)
    chain = Chain(Steps(steps), (max_span or log.end - log.start,) * (len(steps) - 1))
    if not 0 < len(chain.steps.episode) <= _MOST_STEPS:
        raise BadInput(f"an episode has 1 to {_MOST_STEPS} steps")
    if chain.steps.together and len(set(chain.steps.episode)) < len(chain.steps.episode):
        raise BadInput("a chain with + cannot have a type twice")
    return chain


def _show(lines: Iterable[str]) -> None:
    click.echo("\n" + "\n".join(map(printable, lines)))
