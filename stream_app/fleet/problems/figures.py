"""The figures of a problem at one moment, added up over its sources."""

from math import fsum, log2
from typing import NamedTuple, Self

from stream_app.fleet.problems.members import ProblemMember, counts_for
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
        state, members, chain = problem.state, problem.members, problem.state.chain
        having = {name: each for name, each in members.items() if each.total(chain)} or members
        now = [e for e in problem.active.values() if any(counts_for(tally, chain) for tally in e.present())]
        pooled = max((watch.usual for watch in state.watches), default=0.0)
        return cls(
            count=fsum(each.count(chain) for each in problem.active.values()),
            total=fsum(each.total(chain) for each in having.values()),
            usual=max(fsum(each.usual for each in now or having.values()), pooled),
            score=round(log2(1 + len(members) * fsum(each.size for each in members.values())), 1),
            at_least=() if state.reason in SILENCES else _lower_bounds(problem),
            having=having,
            others={name: each for name, each in members.items() if name not in having},
        )


def _lower_bounds(problem: Problem) -> tuple[str, ...]:
    """A count is whole if each source has counted the very chain, and a total if each has from the start."""
    chain, first = problem.state.chain, problem.state.first
    current = (each.current(chain) for each in problem.active.values())
    count = () if all(each and each.is_whole for each in current) else ("expected_count",)
    own = (each.tally(chain) for each in problem.members.values())
    is_whole = all(each and each.is_whole and each.since <= first for each in own)
    return count if is_whole else (*count, "total_count", "peak_count")
