"""The two ways in which a routine can break: it loses a step, or it slows down.

Each run of the routine is a trial, and a bad run is a hit. The trials get the same test as a link's do. For
example, if a healthy run is slow one time in ten, then eight slow runs in a row are evidence enough. A cycle
that stops altogether has no runs, so the end of a shift raises nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pfse.arrays import Bools, Floats, Ints
from pfse.chains import Chain, Occurrence, as_occurrences, best_run, occurrence_table, run_allowance
from pfse.steps import Pair
from stream_app.engine.analysers.alerts.detectors.chains.link_cache import LinkCache
from stream_app.engine.analysers.alerts.detectors.routines.learning import incomplete, widened
from stream_app.engine.analysers.alerts.detectors.routines.parameters import RoutineParameters
from stream_app.engine.analysers.alerts.routines import Routine


class BadRuns(NamedTuple):
    """The bad runs since a routine broke. A healthy routine would have given `chance_share` of them."""

    runs: list[Occurrence]
    evidence: float
    chance_share: float
    #: The expected number of all runs in that time, bad or not, and the length of that time in windows.
    expected: float
    windows: float

    @property
    def onset(self) -> int:
        return self.runs[0].times[0]


class Break(NamedTuple):
    """`chain` is what goes on in the routine's place. `pair` is the link that has changed."""

    reason: str
    chain: Chain
    pair: Pair
    bad: BadRuns


def find_breaks(
    cache: LinkCache, routine: Routine, start: int, parameters: RoutineParameters
) -> Iterator[Break]:
    """The ways in which a routine is broken now, going by its runs from `start` on."""
    if routine.slow is None:
        return
    log, chain, window = cache.log, widened(routine.chain, parameters), cache.window
    episode = chain.steps.episode
    start = max(start, log.start_of(*episode))
    runs = times, probabilities = occurrence_table(log, chain, start)
    slow = times[:, -1] - times[:, 0] > routine.slow
    bad = _bad_runs(cache, runs, slow, parameters.least_bad_share, parameters.mostly_slow, parameters)
    if bad and bad.expected >= parameters.slow_rate * routine.usual * bad.windows:
        max_gaps = tuple(max(gaps) for gaps in zip(*(run.gaps for run in bad.runs), strict=True))
        yield Break("slower", chain._replace(max_gaps=max_gaps), (episode[0], episode[-1]), bad)
    last_half = sum(probabilities[times[:, 0].searchsorted((window.start + window.end + 1) // 2) :].tolist())
    if 2 * last_half >= parameters.healthy_rate * routine.usual:
        return
    for name, miss_rate in routine.miss_rates.items():
        rest = routine.chain.without(name)
        partial = occurrence_table(log, widened(rest, parameters), start)
        share, least = ((1 + miss_rate) / 2, 0.0) if len(rest.steps.episode) > 1 else (parameters.alone, 1.0)
        bad = _bad_runs(cache, partial, incomplete(partial[0], times), miss_rate, share, parameters)
        if bad and bad.expected >= parameters.incomplete_rate * routine.usual * max(bad.windows, least):
            yield Break("missing_step", rest, (rest.steps[0][0], name), bad)


def _bad_runs(
    cache: LinkCache,
    table: tuple[Ints, Floats],
    bad: Bools,
    chance: float,
    share: float,
    parameters: RoutineParameters,
) -> BadRuns | None:
    """The worst stretch of runs, if it is beyond chance, has that `share` of bad ones and has not ended."""
    if np.count_nonzero(bad) < cache.config.query.min_count:
        return None
    evidence, stretch = best_run(bad, chance)
    # The routine was measured on few runs. Those before the stretch may show that bad ones are commoner.
    if (
        stretch.start >= parameters.enough_runs
        and (before := parameters.caution * bad[: stretch.start].mean()) > chance
    ):
        chance = min(float(before), 1.0)
        evidence, stretch = best_run(bad, chance)
    if evidence < parameters.break_evidence:
        return None
    allowance, runs = run_allowance(2 * len(bad)), as_occurrences(*table)[stretch]
    found = [run for run, is_bad in zip(runs, bad[stretch], strict=True) if is_bad]
    if len(found) < share * len(runs) or found[-1].times[-1] < cache.window.start:
        return None
    windows = (runs[-1].times[0] - runs[0].times[0]) / cache.config.window
    count = sum(run.probability for run in runs)
    return BadRuns(found, evidence - allowance, chance * len(runs) / len(found), count, windows)
