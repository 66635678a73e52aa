"""The `ignore` setting.

A type mutes every episode that has it. An episode mutes itself, its pieces, and those with a step repeated,
since any of these would raise the same alert under another name. A longer chain that holds it still alerts.
"""

import re
from functools import cache
from itertools import groupby

from pfse.episodes.results import Episode


def is_part(part: Episode, whole: Episode) -> bool:
    """Whether `part` is `whole` with some steps left out, or none."""
    steps = iter(whole)
    return all(step in steps for step in part)


def split_chain(text: str) -> Episode:
    return tuple(step.strip() for step in re.split("->|→", text))


def is_ignored(episode: Episode, entries: tuple[str, ...]) -> bool:
    types, episodes = _parse(entries)
    if not types.isdisjoint(episode):
        return True
    plain = tuple(step for step, _ in groupby(episode))
    return any(is_part(plain, muted) for muted in episodes)


@cache
def _parse(entries: tuple[str, ...]) -> tuple[frozenset[str], list[Episode]]:
    items = [item for entry in entries for item in entry.split(",")]
    chains = [split_chain(item) for item in items]
    # An entry is also taken whole, as a type's name may have a comma or an arrow in it.
    types = {*entries, *(chain[0] for chain in chains if len(chain) == 1)}
    return frozenset(types), [chain for chain in chains if len(chain) > 1]
