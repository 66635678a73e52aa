"""Every figure that mining reports, counted again with regular expressions and plain loops."""

import re
from collections import Counter
from itertools import groupby, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pfse.plans import Dimension, Operator, Planbase, PlanError, mine
from pfse.plans.patterns import Step, parse, spell

ITEMS = "abcdefg"
TESTS = {
    "equals": lambda x, y: x == y,
    "not-equals": lambda x, y: x != y,
    "less-than": lambda x, y: float(x) < float(y),
    "greater-than": lambda x, y: float(x) > float(y),
    "near": lambda x, y: abs(float(x) - float(y)) <= 1,
}


def column(*values):
    return st.lists(st.sampled_from(values), min_size=len(ITEMS) - 1, max_size=len(ITEMS) - 1)


# The last item is in no table.
tables = st.fixed_dictionaries(
    {
        "size": column("S", "S", "L", "L", "L", "M", None),
        "zone": column("a-b", "a", "b+", "[a&b]", None),
        "height": column("1", "2", "9", "10", None),
    }
).map(lambda columns: {"item": ITEMS[:-1], **columns})
steps = st.tuples(st.sampled_from("aaabbbccddefg"), st.sampled_from(["day", "day", "night", None]))
planbases = st.lists(st.lists(steps, min_size=1, max_size=5), min_size=1, max_size=25)


def symbols(plan, attribute):
    return [tuple(step.get(part) for part in attribute.split("&")) for step in plan]


def matching(plans, attribute, pattern):
    letters = {step.symbol: chr(0x100 + position) for position, step in enumerate(pattern)}
    expression = "".join(f"({letters[s.symbol]}{'+' * s.repeats}){'?' * s.optional}" for s in pattern)
    spelled = ("".join(letters.get(symbol, "!") for symbol in symbols(plan, attribute)) for plan in plans)
    return [plan for plan, text in zip(plans, spelled, strict=True) if re.fullmatch(expression, text)]


def verdicts(rule, moves):
    """Whether the rule holds in each move, or None where a value is empty."""
    for x, y in ([step.get(rule.attribute) for step in move] for move in moves):
        if rule.operator == "is":
            value = x if "(x) is" in rule.text else y
            yield None if value is None else value == rule.value
        else:
            yield None if None in (x, y) else TESTS[rule.operator](x, y)


def recount(findings, plans, seen):
    for found in findings:
        pattern = parse(found.pattern)
        matched = matching(plans, found.attribute, pattern)
        assert (found.plans, found.support) == (len(matched), len(matched) / len(plans))
        assert [addition.position for addition in found.adds] == [
            i for i, s in enumerate(pattern) if s.optional
        ]
        for position, _, added in found.adds:
            without = pattern[:position] + pattern[position + 1 :]
            assert added == len(matched) - len(matching(plans, found.attribute, without)) > 0
        assert {e.items for e in found.examples} <= {tuple(step["item"] for step in plan) for plan in matched}
        for rule in found.rules:
            ends = [parse(rule.segment)[end].symbol for end in (0, -1)]
            segments = [
                [m for m in pairwise(plan) if symbols(m, found.attribute) == ends] for plan in matched
            ]
            here = Counter(verdicts(rule, [move for moves in segments for move in moves]))
            anywhere = Counter(verdicts(rule, [move for plan in plans for move in pairwise(plan)]))
            holding = [p for p, moves in zip(matched, segments, strict=True) if any(verdicts(rule, moves))]
            confidence = here[True] / (here[True] + here[False])
            assert rule.confidence == confidence >= 0.5
            assert rule.lift == pytest.approx(
                confidence * (anywhere[True] + anywhere[False]) / anywhere[True]
            )
            assert (rule.plans, rule.support) == (len(holding), len(holding) / len(plans))
            assert {e.items for e in rule.examples} <= {tuple(step["item"] for step in p) for p in holding}
            assert {e.move for e in rule.examples} <= {(x["item"], y["item"]) for s in segments for x, y in s}
            assert rule.attribute not in found.attribute.split("&")
        seen.update(rule.operator for rule in found.rules)
        seen.update(folded=len(found.adds), nested=len(found.within))
        recount(found.within, matched, seen)


def test_every_figure_recounts():
    seen = Counter()

    @settings(max_examples=100)
    @given(tables, planbases, st.sampled_from([0.04, 0.08, 0.3]), st.sampled_from([0, 0.1]), st.booleans())
    def check(table, planbase, min_support, min_margin, shifts):
        facts = {row[0]: dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)}
        plans = [[facts.get(item, {"item": item}) | {"shift": shift} for item, shift in p] for p in planbase]
        rows = [(p, s, *step) for p, plan in enumerate(planbase) for s, step in enumerate(plan)]
        columns = dict(
            zip(["plan", "step", "item", *["shift"] * shifts], zip(*rows, strict=True), strict=False)
        )
        attributes = ["size", "zone", "size&zone", *["shift", "shift&size"] * shifts]
        findings = mine(
            Planbase.from_steps(columns),
            Dimension(table),
            attributes=attributes,
            min_support=min_support,
            min_margin=min_margin,
            operators=[Operator("near", "height", TESTS["near"])],
            depth=2,
        )
        recount(findings, plans, seen)
        assert all(found.support >= min_support - 1e-12 for found in findings)
        for attribute in attributes:
            shapes = Counter(tuple(symbol for symbol, _ in groupby(symbols(p, attribute))) for p in plans)
            patterns = [parse(found.pattern) for found in findings if found.attribute == attribute]
            for shape, count in shapes.items():
                if count >= min_support * len(plans) and all(None not in symbol for symbol in shape):
                    plan = [dict(zip(attribute.split("&"), symbol, strict=True)) for symbol in shape]
                    assert any(matching([plan], attribute, pattern) for pattern in patterns)

    check()
    assert min(seen[kind] for kind in [*TESTS, "is", "folded", "nested"]) >= 10


values = st.text('ab-+[]&()"?\\ \n→', min_size=1, max_size=4).map(str.strip).filter(bool)


@given(st.lists(st.lists(values, min_size=1, max_size=2).map(tuple), min_size=1, unique=True), st.data())
def test_a_pattern_reads_back_whatever_its_values(symbols, data):
    pattern = tuple(Step(symbol, data.draw(st.booleans()), data.draw(st.booleans())) for symbol in symbols)
    assert parse(spell(pattern)) == pattern


@pytest.mark.parametrize(
    "text", ["", "S-", "-S", "[S", "S]", "S++", "(S&L", '"S', "S--L", '"\\q"', "S&", " "]
)
def test_a_malformed_pattern_is_refused(text):
    with pytest.raises(PlanError, match="is not a pattern"):
        parse(text)


@pytest.mark.parametrize("text", ["S-L-L-S", "L-[S]-L"])
def test_a_symbol_that_follows_itself_is_refused(text):
    with pytest.raises(PlanError, match=r"write L\+ once"):
        parse(text)
