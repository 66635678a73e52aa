"""Recognises candidates and checks their frequency, by one of the three methods.

`paper-exact` uses the recurrence. `paper-approximate` tries Algorithm 3 first. `paper-optimized` is the exact
method with Algorithm 4, which uses Algorithm 3 only to give up on a candidate early.
"""

from typing import NamedTuple

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.core import cost
from pfse.episodes.core.index import EventIndex
from pfse.episodes.core.workspace import EXPECTED_COUNT, PROBABILITY, PROBABILITY_ERROR
from pfse.episodes.paper.frequency import UNDECIDED, Models, approximate, exact, joined, moments
from pfse.episodes.paper.occurrences import ZERO, FixedOccurrences, Holdings, begin, extend, recognise
from pfse.jit import inner, kernel

#: The cells of a meter. SCANNED counts the steps of recognition, which WORK includes.
WORK, LIMIT, SCANNED, PRUNED = range(4)


class PaperCriteria(NamedTuple):
    """τ_freq, τ_prob less the tolerance, and the method."""

    least: int
    threshold: float
    models: Models
    approximates: bool
    prunes: bool


class PaperWorkspace(NamedTuple):
    """Memory for one episode and one of its extensions."""

    parent: FixedOccurrences
    child: FixedOccurrences
    holdings: Holdings
    tail: Floats
    meter: Ints


@inner
def _charge(meter: Ints, steps: int) -> None:
    meter[SCANNED] += steps
    meter[WORK] += cost.PAPER_CANDIDATE + cost.PAPER_STEP * steps


@inner
def _check(
    probabilities: Floats, size: int, criteria: PaperCriteria, space: PaperWorkspace
) -> tuple[float, float]:
    """The probability and the bound on its error. Both are meaningless once the meter is past its limit."""
    if size < criteria.least:
        space.meter[PRUNED] += 1
        return 0.0, 0.0
    if criteria.approximates:
        probability, error = approximate(moments(probabilities, ZERO, size), criteria.least, criteria.models)
        if probability != UNDECIDED:
            return probability, min(error, 1.0)
    space.meter[WORK] += criteria.least * (size - criteria.least + 1)
    if space.meter[WORK] > space.meter[LIMIT]:
        return 0.0, 0.0
    return exact(probabilities, size, criteria.least, space.tail), 0.0


@inner
def _record(row: Floats, probability: float, error: float, probabilities: Floats, size: int) -> None:
    row[PROBABILITY], row[PROBABILITY_ERROR] = probability, error
    row[EXPECTED_COUNT] = moments(probabilities, ZERO, size).mean


@kernel
def evaluate(
    index: EventIndex,
    steps: Places,
    bounds: Ints,
    criteria: PaperCriteria,
    space: PaperWorkspace,
    table: Floats,
) -> None:
    """Fill a row of `table` for each episode `steps[bounds[i]:bounds[i + 1]]`. None is pruned early."""
    for at in range(len(table)):
        size, taken = recognise(index, space.holdings, steps[bounds[at] : bounds[at + 1]], space.parent)
        _charge(space.meter, taken)
        probability, error = _check(space.parent.probabilities, size, criteria, space)
        _record(table[at], probability, error, space.parent.probabilities, size)


@kernel
def grow(
    index: EventIndex,
    parents: Places,
    codes: Places,
    criteria: PaperCriteria,
    space: PaperWorkspace,
    places: Ints,
    table: Floats,
) -> int:
    """Lines 8 to 13 of Algorithm 1: try each of `codes` after each of `parents`.

    Returns how many are frequent. For each, `places` has its parent's row · len(codes) + its code's position.
    """
    parent, child, holdings, meter = space.parent, space.child, space.holdings, space.meter
    born, least = 0, criteria.least
    for row in range(len(parents)):
        size, taken = recognise(index, holdings, parents[row], parent)
        _charge(meter, taken)
        # The end of Lemma 1's mixed sequence is the same for every extension.
        rest = moments(parent.probabilities, least, size if criteria.prunes else least)
        for position in range(len(codes)):
            if meter[WORK] > meter[LIMIT]:
                return born
            code = codes[position]
            scan = begin(index, holdings, code)
            hopeless = False
            if criteria.prunes:
                scan = extend(index, holdings, parent, size, code, scan, least, child)
                if scan.size == least:
                    mixed = joined(moments(child.probabilities, ZERO, least), rest)
                    bound, _ = approximate(mixed, least, criteria.models)
                    hopeless = bound != UNDECIDED and bound < criteria.threshold
            if not hopeless:
                scan = extend(index, holdings, parent, size, code, scan, size, child)
            _charge(meter, scan.row + scan.member - index.groups[code])
            if hopeless:
                meter[PRUNED] += 1
                continue
            probability, error = _check(child.probabilities, scan.size, criteria, space)
            if probability >= criteria.threshold:
                places[born] = row * len(codes) + position
                _record(table[born], probability, error, child.probabilities, scan.size)
                born += 1
    return born
