"""The three forms in which `pfse mine` prints its episodes."""

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

import click

from pfse import Found
from pfse.episodes.pooled import Spread
from pfse.episodes.results import EpisodeRow, method_fields
from pfse.episodes.surprise import LEVEL, Surprise
from pfse.steps import Steps
from pfse.summary import SummaryChain
from stream_app.cli.output.text import print_csv, print_json_lines, printable
from stream_app.ingest.tables.dimension import load_descriptions
from stream_app.model.text import chain_text, p_text
from stream_app.settings import Settings

FIGURES_HEADING = f"{'probability':>13}  {'expected':>9}"

#: The fields that JSON leaves out when they are 0 or empty, as records do.
_OPTIONAL = ("probability_error", "expected_count_error", "together")


class Row(NamedTuple):
    """A pooled episode has a `spread`, and its `source` is the fleet."""

    source: str
    found: Found
    surprise: Surprise
    spread: Spread | None = None

    def rank(self) -> tuple[object, ...]:
        """Sorts the most surprising first. P-values too small for a float go by their excess over chance."""
        found, surprise = self.found, self.surprise
        excess = (surprise.expected_count + 1) / (surprise.chance_count + 1)
        return surprise.p_value, -excess * (surprise.p_value == 0), -found.expected_count, found.episode

    def fields(self) -> dict[str, object]:
        row = EpisodeRow.of(self.source, self.found, self.surprise.chance_count, self.surprise.p_value)
        return row._asdict() | (self.spread._asdict() if self.spread else {})


def figures_text(found: Found | SummaryChain) -> str:
    """The probability and the expected count under `FIGURES_HEADING`, marked if they are estimates."""
    error = found.probability_error
    probability = f"{found.probability:.3f} ±{error:.3f}" if error else f"{found.probability:.6f}"
    expected = f"{('~' if found.expected_count_error else '')}{found.expected_count:,.1f}"
    return f"{probability:>13}  {expected:>9}"


def without_defaults(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value or name not in _OPTIONAL}


def _table(rows: list[Row], settings: Settings) -> None:
    descriptions = load_descriptions(settings)
    pooled = f"{'sources':>7}  {'largest':>7}  " if any(row.spread for row in rows) else ""
    heading = f"  {FIGURES_HEADING}  {'by chance':>9}  {pooled}{'p-value':>8}    episode"
    for source, group in groupby(rows, key=lambda row: row.source):
        lines = [click.style(printable(source), bold=True), click.style(heading, dim=True)]
        for _, found, surprise, spread in group:
            p_value = p_text(surprise.p_value)
            shares = f"{spread.sources:>7,}  {spread.largest_share:>7.0%}  " if spread else ""
            lines.append(
                f"  {figures_text(found)}  {surprise.chance_count:>9,.1f}  {shares}"
                f"{p_value:>8}  {'*' if surprise.p_value <= LEVEL else ' '} "
                + printable(chain_text(Steps.of(found.episode), descriptions))
            )
        click.echo("\n".join(lines) + "\n")
    if any(row.surprise.p_value <= LEVEL for row in rows):
        click.echo(f"* surprising: p-value at most {LEVEL:g}")
    if pooled:
        click.echo("largest: the share of the count that comes from one source")
    if rows and settings.method != "optimized":
        click.echo(
            f"Method {settings.method}, {settings.frequency}: a probability is a lower bound or its estimate."
        )
    elif rows and settings.frequency == "distinct":
        click.echo("The counts are of distinct occurrences, which may interleave but share no event.")


def _json_lines(rows: list[Row], settings: Settings) -> None:
    method = method_fields(settings.query(None))
    print_json_lines(without_defaults(row.fields() | {"episode": row.found.episode} | method) for row in rows)


def _csv(rows: list[Row], settings: Settings) -> None:
    method, spread = method_fields(settings.query(None)), Spread._fields * any(row.spread for row in rows)
    print_csv([*EpisodeRow._fields, *spread, *method], (row.fields() | method for row in rows))


WRITERS: dict[str, Callable[[list[Row], Settings], None]] = {
    "table": _table,
    "jsonl": _json_lines,
    "csv": _csv,
}
