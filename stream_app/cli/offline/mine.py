"""`pfse mine`: each source's frequent episodes over a whole file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import click

from pfse import Events, Found, Query, Result
from pfse.episodes.mining import search
from pfse.episodes.pooled import Pool
from pfse.episodes.query import Progress
from pfse.episodes.surprise import LEVEL, surprise
from pfse.summary import SummaryChain, summarise
from stream_app.cli.loading import files_argument, load_sources, named
from stream_app.cli.options import with_settings
from stream_app.cli.output.chains import CHAIN_WRITERS
from stream_app.cli.output.feedback import announce_compiling, progress, say
from stream_app.cli.output.listing import WRITERS, Row
from stream_app.cli.output.summary import counted, describe_events
from stream_app.engine.result import EventCounts
from stream_app.errors import BadInput, OutOfBudget
from stream_app.settings import InputSettings, MiningSettings, Settings, SignalSettings
from stream_app.settings.plans import TaxonomySettings

#: A source this large is split over the threads. Smaller ones take a thread each.
_LARGE = 20_000

#: With this many frequent episodes, the command points to `--summary`.
_TOO_MANY = 2_000

Listed = TypeVar("Listed", Found, SummaryChain)


@dataclass(frozen=True, slots=True)
class Selection:
    """Which of a source's frequent episodes to show."""

    with_type: tuple[str, ...]
    without_type: tuple[str, ...]
    min_length: int
    maximal: bool
    top: int | None

    def filter(self, result: Iterable[Listed]) -> list[Listed]:
        wanted, unwanted = set(self.with_type), set(self.without_type)
        return [
            found
            for found in result
            if len(found.episode) >= self.min_length
            and wanted.issubset(found.episode)
            and unwanted.isdisjoint(found.episode)
        ]

    def shown(self, rows: list[Row]) -> list[Row]:
        """Those of the ranked `rows` that are printed."""
        return (_maximal(rows) if self.maximal else rows)[: self.top]


def _maximal(rows: list[Row]) -> list[Row]:
    """Drop the episodes that are part of a longer one. Only a surprising one can replace a surprising one."""
    # For each part of a longer episode, whether any of the longer ones is surprising.
    parts: dict[tuple[str, ...], bool] = {}
    kept = set()
    for row in sorted(rows, key=lambda row: -len(row.found.episode)):
        episode, surprising = row.found.episode, row.surprise.p_value <= LEVEL
        if episode not in parts or (surprising and not parts[episode]):
            kept.add(episode)
        for at in range(len(episode)):
            part = episode[:at] + episode[at + 1 :]
            parts[part] = surprising or parts.get(episode, False) or parts.get(part, False)
    return [row for row in rows if row.found.episode in kept]


@click.command()
@files_argument
@click.option("--format", "layout", type=click.Choice(list(WRITERS)), default="table", show_default=True)
@click.option(
    "--summary",
    is_flag=True,
    help="Only the few chains, of any length, that account for most events. --max-span then limits the time "
    "between linked steps.",
)
@click.option("--pool", is_flag=True, help="Add up each episode's counts over the sources of a fleet.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Only each source's first N.")
@click.option(
    "--maximal",
    is_flag=True,
    help="Leave out the parts of longer episodes, but no surprising one for a chance one.",
)
@click.option("--source", multiple=True, metavar="NAME", help="Only this source. Repeatable.")
@click.option("--with-type", multiple=True, metavar="TYPE", help="Only episodes that have it. Repeatable.")
@click.option("--without-type", multiple=True, metavar="TYPE", help="Only episodes that lack it. Repeatable.")
@click.option(
    "--min-length", type=click.IntRange(1), default=1, metavar="N", help="The fewest steps to show."
)
# Here `window` is only how far an id reaches and how fast a band adapts, so `every` must not limit it.
@with_settings(
    MiningSettings,
    InputSettings,
    SignalSettings,
    TaxonomySettings,
    also=("window", "warm_up"),
    defaults={"every": "1ns"},
)
def command(
    files: tuple[Path, ...],
    layout: str,
    summary: bool,
    pool: bool,
    source: tuple[str, ...],
    settings: Settings,
    **selection: object,
) -> None:
    """List the frequent episodes of each source over all of FILE, the most surprising first."""
    announce_compiling()
    chosen = Selection(**selection)  # type: ignore[arg-type]
    if summary:
        _check_summary(pool, chosen, settings)
    if pool and settings.method != "optimized":
        raise BadInput(f"--pool needs the optimized method: {settings.method} mines one source at a time")
    sources, counts, fleets, _ = load_sources(files, settings, source)
    types = {name for events in sources.values() for name in events.names}
    if unknown := [name for name in (*chosen.with_type, *chosen.without_type) if name not in types]:
        raise BadInput(f"{named(files)} has no event of type {unknown[0]!r}")
    if summary:
        _summarise(sources, fleets, counts, settings, chosen, layout)
        return
    mined = dict(
        _mine_pooled(sources, fleets, settings, chosen)
        if pool
        else _mine_all(sources, fleets, settings, chosen)
    )
    rows = [row for _, shown in mined.values() for row in shown]
    WRITERS[layout](rows, settings)
    frequent = sum(len(result) for result, _ in mined.values())
    for line in describe_events(counts):
        say(line)
    shown = f", {len(rows):,} shown" if len(rows) < frequent else ""
    pooled = f", pooled in {counted(len(mined), 'fleet')}" if pool else ""
    say(f"Episodes: {frequent:,} frequent in {counted(len(sources), 'source')}{pooled}{shown}")
    if frequent >= _TOO_MANY:
        say("With so many episodes, try --summary: the few chains that account for most events.")
    cut = [(n, name) for name, (result, _) in mined.items() if (n := result.complete_to_length) is not None]
    if cut:
        length, name = min(cut)
        others = f" and {counted(len(cut) - 1, 'other')}" if len(cut) > 1 else ""
        raise OutOfBudget(
            f"work_budget ran out for {'fleet' if pool else 'source'} {name!r}{others}: "
            f"results are complete up to length {length}. "
            "Raise --min-count or --work-budget, or lower --max-span or --max-length"
        )
    if counts.accepted and not any(
        len(found.episode) > 1 for result, _ in mined.values() for found in result
    ):
        say("No chain is frequent. A lower --min-count or a longer --max-span finds more.")


