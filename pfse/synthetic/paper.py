"""The generator of Wan, Chen and Zhang (2013), Section 5.1.

The paper gives ℓ, m, d and the distributions' parameters. The rest is filled in here:
- Each of the times 1 to ℓ has from 1 to m events, all numbers equally likely, of different random types.
- A Gaussian probability outside (0, 1] is drawn again.
- A Zipf probability is k/10 for a rank k from 1 to 10, with weight k^-skew. More skew gives fewer high ones.
"""

import math

import numpy as np

from pfse.arrays import Floats
from pfse.events import Events

#: Table 5: mean and standard deviation.
GAUSSIANS = {"g1": (0.5, 0.5), "g2": (0.5, 0.125), "g3": (0.5, 0.289), "g4": (0.7, 0.125)}

_RANKS = np.arange(1.0, 11.0)


def generate(
    length: int = 400, per_slot: int = 30, types: int = 100, distribution: str = "uniform", seed: int = 0
) -> Events:
    """A sequence with the paper's ℓ, m and d. One seed gives the same events under every distribution.

    `distribution` is `uniform`, `g1` to `g4`, or `zipf:SKEW` such as `zipf:1.2`.
    """
    if length < 1 or not 1 <= per_slot <= types:
        raise ValueError("length must be at least 1, and the events of a slot from 1 to the number of types")
    random = np.random.default_rng(seed)
    sizes = random.integers(1, per_slot, length, endpoint=True)
    codes = np.concatenate([np.sort(random.choice(types, size, replace=False)) for size in sizes])
    names = [f"E{code:0{len(str(types - 1))}}" for code in range(types)]
    times = np.repeat(np.arange(1, length + 1), sizes)
    return Events.from_columns(names, codes.astype(np.int32), times, _draw(distribution, len(codes), random))


def _draw(distribution: str, count: int, random: np.random.Generator) -> Floats:
    name, _, parameter = distribution.lower().partition(":")
    if name == "uniform" and not parameter:
        return 1 - random.random(count)
    if name in GAUSSIANS and not parameter:
        values = np.zeros(count)
        while (outside := (values <= 0) | (values > 1)).any():
            values[outside] = random.normal(*GAUSSIANS[name], int(outside.sum()))
        return values
    try:
        skew = float(parameter)
    except ValueError:
        skew = math.nan
    if name == "zipf" and skew > 0:
        weights = _RANKS**-skew
        return random.choice(_RANKS / len(_RANKS), count, p=weights / weights.sum())
    raise ValueError(
        f"distribution must be uniform, g1 to g4, or zipf:SKEW such as zipf:1.2, not {distribution!r}"
    )
