"""One window as alerting sees it. Each figure is worked out when it is first asked for, and once."""

from collections.abc import Iterable, Set
from functools import cached_property

from pfse import Found, Query
from pfse.episodes.mining import measure
from pfse.episodes.results import Episode
from pfse.episodes.surprise.scene import LEVEL, LINK, Links, Scene, Verdict
from stream_app.engine.window import Window

#: The most chains of each length that are followed, the most strongly linked first.
MOST_CHAINS = 500


class Look:
    """Episodes longer than `complete_to_length` were not examined, whatever `frequent` says of them."""

    def __init__(
        self, window: Window, frequent: Set[Episode], complete_to_length: int | None, query: Query
    ) -> None:
        self.window = window
        self.frequent = frequent
        self.complete_to_length = complete_to_length
        self.query = query
        self._found: dict[Episode, Found] = {}
        self._verdicts: dict[Episode, Verdict] = {}

    @cached_property
    def scene(self) -> Scene:
        return Scene(self.window.events, self.query.max_span)

    @cached_property
    def links(self) -> Links:
        """The links between types that have enough events to be frequent, by Markov's inequality."""
        enough = 0.9 * self.query.min_count * self.query.min_probability
        return self.scene.links(LINK._replace(mass=max(LINK.mass, enough)))

    @cached_property
    def mass(self) -> dict[str, float]:
        """Each type's expected number of events, which no count of an episode with that type can pass."""
        return dict(zip(self.window.events.names, self.scene.mass.tolist(), strict=True))

    @cached_property
    def chains(self) -> dict[Episode, float]:
        """The frequent episodes that can be surprising."""
        # A frequent chain of two types comes with those two types.
        return self.follow(self.links) if len(self.frequent) > 2 else {}

    def follow(self, links: Links) -> dict[Episode, float]:
        """The frequent episodes made of `links` alone, each with the sigmas of its weakest link.

        Walking from the few links is far cheaper than looking at each of the many frequent episodes.
        """
        frequent, chains = self.frequent, {}
        level: dict[Episode, float] = {pair: sigmas for pair, sigmas in links.items() if pair in frequent}
        onward: dict[str, list[tuple[str, float]]] = {}
        for (first, second), sigmas in level.items():
            onward.setdefault(first, []).append((second, sigmas))
        while level and self.examined(next(iter(level))):
            if len(level) > MOST_CHAINS:
                level = {chain: level[chain] for chain in strongest(level, MOST_CHAINS)}
            chains |= level
            level = {
                longer: min(weakest, sigmas)
                for chain, weakest in level.items()
                for step, sigmas in onward.get(chain[-1], ())
                if (longer := (*chain, step)) in frequent
            }
        return chains

    def examined(self, episode: Episode) -> bool:
        return self.complete_to_length is None or len(episode) <= self.complete_to_length

    def prepare(self, episodes: Iterable[Episode]) -> None:
        """Measure many episodes in one call."""
        new = [episode for episode in episodes if episode not in self._found]
        self._found.update(zip(new, measure(self.window.events, new, self.query), strict=True))

    def found(self, episode: Episode) -> Found:
        self.prepare([episode])
        return self._found[episode]

    def count(self, episode: Episode) -> float:
        return self.found(episode).expected_count

    def verdict(self, episode: Episode) -> Verdict:
        if episode not in self._verdicts:
            links = self.links if episode in self.frequent else self.scene.links()
            self._verdicts[episode] = self.scene.judge(episode, links)
        return self._verdicts[episode]

    def surprising(self, episode: Episode) -> bool:
        return self.verdict(episode).p_value <= LEVEL


def strongest(strengths: dict[Episode, float], most: int) -> list[Episode]:
    return sorted(strengths, key=lambda episode: (-strengths[episode], episode))[:most]
