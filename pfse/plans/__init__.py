"""Plan mining by divide-and-conquer, after Han, Yang and Kim (1999).

`mine` generalises plans through a `Dimension`, finds the few patterns that cover most of them, and gives
the rules that hold in each segment of a pattern.
"""

from pfse.plans.columns import EMPTY, Column, PlanError, find_attribute, find_parts, read_number, read_scale
from pfse.plans.dimension import Dimension
from pfse.plans.findings import Findings, PlanFinding, Rule
from pfse.plans.mining import generalise, mine
from pfse.plans.operators import Operator
from pfse.plans.patterns import covers
from pfse.plans.planbase import Example, Planbase

__all__ = [
    "EMPTY",
    "Column",
    "Dimension",
    "Example",
    "Findings",
    "Operator",
    "PlanError",
    "PlanFinding",
    "Planbase",
    "Rule",
    "covers",
    "find_attribute",
    "find_parts",
    "generalise",
    "mine",
    "read_number",
    "read_scale",
]
