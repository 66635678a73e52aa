"""The three forms in which `pfse mine` prints its episodes."""

import csv
import io
import sys
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

import click

from pfse import Found
from pfse.episodes.pooled import Spread
from pfse.episodes.surprise import LEVEL, Surprise
from pfse.steps import Steps
from stream_app.cli.output.text import cell, chain, print_json_lines, printable
from stream_app.ingest.tables.dimension import load_descriptions
from stream_app.model.records import figures
from stream_app.model.text import chain_text, p_text
from stream_app.settings import Settings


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

    def fields(self, settings: Settings) -> dict[str, object]:
        fields: dict[str, object] = {
            "source": self.source,
            **figures(self.found),
            "chance_count": self.surprise.chance_count,
            "p_value": self.surprise.p_value,
        }
        if self.spread:
            fields |= self.spread._asdict()
        if settings.method != "optimized":
            fields |= {"method": settings.method, "frequency": settings.frequency}
        return fields


def _table(rows: list[Row], settings: Settings) -> None:
    descriptions = load_descriptions(settings)
    pooled = f"{'sources':>7}  {'largest':>7}  " if any(row.spread for row in rows) else ""
    heading = f"  {'probability':>13}  {'expected':>9}  {'by chance':>9}  {pooled}{'p-value':>8}    episode"
    for source, group in groupby(rows, key=lambda row: row.source):
        lines = [click.style(printable(source), bold=True), click.style(heading, dim=True)]
        for _, found, surprise, spread in group:
            error = found.probability_error
            probability = f"{found.probability:.3f} ±{error:.3f}" if error else f"{found.probability:.6f}"
            p_value = p_text(surprise.p_value)
            expected = f"{('~' if found.expected_count_error else '')}{found.expected_count:,.1f}"
            shares = f"{spread.sources:>7,}  {spread.largest_share:>7.0%}  " if spread else ""
            lines.append(
                f"  {probability:>13}  {expected:>9}  {surprise.chance_count:>9,.1f}  {shares}"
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


def _json_lines(rows: list[Row], settings: Settings) -> None:
    print_json_lines(row.fields(settings) for row in rows)


def _csv(rows: list[Row], settings: Settings) -> None:
    columns = [
        "source",
        "episode",
        "probability",
        "expected_count",
        "chance_count",
        "p_value",
        "probability_error",
        "expected_count_error",
    ]
    if any(row.spread for row in rows):
        columns += Spread._fields
    if settings.method != "optimized":
        columns += ["method", "frequency"]
    # A file for programs, so it is UTF-8 whatever the terminal's encoding, like JSON Lines.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    writer = csv.DictWriter(sys.stdout, columns, restval=0, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        names = {"source": cell(printable(row.source)), "episode": cell(chain(row.found.episode))}
        if row.spread:
            names["largest_source"] = cell(printable(row.spread.largest_source))
        writer.writerow(row.fields(settings) | names)
    sys.stdout.flush()


WRITERS: dict[str, Callable[[list[Row], Settings], None]] = {
    "table": _table,
    "jsonl": _json_lines,
    "csv": _csv,
}