def _check_summary(pool: bool, chosen: Selection, settings: Settings) -> None:
    """Refuse what a summary would ignore. The search's limits may stay in a config file."""
    flags = click.get_current_context().params
    spans = [each.max_span for each in (settings, *settings.fleet_settings.values())]
    for given, option, reason in (
        (pool, "--pool", "it takes one source at a time"),
        (chosen.maximal, "--maximal", "it leaves out the parts of its chains anyway"),
        (flags["max_length"] and settings.max_length, "--max-length", "its chains have any length"),
        (flags["work_budget"] and settings.work_budget, "--work-budget", "it does not search all episodes"),
        (not all(spans), "--max-span none", "it needs a limit on the time between linked steps"),
        (settings.frequency == "distinct", "--frequency distinct", "it counts non-overlapped occurrences"),
        (settings.method != "optimized", f"--method {settings.method}", "it has a method of its own"),
    ):
        if given:
            raise BadInput(f"--summary cannot be combined with {option}: {reason}")


def _summarise(
    sources: dict[str, Events],
    fleets: dict[str, str],
    counts: EventCounts,
    settings: Settings,
    chosen: Selection,
    layout: str,
) -> None:
    total, chains = 0, []
    with progress("Summarising", sum(map(len, sources.values()))) as advance:
        done = 0
        for name, events in sources.items():
            own = settings.of_fleet(fleets[name])
            summary = summarise(
                {name: events},
                max_gap=own.max_span,
                min_count=own.min_count,
                min_probability=own.min_probability,
                state_budget=own.state_budget,
            )
            chains += chosen.filter(summary)[: chosen.top]
            total, done = total + len(summary), done + len(events)
            advance(done)
    CHAIN_WRITERS[layout](chains, settings)
    for line in describe_events(counts):
        say(line)
    shown = f", {len(chains):,} shown" if len(chains) < total else ""
    say(f"Chains: {total:,} in {counted(len(sources), 'source')}{shown}")
    if counts.accepted and not total:
        say("No frequent chain is beyond chance. A lower --min-count or a longer --max-span finds more.")


def _query(settings: Settings, fleet: str) -> Query:
    own = settings.of_fleet(fleet)
    return own.query(own.work_budget)


def _mine_pooled(
    sources: dict[str, Events], fleets: dict[str, str], settings: Settings, chosen: Selection
) -> Iterator[tuple[str, tuple[Result, list[Row]]]]:
    members: defaultdict[str, dict[str, Events]] = defaultdict(dict)
    for name, events in sources.items():
        members[fleets[name]][name] = events
    with progress("Mining", len(members)) as advance:
        for done, fleet in enumerate(sorted(members), 1):
            query = _query(settings, fleet)
            pool = Pool(members[fleet], query.max_span)
            result = pool.search(query, settings.thread_count)
            kept = chosen.filter(result)
            surprises = pool.surprise([f.episode for f in kept], [f.expected_count for f in kept])
            rows = sorted((Row(fleet, *pair) for pair in zip(kept, surprises, strict=True)), key=Row.rank)
            rows = chosen.shown(rows)
            spreads = pool.spread([row.found.episode for row in rows], query.frequency)
            yield fleet, (result, [row._replace(spread=s) for row, s in zip(rows, spreads, strict=True)])
            advance(done)


def _mine_all(
    sources: dict[str, Events], fleets: dict[str, str], settings: Settings, chosen: Selection
) -> Iterator[tuple[str, tuple[Result, list[Row]]]]:
    threads = settings.thread_count

    def mine_one(name: str, threads: int, report: Progress | None) -> tuple[Result, list[Row]]:
        events, query = sources[name], _query(settings, fleets[name])
        result = search(events, query, threads, report)
        kept = chosen.filter(result)
        episodes, counts = [found.episode for found in kept], [found.expected_count for found in kept]
        surprises = surprise(events, episodes, query.max_span, counts)
        rows = sorted((Row(name, *pair) for pair in zip(kept, surprises, strict=True)), key=Row.rank)
        return result, chosen.shown(rows)

    pool = ThreadPoolExecutor(threads)
    try:
        with progress("Mining", sum(map(len, sources.values()))) as advance:
            small = {
                name: pool.submit(mine_one, name, 1, None) for name in sources if len(sources[name]) < _LARGE
            }
            done = 0

            def report(length: int, share: float) -> None:
                # The last length is not known yet, so each gets a part of what is left.
                advance(done + len(events) * (1 - 0.7 ** (length - 1 + share)))

            for name, events in sources.items():
                yield name, small[name].result() if name in small else mine_one(name, threads, report)
                done += len(events)
                advance(done)
    finally:
        pool.shutdown(cancel_futures=True)
