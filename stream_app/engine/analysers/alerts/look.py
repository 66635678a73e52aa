"""One window as alerting sees it. Each figure is worked out when it is first asked for, and once."""

from collections.abc import Iterable, Set
from functools import cached_property

from pfse import Found, Query
from pfse.episodes.mining import measure
from pfse.episodes.results import Episode
from pfse.episodes.surprise.scene import LEVEL, LINK, Links, Scene, Verdict
from stream_app.engine.analysers.window import Window

#: The most chains of each length that are followed, the most strongly linked first.
MOST_CHAINS = 500

#: The same, where the search did not reach and each has to be measured.
MOST_MEASURED = 200


class Look:
    """`frequent` is trusted up to `complete_to_length`. The few longer episodes that matter are measured
    here, so a flood that exhausts the search neither hides a fault nor makes one look gone.
    """

    def __init__(
        self, window: Window, frequent: Set[Episode], complete_to_length: int | None, query: Query
    ) -> None:
        self.window = window
        self.frequent = frequent
        self.complete_to_length = complete_to_length
        self.query = query
        # Markov's inequality, with room for the methods that approximate.
        self._enough = max(LINK.mass, 0.9 * query.min_count * query.min_probability)
        self._found: dict[Episode, Found] = {}
        self._verdicts: dict[Episode, Verdict] = {}

    @cached_property
    def scene(self) -> Scene:
        return Scene(self.window.events, self.query.max_span)

    @cached_property
    def links(self) -> Links:
        """The links between types that have enough events to be frequent."""
        return self.scene.links(LINK._replace(mass=self._enough))

    @cached_property
    def mass(self) -> dict[str, float]:
        """Each type's expected number of events, which no count of an episode with that type can pass."""
        return dict(zip(self.window.events.names, self.scene.mass.tolist(), strict=True))

    @cached_property
    def chains(self) -> dict[Episode, float]:
        """The frequent episodes that can be surprising."""
        # A frequent chain of two types comes with those two types.
        return (
            self.follow(self.links) if len(self.frequent) > 2 or self.complete_to_length is not None else {}
        )

    def follow(self, links: Links) -> dict[Episode, float]:
        """The frequent episodes whose steps are all linked, each with the sigmas of its weakest link.

        Walking from the few links is far cheaper than looking at each of the many frequent episodes.
        """
        chains: dict[Episode, float] = {}
        level = self._frequent_among(dict(links.items()))
        onward: dict[str, list[tuple[str, float]]] = {}
        for (first, second), sigmas in level.items():
            onward.setdefault(first, []).append((second, sigmas))
        while level:
            chains |= level
            level = self._frequent_among(
                {
                    (*chain, step): min(weakest, sigmas)
                    for chain, weakest in level.items()
                    for step, sigmas in onward.get(chain[-2], []) + onward.get(chain[-1], [])
                }
            )
        return chains

    def _frequent_among(self, level: dict[Episode, float]) -> dict[Episode, float]:
        """`level` holds episodes of one length."""
        if not level or self.searched(next(iter(level))):
            level = {episode: sigmas for episode, sigmas in level.items() if episode in self.frequent}
            return (
                level if len(level) <= MOST_CHAINS else {e: level[e] for e in strongest(level, MOST_CHAINS)}
            )
        chosen = strongest(level, MOST_MEASURED)
        self.prepare(chosen)
        return {episode: level[episode] for episode in chosen if self.is_frequent(episode)}

    def searched(self, episode: Episode) -> bool:
        """Whether the search settled if `episode` is frequent. One past `max_length` never is."""
        cut, longest = self.complete_to_length, self.query.max_length
        return cut is None or len(episode) <= cut or (longest is not None and len(episode) > longest)

    def is_frequent(self, episode: Episode) -> bool:
        if self.searched(episode):
            return episode in self.frequent
        probability = self.found(episode).probability
        return probability > 0 and probability >= self.query.threshold

    def prepare(self, episodes: Iterable[Episode]) -> None:
        """Measure many episodes in one call."""
        new = [episode for episode in episodes if episode not in self._found]
        if new:
            self._found.update(zip(new, measure(self.window.events, new, self.query), strict=True))

    def found(self, episode: Episode) -> Found:
        self.prepare([episode])
        return self._found[episode]

    def count(self, episode: Episode) -> float:
        return self.found(episode).expected_count

    def verdict(self, episode: Episode) -> Verdict:
        if episode not in self._verdicts:
            common = all(self.mass.get(step, 0) >= self._enough for step in episode)
            links = self.links if common else self.scene.links()
            self._verdicts[episode] = self.scene.judge(episode, links)
        return self._verdicts[episode]

    def surprising(self, episode: Episode) -> bool:
        return self.verdict(episode).p_value <= LEVEL


def strongest(strengths: dict[Episode, float], most: int) -> list[Episode]:
    return sorted(strengths, key=lambda episode: (-strengths[episode], episode))[:most]
