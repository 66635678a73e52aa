"""The three forms in which `pfse mine --summary` prints its chains."""

from collections.abc import Callable
from itertools import groupby

import click

from pfse.summary import ChainRow, SummaryChain
from stream_app.cli.output.listing import FIGURES_HEADING, figures_text, without_defaults
from stream_app.cli.output.summary import counted
from stream_app.cli.output.text import print_csv, print_json_lines, printable
from stream_app.ingest.tables.dimension import load_descriptions
from stream_app.model.text import chain_text, duration_text
from stream_app.settings import Settings
from stream_app.settings.values import SECOND


def _table(chains: list[SummaryChain], settings: Settings) -> None:
    descriptions = load_descriptions(settings)
    heading = f"  {'share':>6}  {'occurrences':>11}  {'within':>7}  {FIGURES_HEADING}  chain"
    for source, group in groupby(chains, key=lambda chain: chain.source):
        own = list(group)
        total = f"{counted(len(own), 'chain')}, {sum(chain.share for chain in own):.1%} of its events"
        lines = [f"{click.style(printable(source), bold=True)}: {total}", click.style(heading, dim=True)]
        lines += [
            f"  {chain.share:>6.1%}  {len(chain.times):>11,}  {duration_text(chain.max_span):>7}  "
            f"{figures_text(chain)}  {printable(chain_text(chain.steps, descriptions))}"
            for chain in own
        ]
        click.echo("\n".join(lines) + "\n")


def _fields(chain: SummaryChain) -> dict[str, object]:
    return ChainRow.of(chain)._replace(max_span=chain.max_span / SECOND)._asdict()


def _json_lines(chains: list[SummaryChain], _: Settings) -> None:
    print_json_lines(
        without_defaults(_fields(chain) | {"episode": chain.episode, "together": chain.steps.together})
        for chain in chains
    )


def _csv(chains: list[SummaryChain], _: Settings) -> None:
    print_csv(ChainRow._fields, map(_fields, chains))


CHAIN_WRITERS: dict[str, Callable[[list[SummaryChain], Settings], None]] = {
    "table": _table,
    "jsonl": _json_lines,
    "csv": _csv,
}
