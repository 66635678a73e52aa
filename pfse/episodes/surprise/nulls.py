"""Tries every way of explaining an episode by independent parts.

The *score* of an episode is about its expected count with each gap held to a limit, and with at most one
occurrence in twice the longest limit, so that a clump is one piece of evidence. It is compared with:
- the score when a group of steps is moved a few limits earlier or later. The group keeps its own timing and
  its local rate, so padding, glued chains, long bursts and chatter all survive the move;
- the score when one step's events are spread over the events of all other types, which explains short bursts.

Results are in sigmas: the signed root of a Poisson likelihood ratio. Scores are sums of probabilities, which
vary less than counts do, so the test errs towards chance.
"""

import math
from typing import NamedTuple

import numpy as np

from pfse import stats
from pfse.arrays import Codes, Floats, Ints
from pfse.jit import as_index, inner, kernel, tiny

#: A null that leaves fewer sigmas than this (a p-value of 0.01) has explained the episode.
EXPLAINED = 2.326

#: A group is moved this many times, with a look after every few at whether there is any point in more.
_MOVES, _MOVES_A_LOOK = 16, 4

#: Moves are this many limits apart: they do not overlap, and do not keep step with a round period.
_STRIDE = 1.0902

#: Longer episodes are split only into one step and the rest, or into a head and a tail.
_ALL_SPLITS_UP_TO = 6

#: A type's events count as spread over the source's activity only this many in quick succession.
_BURST = 8.0


class Tracks(NamedTuple):
    """The events by type: those of type c are at `starts[c]` up to `starts[c + 1]`, in time order."""

    starts: Ints
    times: Floats
    probabilities: Floats


class Background(NamedTuple):
    """The events in time order, and each type's expected number of them."""

    codes: Codes
    times: Floats
    probabilities: Floats
    mass: Floats


@kernel
def by_type(all_events: Background) -> Tracks:
    codes, times, probabilities, mass = all_events
    starts = np.zeros(len(mass) + 2, np.int64)
    for code in codes:
        starts[code + 2] += 1
    for code in range(len(mass)):
        starts[code + 2] += starts[code + 1]
    tracks = Tracks(starts, np.empty(len(codes)), np.empty(len(codes)))
    for i in range(len(codes)):
        place = starts[codes[i] + 1]
        starts[codes[i] + 1] += 1
        tracks.times[place], tracks.probabilities[place] = times[i], probabilities[i]
    return tracks


@inner
def _first_step(times: Floats, probabilities: Floats, shift: float, ends: Floats) -> int:
    """Fill `ends` for a first step, and return their number.

    Row 0 of `ends` has the times at which the steps so far can end, and row 1 the running sum of the weights.
    """
    ends[1, 0], ends[0, len(times)] = 0.0, np.inf
    for i in range(len(times)):
        ends[0, i], ends[1, i + 1] = times[i] + shift, ends[1, i] + probabilities[i]
    return len(times)


@inner
def _next_step(
    ends: Floats, times: Floats, probabilities: Floats, shift: float, limit: float, out: Floats
) -> int:
    """Fill `out` with the ends after one more step, and return their number."""
    before, sums, after, new_sums = ends[0], ends[1], out[0], out[1]
    low = high = kept = 0
    new_sums[0] = total = 0.0
    for i in range(len(times)):
        time = times[i] + shift
        while before[as_index(high)] < time:
            high += 1
        while before[as_index(low)] < time - limit:
            low += 1
        total += probabilities[i] * min(sums[as_index(high)] - sums[as_index(low)], 1.0)
        after[as_index(kept)], new_sums[as_index(kept + 1)] = time, total
        kept += low < high
    after[kept] = np.inf
    return kept


@inner
def _add_up(ends: Floats, size: int, dead: float) -> float:
    """The ends' weights, of which no more than 1 counts in each `dead` time."""
    total, free_at = 0.0, -np.inf
    for i in range(size):
        owed = max(free_at - ends[0, i], 0.0) / dead
        counted = min(ends[1, i + 1] - ends[1, i], 1 - owed)
        free_at = ends[0, i] + (owed + counted) * dead
        total += counted
    return total


