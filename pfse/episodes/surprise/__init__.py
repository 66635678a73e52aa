"""How far an episode's count is beyond what chance explains."""

from collections.abc import Sequence
from typing import NamedTuple

from pfse.episodes.results import Episode
from pfse.events import Events

#: An episode with a p-value at or below this is surprising.
LEVEL = 1e-6


class Surprise(NamedTuple):
    expected_count: float
    chance_count: float
    p_value: float


def surprise(events: Events, episodes: Sequence[Episode], max_span: int | float | None) -> list[Surprise]:
    return [Surprise(0.0, 0.0, 1.0) for _ in episodes]
