"""The `ignore` setting.

A type mutes every chain that has it. A chain mutes itself, its pieces, and those with a step repeated, since
any of these would raise the same alert under another name. A longer chain that holds it still alerts. In any
name, `*` stands for any text and `?` for any one character.
"""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import groupby
from typing import NamedTuple

from stream_app.model.text import parse_chain


class _Entries(NamedTuple):
    types: list[str]
    chains: list[list[tuple[str, ...]]]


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
    return [
        item
        for item in items
        if item and not (known(item) or all(known(name) for step in parse_chain(item) for name in step))
    ]


def _matches(name: str, pattern: str) -> bool:
    """Square brackets, which tag names often have, stand for themselves."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def _is_piece(episode: Sequence[str], steps: list[tuple[str, ...]]) -> bool:
    """Whether the episode's types come in the order of `steps`. Those within a step have no order."""
    left = [list(step) for step in steps]
    for name in episode:
        while left and not any(_matches(name, pattern) for pattern in left[0]):
            del left[0]
        if not left:
            return False
        left[0].remove(next(pattern for pattern in left[0] if _matches(name, pattern)))
    return True


@cache
def _parse(entries: tuple[str, ...]) -> _Entries:
    items = [item.strip() for entry in entries for item in entry.split(",")]
    # An entry is also taken whole, as a type's name may have a comma or an arrow in it.
    return _Entries([*entries, *items], list(map(parse_chain, items)))
