"""How often each link of a source usually comes. It never stops learning, and it is bounded.

A link's *excess* is its expected number of hits in a window, beyond chance. Its *usual* excess follows the
highest that it reaches, but late and by small steps. The delay is 24 windows, which is a day by default.
Without it, a fault that creeps up would be learned as fast as it grew.

For example, a link that is first noted on Monday, with an excess of 2, 3 and 2, is usually 3 from Tuesday on.
If it reaches 6 on Tuesday, it is usually 4.75 from Wednesday on.

A link that is first seen in the warm-up may be a fault that happened to come then. So it is *unconfirmed*
until it is seen to go on afterwards. If that has not happened after many times the warm-up's length, the link
counts as never seen.
"""

from dataclasses import dataclass

import msgspec

from pfse.chains import LinkCandidate
from pfse.steps import Pair
from stream_app.engine.analysers.alerts.detectors.chains.parameters import ChainParameters


class Baseline(msgspec.Struct, array_like=True, gc=False):
    """`usual` is 0 until the link is learned. `peak` is its highest excess since the event time `since`.

    `seen` is the source's age when the link was last noted. `unconfirmed_since` is the end of the warm-up,
    for a link that has yet to come after it.
    """

    usual: float
    peak: float
    since: int
    seen: int
    unconfirmed_since: int | None = None


@dataclass(slots=True)
class LinkHistory:
    """A source's `baselines` at the event time `now`, when it has that `age`.

    `warm_up_end` is the end of the warm-up if the window overlaps that, and else None.
    """

    baselines: dict[Pair, Baseline]
    parameters: ChainParameters
    now: int
    age: int = 0
    warm_up_end: int | None = None

    def usual(self, pair: Pair) -> float:
        """The link's usual excess, which is 0 if it has not been learned."""
        baseline, parameters = self._get(pair), self.parameters
        if baseline is None:
            return 0.0
        if abs(self.now - baseline.since) < parameters.learning_delay:
            return baseline.usual
        if not baseline.usual:
            return baseline.peak
        highest, lowest = parameters.daily_rise * baseline.usual + 1, parameters.daily_fall * baseline.usual
        return max(min(baseline.peak, highest), lowest, 1.0)

    def of_types(self) -> dict[str, float]:
        """If it is full, the highest usual excess of each type's links, to stand in for those it lacks."""
        highest: dict[str, float] = {}
        if len(self.baselines) >= self.parameters.most_links:
            for pair, baseline in self.baselines.items():
                for name in pair:
                    highest[name] = max(highest.get(name, 0.0), baseline.usual)
        return highest

    def was_noted_before(self, pair: Pair, time: int) -> bool:
        baseline = self._get(pair)
        return baseline is not None and (baseline.usual > 0 or baseline.since < time)

    def note(self, link: LinkCandidate) -> Baseline:
        """Take note of an excess that raised no alert. It counts as usual after the delay.

        Returns the baseline of the link's pair.
        """
        baseline = self._note((link.first, link.second), link.excess)
        if not link.scale:
            self._note((link.second, link.first), link.excess)
        return baseline

    def learn(self, link: LinkCandidate, excess: float) -> None:
        """Take an excess as usual at once."""
        for pair in link.orders:
            usual = max(excess, self.usual(pair), 1.0)
            self._put(pair, usual, usual)

    def confirm(self, link: LinkCandidate) -> None:
        for baseline in filter(None, map(self._get, link.orders)):
            baseline.unconfirmed_since = None

    def unlearn(self, pair: Pair) -> None:
        """The link has raised an alert, so the rise that led up to the alert must not become usual."""
        if baseline := self.baselines.get(pair):
            baseline.peak = baseline.usual
            if not baseline.usual:
                del self.baselines[pair]

    def forget(self, after: int) -> None:
        """Drop the links that have not been seen for that long, and the weakest of those that do not fit."""
        kept = [row for row in self.baselines.items() if row[1].seen >= self.age - after]
        if len(kept) > self.parameters.most_links:
            kept.sort(key=lambda row: -max(row[1].usual, row[1].peak))
            # Each type's strongest link goes first, so that no type is lost altogether.
            firsts = set({name: pair for pair, _ in kept[::-1] for name in pair}.values())
            kept = sorted(kept, key=lambda row: row[0] not in firsts)[: self.parameters.most_links]
        if len(kept) < len(self.baselines):
            self.baselines.clear()
            self.baselines.update(kept)

    def _note(self, pair: Pair, excess: float) -> Baseline:
        baseline = self._get(pair)
        if baseline is None or abs(self.now - baseline.since) >= self.parameters.learning_delay:
            baseline = self._put(pair, self.usual(pair), 1.0)
        if excess > baseline.peak:
            baseline.peak = excess
        baseline.seen = self.age
        return baseline

    def _get(self, pair: Pair) -> Baseline | None:
        baseline = self.baselines.get(pair)
        if baseline is None or baseline.unconfirmed_since is None:
            return baseline
        return baseline if self.now - baseline.unconfirmed_since < self.parameters.confirm_within else None

    def _put(self, pair: Pair, usual: float, peak: float) -> Baseline:
        old = self._get(pair)
        self.baselines[pair] = Baseline(
            usual, peak, self.now, self.age, old.unconfirmed_since if old else self.warm_up_end
        )
        return self.baselines[pair]
