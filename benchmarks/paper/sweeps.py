"""The paper's experiments, each a sweep of one parameter. Section 5.1 is distinct and 5.2 non-overlapped."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from benchmarks.paper.runs import Figures, Setup, compare, figures, timed
from pfse.episodes.core.index import index_events
from pfse.episodes.query import Frequency, Query
from pfse.events import Events

THREE = {name: {"method": f"paper-{name}"} for name in ("exact", "approximate", "optimized")}
TWO = {name: THREE[name] for name in ("exact", "optimized")}
MODELS = {
    "Binomial": THREE["approximate"] | {"normal_above": 10**9, "gamma_binomial": math.inf},
    "Normal": THREE["approximate"] | {"normal_above": 0, "gamma_normal": math.inf},
}
SYMBOLS = {
    "length": "ℓ",
    "per_slot": "m",
    "types": "d",
    "min_count": "τ_freq",
    "min_probability": "τ_prob",
    "gamma_binomial": "γ_B",
    "gamma_normal": "γ_N",
    "distribution": "distribution",
}


class Sweep(NamedTuple):
    """Each method's figures at each of `values`."""

    topic: str
    parameter: str
    values: Sequence[Any]
    lines: dict[str, list[Figures]]


def synthetic(frequency: Frequency, seeds: int) -> Iterator[Sweep]:
    def sweep(
        topic: str, setup: Setup, name: str, values: Sequence[Any], methods: Mapping[str, Any]
    ) -> Sweep:
        lines = {
            label: [figures(setup.but(**changes, **{name: value}), seeds) for value in values]
            for label, changes in methods.items()
        }
        return Sweep(topic, SYMBOLS[name], values, lines)

    first = Setup(frequency)
    long = first.but(length=600)
    yield sweep("scaling", first, "length", (400, 500, 600), THREE)
    if frequency == "distinct":
        base = first
        ranges = [(25, 30, 35), (100, 120, 140), (15, 17, 19), (0.06, 0.08, 0.1)]
    else:
        base = long.but(per_slot=45, min_count=20, min_probability=0.05)
        ranges = [(30, 38, 45), (80, 100, 120), (15, 20, 30), (0.05, 0.07, 0.09)]
    for name, values in zip(("per_slot", "types", "min_count", "min_probability"), ranges, strict=True):
        yield sweep("scaling", base, name, values, THREE)
    yield sweep("Table 3", long, "min_count", (16, 17, 18, 19, 20), THREE)
    yield sweep("Table 4", long.but(min_count=15), "min_probability", (0.06, 0.07, 0.08, 0.09, 0.1), THREE)
    # The paper does not say on which data it ran the next three.
    optimized = {"optimized": THREE["optimized"]}
    yield sweep("bounds", base, "gamma_binomial", (0.1, 0.2, 0.3, 0.7), optimized)
    yield sweep("bounds", base, "gamma_normal", (0.1, 0.2, 0.3, 0.5), optimized)
    shapes = ("g1", "g2", "g3", "g4", "uniform", "zipf:1.2", "zipf:1.6", "zipf:2")
    yield sweep("distributions", base, "distribution", shapes, TWO)
    yield sweep("models", first, "length", (400, 500, 600), MODELS)


def recorded(events: Events, frequency: Frequency) -> Iterator[Sweep]:
    """Section 5.3: one real sequence, with the service's span of 10 s and length of 5."""
    index = index_events(events, 10 * 10**9)
    for name, values in (("min_count", (10, 50, 200)), ("min_probability", (0.1, 0.5, 0.9))):
        lines: dict[str, list[Figures]] = {label: [] for label in TWO}
        for value in values:
            options: dict[str, Any] = {"min_count": 50, "frequency": frequency, name: value}
            runs = {label: timed(index, Query(**options, **changes)) for label, changes in TWO.items()}
            for label, each in runs.items():
                lines[label].append(compare(each, runs["exact"]))
        yield Sweep("seismic", SYMBOLS[name], values, lines)
