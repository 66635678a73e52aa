"""How far an episode's count is beyond what chance explains. The result depends on the events alone."""

from collections.abc import Sequence
from typing import NamedTuple

from pfse.episodes.counts import expected_counts
from pfse.episodes.results import Episode
from pfse.episodes.surprise.scene import LEVEL, Scene
from pfse.episodes.timeline import Span
from pfse.events import Events

__all__ = ["LEVEL", "Surprise", "surprise"]


class Surprise(NamedTuple):
    """`chance_count` is the part of `expected_count` that the best explanation by chance accounts for."""

    expected_count: float
    chance_count: float
    p_value: float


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
    verdicts = (scene.judge(episode, links) for episode in episodes)
    return [
        Surprise(count, count * verdict.share, verdict.p_value)
        for count, verdict in zip(counts, verdicts, strict=True)
    ]
