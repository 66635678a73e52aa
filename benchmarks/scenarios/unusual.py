"""Faults that are no chain: rare types, floods and things that stop. Each should open one problem, in time.

With them is the normal life that looks like such a fault.
"""

import numpy as np

from pfse.synthetic.feed import SECOND, START, Fault, Feed
from pfse.synthetic.scenarios.fleets import fleet_of, idle, working
from pfse.synthetic.scenarios.parts import CERTAIN, CYCLE, DAY, HOUR, MINUTE, NOISE_TYPES, Machine


def _fault(
    machines: list[Machine], struck: list[Machine], types, start: float, within: float, **more
) -> Feed:
    """A fleet whose one problem must name the `struck` machines, and open at most `within` after `start`."""
    for machine in struck:
        times = (START + int(each * SECOND) for each in (start, start + within))
        machine.faults.append(Fault(machine.name, tuple(types), *times))
    return fleet_of(machines, problems=(1,), **more)


def _running(machine: Machine, start: float, stop: float) -> Machine:
    machine.noise(start, stop, 0.02)
    machine.cycle(start, stop)
    return machine


def _onset(seed: int) -> float:
    return np.random.default_rng(seed).uniform(4, 7) * HOUR


def source_dies(seed: int) -> Feed:
    """One of four machines stops sending while the others go on."""
    onset = _onset(seed)
    machines = [_running(Machine(seed, index), 0, 10 * HOUR if index else onset) for index in range(4)]
    return _fault(machines, machines[:1], (), onset, HOUR)


def cycle_stops(seed: int) -> Feed:
    """One of four machines stops its cycle, and its noise goes on."""
    machines, onset = idle(seed, 4, 10 * HOUR), _onset(seed)
    for place, machine in enumerate(machines):
        machine.cycle(0, 10 * HOUR if place else onset)
    return _fault(machines, machines[:1], CYCLE, onset, HOUR)


def line_dies(seed: int) -> Feed:
    """Five of twelve machines lose power within a few minutes."""
    onset = _onset(seed)
    stops = [onset + 60 * index if index < 5 else 10 * HOUR for index in range(12)]
    machines = [_running(Machine(seed, index), 0, stop) for index, stop in enumerate(stops)]
    return _fault(machines, machines[:5], (), onset, HOUR)


def dies_by_day(seed: int) -> Feed:
    """Four machines rest each night. On the fourth day one stops in the morning."""
    machines, onset = [Machine(seed, index) for index in range(4)], 3 * DAY + _onset(seed) - 2 * HOUR
    for place, machine in enumerate(machines):
        for day in range(0, 4 * DAY, DAY):
            _running(machine, day, min(day + 10 * HOUR, 4 * DAY if place else onset))
    return _fault(machines, machines[:1], (), onset, HOUR)


def lone_source_stops(seed: int) -> Feed:
    """A machine with no siblings has never paused in three days. It then sends nothing for five hours."""
    machine = _running(_running(Machine(seed), 0, 3 * DAY), 3 * DAY + 5 * HOUR, 3 * DAY + 8 * HOUR)
    return _fault([machine], [machine], (), 3 * DAY, HOUR)


def _flood(seed: int, onset: float, count: int, length: float, within: float, **more) -> Feed:
    machines = working(seed, 3, onset + 3 * HOUR)
    name = machines[0].pick(NOISE_TYPES[:10], 1)
    machines[0].add(name * count, onset + machines[0].random.uniform(0, length, count))
    return _fault(machines, machines[:1], name, onset, within, **more)


def steady_flood(seed: int) -> Feed:
    """A usual type comes 500 times in half an hour, on a machine that has been watched for a few hours.

    Until it has lasted for over 20 minutes it could be chatter, such as that of `lone-chatterers`.
    """
    return _flood(seed, _onset(seed), 500, 30 * MINUTE, 30 * MINUTE)


def flood_after_days(seed: int) -> Feed:
    """The same on a machine that has been calm for three days, where it is clear at once."""
    return _flood(seed, 3 * DAY + _onset(seed), 500, 30 * MINUTE, 10 * MINUTE)


def sudden_flood(seed: int) -> Feed:
    """A usual type comes 3,000 times in four seconds, in a log with whole seconds."""
    return _flood(seed, _onset(seed), 3000, 4, 5 * MINUTE, resolution=1)