@kernel
def score(steps: list[tuple[Floats, Floats]], shifts: Floats, limits: Floats, scratch: Floats) -> float:
    """`steps` has each step's times and probabilities. `limits[i]` bounds the gap before step i."""
    ends, spare, dead = scratch[:2], scratch[2:], 0.0
    size = _first_step(steps[0][0], steps[0][1], shifts[0], ends)
    for step in range(1, len(steps)):
        size = _next_step(ends, steps[step][0], steps[step][1], shifts[step], limits[step], spare)
        ends, spare, dead = spare, ends, max(dead, 2 * limits[step])
    return _add_up(ends, size, dead)


@tiny
def _shift(move: int, longest: float) -> float:
    """Moves go later and earlier in turn, and ever further."""
    return longest * _STRIDE * (move // 2 + 1) * (1 - move % 2 * 2)


@kernel
def _track(tracks: Tracks, code: int) -> tuple[Floats, Floats]:
    first, stop = tracks.starts[code], tracks.starts[code + 1]
    return tracks.times[first:stop], tracks.probabilities[first:stop]


@kernel
def sigmas_above(seen: float, chance: float, samples: float) -> float:
    """How far `seen` is above `chance`, a mean of that many samples. Infinite `samples` make it exact."""
    seen = max(seen - 0.5, 1e-9)
    chance = max(chance, 1e-9)
    if math.isinf(samples):
        half = stats.poisson_evidence(seen, chance)
    else:
        pooled = (seen + samples * chance) / (samples + 1)
        half = seen * math.log(seen / pooled) + samples * chance * math.log(chance / pooled)
    return math.copysign(math.sqrt(2 * max(half, 0.0)), seen - chance)


@kernel
def _is_plain_chance(seen: float, total: float, moves: int) -> bool:
    """Whether the moves so far, whose scores add up to `total`, make more of them pointless."""
    return moves % _MOVES_A_LOOK == 0 and sigmas_above(seen, total / moves, float(moves)) < 1


@kernel
def _groups(episode: Codes, mass: Floats) -> list[tuple[int, int, int]]:
    """The groups to move, as the steps from first up to stop less those in a bit mask, likeliest first."""
    length = len(episode)
    groups = [(step, step + 1, 0) for step in range(length)]
    for i in range(length):
        for j in range(i + 1, length):
            if mass[episode[groups[j][0]]] > mass[episode[groups[i][0]]]:
                groups[i], groups[j] = groups[j], groups[i]
    if length == 2:
        groups.pop()
    elif length > _ALL_SPLITS_UP_TO:
        for cut in range(2, length - 1):
            groups.append((cut, length, 0))
    else:
        # Step 0 stays, since moving a group is the same as moving the rest.
        for staying in range(3, 1 << length, 2):
            moving = (1 << length) - 1 - staying
            if moving & (moving - 1):
                groups.append((0, length, staying))
    return groups


@kernel
def _spread(all_events: Background, episode: Codes) -> Floats:
    """Each event's share of the source's activity, which is that of the types outside the episode.

    The shares sum to those types' part of all types: a few other types are no burst of everything.
    """
    codes, _, probabilities, mass = all_events
    outside = np.ones(len(mass))
    for code in episode:
        outside[code] = 0.0
    types = others = total = 0.0
    for code in range(len(mass)):
        types += mass[code] > 0
        others += outside[code] * (mass[code] > 0)
        total += outside[code] * mass[code]
    scale = others / types / total if total > 0 else 0.0
    shares = np.empty(len(codes))
    for i in range(len(codes)):
        shares[i] = probabilities[i] * outside[codes[i]] * scale
    return shares


@kernel
def _without_chatter(times: Floats, probabilities: Floats, limit: float) -> float:
    total, free_at = 0.0, -np.inf
    for i in range(len(times)):
        owed = max(free_at - times[i], 0.0) / limit
        counted = min(probabilities[i], _BURST - owed)
        free_at = times[i] + (owed + counted) * limit
        total += counted
    return total


@kernel
def last_step_sigmas(tracks: Tracks, episode: Codes, limits: Floats, bar: float) -> float:
    """The sigmas that moving the last step leaves: rough if below `bar`, and minus infinity for plain chance.

    This null is much the cheapest, as the other steps' ends serve for all its moves.
    """
    most, longest = 0, 0.0
    for step in range(len(episode)):
        most, longest = max(most, len(_track(tracks, episode[step])[0])), max(longest, limits[step])
    ends, spare = np.empty((2, most + 2)), np.empty((2, most + 2))
    _first_step(*_track(tracks, episode[0]), 0.0, ends)
    for step in range(1, len(episode) - 1):
        _next_step(ends, *_track(tracks, episode[step]), 0.0, limits[step], spare)
        ends, spare = spare, ends
    times, probabilities = _track(tracks, episode[-1])
    size = _next_step(ends, times, probabilities, 0.0, limits[-1], spare)
    seen, total = _add_up(spare, size, 2 * longest), 0.0
    for moves in range(1, _MOVES + 1):
        size = _next_step(ends, times, probabilities, _shift(moves - 1, longest), limits[-1], spare)
        total += _add_up(spare, size, 2 * longest)
        if _is_plain_chance(seen, total, moves):
            return -np.inf
        if moves >= _MOVES_A_LOOK and sigmas_above(seen, total / _MOVES, float(_MOVES)) < bar:
            break
    return sigmas_above(seen, total / _MOVES, float(_MOVES))


@kernel
def best_explanation(
    all_events: Background, tracks: Tracks, episode: Codes, limits: Floats, bar: float
) -> tuple[float, float, Floats, bool]:
    """The null that comes closest, or the first that explains the episode.

    Returns its sigmas, the share of the score that it accounts for, a vector that is not 0 at the steps that
    it takes apart, and whether it spreads them over the activity.

    A caller who only asks whether the sigmas reach some `bar` gets a quicker answer, whose figures are rough
    if they do not. Pass minus infinity for the figures themselves.
    """
    length, steps = len(episode), [_track(tracks, code) for code in episode]
    most, longest = 0, 0.0
    for step in range(length):
        most, longest = max(most, len(steps[step][0])), max(longest, limits[step])
    scratch, still = np.empty((4, most + 2)), np.zeros(length)
    seen = score(steps, still, limits, scratch)
    if seen == 0:
        still[0] = 1.0
        return -np.inf, 1.0, still, False
    worst, explained, apart, spread = np.inf, 0.0, still, False
    for first, stop, staying in _groups(episode, all_events.mass):
        shifts, total, moves = np.zeros(length), 0.0, 0
        while moves < _MOVES:
            for step in range(first, stop):
                if not (staying and staying >> step & 1):
                    shifts[step] = _shift(moves, longest)
            total += score(steps, shifts, limits, scratch)
            moves += 1
            # More moves can only add to the total.
            if sigmas_above(seen, total / _MOVES, float(_MOVES)) < bar:
                return -np.inf, 1.0, shifts, False
            if _is_plain_chance(seen, total, moves):
                break
        sigmas = sigmas_above(seen, total / moves, float(moves))
        if sigmas < worst:
            worst, explained, apart = sigmas, total / moves, shifts
        if worst < max(bar, EXPLAINED):
            return worst, explained / seen, apart, False
    shares = _spread(all_events, episode)
    scratch, weights = np.empty((4, len(shares) + 2)), np.empty(len(shares))
    for step in range(length):
        own = steps[step]
        mass = _without_chatter(own[0], own[1], longest)
        for i in range(len(shares)):
            weights[i] = shares[i] * mass
        steps[step] = (all_events.times, weights)
        chance = score(steps, still, limits, scratch)
        steps[step] = own
        sigmas = sigmas_above(seen, chance, np.inf)
        if sigmas < worst:
            worst, explained, apart, spread = sigmas, chance, np.zeros(length), True
            apart[step] = 1.0
        if worst < bar:
            break
    return worst, explained / seen, apart, spread
