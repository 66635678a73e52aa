"""The fields of `plan.pattern` and `plan.rule` records, which `pfse plans` and the stream share."""

from collections.abc import Iterable
from typing import Any

from pfse.plans import Example, PlanFinding, Rule
from stream_app.settings.plans import PatternSettings

#: The fields that describe a pattern or a rule.
PlanFigures = dict[str, Any]


def mining_arguments(settings: PatternSettings) -> dict[str, Any]:
    """The settings as arguments of `pfse.plans.mine`."""
    shared = ("max_values", "min_support", "min_gain", "min_confidence", "min_margin")
    return {"attributes": settings.attribute} | {name: getattr(settings, name) for name in shared}


def pattern_fields(finding: PlanFinding) -> PlanFigures:
    return {
        "attribute": finding.attribute,
        "pattern": finding.pattern,
        "plans": finding.plans,
        "support": finding.support,
        "adds": [addition._asdict() for addition in finding.adds],
        "examples": _examples(finding.examples),
    }


def rule_fields(finding: PlanFinding, rule: Rule) -> PlanFigures:
    return {
        "attribute": rule.attribute,
        "pattern": finding.pattern,
        "pattern_attribute": finding.attribute,
        "segment": rule.segment,
        "operator": rule.operator,
        **({} if rule.value is None else {"value": rule.value}),
        "rule": rule.text,
        "confidence": rule.confidence,
        "lift": rule.lift,
        "moves": rule.moves,
        "plans": rule.plans,
        "support": rule.support,
        "examples": _examples(rule.examples),
    }


def subject(fields: PlanFigures) -> tuple[str, ...]:
    """What a record is about, whatever its figures."""
    if "rule" in fields:
        return fields["pattern_attribute"], fields["pattern"], fields["segment"], fields["rule"]
    return fields["attribute"], fields["pattern"]


def _examples(examples: Iterable[Example]) -> list[PlanFigures]:
    return [
        {"plan": plan, "steps": steps, "items": list(items), **({"move": list(move)} if move else {})}
        for plan, steps, items, move in examples
    ]
