"""The tables and figures of Han, Yang and Kim (1999)."""

import pytest

from pfse.plans import Dimension, Planbase, generalise, mine
from tests.support.journeys import journeys


def table(text):
    header, *rows = (line.split() for line in text.strip().splitlines())
    return dict(zip(header, zip(*rows, strict=True), strict=True))


TABLE_1 = table("""
    P# A# D-Loc D-Time A-Loc A-Time A_line
    1  1  ALB    800   JFK    900   TWA
    1  2  JFK   1000   ORD   1230   UA
    1  3  ORD   1300   LAX   1600   UA
    1  4  LAX   1710   SAN   1800   DAL
    2  1  SPI    900   ORD    950   AA
    2  2  ORD   1100   JFK   1230   AA
    2  3  JFK   1300   SYR   1400   CAL
""")
# States and regions by their initials, as Tables 3 and 4 print them.
TABLE_2 = table("""
    A_Code State Region A_Size
    ORD    I     M      100000
    CMI    I     M       10000
    SPI    I     M       10000
    LAX    C     P       80000
    BUR    C     P       10000
    SAN    C     P       20000
    JFK    N     E       70000
    ALB    N     E       20000
    SYR    N     E       10000
""")
PLANS = Planbase.from_legs(TABLE_1, "P#", "A#", "D-Loc", "A-Loc")
AIRPORTS = Dimension(TABLE_2).cut("A_Size", "S", 50_000, "L")


@pytest.mark.parametrize(
    ("attribute", "table_3", "table_4"),
    [
        ("A_Code", ["ALB-JFK-ORD-LAX-SAN", "SPI-ORD-JFK-SYR"], ["ALB-JFK-ORD-LAX-SAN", "SPI-ORD-JFK-SYR"]),
        ("A_Size", ["S-L-L-L-S", "S-L-L-S"], ["S-L+-S", "S-L+-S"]),
        ("State", ["N-N-I-C-C", "I-I-N-N"], ["N+-I-C+", "I+-N+"]),
        ("Region", ["E-E-M-P-P", "M-M-E-E"], ["E+-M-P+", "M+-E+"]),
        ("A_line", ["TWA-UA-UA-DAL", "AA-AA-CAL"], ["TWA-UA+-DAL", "AA+-CAL"]),
        (
            "A_Size&A_line",
            ["S&TWA-L&UA-L&UA-L&DAL", "S&AA-L&AA-L&CAL"],
            ["S&TWA-(L&UA)+-L&DAL", "S&AA-L&AA-L&CAL"],
        ),
    ],
)
def test_tables_1_and_2_give_tables_3_and_4(attribute, table_3, table_4):
    assert generalise(PLANS, AIRPORTS, attribute) == table_3
    assert generalise(PLANS, AIRPORTS, attribute, merge=True) == table_4


def test_size_is_the_most_promising_attribute():
    first = mine(PLANS, AIRPORTS)[0]
    assert (first.attribute, first.pattern, first.plans) == ("A_Size", "S-L+-S", 2)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_generated_journeys_give_the_pattern_and_its_rules(seed):
    found = mine(*journeys(seed, 10_000))[0]
    assert (found.attribute, found.pattern, found.plans, found.support) == ("size", "[S]-L+-[S]", 9850, 0.985)
    assert [addition.plans for addition in found.adds] == [6450, 2900]
    confidence = {(rule.segment, rule.text): rule.confidence for rule in found.rules}
    assert confidence["S-L", "state(x) = state(y)"] == pytest.approx(0.60, abs=0.01)
    assert confidence["S-L", "region(x) = region(y)"] == pytest.approx(0.78, abs=0.01)
    assert confidence["L+", "state(x) ≠ state(y)"] == pytest.approx(0.80, abs=0.001)


def test_table_5():
    plans, airports = journeys(1, 2000)
    supports = {f.pattern: f.support for f in mine(plans, airports, patterns=["S-L+-S", "L+", "L+-S"])}
    assert supports == {"S-L+-S": 0.2, "L+": 0.25, "L+-S": 0.09}
