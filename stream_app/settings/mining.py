"""Settings of the search."""

import os
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from pfse.episodes.query import MOST_STATES, STATE_BUDGET, WORK_BUDGET, Frequency, Method, Query
from stream_app.settings.values import Group, OrNone, PositiveDuration, spelled


class MiningSettings(Group):
    """Mining"""

    min_count: PositiveInt = Field(10, description="How often an episode must occur to be frequent.")
    min_probability: float = Field(
        0.9, gt=0, le=1, description="How probable it must be that the episode occurs that often."
    )
    max_span: Annotated[PositiveDuration | None, OrNone] = spelled(
        "10s", "The longest time from an occurrence's first event to its last, or none."
    )
    max_length: Annotated[PositiveInt | None, OrNone] = Field(
        5, description="The most steps in an episode, or none."
    )
    publish: Literal["all", "surprising"] = Field(
        "all",
        description="Which frequent episodes are published: all, or only those that chance does not explain, "
        "which is much faster on a busy source. Alerts are the same.",
    )
    method: Method = Field("optimized", description="The algorithm.")
    frequency: Frequency = Field(
        "non-overlapped",
        description="Whether the occurrences that count must not overlap in time, or only share no event.",
    )
    work_budget: Annotated[PositiveInt | None, OrNone] = Field(
        WORK_BUDGET,
        description="The most work in a search of a whole file's source, in rough nanoseconds, or none.",
    )
    window_budget: PositiveInt = Field(1_000_000_000, description="The most work in a search of one window.")
    state_budget: PositiveInt = Field(
        STATE_BUDGET,
        le=MOST_STATES,
        description="The most automaton states behind an exact probability; past it, it is estimated.",
    )
    normal_above: int = Field(
        50,
        ge=0,
        description="N of the paper's methods: the Normal model is used above this many occurrences.",
    )
    gamma_normal: float = Field(
        0.5, ge=0, description="γ_N of the paper's methods: the largest error bound of the Normal model."
    )
    gamma_binomial: float = Field(
        0.7, ge=0, description="γ_B of the paper's methods: the largest error bound of the Binomial model."
    )
    threads: PositiveInt | None = Field(None, description="Threads that mine. Default: one a core, up to 8.")

    @model_validator(mode="after")
    def _query_is_valid(self) -> Self:
        self.query(self.work_budget)
        return self

    def query(self, budget: int | None) -> Query:
        """These settings as the library takes them, for times in nanoseconds."""
        return Query(
            min_count=self.min_count,
            min_probability=self.min_probability,
            max_span=self.max_span,
            max_length=self.max_length,
            method=self.method,
            frequency=self.frequency,
            work_budget=budget,
            state_budget=self.state_budget,
            normal_above=self.normal_above,
            gamma_normal=self.gamma_normal,
            gamma_binomial=self.gamma_binomial,
        )

    @property
    def thread_count(self) -> int:
        return self.threads or min(os.cpu_count() or 1, 8)
