"""The findings of `pfse plans`, laid out for reading. Examples give way on a narrow terminal."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import click
from rich.cells import cell_len, set_cell_size

from pfse.plans import Example, Findings, PlanFinding, Rule
from stream_app.cli.output.summary import counted
from stream_app.cli.output.text import chain, printable

_HEADING = ("segment", "rule", "support", "confidence", "lift")
_PATTERN_KEY = "X+ is one or more steps of X, and [X] is optional."
_RULE_KEY = """\
A rule is about a step x and the next step y. Confidence is how often it holds
in its segment, and lift compares that with all steps. Support is a share of
the plans."""


def print_report(findings: Findings, most_rules: int) -> None:
    if not findings:
        return
    report = _Report(shutil.get_terminal_size().columns if sys.stdout.isatty() else 200, most_rules)
    lines = [*report.sections(findings, findings.plans, ""), click.style(_PATTERN_KEY, dim=True)]
    if report.shown:
        lines.append(click.style(_RULE_KEY, dim=True))
    if report.hidden:
        lines.append(click.style(f"Raise --rules to see {counted(report.hidden, 'more rule')}.", dim=True))
    click.echo("\n".join(lines))


class _Report:
    """Counts the rules that it has shown and left out."""

    def __init__(self, width: int, most_rules: int) -> None:
        self._width, self._most_rules = width, most_rules
        self.shown = self.hidden = 0

    def sections(self, findings: Iterable[PlanFinding], plans: int, indent: str) -> Iterator[str]:
        for attribute, group in groupby(findings, key=lambda finding: finding.attribute):
            title = f"Those plans by {attribute}" if indent else f"By {attribute}"
            yield indent + click.style(printable(title), bold=True)
            for finding in group:
                yield from self._finding(finding, plans, indent + "  ")

    def _finding(self, finding: PlanFinding, plans: int, indent: str) -> Iterator[str]:
        pattern = click.style(printable(finding.pattern), bold=True, fg="cyan")
        yield f"{indent}{pattern}   {counted(finding.plans, 'plan')}, {finding.support:.1%}"
        indent += "  "
        alike = Counter(addition.step for addition in finding.adds)
        for position, step, added in finding.adds:
            which = f" at step {position + 1}" if alike[step] > 1 else ""
            yield f"{indent}{printable(step)}{which} adds {counted(added, 'plan')}, {added / plans:.1%}"
        if finding.examples:
            yield self._cropped(f"{indent}such as {_plan(finding.examples[0])}")
        rules = []
        for _, group in groupby(finding.rules, key=lambda rule: rule.segment):
            rules += list(group)[: self._most_rules]
        self.shown += len(rules)
        self.hidden += len(finding.rules) - len(rules)
        if rules:
            yield ""
            yield from self._table(rules, indent)
        yield ""
        yield from self.sections(finding.within, finding.plans, indent)

    def _table(self, rules: Sequence[Rule], indent: str) -> Iterator[str]:
        rows = [
            (
                printable(r.segment),
                printable(r.text),
                f"{r.support:.1%}",
                f"{r.confidence:.1%}",
                f"{r.lift:.2f}",
            )
            for r in rules
        ]
        widths = [max(map(cell_len, column)) for column in zip(_HEADING, *rows, strict=True)]
        lines = [
            indent + "  ".join([*map(set_cell_size, row[:2], widths), *map(str.rjust, row[2:], widths[2:])])
            for row in (_HEADING, *rows)
        ]
        examples = [
            "such as",
            *(f"{chain(e.move)} in plan {printable(e.plan)}" for e in (r.examples[0] for r in rules)),
        ]
        if cell_len(lines[0]) + 2 + max(map(cell_len, examples)) <= self._width:
            lines = [f"{line}  {example}" for line, example in zip(lines, examples, strict=True)]
        yield click.style(lines[0], dim=True)
        yield from lines[1:]

    def _cropped(self, line: str) -> str:
        return line if cell_len(line) <= self._width else set_cell_size(line, self._width - 1) + "…"


def _plan(example: Example) -> str:
    cut = f" (of {example.steps:,} steps)" if example.steps > len(example.items) else ""
    return chain(example.items) + cut
