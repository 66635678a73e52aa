"""The chains that are normal for a source. Detectors, the fleet stage and the page all read them."""

import msgspec

from pfse.chains import Chain


class Routine(msgspec.Struct, omit_defaults=True):
    """A normal chain, with what is known of its healthy runs. `seen` is the source's age when it last ran."""

    chain: Chain
    #: Its expected count in a window: usually, and at the last review.
    usual: float
    count: float
    seen: int
    from_warm_up: bool
    #: How many runs it was measured on, their median gaps, and how long a run must take to count as slow.
    runs: int = 0
    gaps: list[int] = []
    slow: int | None = None
    #: For each type that is nearly always there, the share of healthy runs that miss it.
    miss_rates: dict[str, float] = {}


def types_of(routines: list[Routine]) -> set[str]:
    return {name for routine in routines for step in routine.chain.steps for name in step}
