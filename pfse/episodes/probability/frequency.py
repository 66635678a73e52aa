"""Chooses the pass for the frequency that is asked for.

The choice is made from the type of `Criteria.distinct`, while a kernel is compiled. So each kernel exists
once for each frequency in use, and neither pays for the other's code.
"""

from typing import Any

from numba import config, types
from numba.extending import intrinsic

from pfse.arrays import Ints, Places
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import Ends, Scratch
from pfse.episodes.probability.distinct.tail import distinct_probability
from pfse.episodes.probability.tail import Criteria, Outcome, tail_probability


def _choose(
    index: EventIndex,
    episode: Places,
    ends: Ends,
    span: tuple[int, int],
    criteria: Criteria,
    scratch: Scratch,
    meter: Ints,
) -> Outcome:
    chosen = distinct_probability if criteria.distinct else tail_probability
    return chosen(index, episode, ends, span, criteria, scratch, meter)


def _choose_by_type(
    typing: Any, index: Any, episode: Any, ends: Any, span: Any, criteria: Any, scratch: Any, meter: Any
) -> Any:
    """The signature of the chosen pass, and what emits a call of it."""
    distinct = criteria[criteria.fields.index("distinct")] != types.none
    chosen = typing.resolve_value_type(distinct_probability if distinct else tail_probability)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_function(chosen, signature)(builder, arguments)

    return chosen.get_call_type(typing, (index, episode, ends, span, criteria, scratch, meter), {}), emit


#: A kernel must call this through its module, for its cache to follow both passes.
outcome_of = _choose if config.DISABLE_JIT else intrinsic(_choose_by_type)
