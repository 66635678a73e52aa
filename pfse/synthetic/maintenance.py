"""A maintenance log with hourly stamps, in which some errors come before some failures.

Machines differ in how worn they are, and a worn one has more errors and more failures of every kind. Errors
are more common by day. Neither makes a precursor: only those in `PLANTED` are.
"""

import numpy as np

from pfse.synthetic.feed import HOUR, Feed

#: 2025-01-01T00:00:00Z.
_START = 482_136 * HOUR

#: Each failure, and the steps that come before it. Nothing comes before `failure_fan`.
PLANTED: dict[str, tuple[tuple[str, ...], ...]] = {
    "failure_bearing": (("vibration",),),
    "failure_pump": (("low_pressure",), ("overheat",)),
    "failure_drive": (("overcurrent", "voltage_dip"),),
    "failure_fan": (),
}

#: How often each type comes by itself on an average machine in a year.
_BACKGROUND = {
    "vibration": 1,
    "low_pressure": 7,
    "overheat": 7,
    "overcurrent": 7,
    "voltage_dip": 7,
    "door_open": 6,
    "service": 4,
    **dict.fromkeys(PLANTED, 0.5),
}
_PLANTED_A_YEAR = 2
_COMES_TRUE = 0.8
_RHYTHM = np.where((np.arange(24) >= 6) & (np.arange(24) < 22), 3.0, 1.0)


def maintenance_log(
    seed: int = 1, machines: int = 100, days: int = 365, *, shuffled: bool = False, uncertain: bool = False
) -> Feed:
    """A planted precursor is followed by its failure four times in five, 12 to 36 hours after its last step.

    With `shuffled` each failure is moved to a random time on its machine, so that nothing predicts it.
    With `uncertain` the events have probabilities.
    """
    random = np.random.default_rng(seed)

    def hours(a_year: float) -> list[int]:
        count = random.poisson(a_year * days / 365)
        return list(
            random.integers(0, days, count) * 24 + random.choice(24, count, p=_RHYTHM / _RHYTHM.sum())
        )

    types, rows = tuple(_BACKGROUND), set[tuple[int, int, int]]()
    for machine in range(machines):
        wear = random.gamma(4, 1 / 4)
        events = [(hour, name) for name, rate in _BACKGROUND.items() for hour in hours(rate * wear)]
        for failure, steps in PLANTED.items():
            for hour in hours(_PLANTED_A_YEAR * wear):
                for step in steps:
                    hour += int(random.integers(1, 25))
                    events += [(hour, name) for name in step]
                if random.random() < _COMES_TRUE:
                    events.append((hour + int(random.integers(12, 37)), failure))
        if shuffled:
            events = [(int(random.integers(days * 24)) if n in PLANTED else hour, n) for hour, n in events]
        rows |= {(hour, machine, types.index(name)) for hour, name in events if hour < days * 24}
    at, source, type_ = np.array(sorted(rows), np.int64).reshape(-1, 3).T
    chances = np.round(random.beta(4, 1, len(at)), 2) if uncertain else np.ones(len(at))
    names = tuple(f"machine-{machine + 1:03}" for machine in range(machines))
    return Feed(
        names, types, source.astype(np.int32), type_.astype(np.int32), _START + at * HOUR, chances, (), ()
    )
