"""What a summary returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from pfse.episodes.results import Episode
from pfse.steps import Steps
from pfse.tables import Tabular, steps_text
from pfse.ticks import Length


@dataclass(frozen=True, slots=True)
class SummaryChain:
    """A chain, and the `share` of its source's events that are counted for it and for no other chain.

    `times` has a row for each occurrence that those events make up, and a column for each step. In the share
    each event weighs as much as its probability. `probability` and `expected_count` are as in `Found`, over
    all the source's events and within the chain's own `max_span`.
    """

    source: Any
    steps: Steps
    share: float
    times: NDArray[Any] = field(repr=False, compare=False)
    max_span: Length
    probability: float
    expected_count: float
    probability_error: float = field(repr=False)
    expected_count_error: float = field(repr=False)

    @property
    def episode(self) -> Episode:
        """All its types, in order."""
        return self.steps.episode


class ChainRow(NamedTuple):
    """A row of `ChainSummary.to_frame` and of `pfse mine --summary --format csv`."""

    source: Any
    episode: str
    share: float
    occurrences: int
    max_span: Any
    probability: float
    expected_count: float
    probability_error: float
    expected_count_error: float

    @classmethod
    def of(cls, chain: SummaryChain) -> "ChainRow":
        return cls(
            *(chain.source, steps_text(chain.steps), chain.share, len(chain.times), chain.max_span),
            *(chain.probability, chain.expected_count, chain.probability_error, chain.expected_count_error),
        )


@dataclass(frozen=True, slots=True, repr=False)
class ChainSummary(Tabular):
    """The chains of one source after another, the largest share first."""

    chains: list[SummaryChain]
    library: str | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.chains)

    def __iter__(self) -> Iterator[SummaryChain]:
        return iter(self.chains)

    def __getitem__(self, position: int) -> SummaryChain:
        return self.chains[position]

    def __repr__(self) -> str:
        return f"<ChainSummary: {self._caption()}>"

    def _columns(self) -> dict[str, Any]:
        return ChainRow.__annotations__

    def _items(self) -> list[ChainRow]:
        return list(map(ChainRow.of, self.chains))

    def _caption(self) -> str:
        return f"{len(self):,} chains"
