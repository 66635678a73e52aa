"""`pfse plans`: the patterns of a set of plans, and the rules of their segments."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from pfse.plans import Dimension, Findings, Planbase, PlanError, PlanFinding, mine, read_number
from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import say
from stream_app.cli.output.plans_report import print_report
from stream_app.cli.output.summary import counted
from stream_app.cli.output.text import print_json_lines
from stream_app.engine.analysers.plans.records import mining_arguments, pattern_fields, rule_fields, subject
from stream_app.errors import BadInput
from stream_app.ingest.tables.attributes import look_alikes
from stream_app.ingest.tables.plans import load_plans
from stream_app.model.records import make_id
from stream_app.model.text import listed
from stream_app.settings import Settings
from stream_app.settings.plans import DimensionSettings, PatternSettings, PlanFileSettings


@click.command()
@click.argument("file", type=Path)
@click.option("--format", "form", type=click.Choice(["table", "jsonl"]), default="table", show_default=True)
@click.option(
    "--pattern", multiple=True, metavar="PATTERN", help="Count this instead of searching. Repeatable."
)
@click.option(
    "--rules",
    type=click.IntRange(0),
    default=2,
    show_default=True,
    metavar="N",
    help="The most rules of a segment in the table.",
)
@with_settings(
    DimensionSettings,
    PlanFileSettings,
    PatternSettings,
    also=("time_format", "timezone", "encoding", "sheet"),
)
def command(file: Path, form: str, pattern: tuple[str, ...], rules: int, settings: Settings) -> None:
    """Find the few patterns that cover most plans in FILE, and what holds in each part of a pattern.

    FILE is a table with the columns plan, step and item, or plan, step, from and to. With --layout lines
    it has one plan a line. The step is a number or a time.

    Items are generalised by the attributes that the --dimension table gives them.
    """
    planbase, dimension, columns = load_plans(file, settings)
    say(f"Columns: {columns}")
    try:
        findings = mine(
            planbase, dimension, patterns=pattern, depth=settings.depth, **mining_arguments(settings)
        )
    except PlanError as error:
        raise BadInput(str(error)) from None
    if dimension is not None and len(findings.unknown) == len(planbase.items.values):
        raise BadInput(
            f"no item of {file} is in {settings.dimension}, whose key is its first column, {dimension.key}. "
            f"The items are {listed(findings.unknown, 5)}"
        )
    if form == "table":
        print_report(findings, rules)
    else:
        print_json_lines(_records(findings, []))
    say(f"Plans: {len(planbase):,}, with {counted(len(planbase.items), 'step')}")
    say(f"Generalised by: {', '.join(findings.attributes)}")
    if not pattern and not settings.attribute and (many := _passed_over(findings, settings.max_values)):
        say(f"Too many values for patterns: {listed(many, 5)}")
    for line in (*_describe_keys(findings, dimension), *_describe_values(planbase, dimension)):
        say(line)
    if not findings:
        say(
            f"No shape reaches {settings.min_support:.4g} of the plans. Lower --min-support, "
            "or generalise further with --dimension and --cut."
        )


def _records(findings: Iterable[PlanFinding], within: list[dict[str, object]]) -> Iterator[dict[str, object]]:
    """`within` names the patterns that selected the partition in which these were found."""
    for finding in findings:
        rules = [("plan.rule", rule_fields(finding, rule)) for rule in finding.rules]
        for kind, fields in [("plan.pattern", pattern_fields(finding)), *rules]:
            place = {"within": within} if within else {}
            yield {"kind": kind, "id": make_id(kind, within, subject(fields)), **fields, **place}
        yield from _records(
            finding.within, [*within, {"attribute": finding.attribute, "pattern": finding.pattern}]
        )


def _passed_over(findings: Findings, max_values: int) -> list[str]:
    distinct = findings.distinct.items()
    return [f"{name} ({n:,})" for name, n in distinct if n > max_values and name not in findings.attributes]


def _describe_keys(findings: Findings, dimension: Dimension | None) -> Iterator[str]:
    if dimension is None:
        return
    if findings.unknown:
        steps = counted(sum(findings.unknown.values()), "step")
        yield f"Unknown keys, in {steps} whose plans match no pattern: {listed(findings.unknown, 5)}"
    if dimension.duplicates:
        yield f"Duplicate keys, each with the same values: {listed(dimension.duplicates, 5)}"


def _describe_values(planbase: Planbase, dimension: Dimension | None) -> Iterator[str]:
    ids = [plan for plan in planbase.ids if isinstance(plan, str)]
    if alike := look_alikes(ids):
        yield f"Plans have ids that look alike but count as different: {listed(alike, 5)}"
    if 0 < len(odd := [plan for plan in ids if not math.isfinite(read_number(plan))]) < len(ids) / 2:
        yield f"Most plans have a number for an id, but these count as plans too: {listed(odd, 5)}"
    described = {"item": planbase.items} if dimension is None else dimension.attributes
    for name, column in (*described.items(), *planbase.attributes.items()):
        if alike := look_alikes(column.values):
            yield f"{name} has values that look alike but count as different: {listed(alike, 5)}"
        words = [value for value in column.values if math.isnan(read_number(value))]
        if column is not planbase.items and 0 < len(words) < len(column.values) / 2:
            yield f"{name} is compared as text, since not all its values are numbers: {listed(words, 5)}"
