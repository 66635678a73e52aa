"""Chains that an operator has declared normal with `pfse accept`."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import msgspec

from stream_app.model.records import make_id

TypeChain = tuple[str, ...]
TypePair = tuple[str, str]


def links_of(chain: Sequence[str]) -> frozenset[TypePair]:
    """The ordered pairs of different types: A → A → B → C has (A, B), (A, C) and (B, C).

    A chain of a single type has the pair of that type with itself.
    """
    links = frozenset((first, then) for first, then in combinations(chain, 2) if first != then)
    return links or frozenset((name, name) for name in chain)


class Acceptance(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`episode` is normal, as are its other `forms`. `fleet` and `source` limit where, and `until` how long.

    `since` and `until` are wall times in nanoseconds. `problem` is the one that was named to accept it.
    """

    episode: TypeChain
    forms: tuple[TypeChain, ...] = ()
    fleet: str | None = None
    source: str | None = None
    problem: str | None = None
    since: int = 0
    until: int | None = None

    @property
    def key(self) -> str:
        """A later acceptance with the same key replaces this one."""
        return make_id(self.episode, self.fleet, self.source)


def in_force(acceptances: Iterable[Acceptance], wall: int) -> tuple[Acceptance, ...]:
    return tuple(each for each in acceptances if each.until is None or wall < each.until)


class AcceptedChains:
    """The acceptances in force. Whoever drives the engine replaces them, and removes those that run out."""

    def __init__(self) -> None:
        self.acceptances: tuple[Acceptance, ...] = ()
        self._links: list[tuple[Acceptance, frozenset[TypePair]]] = []

    def replace(self, acceptances: Iterable[Acceptance]) -> None:
        self.acceptances = tuple(acceptances)
        self._links = [
            (each, links_of(each.episode).union(*map(links_of, each.forms))) for each in self.acceptances
        ]

    def covers(self, fleet: str, source: str | None, chain: Sequence[str]) -> bool:
        """Whether `chain` has no link beyond those of a chain that is accepted there.

        So A → B → C covers A → C and A → A → B, but neither C → A nor A → B → C → D.
        """
        if not self._links or not (links := links_of(chain)):
            return False
        return any(
            each.fleet in (None, fleet) and each.source in (None, source) and links <= accepted
            for each, accepted in self._links
        )
