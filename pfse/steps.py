"""The shape of a chain: its types in order, and which of them share a timestamp."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Self

#: Two types, of which the second follows the first or shares its timestamp.
Pair = tuple[str, str]


class Steps(tuple[tuple[str, ...], ...]):
    """Each step is one type, or several *tied* ones that share a timestamp.

    `Steps([("A", "C"), ("B",)])` is A + C → B. A record spells that as two fields, `episode` and `together`.
    """

    @classmethod
    def of(cls, episode: Iterable[str], together: Iterable[Sequence[str]] = ()) -> Self:
        """The steps of a flat episode. Neighbours that are in one group of `together` are tied."""
        groups = [set(group) for group in together]
        steps: list[tuple[str, ...]] = []
        for name in episode:
            if steps and name not in steps[-1] and any(group >= {name, *steps[-1]} for group in groups):
                steps[-1] += (name,)
            else:
                steps.append((name,))
        return cls(steps)

    @classmethod
    @lru_cache(maxsize=4096)
    def of_link(cls, first: str, second: str, tied: bool) -> Self:
        """The steps of two types. The same links come up in search after search."""
        return cls([(first, second)] if tied else [(first,), (second,)])

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a chain as alerts show it or as people type it, such as `A + C -> B`."""
        # Alerts put these two invisible marks around a name that is written from right to left.
        parts = re.split("->|→", re.sub("[\u2068\u2069]", "", text))
        return cls(tuple(name.strip() for name in part.split(" + ")) for part in parts)

    @cached_property
    def episode(self) -> tuple[str, ...]:
        """All the types, in order."""
        return sum(self, ())

    @property
    def together(self) -> tuple[tuple[str, ...], ...]:
        """The steps that have several types."""
        return tuple(step for step in self if len(step) > 1)

    @cached_property
    def types(self) -> frozenset[str]:
        return frozenset().union(*self)

    def contains(self, other: "Steps") -> bool:
        """Whether each occurrence of this chain has one of `other` in it, as A + C → B has one of A → B."""
        own = iter(self)
        return self == other or all(any(set(step) <= set(each) for each in own) for step in other)

    def keeps_half_of(self, other: "Steps") -> bool:
        """Whether this chain has at least half of the other's types."""
        return 2 * len(self.types & other.types) >= len(other.types)

    def pairs(self) -> list[Pair]:
        """Each two different types, in their order in the chain. Tied types come in both orders."""
        in_order = [pair for pair in combinations(self.episode, 2) if pair[0] != pair[1]]
        return in_order + [pair for step in self.together for pair in combinations(step[::-1], 2)]

    @lru_cache(maxsize=4096)  # noqa: B019 - steps are small values, so it does no harm to keep them alive
    def pair_set(self) -> frozenset[Pair]:
        """The pairs by which chains are compared. A chain of one type has that type paired with itself."""
        return frozenset(self.pairs() or ((name, name) for name in self.types))
