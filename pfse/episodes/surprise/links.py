"""Which types follow which more often than their rates explain: one sweep, at a loose level.

A type is *present* for its reach after each of its events. Its reach is `max_span`, or a third of the mean time
between its events if that is shorter, so that no type is present all the time. A → B is a *link* when B falls
where A is present more often than A's share of the time explains. B counts at most about once a reach, so
that chatter and floods weigh little. A pair's result does not depend on which other types take part.
"""

import math
from typing import NamedTuple

import numpy as np

from pfse.arrays import Codes, Floats
from pfse.jit import kernel

#: Leading types are swept this many at a time, so that memory does not grow with the square of the types.
_BLOCK = 256

#: How many of a type's events count in quick succession. Two lets a chain repeat a step.
_CREDIT = 2.0


class Bar(NamedTuple):
    """What a link must reach: each type's expected events, and the excess over chance in events and in sigmas."""

    mass: float
    excess: float
    sigmas: float


@kernel
def masses(codes: Codes, probabilities: Floats, types: int) -> Floats:
    """The expected number of events of each type."""
    mass = np.zeros(types)
    for i in range(len(codes)):
        mass[codes[i]] += probabilities[i]
    return mass


@kernel
def reaches(mass: Floats, length: float, span: float) -> Floats:
    reach = np.empty(len(mass))
    for code in range(len(mass)):
        reach[code] = min(span, length / (3 * max(mass[code], 1.0)))
    return reach


@kernel
def find_links(
    codes: Codes, times: Floats, probabilities: Floats, mass: Floats, reach: Floats, bar: Bar
) -> list[tuple[int, int, float]]:
    """Each link as (leading type, following type, sigmas). `times` start at 0."""
    links = [(0, 0, 0.0)][:0]
    row_of, code_of, rows = np.empty(len(mass), np.int64), np.empty(len(mass), np.int64), 0
    for code in range(len(mass)):
        row_of[code] = -1
        if mass[code] >= bar.mass and reach[code] > 0:
            row_of[code], code_of[rows] = rows, code
            rows += 1
    for first in range(0, rows, _BLOCK):
        width = min(_BLOCK, rows - first)
        # Whole vectors of four, so that the inner loop has no remainder.
        padded = (width + 3) // 4 * 4
        together = np.zeros((rows, padded))
        level, until, cover = np.zeros(padded), np.zeros(padded), np.zeros(padded)
        full_at, weight = np.zeros(rows), np.zeros(rows)
        for i in range(len(codes)):
            row = row_of[codes[i]]
            if row < 0:
                continue
            time, step, probability = times[i], reach[codes[i]], probabilities[i]
            owed = max(full_at[row] - time, 0.0) / step
            counted = min(probability, _CREDIT - owed)
            full_at[row] = time + (owed + counted) * step
            weight[row] += counted
            line = together[row]
            for column in range(padded):
                line[column] += counted * level[column] * (until[column] >= time)
            own = row - first
            if 0 <= own < width:
                left = max(until[own] - time, 0.0)
                raised = max(probability, level[own] * (left > 0))
                cover[own] += raised * step - level[own] * left
                level[own], until[own] = raised, time + step
        for row in range(rows):
            for column in range(width):
                seen, chance = together[row, column], weight[row] * cover[column] / times[-1]
                if seen - chance >= bar.excess:
                    sigmas = math.sqrt(2 * max(seen * math.log(seen / chance) - seen + chance, 0.0))
                    if sigmas >= bar.sigmas:
                        links.append((code_of[first + column], code_of[row], sigmas))
    return links
