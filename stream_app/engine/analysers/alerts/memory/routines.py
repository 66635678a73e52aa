"""A source's routines as whole chains, measured so that a change in one can be noticed."""

import statistics
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from pfse.arrays import Bools
from pfse.chains import Chain, Occurrence, Pair, occurrences
from stream_app.engine.analysers.alerts.survey import Survey
from stream_app.engine.analysers.alerts.thresholds import BEYOND_CHANCE, OFTEN, SLOWER, SOMETIMES

MOST_ROUTINES = 64

#: A routine is measured anew until the warm-up is over and it has had this many runs.
ENOUGH_RUNS = 20

#: A step is still part of a run when it is this many times later than the routine's reach.
_PATIENCE = 4


class Routine(msgspec.Struct, omit_defaults=True):
    """A usual chain. `seen` is the source's age when it last ran."""

    chain: Chain
    #: Its expected count in a window: usually, and at the last review.
    usual: float
    count: float
    seen: int
    from_warm_up: bool
    #: How many runs it was measured on, their median gaps, and how long a run must take to be slow.
    runs: int = 0
    gaps: list[int] = []
    slow: int | None = None
    #: For each type that is nearly always there, the chance that a healthy run lacks it.
    lacking: dict[str, float] = {}


class Routines:
    """The chains that a source's usual links make up."""

    __slots__ = ("all", "types")

    def __init__(self, routines: Iterable[Routine] = ()) -> None:
        self.all = list(routines)
        self.types = _types_of(self.all)

    def update(self, survey: Survey, usual: Mapping[Pair, float], age: int, warming: bool) -> None:
        """Count the routines and name new ones. `usual` has the level of each usual link that is running.

        A link starts a routine only if it has a type that none has yet. So a scan of 40 tags, with its 780
        links, is a few routines.
        """
        kept, unsettled = [], []
        for routine in self.all:
            running = not usual.keys().isdisjoint(routine.chain.pairs())
            routine.count = survey.found(routine.chain, survey.window.start).expected_count
            routine.seen = age if running else routine.seen
            if running and (warming or routine.runs < ENOUGH_RUNS):
                unsettled.append(routine)
            elif routine.seen >= age - survey.thresholds.memory:
                kept.append(routine)
        covered, early = _types_of(kept), _types_of(each for each in unsettled if each.from_warm_up)
        for nominee in sorted(survey.nominees, key=lambda each: (-round(each.excess, -1), each.scale)):
            if nominee.pair not in usual or covered.issuperset(nominee.pair) or len(kept) >= MOST_ROUTINES:
                continue
            if (link := survey.link(nominee)).evidence >= BEYOND_CHANCE:
                chain = survey.grow(link).chains[-1]
                count = survey.found(chain, survey.window.start).expected_count
                level = count * max(usual[nominee.pair] / max(nominee.excess, 1.0), 1.0)
                kept.append(Routine(chain, level, count, age, warming or not early.isdisjoint(chain.episode)))
                _measure(survey, kept[-1])
                covered.update(chain.episode)
        self.all = kept + [each for each in unsettled if not covered.issuperset(each.chain.episode)]
        self.types = _types_of(self.all)


def patient(chain: Chain) -> Chain:
    """The chain with reaches that a slow run keeps to as well."""
    return chain._replace(reaches=tuple(_PATIENCE * reach for reach in chain.reaches))


def incomplete(partial: list[Occurrence], whole: list[Occurrence]) -> Bools:
    """For each run of a part of a routine, whether no run of the whole overlaps it."""
    starts = np.array([*(run.times[0] for run in whole), 2**63 - 1], np.int64)
    ends = np.array([run.times[-1] for run in whole], np.int64)
    following = starts[ends.searchsorted(np.array([run.times[0] for run in partial], np.int64))]
    return np.asarray(following > np.array([run.times[-1] for run in partial], np.int64))


def _types_of(routines: Iterable[Routine]) -> set[str]:
    return {name for routine in routines for name in routine.chain.episode}


def _measure(survey: Survey, routine: Routine) -> None:
    log, chain = survey.log, patient(routine.chain)
    start = log.start_of(*chain.episode)
    runs = occurrences(log, chain, start)
    routine.runs = len(runs)
    if len(runs) < ENOUGH_RUNS:
        return
    durations = sorted(run.duration for run in runs)
    median, nearly_all = durations[len(runs) // 2], durations[len(runs) * 9 // 10]
    routine.slow = int(max(SLOWER * median, 1.1 * nearly_all)) + log.resolution
    routine.gaps = [statistics.median_low(gaps) for gaps in zip(*(run.gaps for run in runs), strict=True)]
    for name in dict.fromkeys(chain.episode):
        lacks = incomplete(occurrences(log, chain.without(name), start), runs)
        # Twice the estimate, since a few dozen runs can flatter a step that is often left out.
        if (chance := max(2 * (lacks.sum() + 1) / (len(lacks) + 2), SOMETIMES)) <= OFTEN:
            routine.lacking[name] = float(chance)
