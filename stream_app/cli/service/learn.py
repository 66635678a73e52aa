"""`pfse learn`: teach the service what is normal, from files of past events."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from pfse.steps import Steps
from stream_app.cli.loading import files_argument, load, named, report_unknown_types
from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import announce_compiling, progress, say
from stream_app.cli.output.summary import counted, describe_events
from stream_app.cli.output.text import printable
from stream_app.errors import BadInput
from stream_app.ingest.tables.dimension import load_dimension
from stream_app.kafka import logs
from stream_app.kafka.ordering import check_terms, order
from stream_app.kafka.repartition.messages import Learn
from stream_app.learning import SeenChain, Study
from stream_app.model.lessons import SourceLesson, terms_of
from stream_app.model.text import chain_text, duration_text, listed
from stream_app.settings import (
    AlertSettings,
    InputSettings,
    KafkaSettings,
    MiningSettings,
    PlanSettings,
    Settings,
    SignalSettings,
    WindowSettings,
)
from stream_app.settings.values import DAY

#: How many are shown of the pairs, which a long cycle has by the thousand, and of the chains left out.
_MOST_SHOWN = 30


@click.command()
@files_argument
@click.option(
    "--min-days",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="A chain is routine if it ran on this many days.",
)
@click.option(
    "--fault", "faults", multiple=True, metavar="'A -> B'", help="Do not learn this chain. Repeatable."
)
@click.option("--dry-run", is_flag=True, help="Only list the chains. It needs no broker.")
@with_settings(
    KafkaSettings, MiningSettings, WindowSettings, AlertSettings, InputSettings, SignalSettings, PlanSettings
)
def command(
    files: tuple[Path, ...], min_days: int, faults: tuple[str, ...], dry_run: bool, settings: Settings
) -> None:
    """Teach the service what is normal, from the past events in FILE. Give it the config that serve has.

    It lists the chains that it takes for routine. A fault may be among them, so look with --dry-run first.
    Nothing goes to the input topic, and the history raises no alert. It may overlap the live feed.
    """
    announce_compiling()
    logs.configure(printable)
    chains = [Steps.parse(each) for each in faults]
    if not dry_run:
        asyncio.run(check_terms(settings))
    dimension, loaded = load_dimension(settings), load(files, settings)
    if not len(loaded.batch):
        raise BadInput(f"{named(files)} has no events")
    report_unknown_types(loaded.batch, dimension)
    study = Study(settings, dimension, min_days, chains)
    study.counts.rejected += loaded.rejected
    with progress("Learning", len(loaded.batch)) as advance:
        study.read(loaded.batch, advance)
    lessons = study.lessons()
    for line in describe_events(study.counts):
        say(line)
    seen = {part for each in study.chains for part in each.steps.pair_set() or [each.steps]}
    if unseen := [each for each in chains if seen.isdisjoint(each.pair_set() or [each])]:
        raise BadInput(f"--fault {chain_text(unseen[0])} is no chain of this history. Check the spelling")
    if study.day > DAY:
        click.echo(f"With so long a window, each {duration_text(study.day)} counts as one day.")
    for line in _listing(study.chains):
        click.echo(printable(line))
    sources = counted(sum(isinstance(each, SourceLesson) for each in lessons), "source")
    if dry_run:
        say(f"Learned {sources}, and sent nothing.")
    else:
        asyncio.run(order(settings, [Learn.of(each, terms_of(settings)) for each in lessons]))
        say(f"Sent what was learned of {sources} to the service {settings.name}.")


def _listing(chains: list[SeenChain]) -> Iterator[str]:
    learned = [*_lines(each for each in chains if each.learned and not each.is_link)]
    links = [*_lines(each for each in chains if each.is_link)]
    left_out = [*_lines(each for each in chains if not each.learned)][::-1]
    if learned:
        yield "Taken for routine, the rarest first. If one is a fault, name it with --fault:"
    yield from learned or ["No chain was taken for routine."]
    for title, lines in (
        ("Further pairs that were taken for usual, the rarest first:", links),
        ("Not taken for routine, so they can alert:", left_out),
    ):
        if lines:
            yield from (title, *lines[:_MOST_SHOWN])
        if len(lines) > _MOST_SHOWN:
            yield f"  and {len(lines) - _MOST_SHOWN:,} more"


def _lines(chains: Iterable[SeenChain]) -> Iterator[str]:
    """One line for each chain, with all its places. Those that ran least come first."""
    places = defaultdict[Steps, list[SeenChain]](list)
    for each in chains:
        places[each.steps].append(each)
    for steps, seen in sorted(places.items(), key=lambda pair: sum(each.days for each in pair[1])):
        fewest, most = min(each.days for each in seen), max(each.days for each in seen)
        days = ("" if fewest == most else f"{fewest:,} to ") + counted(most, "day")
        yield f"  {chain_text(steps)}: {days} on {listed(sorted(each.place for each in seen), 3)}"
