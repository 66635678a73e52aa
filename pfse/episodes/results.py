"""What a search returns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pfse.episodes.query import Query
from pfse.tables import Tabular, steps_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Episode = tuple[Any, ...]


def in_order(episodes: Iterable[Episode]) -> list[Episode]:
    """Shortest first, and then by name."""
    return sorted(sorted(episodes), key=len)


class IncompleteSearchWarning(UserWarning):
    """The work budget ran out, so longer frequent episodes may be missing from the result."""


class Origin(Protocol):
    """The events in which an episode was found. They can answer what the search did not ask."""

    source: Any

    def surprise(self, found: "Found") -> tuple[float, float, float]:
        """The expected count, the part of it that chance explains, and the p-value."""

    def plot(self, found: "Found") -> "Figure": ...


class Found:
    """An episode with Pr(count ≥ min_count). `probability_error` is 0 when that is exact.

    The expected count needs a pass over every occurrence, which the probability seldom does. So it may be
    given as a function from the episode to the count and its error, which is called on first use.
    Only the results of `pfse.mine` have an `origin`, which their p-values and plots need.
    """

    __slots__ = ("_count", "_count_error", "episode", "origin", "probability", "probability_error")

    def __init__(
        self,
        episode: Episode,
        probability: float,
        expected_count: float | Callable[[Episode], tuple[float, float]],
        probability_error: float = 0.0,
        expected_count_error: float = 0.0,
        origin: Origin | None = None,
    ) -> None:
        self.episode = episode
        self.origin = origin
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

    @property
    def source(self) -> Any:
        """The name of its source, or None if the events came without one."""
        return self.origin and self.origin.source

    @property
    def chance_count(self) -> float | None:
        """The part of `expected_count` that chance explains. It is computed when first read."""
        return self.origin.surprise(self)[1] if self.origin else None

    @property
    def p_value(self) -> float | None:
        """How probable so high a count is by chance. It is computed when first read."""
        return self.origin.surprise(self)[2] if self.origin else None

    def plot(self) -> "Figure":
        """Draw the distribution of its count, and its occurrences over time. This needs Matplotlib."""
        if self.origin is None:
            raise ValueError("only the results of pfse.mine keep the events that a plot needs")
        return self.origin.plot(self)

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
        return isinstance(other, Found) and (self.source, self._fields()) == (other.source, other._fields())

    def __hash__(self) -> int:
        return hash((self.episode, self.probability))

    def __reduce__(self) -> tuple[Any, ...]:
        return Found, (*self._fields(), self.origin)

    def __repr__(self) -> str:
        names = [*([] if self.source is None else ["source"]), "episode", "probability", "expected_count"]
        names += [name for name in ("probability_error", "expected_count_error") if getattr(self, name)]
        return f"Found({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


class EpisodeRow(NamedTuple):
    """A row of `Result.to_frame` and of `pfse mine --format csv`."""

    source: Any
    episode: str
    probability: float
    expected_count: float
    chance_count: float | None
    p_value: float | None
    probability_error: float
    expected_count_error: float

    @classmethod
    def of(cls, source: Any, found: Found, chance_count: float | None, p_value: float | None) -> "EpisodeRow":
        numbers = found.probability, found.expected_count, chance_count, p_value
        errors = found.probability_error, found.expected_count_error
        return cls(source, steps_text(zip(found.episode)), *numbers, *errors)


def method_fields(query: Query) -> dict[str, str]:
    """The further columns that say how the numbers were found, unless that was in the default way."""
    return {} if query.is_default_count else {"method": query.method, "frequency": query.frequency}


@dataclass(frozen=True, slots=True, repr=False)
class Result(Tabular):
    """The frequent episodes of one source after another, shortest first and then by name.

    `pruned` counts the candidates that were dropped without their probability being computed.
    `complete_to_length` is set when the work budget ran out.
    """

    found: list[Found]
    candidates: int = 0
    pruned: int = 0
    complete_to_length: int | None = None
    work: int = 0
    query: Query = field(default=Query(), compare=False)
    library: str | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.found)

    def __iter__(self) -> Iterator[Found]:
        return iter(self.found)

    def __getitem__(self, position: int) -> Found:
        return self.found[position]

    def __repr__(self) -> str:
        return f"<Result: {self._caption()}>"

    def plot(self, episode: Episode | str, source: Any = None) -> "Figure":
        """`Found.plot` for an episode, given as a tuple or as the text that `to_frame` has for it."""
        wanted = episode if isinstance(episode, str) else steps_text(zip(episode))
        matches = [f for f in self if source in (None, f.source) and steps_text(zip(f.episode)) == wanted]
        if not matches:
            where = "" if source is None else f" of the source {source!r}"
            raise ValueError(f"{wanted} is not among the frequent episodes{where}")
        if len(matches) > 1:
            example = f"source={matches[0].source!r}"
            raise ValueError(f"{wanted} is frequent on {len(matches):,} sources: choose one, as in {example}")
        return matches[0].plot()

    def _columns(self) -> dict[str, Any]:
        return EpisodeRow.__annotations__ | dict.fromkeys(method_fields(self.query), str)

    def _items(self) -> list[Found]:
        return self.found

    def _row(self, item: Found) -> dict[str, Any]:
        row = EpisodeRow.of(item.source, item, item.chance_count, item.p_value)
        return row._asdict() | method_fields(self.query)

    def _caption(self) -> str:
        cut = "" if self.complete_to_length is None else f", complete to length {self.complete_to_length}"
        return f"{len(self):,} frequent episodes{cut}"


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
