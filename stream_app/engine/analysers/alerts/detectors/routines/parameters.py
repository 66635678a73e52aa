"""The thresholds of the routine detector. A *run* is one occurrence of a routine."""

import math
from dataclasses import dataclass

from pfse.episodes.surprise import LEVEL


@dataclass(frozen=True, slots=True)
class RoutineParameters:
    """Evidence is minus the logarithm of a p-value."""

    #: The evidence that a link needs to start a routine, and that bad runs need to count as a break.
    routine_evidence: float = -math.log(LEVEL)
    break_evidence: float = 18.0
    most_routines: int = 64
    #: A routine is measured anew until the warm-up is over and it has had this many runs.
    enough_runs: int = 20
    #: A step still belongs to a run when its gap is this many times the routine's usual maximum.
    gap_factor: int = 4

    #: A run is slow when it takes this many times the median, and longer than nine runs in ten did.
    slower: float = 1.5
    #: At least this share of healthy runs is taken to be slow, or to miss any one step.
    least_bad_share: float = 0.1
    #: A step is not watched if more than this share of healthy runs miss it.
    highest_miss_rate: float = 0.35
    #: Bad runs are taken to be this many times as common by chance as they were just before a break.
    caution: float = 1.5

    #: A routine has slowed down if this share of its runs is slow.
    mostly_slow: float = 2 / 3
    #: After a routine has stopped, noise of its types can look like bad runs, but is far sparser. So runs
    #: must come at this share of the usual rate to count as slow, and at this share to count as missing a
    #: step.
    slow_rate: float = 1 / 8
    incomplete_rate: float = 1 / 2
    #: No step counts as lost while whole runs come at this share of the usual rate.
    healthy_rate: float = 0.8
    #: If only one type of a routine is left, noise looks just like it. So this share of that type's events
    #: must come without the rest of the routine.
    alone: float = 0.9
