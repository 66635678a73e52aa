"""Chooses the pass for the frequency that is asked for.

The choice is made from the type of `Criteria.distinct`, while a kernel is compiled. So each kernel exists
once for each frequency in use, and neither pays for the other's code.
"""

from typing import Any

from numba import types
from numba.extending import overload

from pfse.arrays import Ints, Places
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import Ends, Scratch
from pfse.episodes.probability.distinct.tail import distinct_probability
from pfse.episodes.probability.tail import Criteria, Outcome, tail_probability


def outcome_of(
    index: EventIndex,
    episode: Places,
    ends: Ends,
    span: tuple[int, int],
    criteria: Criteria,
    scratch: Scratch,
    meter: Ints,
) -> Outcome:
    """A kernel must call this through its module, for its cache to follow both passes."""
    chosen = distinct_probability if criteria.distinct else tail_probability
    return chosen(index, episode, ends, span, criteria, scratch, meter)


def _compile(index: Any, episode: Any, ends: Any, span: Any, criteria: Any, scratch: Any, meter: Any) -> Any:
    distinct = criteria[criteria.fields.index("distinct")] != types.none
    chosen: Any = distinct_probability if distinct else tail_probability
    return chosen.py_func


overload(outcome_of, jit_options=getattr(tail_probability, "targetoptions", {}), strict=False)(_compile)
