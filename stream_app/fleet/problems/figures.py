"""The figures of a problem at one moment, added up over its sources."""

from math import fsum, log2
from typing import NamedTuple, Self

from stream_app.fleet.problems.members import ProblemMember
from stream_app.fleet.problems.problem import Problem
from stream_app.model.findings import SILENCES


class ProblemFigures(NamedTuple):
    """`having` are the sources that have had the problem's chain, and `others` have had only other forms.

    `score` grows by 1 when the fault's size doubles, and by 1 more if it has reached twice the sources.
    `at_least` names the fields of a record whose true value may be higher.
    """

    count: float  # type: ignore[assignment]
    total: float
    usual: float
    score: float
    at_least: tuple[str, ...]
    having: dict[str, ProblemMember]
    others: dict[str, ProblemMember]

    @classmethod
    def of(cls, problem: Problem) -> Self:
        state, members, figures = problem.state, problem.members, problem.figures.values()
        having = {name: members[name] for name, each in problem.figures.items() if each.total} or members
        usual = [each.usual for each in figures if each.is_reporting] or [e.usual for e in having.values()]
        at_least = ["expected_count"] if any(each.is_low for each in figures) else []
        if any(each.whole_since is None or each.whole_since > state.first for each in figures):
            at_least += ["total_count", "peak_count"]
        return cls(
            count=fsum(each.count for each in figures),
            total=fsum(each.total for each in figures),
            usual=max([fsum(usual), *(watch.usual for watch in state.watches)]),
            score=round(log2(1 + len(members) * fsum(each.size for each in figures)), 1),
            at_least=() if state.reason in SILENCES else tuple(at_least),
            having=having,
            others={name: each for name, each in members.items() if name not in having},
        )
