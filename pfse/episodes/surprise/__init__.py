"""How far an episode's count is beyond what chance explains. The result depends on the events alone."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from pfse.episodes.counts import expected_counts
from pfse.episodes.query import Span
from pfse.episodes.results import Episode
from pfse.episodes.surprise.scene import LEVEL, Scene, Verdict
from pfse.events import Events

__all__ = ["LEVEL", "Surprise", "surprise"]


class Surprise(NamedTuple):
    """`chance_count` is the part of `expected_count` that the best explanation by chance accounts for."""

    expected_count: float
    chance_count: float
    p_value: float

    @classmethod
    def of(cls, count: float, verdict: Verdict) -> Self:
        return cls(count, count * verdict.share, verdict.p_value if count else 1.0)


def surprise(
    events: Events,
    episodes: Sequence[Episode],
    max_span: Span,
    counts: Sequence[float] | None = None,
) -> list[Surprise]:
    """Each episode's surprise. `counts` are their expected counts, if a search has already given them."""
    if not episodes:
        return []
    if counts is None:
        counts = expected_counts(events, episodes, max_span).tolist()
    scene = Scene(events, max_span)
    links = scene.links()
    return [Surprise.of(count, scene.judge(e, links)) for e, count in zip(episodes, counts, strict=True)]
