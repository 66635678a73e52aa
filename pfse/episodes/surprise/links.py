"""Which types follow which more often than their rates explain: one sweep, at a loose level.

A type is *present* for its reach after each of its events. Its reach is a third of the mean time between its
events, kept between a fifth of `max_span` and all of it, so that few types are present all the time. A → B is
a *link* when B falls where A is present more often than A's share of the time explains. B counts about once a
reach at most, so that chatter weighs little, and counts for less in a burst of many types. A pair's result
does not depend on which other types reach the least.
"""

import math
from typing import NamedTuple

import numpy as np

from pfse import stats
from pfse.arrays import Codes, Floats, Places
from pfse.jit import as_index, as_int64, kernel

#: Timing finer than this part of `max_span` is not looked at. Two types that tick in step are no chain.
FINEST = 0.2

#: Leading types are swept this many at a time, so that memory does not grow with the square of the types.
_BLOCK = 256

#: The bytes in a line of the processor's cache.
_LINE = 64

#: How many of a type's events count in quick succession. It lets a chain repeat a step.
_CREDIT = 3.0

#: This many types above the usual in a span may be a chain, and are no burst.
_CHAIN_TYPES = 7


class LinkCriteria(NamedTuple):
    """What a link needs: expected events of each type, and an excess over chance in events and sigmas."""

    mass: float
    excess: float
    sigmas: float


def reaches(mass: Floats, length: float, span: float) -> Floats:
    """For each type, a third of the mean time between its events, within the limits that `span` sets."""
    least = 0.0 if math.isinf(span) or length == 0 else FINEST * span
    return np.asarray(length / (3 * np.maximum(mass, 1.0))).clip(least, span)


@kernel
def _outside_bursts(codes: Codes, times: Floats, types: int, span: float) -> Floats:
    """1 for each event, or less where a span holds many more types than usual."""
    # Time is cut into cells of one span. `crowds` is first the running total of the types in each.
    crowds, counted_in = np.zeros(len(codes) + 1), np.zeros(types, np.int64)
    weights, cell, last, total, scale = np.empty(len(codes)), 0, -1.0, 0, 1 / span
    for i in range(len(codes)):
        now, code = np.floor(times[i] * scale), as_index(codes[i])
        cell, last = cell + (now != last), now
        total += counted_in[code] != cell
        counted_in[code], weights[i], crowds[as_index(cell)] = cell, cell, total
    usual = total / max(cell, 1) + _CHAIN_TYPES
    for each in range(cell, 0, -1):
        crowds[each] = min(usual / (crowds[each] - crowds[each - 1]), 1.0) ** 3
    for i in range(len(codes)):
        weights[i] = crowds[as_index(weights[i])]
    return weights


@kernel
def _aligned_zeros(count: int) -> Floats:
    """Zeros that start at a cache line, so that no vector of them straddles two."""
    room = np.zeros(count + _LINE // 8)
    first = (-as_int64(room.ctypes.data) % _LINE) // room.itemsize
    return room[first : first + count]


@kernel
def find_links(
    codes: Codes,
    times: Floats,
    probabilities: Floats,
    mass: Floats,
    reach: Floats,
    span: float,
    least: LinkCriteria,
) -> Places:
    """A row for each link, with its leading and its following type, in sorted order. `times` start at 0."""
    links = [0][:0]
    row_of, code_of, rows = np.empty(len(mass), np.int64), np.empty(len(mass), np.int64), 0
    for code in range(len(mass)):
        row_of[code] = -1
        if mass[code] >= least.mass and reach[code] > 0:
            row_of[code], code_of[rows] = rows, code
            rows += 1
    calm = _outside_bursts(codes, times, len(mass), span)
    for first in range(0, rows, _BLOCK):
        width = min(_BLOCK, rows - first)
        # The compiled inner loop takes 16 columns a turn, and is slow on a remainder.
        padded = (width + 15) // 16 * 16
        together = _aligned_zeros(rows * padded).reshape((rows, padded))
        level, until, cover = _aligned_zeros(padded), _aligned_zeros(padded), np.zeros(padded)
        full_at, weight = np.zeros(rows), np.zeros(rows)
        for i in range(len(codes)):
            code = as_index(codes[i])
            if row_of[code] < 0:
                continue
            row, time, step, probability = as_index(row_of[code]), times[i], reach[code], probabilities[i]
            owed = max(full_at[row] - time, 0.0) / step
            counted = min(probability, _CREDIT - owed)
            full_at[row] = time + (owed + counted) * step
            counted *= calm[i]
            weight[row] += counted
            for column in range(padded):
                together[row, column] += counted * (level[column] if until[column] >= time else 0.0)
            if first <= row_of[code] < first + width:
                own = as_index(row_of[code] - first)
                left = max(until[own] - time, 0.0)
                raised = max(probability, level[own] * (left > 0))
                cover[own] += raised * step - level[own] * left
                level[own], until[own] = raised, time + step
        for column in range(width):
            for row in range(rows):
                seen, chance = together[row, column], weight[row] * cover[column] / times[-1]
                if seen - chance >= least.excess:
                    sigmas = math.sqrt(2 * max(stats.poisson_evidence(seen, chance), 0.0))
                    if sigmas >= least.sigmas:
                        links.append(code_of[first + column])
                        links.append(code_of[row])
    return np.array(links, np.uint32).reshape((-1, 2))