def three_new_types(seed: int) -> Feed:
    """Three types that the fleet has never sent come once, up to half a minute apart."""
    machines, onset = working(seed, 3, 9 * HOUR), _onset(seed)
    machines[0].chain(("smoke", "fire", "sprinkler"), np.array([onset]), (0.5, 30))
    return _fault(machines, machines[:1], ("smoke", "fire", "sprinkler"), onset, 2 * MINUTE)


def new_types_on_sparse_source(seed: int) -> Feed:
    """The same in a fleet of 150 meters, none of which has sent more than a few dozen events."""
    machines, onset = [Machine(seed, index) for index in range(150)], 12 * HOUR + _onset(seed)
    for machine in machines:
        machine.add(["power_on"], [0], CERTAIN)
        machine.scatter(NOISE_TYPES[:15], machine.poisson(0, DAY, HOUR))
    machines[0].chain(("tamper", "cover_open", "seal_broken"), np.array([onset]), (0.5, 30))
    return _fault(machines, machines[:1], ("tamper", "cover_open", "seal_broken"), onset, 2 * MINUTE)


UNUSUAL_FAULTS = (
    source_dies,
    cycle_stops,
    line_dies,
    dies_by_day,
    lone_source_stops,
    steady_flood,
    flood_after_days,
    sudden_flood,
    three_new_types,
    new_types_on_sparse_source,
)


def _nights(seed: int, spread: float, days: int, first: float) -> list[Machine]:
    """Five machines rest for ten hours each night from the time `first`. They stop within `spread`."""
    machines = [Machine(seed, index) for index in range(5)]
    for machine in machines:
        start = 0.0
        for night in first + DAY * np.arange(days) + machine.random.uniform(0, spread):
            _running(machine, start, night)
            start = night + 10 * HOUR
        _running(machine, start, first + (days - 1) * DAY + 14 * HOUR)
    return machines


def unseen_nights(seed: int) -> Feed:
    """All machines stop for each of four nights, within an hour and a half. The warm-up saw no night."""
    return fleet_of(_nights(seed, 90 * MINUTE, 4, 10 * HOUR), problems=(0, 1))


def first_night(seed: int) -> Feed:
    """All machines have run for three days without a pause, and then stop for a night."""
    return fleet_of(_nights(seed, 10 * MINUTE, 1, 3 * DAY), problems=(0, 1))


def seen_nights(seed: int) -> Feed:
    """All machines stop each night, within an hour and a half, and a warm-up of a day sees that."""
    return fleet_of(_nights(seed, 90 * MINUTE, 4, 10 * HOUR), problems=(0,))


def short_lives(seed: int) -> Feed:
    """Beside three machines, 150 busy jobs each live for some minutes and are never heard again."""
    jobs = [Machine(seed, index) for index in range(3, 153)]
    for job in jobs:
        start = job.random.uniform(0, 9 * HOUR)
        job.noise(start, start + job.random.uniform(2, 25) * MINUTE, 0.2)
    return fleet_of([*working(seed, 3, 10 * HOUR), *jobs], problems=(0,))


def sparse_sources(seed: int) -> Feed:
    """For ten days, 60 meters each send an event every half an hour to eight hours, at random."""
    machines = [Machine(seed, index) for index in range(60)]
    for machine in machines:
        machine.scatter(
            NOISE_TYPES, machine.poisson(0, 10 * DAY, 30 * MINUTE * 16 ** machine.random.random())
        )
    return fleet_of(machines, problems=(0,))


def renamed_alarm(seed: int) -> Feed:
    """After three days, an update renames the commonest type outside the cycle on all four machines."""
    machines = working(seed, 4, 4 * DAY)
    for machine in machines:
        updated = 3 * DAY + machine.random.uniform(0, 30 * MINUTE)
        renamed = zip(machine.types, machine.seconds, strict=True)
        machine.types = [
            "alarm_01" if name == NOISE_TYPES[0] and at > updated else name for name, at in renamed
        ]
    return fleet_of(machines, problems=(0, 1))


UNUSUAL_LIFE = (unseen_nights, first_night, seen_nights, short_lives, sparse_sources, renamed_alarm)

#: The scenarios that need more than the default settings.
SETTINGS = {seen_nights: {"warm_up": "1d"}}
