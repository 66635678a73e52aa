"""What `pfse learn` has made of a history, in the form in which the service takes it in.

A lesson holds no events. It is merged by taking the higher of two figures, so nothing is counted twice if it
is sent again, or if its history overlaps the live feed.
"""

import msgspec

from pfse.steps import Pair
from stream_app.model.findings import Item
from stream_app.settings import Settings
from stream_app.settings.values import format_duration


class SourceLesson(msgspec.Struct, array_like=True, tag="source"):
    """The history of the source `name` runs from `first` to `last`. The rest is packed for the engine."""

    name: str
    fleet: str
    first: int
    last: int
    alerts: bytes
    signals: bytes | None


class FleetLesson(msgspec.Struct, array_like=True, tag="fleet"):
    """The history of the fleet `name` has that `length`, and ends at `last`. It may take several lessons.

    `periods` has the number of periods that had each item, and `spreads` each pair's highest usual spread.
    """

    name: str
    length: int
    last: int
    periods: list[tuple[Item, float]]
    spreads: list[tuple[Pair, float]]


Lesson = SourceLesson | FleetLesson


def terms_of(settings: Settings) -> dict[str, str]:
    """The settings on which a lesson and the service must agree, as people write them."""
    terms = {"level": settings.level or "unset"}
    terms |= {name: "set" if getattr(settings, name) else "unset" for name in ("fleet_field", "plan_field")}
    sections = {f" of fleet {name}": own for name, own in settings.fleet_settings.items()}
    for place, own in {"": settings, **sections}.items():
        for name in ("window", "max_span", "debounce"):
            length = getattr(own, name)
            terms[name + place] = "none" if length is None else format_duration(length)
    return terms


def disagreement(lesson: dict[str, str], service: dict[str, str]) -> str | None:
    """The first of the `terms_of` a lesson that the service does not share, in words."""
    for name in lesson | service:
        if (ours := lesson.get(name, "unset")) != (theirs := service.get(name, "unset")):
            return f"{name} is {ours} for the history, but {theirs} for the service"
    return None
