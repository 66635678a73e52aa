"""One search on the paper's generator, and the figures that compare two of them."""

import time
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from pfse.arrays import Ints
from pfse.episodes.core.index import EventIndex, index_events
from pfse.episodes.paper.levels import search_levels
from pfse.episodes.query import Frequency, Method, Query
from pfse.synthetic.paper import generate

#: The paper sets no limit. At ℓ = 600 the distinct frequency would try ten million candidates of length 4.
MAX_LENGTH = 3


@dataclass(frozen=True)
class Setup:
    """The defaults are those of the paper's Figure 1."""

    frequency: Frequency
    method: Method = "paper-exact"
    length: int = 400
    per_slot: int = 30
    types: int = 100
    distribution: str = "uniform"
    min_count: int = 16
    min_probability: float = 0.1
    normal_above: int = 50
    gamma_normal: float = 0.5
    gamma_binomial: float = 0.7

    def but(self, **changes: Any) -> "Setup":
        return replace(self, **changes)


class Run(NamedTuple):
    """CPU seconds, steps of recognition, and each frequent episode as one number."""

    seconds: float
    scanned: int
    found: Ints


class Figures(NamedTuple):
    """`speedup` and `saving` are `paper-exact`'s time and steps of recognition over the method's."""

    seconds: float
    episodes: float
    speedup: float
    saving: float
    recall: float
    precision: float


def timed(index: EventIndex, query: Query) -> Run:
    """The search alone, without turning its results into Python objects. Short ones are repeated."""
    times: list[float] = []
    while sum(times) < 0.3 and len(times) < 10:
        start = time.process_time()
        levels = search_levels(index, query)
        times.append(time.process_time() - start)
    base = len(index.groups)
    numbers = [(each + 1) @ base ** np.arange(each.shape[1]) for each in levels.episodes]
    return Run(min(times), levels.scanned, np.concatenate(numbers))


@cache
def run(setup: Setup, seed: int) -> Run:
    options = dict(vars(setup))
    events = generate(*(options.pop(name) for name in ("length", "per_slot", "types", "distribution")), seed)
    return timed(index_events(events, None), Query(max_length=MAX_LENGTH, **options))


def compare(ours: Run, exact: Run) -> Figures:
    shared = len(np.intersect1d(ours.found, exact.found))
    return Figures(
        ours.seconds,
        len(ours.found),
        exact.seconds / ours.seconds,
        exact.scanned / ours.scanned,
        shared / len(exact.found) if len(exact.found) else 1,
        shared / len(ours.found) if len(ours.found) else 1,
    )


def figures(setup: Setup, seeds: int) -> Figures:
    """Means over `seeds` sequences."""
    usual = Setup(setup.frequency)
    exact = setup.but(
        **{
            name: getattr(usual, name)
            for name in ("method", "normal_above", "gamma_normal", "gamma_binomial")
        }
    )
    each = [compare(run(setup, seed), run(exact, seed)) for seed in range(seeds)]
    return Figures(*map(fmean, zip(*each, strict=True)))
