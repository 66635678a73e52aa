"""What a search returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Episode = tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Found:
    """An episode with Pr(count ≥ min_count). `probability_error` is 0 when that is exact."""

    episode: Episode
    probability: float
    expected_count: float
    probability_error: float = 0.0


@dataclass(frozen=True, slots=True)
class Result:
    """The frequent episodes, shortest first. `complete_to_length` is set when the work budget ran out."""

    found: list[Found]
    candidates: int = 0
    pruned: int = 0
    complete_to_length: int | None = None

    def __len__(self) -> int:
        return len(self.found)

    def __iter__(self) -> Iterator[Found]:
        return iter(self.found)
