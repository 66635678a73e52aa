"""Chains that an operator has declared normal with `pfse accept`."""

from collections.abc import Iterable

import msgspec

from pfse.steps import Pair, Steps
from stream_app.model.records import make_id


class Acceptance(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A chain is normal, as are its other `forms`. `fleet` and `source` limit where, and `until` how long.

    With an empty `episode` it is maintenance, in which all that the source does is normal.
    `since` and `until` are wall times in nanoseconds. `problem` is the one that was named to accept it. Only
    a chain that a person has typed has `wildcards`, since a problem's types may have * or ? in their names.

    With `pause`, all that is normal is a pause of up to that length: of the routine `episode`, or with an
    empty one of the whole source.
    """

    episode: tuple[str, ...]
    together: tuple[tuple[str, ...], ...] = ()
    forms: tuple[tuple[str, ...], ...] = ()
    wildcards: bool = False
    fleet: str | None = None
    source: str | None = None
    problem: str | None = None
    since: int = 0
    until: int | None = None
    pause: int | None = None

    @property
    def steps(self) -> Steps:
        return Steps.of(self.episode, self.together)

    def pairs(self) -> frozenset[Pair]:
        return self.steps.pair_set().union(*(Steps.of(form).pair_set() for form in self.forms))

    @property
    def key(self) -> str:
        """A later acceptance with the same key replaces this one."""
        return make_id(self.episode, self.fleet, self.source, *(["pause"] if self.pause else []))


def in_force(acceptances: Iterable[Acceptance], wall: int) -> tuple[Acceptance, ...]:
    return tuple(each for each in acceptances if each.until is None or wall < each.until)
