"""How far an episode's count is beyond what chance explains. The result depends on the events alone."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from pfse.episodes.counts import expected_counts
from pfse.episodes.query import Span
from pfse.episodes.results import Episode
from pfse.episodes.surprise.significance import LEVEL, Explanation, SignificanceTest
from pfse.events import Events

__all__ = ["LEVEL", "Surprise", "explain_surprise", "surprise"]


class Surprise(NamedTuple):
    """`chance_count` is the part of `expected_count` that the best explanation by chance accounts for."""

    expected_count: float
    chance_count: float
    p_value: float

    @classmethod
    def of(cls, count: float, closest: Explanation) -> Self:
        return cls(count, count * closest.share, closest.p_value if count else 1.0)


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
    test = SignificanceTest(events, max_span)
    return [Surprise.of(count, test.explain(e)) for e, count in zip(episodes, counts, strict=True)]


def explain_surprise(events: Events, episode: Episode, max_span: Span, count: float) -> tuple[Surprise, str]:
    """One episode's surprise, and in words the explanation by chance that comes closest."""
    closest = SignificanceTest(events, max_span).explain(episode)
    apart = [str(episode[step]) for step in closest.steps]
    rest = [str(name) for step, name in enumerate(episode) if step not in closest.steps]
    match closest.null:
        case "chatter":
            reason = "a single type, however often it repeats, is chatter"
        case "unlinked":
            reason = f"{apart[1]} follows {apart[0]} too seldom to tell it from chance"
        case "activity":
            reason = f"{apart[0]} just comes when the source is busy"
        case "moved":
            reason = f"{' → '.join(apart)} is independent of {' → '.join(rest)}"
        case "dead end":
            reason = f"{apart[-1]} is independent of {' → '.join(apart[:-1])}"
    return Surprise.of(count, closest), reason
