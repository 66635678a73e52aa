"""Recognises candidates and checks their frequency, by one of the three methods.

`paper-exact` uses the recurrence. `paper-approximate` tries Algorithm 3 first. `paper-optimized` is the exact
method with Algorithm 4, which uses Algorithm 3 only to give up on a candidate early.
"""

from typing import NamedTuple

from pfse.arrays import Floats, Ints, Places
from pfse.episodes.paper.frequency import UNDECIDED, Models, approximate, exact, joined, moments
from pfse.episodes.paper.occurrences import ZERO, Holdings, Occurrences, begin, extend, recognise
from pfse.episodes.timeline import Timeline
from pfse.jit import inner, kernel

#: The columns of a table of results.
PROBABILITY, MEAN, ERROR = range(3)

#: The cells of a meter. SCANNED counts the steps of recognition, which WORK includes.
WORK, LIMIT, SCANNED, PRUNED = range(4)

#: Work is about a nanosecond: that of a step of recognition, and that of a candidate beside its steps.
_STEP_WORK, _CANDIDATE_WORK = 4, 50


class Rules(NamedTuple):
    """τ_freq, τ_prob less the tolerance, and the method."""

    least: int
    threshold: float
    models: Models
    approximates: bool
    prunes: bool


class Space(NamedTuple):
    """Memory for one episode and one of its extensions."""

    parent: Occurrences
    child: Occurrences
    holdings: Holdings
    tail: Floats
    meter: Ints


@inner
def _charge(meter: Ints, steps: int) -> None:
    meter[SCANNED] += steps
    meter[WORK] += _CANDIDATE_WORK + _STEP_WORK * steps


@inner
def _check(chances: Floats, size: int, rules: Rules, space: Space) -> tuple[float, float]:
    """The probability and the bound on its error. Both are meaningless once the meter is past its limit."""
    if size < rules.least:
        space.meter[PRUNED] += 1
        return 0.0, 0.0
    if rules.approximates:
        probability, error = approximate(moments(chances, ZERO, size), rules.least, rules.models)
        if probability != UNDECIDED:
            return probability, min(error, 1.0)
    space.meter[WORK] += rules.least * (size - rules.least + 1)
    if space.meter[WORK] > space.meter[LIMIT]:
        return 0.0, 0.0
    return exact(chances, size, rules.least, space.tail), 0.0


@inner
def _record(row: Floats, probability: float, error: float, chances: Floats, size: int) -> None:
    row[PROBABILITY], row[MEAN], row[ERROR] = probability, moments(chances, ZERO, size).mean, error


@kernel
def weigh(line: Timeline, steps: Places, bounds: Ints, rules: Rules, space: Space, table: Floats) -> None:
    """Fill a row of `table` for each episode `steps[bounds[i]:bounds[i + 1]]`. None is pruned early."""
    for at in range(len(table)):
        size, taken = recognise(line, space.holdings, steps[bounds[at] : bounds[at + 1]], space.parent)
        _charge(space.meter, taken)
        probability, error = _check(space.parent.chances, size, rules, space)
        _record(table[at], probability, error, space.parent.chances, size)


@kernel
def grow(
    line: Timeline, parents: Places, codes: Places, rules: Rules, space: Space, places: Ints, table: Floats
) -> int:
    """Lines 8 to 13 of Algorithm 1: try each of `codes` after each of `parents`.

    Returns how many are frequent. For each, `places` has its parent's row · len(codes) + its code's position.
    """
    parent, child, holdings, meter, least = (
        space.parent,
        space.child,
        space.holdings,
        space.meter,
        rules.least,
    )
    born = 0
    for row in range(len(parents)):
        size, taken = recognise(line, holdings, parents[row], parent)
        _charge(meter, taken)
        # The end of Lemma 1's mixed sequence is the same for every extension.
        rest = moments(parent.chances, least, size if rules.prunes else least)
        for position in range(len(codes)):
            if meter[WORK] > meter[LIMIT]:
                return born
            code = codes[position]
            scan = begin(line, holdings, code)
            hopeless = False
            if rules.prunes:
                scan = extend(line, holdings, parent, size, code, scan, least, child)
                if scan.size == least:
                    mixed = joined(moments(child.chances, ZERO, least), rest)
                    bound, _ = approximate(mixed, least, rules.models)
                    hopeless = bound != UNDECIDED and bound < rules.threshold
            if not hopeless:
                scan = extend(line, holdings, parent, size, code, scan, size, child)
            _charge(meter, scan.row + scan.member - line.groups[code])
            if hopeless:
                meter[PRUNED] += 1
                continue
            probability, error = _check(child.chances, scan.size, rules, space)
            if probability >= rules.threshold:
                places[born] = row * len(codes) + position
                _record(table[born], probability, error, child.chances, scan.size)
                born += 1
    return born
