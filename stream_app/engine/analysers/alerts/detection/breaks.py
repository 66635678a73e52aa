"""The two ways in which a routine can break: it loses a step, or it slows down.

Each run of the routine is a trial, and a bad run is a hit, for the same bets as test a link. If a healthy run
is slow one time in ten, then eight slow runs in a row are evidence enough. A cycle that stops altogether has
no runs, so the end of a shift raises nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from pfse.arrays import Bools
from pfse.chains import Chain, Nominee, Occurrence, Pair, are_timers, best_run, occurrences
from stream_app.engine.analysers.alerts.lifecycle.incident import Incident
from stream_app.engine.analysers.alerts.lifecycle.incidents import Incidents
from stream_app.engine.analysers.alerts.memory.routines import (
    ENOUGH_RUNS,
    Routine,
    Routines,
    incomplete,
    patient,
)
from stream_app.engine.analysers.alerts.survey import Survey
from stream_app.engine.analysers.alerts.thresholds import SOMETIMES, SURPRISING
from stream_app.model.records import AlertRecord

#: Bad runs are taken to be this many times as common as they were before a break.
_CAUTION = 1.5

#: Once a routine has stopped, noise of its types can still look like bad runs, but is far sparser. So runs
#: must come at least at this share of the usual rate: if they are slow, and if they lack a step.
_SLOW_RATE, _LACKING_RATE = 1 / 8, 1 / 2

#: A routine has slowed down if this share of its runs is slow.
_MOSTLY_SLOW = 2 / 3

#: No step is lost while whole runs come at this share of the usual rate.
_HEALTHY_RATE = 0.8

#: Noise is made of single types. If only one type is left, it must be alone this often, and for a window.
_ALONE = 0.9


class _BadRuns(NamedTuple):
    """The bad runs since a routine broke. `chance_share` of them would have come from a healthy one."""

    runs: list[Occurrence]
    evidence: float
    chance_share: float
    #: The expected number of all runs in that time, bad or not, and its length in windows.
    expected: float
    windows: float

    @property
    def onset(self) -> int:
        return self.runs[0].times[0]


class _Break(NamedTuple):
    """`chain` is what goes on in the routine's place. `pair` is the link that has changed."""

    reason: Literal["missing_step", "slower"]
    chain: Chain
    pair: Pair
    bad: _BadRuns


def is_broken(survey: Survey, incident: Incident, routines: Routines) -> bool:
    """Whether the routine of an incident still has bad runs."""
    own = (routine for routine in routines.all if routine.chain == incident.routine)
    return any(any(_breaks(survey, routine, survey.log.start)) for routine in own)


def find_breaks(
    survey: Survey, routines: Routines, incidents: Incidents, is_muted: Callable[[Sequence[str]], bool]
) -> Iterator[AlertRecord]:
    """Open an incident for each routine that has broken."""
    for routine in routines.all:
        if is_muted(routine.chain.episode):
            continue
        types = set(routine.chain.episode)
        # An incident on two of its types is the same fault, such as the cycle running backwards.
        if any(len(types.intersection(e.whole.episode)) > 1 for e in incidents.firing if not e.is_usual):
            continue
        earlier = next((each for each in reversed(incidents.past) if each.routine == routine.chain), None)
        start = earlier and earlier.resumes_from(survey.window.end)
        others = [each.chain for each in routines.all if each is not routine]
        others += [each.whole for each in incidents.firing]
        for found in _breaks(survey, routine, start or survey.log.start):
            if are_timers(survey.log, found.pair, found.bad.onset):
                # It was only ever timers in step, and they have drifted apart.
                routine.slow, routine.lacking = None, {}
                break
            if not (_belongs_to_another(survey, found, others) or is_muted(found.chain.episode)):
                incident = _incident(survey, routine, found)
                yield incidents.open(survey, incident, earlier, survey.window.start, found.bad.chance_share)
                break


def _breaks(survey: Survey, routine: Routine, start: int) -> Iterator[_Break]:
    if routine.slow is None:
        return
    log, chain, window = survey.log, patient(routine.chain), survey.window
    start = max(start, log.start_of(*chain.episode))
    runs = occurrences(log, chain, start)
    slow = np.array([run.duration > routine.slow for run in runs], np.bool_)
    bad = _bad_runs(survey, runs, slow, SOMETIMES, _MOSTLY_SLOW)
    if bad and bad.expected >= _SLOW_RATE * routine.usual * bad.windows:
        reaches = tuple(max(gaps) for gaps in zip(*(run.gaps for run in bad.runs), strict=True))
        yield _Break("slower", chain._replace(reaches=reaches), (chain.episode[0], chain.episode[-1]), bad)
    last_half = sum(run.probability for run in runs if 2 * run.times[0] >= window.start + window.end)
    if 2 * last_half >= _HEALTHY_RATE * routine.usual:
        return
    for name, chance in routine.lacking.items():
        rest = routine.chain.without(name)
        partial = occurrences(log, patient(rest), start)
        share, least = ((1 + chance) / 2, 0.0) if len(rest.episode) > 1 else (_ALONE, 1.0)
        bad = _bad_runs(survey, partial, incomplete(partial, runs), chance, share)
        if bad and bad.expected >= _LACKING_RATE * routine.usual * max(bad.windows, least):
            yield _Break("missing_step", rest, (rest.episode[0], name), bad)


def _bad_runs(
    survey: Survey, runs: list[Occurrence], bad: Bools, chance: float, share: float
) -> _BadRuns | None:
    """The worst stretch of runs, if it is beyond chance, has that `share` of bad ones and has not ended."""
    if bad.sum() < survey.thresholds.query.min_count:
        return None
    evidence, stretch = best_run(bad, chance)
    # The routine was measured on few runs. Those before the stretch may show that bad ones are commoner.
    if stretch.start >= ENOUGH_RUNS and (before := _CAUTION * bad[: stretch.start].mean()) > chance:
        chance = min(float(before), 1.0)
        evidence, stretch = best_run(bad, chance)
    runs = runs[stretch]
    found = [run for run, is_bad in zip(runs, bad[stretch], strict=True) if is_bad]
    if evidence < SURPRISING or len(found) < share * len(runs) or found[-1].times[-1] < survey.window.start:
        return None
    windows = (runs[-1].times[0] - runs[0].times[0]) / survey.thresholds.window
    count = sum(run.probability for run in runs)
    return _BadRuns(found, evidence, chance * len(runs) / len(found), count, windows)


def _belongs_to_another(survey: Survey, found: _Break, others: list[Chain]) -> bool:
    """Whether the bad runs are healthy runs of another chain, as they are after a change of recipe."""
    heirs = (other for other in others if set(found.chain.episode).issubset(other.episode))
    return any(
        2 * len(occurrences(survey.log, heir, found.bad.onset)) >= len(found.bad.runs) for heir in heirs
    )


def _incident(survey: Survey, routine: Routine, found: _Break) -> Incident:
    window, reach = survey.window, sum(patient(routine.chain).reaches)
    return Incident(
        id=window.id("incident", routine.chain.episode),
        reason=found.reason,
        chain=found.chain,
        whole=routine.chain,
        links=[Nominee(*pair, reach) for pair in routine.chain.pairs()],
        routine=routine.chain,
        usual_gaps=routine.gaps,
        timeline=window.timeline,
        started=window.end,
        first=found.bad.onset,
        last=found.bad.onset,
        evidence=found.bad.evidence,
        day=window.end,
    )
