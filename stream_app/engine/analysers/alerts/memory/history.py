"""What each link of a source usually does. It never stops learning, and it is bounded.

A link's *level* is its expected number of hits in a window, beyond chance. Its *usual* level follows the
highest that it reaches, but late and by small steps. The delay is 24 windows, a day by default. Otherwise a
fault that creeps up would be learned as fast as it grew.

For example, a link that is first noted on Monday, with levels of 2, 3 and 2, is usually 3 from Tuesday on. If
it reaches 6 on Tuesday, it is usually 4.75 from Wednesday on.
"""

from collections.abc import Iterable

import msgspec

from pfse.chains import Nominee, Pair

MOST_LINKS = 4096

#: In a day, the usual level rises by at most this factor and one hit, or falls by at most this factor.
_UP, _DOWN = 1.25, 0.9


class Baseline(msgspec.Struct, array_like=True, gc=False):
    """`usual` is 0 until the link is learned. `peak` is the highest level since the event time `since`.

    `seen` is the source's age when the link was last noted.
    """

    first: str
    second: str
    usual: float
    peak: float
    since: int
    seen: int


class LinkHistory:
    """`delay` is how long a level waits before it counts as usual."""

    __slots__ = ("_delay", "baselines")

    def __init__(self, delay: int, baselines: Iterable[Baseline] = ()) -> None:
        self._delay = delay
        self.baselines = {(each.first, each.second): each for each in baselines}

    def usual(self, pair: Pair, now: int) -> float:
        """0 for a link that has not been learned."""
        baseline = self.baselines.get(pair)
        if baseline is None:
            return 0.0
        if abs(now - baseline.since) < self._delay:
            return baseline.usual
        if not baseline.usual:
            return baseline.peak
        return max(min(baseline.peak, _UP * baseline.usual + 1), _DOWN * baseline.usual, 1.0)

    def was_noted_before(self, pair: Pair, time: int) -> bool:
        baseline = self.baselines.get(pair)
        return baseline is not None and (baseline.usual > 0 or baseline.since < time)

    def note(self, nominee: Nominee, now: int, age: int) -> None:
        """Take note of a level that raised no alert."""
        for pair in _orders(nominee):
            baseline = self.baselines.get(pair)
            if baseline is None or abs(now - baseline.since) >= self._delay:
                baseline = self.baselines[pair] = Baseline(*pair, self.usual(pair, now), 1.0, now, age)
            baseline.peak, baseline.seen = max(baseline.peak, nominee.excess), age

    def learn(self, nominee: Nominee, level: float, now: int, age: int) -> None:
        """Take a level as usual at once."""
        for pair in _orders(nominee):
            usual = max(level, self.usual(pair, now), 1.0)
            self.baselines[pair] = Baseline(*pair, usual, usual, now, age)

    def unlearn(self, pair: Pair) -> None:
        """The link has raised an alert, so what led up to that is not usual."""
        if baseline := self.baselines.get(pair):
            baseline.peak = baseline.usual
            if not baseline.usual:
                del self.baselines[pair]

    def forget(self, before: int) -> None:
        """Drop the links last seen before that age, and the weakest of those that there is no room for."""
        kept = [each for each in self.baselines.values() if each.seen >= before]
        if len(kept) > MOST_LINKS:
            kept = sorted(kept, key=lambda each: -max(each.usual, each.peak))[:MOST_LINKS]
        if len(kept) < len(self.baselines):
            self.baselines = {(each.first, each.second): each for each in kept}


def _orders(nominee: Nominee) -> list[Pair]:
    """Types that share a timestamp sometimes fall just apart, in either order."""
    return [nominee.pair] if nominee.scale else [nominee.pair, (nominee.second, nominee.first)]
