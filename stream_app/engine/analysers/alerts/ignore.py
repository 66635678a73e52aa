"""The `ignore` setting.

A type mutes every chain that has it. A chain mutes itself, its pieces, and those with a step repeated, since
any of these would raise the same alert under another name. A longer chain that holds it still alerts. In any
name, `*` stands for any text and `?` for any one character.
"""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import groupby
from typing import NamedTuple


class _Entries(NamedTuple):
    types: list[str]
    chains: list[tuple[str, ...]]


def split_chain(text: str) -> tuple[str, ...]:
    """The types of a chain as alerts show it, such as `A + C → B`."""
    return tuple(step.strip() for step in re.split(r"->|→| \+ ", text))


def has_ignored_type(episode: Sequence[str], entries: tuple[str, ...]) -> bool:
    return any(_matches(step, pattern) for pattern in _parse(entries).types for step in episode)


def is_ignored(episode: Sequence[str], entries: tuple[str, ...]) -> bool:
    if not entries:
        return False
    plain = [step for step, _ in groupby(episode)]
    return has_ignored_type(episode, entries) or any(_is_piece(plain, c) for c in _parse(entries).chains)


def unmatched(entries: tuple[str, ...], types: Collection[str]) -> list[str]:
    """The entries that name a type that is not among `types`, and so are probably misspelt."""

    def known(pattern: str) -> bool:
        return any(_matches(name, pattern) for name in types)

    items = [item.strip() for entry in entries if not known(entry) for item in entry.split(",")]
    return [item for item in items if item and not (known(item) or all(map(known, split_chain(item))))]


def _matches(name: str, pattern: str) -> bool:
    """Square brackets, which tag names often have, stand for themselves."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def _is_piece(episode: Sequence[str], patterns: Sequence[str]) -> bool:
    left = iter(patterns)
    return all(any(_matches(step, pattern) for pattern in left) for step in episode)


@cache
def _parse(entries: tuple[str, ...]) -> _Entries:
    items = [item.strip() for entry in entries for item in entry.split(",")]
    # An entry is also taken whole, as a type's name may have a comma or an arrow in it.
    return _Entries([*entries, *items], [chain for chain in map(split_chain, items) if len(chain) > 1])
