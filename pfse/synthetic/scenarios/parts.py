"""The parts that scenarios are built from. Times are seconds from the start of the feed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pfse.arrays import Floats
from pfse.synthetic.feed import SECOND, START, Cycle, Fault, Feed

MINUTE, HOUR, DAY = 60, 3600, 86_400

NOISE_TYPES = tuple(f"code_{rank:02d}" for rank in range(1, 41))
CYCLE = ("load", "clamp", "cut", "unload")

#: Seconds between the steps of a chain, and the probability of each step.
GAPS = (0.6, 1.8)
SURE, CERTAIN = (0.85, 1.0), (1.0, 1.0)

Types = Sequence[str]
Bounds = tuple[float, float]


class Machine:
    """One source, to which a scenario adds noise, cycles and faults."""

    def __init__(self, seed: int, index: int = 0) -> None:
        self.name = f"machine-{index + 1}"
        self.random = np.random.default_rng([seed, index])
        self.types: list[str] = []
        self.seconds: list[float] = []
        self.probabilities: list[float] = []
        self.faults: list[Fault] = []
        self.cycles: list[Cycle] = []

    def add(self, types: Types, seconds: ArrayLike, probability: Bounds = SURE) -> None:
        self.types += types
        self.seconds += np.ravel(seconds).tolist()
        self.probabilities += self.random.uniform(*probability, len(types)).tolist()

    def noise(self, start: float, stop: float, rate: float = 0.05) -> None:
        self.noise_at(self.poisson(start, stop, 1 / rate))

    def noise_at(self, seconds: Floats) -> None:
        self.scatter(NOISE_TYPES, seconds, (0.01, 1))

    def scatter(self, types: Sequence[str], seconds: Floats, probability: Bounds = CERTAIN) -> None:
        """Unrelated events. The types follow Zipf's law, so the first is the commonest."""
        weights = 1 / np.arange(1, len(types) + 1)
        self.add(
            self.random.choice(types, len(seconds), p=weights / weights.sum()).tolist(), seconds, probability
        )

    def pick(self, types: Sequence[str], count: int) -> list[str]:
        return [types[rank] for rank in self.random.choice(len(types), count, replace=False)]

    def chain(self, steps: Types, starts: Floats, gaps: Bounds = GAPS, probability: Bounds = SURE) -> None:
        """An occurrence of `steps` from each of `starts`."""
        waits = self.random.uniform(*gaps, (len(starts), len(steps)))
        waits[:, 0] = 0
        self.add([*steps] * len(starts), starts[:, None] + waits.cumsum(axis=1), probability)

    def cycle(self, start: float, stop: float, steps: Types = CYCLE, period: float = 90) -> None:
        self.chain(steps, self.paced(start, stop, period))
        if (cycle := Cycle(self.name, tuple(steps), int(period * SECOND))) not in self.cycles:
            self.cycles.append(cycle)

    def fault(self, steps: Types, starts: Floats, gaps: Bounds = GAPS, probability: Bounds = SURE) -> None:
        """A chain that should alert once."""
        self.chain(steps, starts, gaps, probability)
        self.faults.append(Fault(self.name, tuple(steps), _instant(starts[0] - 1), _instant(starts[-1] + 1)))

    def fault_steps(self, count: int = 3) -> list[str]:
        """Types that the noise has too."""
        return self.pick(NOISE_TYPES, count)

    def paced(self, start: float, stop: float, period: float) -> Floats:
        """Moments about `period` apart, give or take a third."""
        waits = self.random.uniform(2 / 3, 4 / 3, int(1.5 * (stop - start) / period) + 1) * period
        moments = start + waits.cumsum() - waits[0]
        return np.asarray(moments[moments < stop])

    def poisson(self, start: float, stop: float, period: float) -> Floats:
        """Moments at random, `period` apart on average."""
        return np.sort(self.random.uniform(start, stop, self.random.poisson((stop - start) / period)))


def _instant(seconds: float) -> int:
    return START + int(seconds) * SECOND


def feed_of(*machines: Machine, allowed: int = 0, resolution: float = 0.001) -> Feed:
    """The machines' events in time order, with times cut down to a multiple of `resolution` seconds."""
    names, codes = np.unique([name for machine in machines for name in machine.types], return_inverse=True)
    source = np.repeat(np.arange(len(machines), dtype=np.int32), [len(m.types) for m in machines])
    ticks = np.concatenate([machine.seconds for machine in machines]) // resolution
    order = np.argsort(ticks, kind="stable")
    return Feed(
        tuple(machine.name for machine in machines),
        tuple(names.tolist()),
        source[order],
        codes[order].astype(np.int32),
        START + ticks[order].astype(np.int64) * round(resolution * SECOND),
        np.concatenate([machine.probabilities for machine in machines])[order].round(3),
        tuple(fault for machine in machines for fault in machine.faults),
        tuple(cycle for machine in machines for cycle in machine.cycles),
        allowed,
    )
