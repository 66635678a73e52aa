"""What a search returns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

Episode = tuple[Any, ...]


def in_order(episodes: Iterable[Episode]) -> list[Episode]:
    """Shortest first, and then by name."""
    return sorted(sorted(episodes), key=len)


class IncompleteSearchWarning(UserWarning):
    """The work budget ran out, so longer frequent episodes may be missing from the result."""


class Found:
    """An episode with Pr(count ≥ min_count). `probability_error` is 0 when that is exact.

    The expected count needs a pass over every occurrence, which the probability seldom does. So it may be
    given as a function from the episode to the count and its error, which is called on first use.
    """

    __slots__ = ("_count", "_count_error", "episode", "probability", "probability_error")

    def __init__(
        self,
        episode: Episode,
        probability: float,
        expected_count: float | Callable[[Episode], tuple[float, float]],
        probability_error: float = 0.0,
        expected_count_error: float = 0.0,
    ) -> None:
        self.episode = episode
        self.probability = probability
        self.probability_error = probability_error
        self._count = expected_count
        self._count_error = expected_count_error

    @property
    def expected_count(self) -> float:
        """The mean of the count over all possible worlds."""
        return self._expectation()[0]

    @property
    def expected_count_error(self) -> float:
        """0 when `expected_count` is exact."""
        return self._expectation()[1]

    def _expectation(self) -> tuple[float, float]:
        count = self._count
        if callable(count):
            count, self._count_error = count(self.episode)
            self._count = count
        return count, self._count_error

    def _fields(self) -> tuple[Episode, float, float, float, float]:
        count, count_error = self._expectation()
        return self.episode, self.probability, count, self.probability_error, count_error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Found) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash((self.episode, self.probability))

    def __reduce__(self) -> tuple[Any, ...]:
        return Found, self._fields()

    def __repr__(self) -> str:
        names = ["episode", "probability", "expected_count"]
        names += [name for name in ("probability_error", "expected_count_error") if getattr(self, name)]
        return f"Found({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


@dataclass(frozen=True, slots=True, repr=False)
class Result:
    """The frequent episodes, shortest first and then by name.

    `pruned` counts the candidates that were dropped without their probability being computed.
    `complete_to_length` is set when the work budget ran out.
    """

    found: list[Found]
    candidates: int = 0
    pruned: int = 0
    complete_to_length: int | None = None
    work: int = 0

    def __len__(self) -> int:
        return len(self.found)

    def __iter__(self) -> Iterator[Found]:
        return iter(self.found)

    def __getitem__(self, position: int) -> Found:
        return self.found[position]

    def __repr__(self) -> str:
        cut = "" if self.complete_to_length is None else f", complete to length {self.complete_to_length}"
        return f"<Result: {len(self):,} frequent episodes{cut}>"


class Slide(NamedTuple):
    """What one window changed, and what its search did.

    Both lists are shortest first and then by name. The figures depend on the window and the query alone,
    except for `effort`. Those of `SurprisingMiner` also depend on which episodes have entered.
    """

    entered: list[Episode]
    left: list[Episode]
    candidates: int
    #: The candidates that were ruled out.
    pruned: int
    #: What was charged to the budget.
    work: int
    #: Set when the budget ran out. Longer episodes were not examined.
    complete_to_length: int | None
    #: How many candidates were found frequent.
    frequent: int
    #: About how much work was really done. It falls with reuse, so it serves for scheduling and nothing else.
    effort: int
    #: Whether the window can lose any of its oldest events without an episode entering or leaving.
    settled: bool = False
