"""One sequence, prepared for questions about its episodes' surprise.

An episode is surprising when each step is linked (links.py) to one of the two before it, and it beats every
null (nulls.py). Two, because a busy routine on both types of an arrow can hide that arrow's own link.
Repeats of a single type are chatter, and never surprising.
"""

import math
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Codes, Floats, plain
from pfse.episodes.query import Span, span_in_ticks
from pfse.episodes.results import Episode
from pfse.episodes.surprise.links import Bar, find_links, masses, reaches
from pfse.episodes.surprise.nulls import EXPLAINED, Background, Tracks, best_explanation, by_type
from pfse.episodes.surprise.occurrences import Occurrences, coincide, find_occurrences, usual_limits
from pfse.events import Events, possible

#: An episode with a p-value at or below this is surprising.
LEVEL = 1e-6

#: A little less than the sigmas of `LEVEL`.
_LEVEL_SIGMAS = 4.753

#: The level of the test for links. A p-value above it only says that the episode is explained.
LOOSE = 0.01

#: No null can be beaten with an excess of fewer than four events.
LINK = Bar(mass=4.0, excess=4.0, sigmas=EXPLAINED)

Links = dict[tuple[Any, Any], float]


class Verdict(NamedTuple):
    """`share` is the part of the count that chance explains. `null` came closest, by taking `steps` apart."""

    p_value: float
    share: float
    null: Literal["chatter", "unlinked", "moved", "activity"]
    steps: tuple[int, ...] = ()


class Scene:
    """`mass` is each type's expected number of events, by its code."""

    def __init__(self, events: Events, max_span: Span) -> None:
        span = span_in_ticks(events, max_span)
        self._span = math.inf if span is None else float(span)
        self.events = events = possible(events)
        codes = plain(events.codes, np.int32)
        probabilities = plain(events.probabilities, np.float64)
        times = _elapsed(events.times)
        self.mass = masses(codes, probabilities, len(events.names))
        self._all = Background(codes, times, probabilities, self.mass)
        self._reach = reaches(self.mass, float(times[-1]) if len(times) else 0.0, self._span)
        self._pairs: dict[Episode, tuple[float, float]] = {}
        self._limits: dict[Episode, Floats] = {}
        self._occurrences: dict[Episode, Occurrences] = {}

    @cached_property
    def _code(self) -> dict[Any, int]:
        return dict(zip(self.events.names, range(len(self.mass)), strict=True))

    @cached_property
    def _tracks(self) -> Tracks:
        return by_type(self._all)

    def links(self, bar: Bar = LINK) -> Links:
        """The pairs of types that are links, with their sigmas."""
        names = self.events.names
        found = find_links(*self._all, self._reach, self._span, bar)
        return {(names[a], names[b]): sigmas for a, b, sigmas in found}

    def linked_codes(self, bar: Bar) -> list[tuple[int, ...]]:
        """The links as pairs of codes, in order."""
        return sorted((a, b) for a, b, _ in find_links(*self._all, self._reach, self._span, bar))

    def is_surprising(self, steps: tuple[int, ...]) -> bool:
        """Whether a linked chain, given as codes, has a p-value of at most `LEVEL`. A no comes quickly."""
        if len(set(steps)) < 2:
            return False
        codes = np.array(steps, np.int32)
        limits = usual_limits(self._tracks, codes, self._reach, self._span)
        return _p_value(best_explanation(self._all, self._tracks, codes, limits, _LEVEL_SIGMAS)[0]) <= LEVEL

    def judge(self, episode: Episode, links: Links) -> Verdict:
        if len(set(episode)) < 2:
            return Verdict(1.0, 1.0, "chatter")
        unlinked = [
            (*self._pair(pair), i)
            for i, pair in enumerate(pairwise(episode))
            if pair not in links and not (i and (episode[i - 1], pair[1]) in links)
        ]
        if unlinked:
            # Nearly all episodes end here, and share a few pairs. That makes thousands of them cheap.
            p_value, share, step = max(unlinked)
            return Verdict(max(p_value, LOOSE), share, "unlinked", (step, step + 1))
        return self._test(episode, self._tight_limits(episode))

    def occurrences(self, episode: Episode) -> Occurrences:
        """Those that keep to the episode's usual gaps or, if there are none, any within `max_span`."""
        if episode not in self._occurrences:
            if not self._knows(episode):
                shape = (0, len(episode))
                return Occurrences(np.empty(shape, np.int64), np.empty(shape), np.empty(0))
            codes = self._codes(episode)
            found = self._find(codes, self._tight_limits(episode))
            if not len(found.weights):
                found = self._find(codes, np.full(len(codes), math.inf))
            self._occurrences[episode] = found
        return self._occurrences[episode]

    def coincide(self, one: Episode, other: Episode) -> bool:
        """Whether two episodes occur together as the pieces of one chain do."""
        a, b = self.occurrences(one), self.occurrences(other)
        if not len(a.weights) or not len(b.weights):
            return False
        # Without `max_span`, a chain is taken to be no longer than a few of the pieces' gaps.
        gap = max(self._limits[one].max(), self._limits[other].max())
        span = self._span if self._span < math.inf else 4 * gap
        return coincide(a, b, span) or coincide(b, a, span)

    def _pair(self, pair: Episode) -> tuple[float, float]:
        """The p-value and share of a pair that is no link."""
        if pair not in self._pairs:
            self._pairs[pair] = 1.0, 1.0
            if self._knows(pair):
                self._pairs[pair] = self._test(pair, self._wide_limits(self._codes(pair)))[:2]
        return self._pairs[pair]

    def _test(self, episode: Episode, limits: Floats) -> Verdict:
        codes = self._codes(episode)
        sigmas, share, apart, spread = best_explanation(self._all, self._tracks, codes, limits, -math.inf)
        return Verdict(
            _p_value(sigmas), share, "activity" if spread else "moved", tuple(apart.nonzero()[0].tolist())
        )

    def _knows(self, episode: Episode) -> bool:
        return all(name in self._code for name in episode)

    def _codes(self, episode: Episode) -> Codes:
        return np.array([self._code[name] for name in episode], np.int32)

    def _find(self, codes: Codes, limits: Floats) -> Occurrences:
        tracks = self._tracks
        places, weights = find_occurrences(tracks, codes, limits, self._span)
        return Occurrences(tracks.rows[places], tracks.times[places], weights)

    def _wide_limits(self, codes: Codes) -> Floats:
        limits = np.zeros(len(codes))
        limits[1:] = self._span if self._span < math.inf else self._reach[codes[:-1]]
        return limits

    def _tight_limits(self, episode: Episode) -> Floats:
        if episode not in self._limits:
            self._limits[episode] = usual_limits(self._tracks, self._codes(episode), self._reach, self._span)
        return self._limits[episode]


def _p_value(sigmas: float) -> float:
    return math.erfc(sigmas / math.sqrt(2)) / 2


def _elapsed(times: NDArray[Any]) -> Floats:
    """Time since the first. Whole numbers are subtracted first, and unsigned, so none is lost or wraps."""
    exact = times if times.dtype.kind == "f" else times.astype(np.int64, copy=False).view(np.uint64)
    return np.asarray(exact - exact[:1], np.float64)
