"""What mining offers as a finding, and what it leaves out."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pfse.plans import Dimension, Operator, Planbase, PlanError, generalise, mine
from pfse.plans.star import BLOCK


def planbase(**counts):
    """Plans whose items are letters, each so many times."""
    return [list(letters) for letters, count in counts.items() for _ in range(count)]


def patterns(plans, dimension=None, **arguments):
    return {found.pattern: found.plans for found in mine(plans, dimension, **arguments)}


def rules(finding, segment):
    return [rule.text for rule in finding.rules if rule.segment == segment]


def test_a_folded_pattern_counts_the_shapes_that_were_too_rare_to_keep():
    assert patterns(planbase(LL=60, MLM=35, ML=3, LM=2)) == {"[M]-L+-[M]": 100}


def test_shapes_fold_at_both_ends():
    assert patterns(planbase(SLL=50, LS=50)) == {"[S]-L+-[S]": 100}


def test_alternatives_stay_apart():
    assert patterns(planbase(ABC=50, DBE=50)) == {"A-B-C": 50, "D-B-E": 50}


def test_a_pattern_is_never_nearly_all_optional():
    assert patterns(planbase(ABX=40, X=35, XC=25)) == {"[A]-[B]-X": 75, "X-C": 25}


def test_a_fold_never_lets_a_symbol_follow_itself():
    assert patterns(planbase(LL=60, LML=40)) == {"L+": 60, "L-M-L": 40}


def test_an_optional_step_that_adds_next_to_nothing_is_left_out():
    plans = planbase(LL=990, SLS=10)
    assert patterns(plans, min_support=0.005) == {"L+": 990, "S-L-S": 10}
    assert patterns(plans, min_support=0.005, min_gain=0) == {"[S]-L+-[S]": 1000}


def test_a_plus_that_adds_next_to_nothing_is_left_out_unless_support_needs_it():
    assert patterns(planbase(SL=99, SSL=1)) == {"S-L": 99}
    assert patterns(planbase(SL=99, SSL=1), min_support=1) == {"S+-L": 100}


def test_support_on_the_threshold_passes():
    assert patterns(planbase(A=7, B=93), min_support=0.07) == {"B": 93, "A": 7}


def test_a_shape_has_at_most_fifty_runs():
    assert len(mine([list("AB" * 25)])) == 1
    assert len(mine([list("AB" * 50_000)])) == 0


def test_an_empty_value_and_an_unknown_key_equal_nothing():
    dimension = Dimension({"item": "ab", "size": ["L", ""]})
    plans = planbase(aa=2, bb=1, zz=1)
    assert generalise(plans, dimension, "size", merge=True) == ["L+", "L+", "?-?", "?-?"]
    findings = mine(plans, dimension, attributes="size")
    assert [(found.pattern, found.support) for found in findings] == [("L+", 0.5)]
    assert findings.unknown == {"z": 2}


def test_values_with_signs_in_them_are_told_apart():
    assert patterns([["a-b"], ["a", "b"], ["a+"], ["c", "c"]]) == {'"a-b"': 1, "a-b": 1, '"a+"': 1, "c+": 1}


PLACES = Dimension(
    {
        "item": "abcdABCD",
        "size": "SSSSLLLL",
        "seats": [1, 2, 3, 4, 50, 60, 70, 80],
        "state": "12341234",
        "region": "NNSSNNSS",
    }
)


def test_what_the_symbols_decide_is_no_finding():
    plans = planbase(aAB=10, bBD=10, cCA=10, dDC=10)
    (by_size,) = mine(plans, PLACES, attributes="size", min_margin=0)
    assert by_size.pattern == "S-L+"
    assert "state(x) = state(y)" in rules(by_size, "S-L")
    assert not {"seats", "size", "item"} & {rule.attribute for rule in by_size.rules if rule.segment == "S-L"}
    for by_state in mine(plans, PLACES, attributes="state", min_margin=0):
        assert "region" not in {rule.attribute for rule in by_state.rules}


def test_counts_hold_across_blocks():
    (found,) = mine(planbase(aAC=BLOCK + 1, AC=BLOCK, bAC=5), PLACES, attributes="size")
    assert (found.pattern, found.plans, found.adds[0].plans) == ("[S]-L+", 2 * BLOCK + 6, BLOCK + 6)
    rule = next(rule for rule in found.rules if rule.operator == "equals")
    assert (rule.attribute, rule.plans, rule.moves) == ("state", BLOCK + 1, BLOCK + 6)


def test_equal_region_is_told_only_where_it_adds_to_equal_state():
    (implied,) = mine(planbase(aAC=10, bBD=10, cCA=10, dDB=10), PLACES, attributes="size", min_confidence=0.6)
    assert rules(implied, "S-L") == ["state(x) = state(y)"]
    assert rules(implied, "L+") == ["region(x) ≠ region(y)"]
    (adding,) = mine(planbase(aAC=10, bBD=10, cCA=10, dCA=10), PLACES, attributes="size", min_confidence=0.6)
    assert rules(adding, "S-L") == ["region(x) = region(y)", "state(x) = state(y)"]


def test_an_operator_of_your_own_is_given_numbers():
    gains_ten = Operator("gains-ten", "seats", lambda x, y: y - x == 10)
    (found,) = mine(planbase(aAB=5, bBC=4, cDA=1), PLACES, attributes="size", operators=[gains_ten])
    (rule,) = (rule for rule in found.rules if rule.operator == "gains-ten")
    assert (str(rule), rule.lift) == ("L+: gains-ten(seats(x), seats(y)) [90.0%]", 2)


def test_a_partition_is_mined_again_but_not_on_what_selected_it():
    plans = planbase(aA=30, cC=10, AaAaA=60)
    _, small_large = mine(plans, PLACES, attributes="size", max_values=2, depth=3)
    assert [(f.attribute, f.pattern, f.support) for f in small_large.within if f.attribute == "region"] == [
        ("region", "N+", 0.75),
        ("region", "S+", 0.25),
    ]
    assert not mine(plans, PLACES, attributes="size")[1].within
    by_state = mine(planbase(aAcC=5), PLACES, attributes="state", max_values=2, depth=2)[0]
    assert [found.attribute for found in by_state.within] == ["size"]


def test_legs_have_rules_of_their_own():
    legs = [(p, 1, "a", "A", "bus") for p in range(9)] + [(p, 2, "A", "C", f"jet{p % 3}") for p in range(9)]
    frame = pd.DataFrame(legs, columns=["plan", "step", "from", "to", "by"])
    (found,) = mine(Planbase.from_legs(frame), PLACES, attributes="size")
    assert "by(leg) is bus" in rules(found, "S-L")


def test_data_frames_with_missing_values_and_numeric_keys():
    sizes = pd.array(["S", pd.NA, "L"], dtype="string")
    dimension = Dimension(pd.DataFrame({"id": [1, 2, 3], "size": sizes, "height": [np.nan, 1.5, 2]}))
    frame = pd.DataFrame({"plan": 7, "step": [10, 9, 100], "item": [2, 1, 3]})
    assert generalise(Planbase.from_steps(frame), dimension, "size") == ["S-?-L"]
    assert generalise([np.array([1, 3])], dimension.cut("height", "low", 2, "high"), "height") == ["?-high"]


def test_steps_numbered_in_nanoseconds_keep_their_order():
    table = {"plan": "xx", "step": [1772323200000000002, 1772323200000000001], "item": "BA"}
    assert Planbase.from_steps(table)[0] == ["A", "B"]


def test_the_example_of_a_long_plan_is_short_and_shows_the_move():
    (found,) = mine([["A"] * 1000 + ["a"], ["B"] * 9 + ["b"]], PLACES, attributes="size")
    example = next(rule for rule in found.rules if rule.segment == "L-S").examples[0]
    assert example == ("1", 1001, (*"A" * 19, "a"), ("A", "a"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mine([]), "there are no plans"),
        (lambda: mine([["a"], []]), "a plan has no steps"),
        (lambda: mine(["ALB,JFK"]), "a list of items"),
        (lambda: mine([["a"]], min_support=8), "min_support is a share from 0 to 1, not 8"),
        (lambda: mine([["a"]], PLACES, attributes="size&regoin"), "did you mean region"),
        (lambda: mine([["a"]], PLACES, operators=[Operator("x", "saets", max)]), "did you mean seats"),
        (lambda: mine([["a"]], PLACES, patterns="S+"), "size and region each have"),
        (lambda: mine([["a"]], PLACES, patterns="S-X", attributes="size"), "values that size does not have"),
        (lambda: PLACES.cut("seats", "S", 5, "M", 5, "L"), "rising numbers"),
        (lambda: PLACES.cut("size", "S", 5, "L"), "'L' is not a number"),
        (lambda: Dimension({"item": "ab", "size": "S"}), "differ in length"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(PlanError, match=message):
        call()


def test_plans_need_no_compiler():
    code = "import sys, pfse.plans; pfse.plans.mine([['a', 'b']]); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
