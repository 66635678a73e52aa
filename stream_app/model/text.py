"""Types, chains and lengths of time as people read them, in a summary, a table or a page."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from stream_app.settings.values import DAY, HOUR, MINUTE, SECOND

#: What the `description` column of the dimension table says about each type.
Descriptions = Mapping[str, str]


def name_text(name: str) -> str:
    """A name inside a sentence. A right-to-left one is isolated, or it would reverse a chain beside it."""
    if not name.isascii() and any(unicodedata.bidirectional(c) in ("R", "AL") for c in name):
        return f"\u2068{name}\u2069"
    return name


def type_text(name: str, descriptions: Descriptions | None = None) -> str:
    """A type with its description, if it has one: `11 (Link down)`."""
    return name_text(f"{name} ({descriptions[name]})" if descriptions and name in descriptions else name)


def steps_of(episode: Iterable[str], together: Iterable[Sequence[str]] = ()) -> tuple[tuple[str, ...], ...]:
    """A flat episode as steps. Neighbours that are in one group of `together` share a step."""
    groups = [set(group) for group in together]
    steps: list[tuple[str, ...]] = []
    for name in episode:
        if steps and name not in steps[-1] and any(group >= {name, *steps[-1]} for group in groups):
            steps[-1] += (name,)
        else:
            steps.append((name,))
    return tuple(steps)


def chain_text(
    episode: Iterable[str], together: Iterable[Sequence[str]] = (), descriptions: Descriptions | None = None
) -> str:
    """`A + C → B`, where A and C share a timestamp."""
    steps = steps_of(episode, together)
    return " → ".join(" + ".join(type_text(name, descriptions) for name in step) for step in steps)


def parse_chain(text: str) -> list[tuple[str, ...]]:
    """The steps of a chain as alerts show it or people type it: `A + C -> B` is `[("A", "C"), ("B",)]`."""
    parts = re.split("->|→", re.sub("[\u2068\u2069]", "", text))
    return [tuple(name.strip() for name in part.split(" + ")) for part in parts]


def duration_text(nanoseconds: float) -> str:
    """A length of time, rounded for reading: `1d`, `1d 12h`, `23h 30m`, `2.5s`, `40ms`."""
    for size, unit, part, part_unit in (
        (DAY, "d", HOUR, "h"),
        (HOUR, "h", MINUTE, "m"),
        (MINUTE, "m", SECOND, "s"),
    ):
        # Compared after rounding to the next finer unit, so that 59m 59.9s becomes 1h.
        if nanoseconds >= size - part / 120:
            whole, rest = divmod(round(nanoseconds / part), size // part)
            return f"{whole}{unit}" + f" {rest}{part_unit}" * (rest > 0)
    for size, unit in ((SECOND, "s"), (10**6, "ms"), (10**3, "us"), (1, "ns")):
        if nanoseconds >= size * 0.9995:
            return f"{nanoseconds / size:.3g}{unit}"
    return "0s"
