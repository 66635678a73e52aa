"""What alerting shows of a source without publishing it: its nearest misses, incidents and routines."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Literal

from stream_app.engine.analysers.alerts.ignore import is_ignored
from stream_app.engine.analysers.alerts.lifecycle.incident import Incident
from stream_app.engine.analysers.alerts.memory.routines import Routine
from stream_app.engine.result import Highlight, Miss

MOST_MISSES = 16


def nearest_misses(misses: Iterable[Miss], firing: list[Incident]) -> tuple[Miss, ...]:
    """The nearest miss of each link, for the few nearest links that are not firing."""
    nearness = attrgetter("nearness")
    alerted = {pair for incident in firing for pair in incident.pairs}
    by_link = {miss.link: miss for miss in sorted(misses, key=nearness) if miss.link not in alerted}
    return tuple(sorted(by_link.values(), key=nearness, reverse=True)[:MOST_MISSES])


def highlights(
    firing: list[Incident], routines: list[Routine], ignore: tuple[str, ...]
) -> Iterator[Highlight]:
    """The incidents, and then the routines from the busiest down."""
    for each in firing:
        chain = each.chain
        yield Highlight(chain.episode, each.count, "incident", chain.together, each.usual, each.id, each.last)
    for routine in sorted(routines, key=lambda each: -each.count):
        chain = routine.chain
        status: Literal["ignored", "routine"] = "ignored" if is_ignored(chain.episode, ignore) else "routine"
        yield Highlight(chain.episode, routine.count, status, chain.together, routine.usual)
