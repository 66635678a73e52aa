"""The test of whether an episode is surprising: more frequent than any explanation by chance allows.

An episode is surprising when all of these hold:

1. Each step is linked (links.py) to one of the two before it. Two, because a busy routine on both types of an
   arrow can hide that arrow's own link.
2. It beats every null (nulls.py).
3. No prefix is a *dead end*: one that is about as common, within one sigma, when its last step is moved.
   Types that chatter at the same time are linked in every order, and this spares a search all those chains.
4. It has more than one type. Repeats of a single type are chatter.
"""

import math
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfse.arrays import Codes, Floats, Places, plain
from pfse.episodes.query import Span, span_in_ticks
from pfse.episodes.results import Episode
from pfse.episodes.surprise.links import LinkCriteria, find_links, reaches
from pfse.episodes.surprise.nulls import (
    EXPLAINED,
    Background,
    Tracks,
    best_explanation,
    by_type,
    last_step_sigmas,
)
from pfse.episodes.surprise.occurrences import usual_limits
from pfse.events import Events, possible
from pfse.jit import kernel
from pfse.stats import normal_tail

#: An episode with a p-value at or below this is surprising.
LEVEL = 1e-6

#: A little less than the sigmas of `LEVEL`.
LEVEL_SIGMAS = 4.753

#: The level of the test for links. A p-value above it only says that the episode is explained.
_LOOSE = 0.01

#: No null can be beaten with an excess of fewer than four events.
_LINK = LinkCriteria(mass=4.0, excess=4.0, sigmas=EXPLAINED)


class Explanation(NamedTuple):
    """`share` is the part of the count that chance explains. `null` came closest, by taking `steps` apart."""

    p_value: float
    share: float
    null: Literal["chatter", "unlinked", "moved", "activity", "dead end"]
    steps: tuple[int, ...] = ()


class TimedEvents(NamedTuple):
    """A sequence's events with their times since the first, each type's reach, and the span."""

    events: Background
    reach: Floats
    span: float


class SignificanceTest:
    """What the tests of one sequence's episodes share, each part worked out when it is first needed."""

    def __init__(self, events: Events, max_span: Span) -> None:
        ticks = span_in_ticks(events, max_span)
        span, events = math.inf if ticks is None else float(ticks), possible(events)
        codes, probabilities = plain(events.codes, np.int32), plain(events.probabilities, np.float64)
        times, mass = (
            _elapsed(events.times),
            np.bincount(codes, probabilities, len(events.names)).astype(float),
        )
        reach = reaches(mass, times.item(-1) if len(times) else 0.0, span)
        self.timed = TimedEvents(Background(codes, times, probabilities, mass), reach, span)
        self._names = events.names
        self._pairs: dict[Episode, tuple[float, float]] = {}
        self._first_nulls: dict[Episode, float] = {}

    @cached_property
    def _code(self) -> dict[Any, int]:
        return dict(zip(self._names, range(len(self._names)), strict=True))

    @cached_property
    def _tracks(self) -> Tracks:
        return by_type(self.timed.events)

    @cached_property
    def _links(self) -> set[tuple[Any, Any]]:
        return {(self._names[first], self._names[second]) for first, second in self.links().tolist()}

    def links(self, least_mass: float = 0.0) -> Places:
        """The links as sorted rows of two codes. Types with a lower mass than given are left out."""
        bar = LinkCriteria(max(_LINK.mass, least_mass), _LINK.excess, _LINK.sigmas)
        return find_links(*self.timed.events, self.timed.reach, self.timed.span, bar)

    def is_surprising(self, chain: Episode) -> bool:
        """Whether a chain of links has a p-value of at most `LEVEL`."""
        if len(set(chain)) < 2:
            return False
        sigmas = best_explanation(self.timed.events, self._tracks, *self._steps(chain), LEVEL_SIGMAS)[0]
        return normal_tail(sigmas) <= LEVEL and self._dead_end_in(chain) is None

    def explain(self, episode: Episode) -> Explanation:
        """The explanation by chance that comes closest, for any episode."""
        if len(set(episode)) < 2:
            return Explanation(1.0, 1.0, "chatter")
        unlinked = [
            (*self._pair(pair), i)
            for i, pair in enumerate(pairwise(episode))
            if pair not in self._links and not (i and (episode[i - 1], pair[1]) in self._links)
        ]
        if unlinked:
            # Nearly all episodes end here, and share a few pairs. That makes thousands of them cheap.
            p_value, share, step = max(unlinked)
            return Explanation(max(p_value, _LOOSE), share, "unlinked", (step, step + 1))
        closest = self._explain(*self._steps(episode))
        if closest.p_value <= LEVEL and (prefix := self._dead_end_in(episode)):
            return Explanation(_LOOSE, closest.share, "dead end", tuple(range(len(prefix))))
        return closest

    def _dead_end_in(self, episode: Episode) -> Episode | None:
        for prefix in (episode[:length] for length in range(2, len(episode))):
            if prefix not in self._first_nulls:
                self._first_nulls[prefix] = first_null(self._tracks, self._codes(prefix), self.timed)
            if self._first_nulls[prefix] == -math.inf:
                return prefix
        return None

    def _steps(self, chain: Episode) -> tuple[Codes, Floats]:
        """The codes of its steps, and the limit on the gap before each."""
        codes = self._codes(chain)
        return codes, usual_limits(self._tracks, codes, self.timed.reach, self.timed.span)

    def _pair(self, pair: Episode) -> tuple[float, float]:
        """The p-value and share of a pair that is no link."""
        if pair not in self._pairs:
            self._pairs[pair] = 1.0, 1.0
            if all(name in self._code for name in pair):
                codes = self._codes(pair)
                limit = self.timed.span if self.timed.span < math.inf else self.timed.reach[codes[0]]
                self._pairs[pair] = self._explain(codes, np.array([0.0, limit]))[:2]
        return self._pairs[pair]

    def _explain(self, codes: Codes, limits: Floats) -> Explanation:
        sigmas, share, apart, spread = best_explanation(
            self.timed.events, self._tracks, codes, limits, -math.inf
        )
        steps = tuple(apart.nonzero()[0].tolist())
        return Explanation(normal_tail(sigmas), share, "activity" if spread else "moved", steps)

    def _codes(self, episode: Episode) -> Codes:
        return np.array([self._code[name] for name in episode], np.int32)


@kernel
def first_null(tracks: Tracks, chain: Codes, timed: TimedEvents) -> float:
    """The cheapest null: the sigmas left when the last step is moved. Minus infinity means a dead end."""
    limits = usual_limits(tracks, chain, timed.reach, timed.span)
    return last_step_sigmas(tracks, chain, limits, LEVEL_SIGMAS)


def _elapsed(times: NDArray[Any]) -> Floats:
    """Time since the first. Whole numbers are subtracted first, and unsigned, so none is lost or wraps."""
    if times.dtype.kind == "f":
        return np.asarray(times - times[:1], np.float64)
    ticks = plain(times, np.int64)
    return np.asarray((ticks - ticks[:1]).view(np.uint64), np.float64)
