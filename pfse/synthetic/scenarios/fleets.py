"""Fleets of like machines. What counts is how many problems open, however many incidents there are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.machines import ONSET
from pfse.synthetic.scenarios.parts import CYCLE, DAY, HOUR, MINUTE, Machine, Types, feed_of

LENGTH = 6 * HOUR


def idle(seed: int, count: int, length: float = LENGTH, rate: float = 0.05) -> list[Machine]:
    """Machines that so far have only noise, at `rate` events a second."""
    machines = [Machine(seed, index) for index in range(count)]
    for machine in machines:
        machine.noise(0, length, rate)
    return machines


def working(seed: int, count: int, length: float = LENGTH) -> list[Machine]:
    """Machines with noise and the usual cycle."""
    machines = idle(seed, count, length)
    for machine in machines:
        machine.cycle(machine.random.uniform(0, 90), length)
    return machines


def fleet_of(
    machines: Sequence[Machine], problems: Sequence[int], allowed: int = 0, resolution: float = 0.001
) -> Feed:
    """Their feed. `problems` are the numbers of problems that are right."""
    feed = feed_of(*machines, allowed=allowed, resolution=resolution)
    return replace(feed, problems=range(min(problems), max(problems) + 1))


def fleet_fault(seed: int) -> Feed:
    """One fault hits 50 machines at once. It is one problem."""
    machines = working(seed, 50)
    steps = machines[0].fault_steps()
    for machine in machines:
        start = ONSET + machine.random.uniform(0, MINUTE)
        machine.fault(steps, machine.paced(start, start + HOUR, MINUTE))
    return fleet_of(machines, problems=(1,))


def fleet_update(seed: int) -> Feed:
    """An update adds a step to the cycle of ten machines, over an hour. It is at most one problem."""
    machines = idle(seed, 10)
    for machine in machines:
        updated = ONSET + machine.random.uniform(0, HOUR)
        machine.cycle(0, updated)
        machine.cycle(updated + MINUTE, LENGTH, (*CYCLE[:3], "measure", CYCLE[3]))
    return fleet_of(machines, problems=(0, 1), allowed=10)


def late_starter(seed: int) -> Feed:
    """A machine starts late on the cycle that its 20 siblings run. It is no problem."""
    late, *siblings = idle(seed, 21)
    late.cycle(ONSET, LENGTH)
    for machine in siblings:
        machine.cycle(0, LENGTH)
    return fleet_of([late, *siblings], problems=(0,), allowed=1)


def born_faulty(seed: int) -> Feed:
    """One of 20 siblings has a fault from its first event, and learns it as routine. It is one problem."""
    machines = working(seed, 20)
    faulty = machines[seed % len(machines)]
    faulty.fault(faulty.fault_steps(), faulty.paced(0, LENGTH, MINUTE))
    return fleet_of(machines, problems=(1,))


def thinly_spread(seed: int) -> Feed:
    """A fault occurs twice on each of 200 machines within an hour, too seldom to alert. It is one problem."""
    machines = working(seed, 200)
    steps = machines[0].fault_steps()
    for machine in machines:
        machine.fault(steps, np.sort(machine.random.uniform(ONSET, ONSET + HOUR, 2)))
    return fleet_of(machines, problems=(1,))


def strike(machine: Machine, steps: Types, start: float, length: float = HOUR) -> None:
    start += machine.random.uniform(0, 5 * MINUTE)
    machine.fault(steps, machine.paced(start, start + length, MINUTE))


def flapping_fleet(seed: int) -> Feed:
    """Four times, four hours apart, a fault strikes about two thirds of twelve machines for 20 minutes."""
    machines = working(seed, 12, 18 * HOUR)
    steps = machines[0].fault_steps()
    for machine in machines:
        for turn in np.flatnonzero(machine.random.random(4) < 2 / 3).tolist():
            strike(machine, steps, ONSET + turn * 4 * HOUR, 20 * MINUTE)
    # Its first return opens a second problem, which then stays open.
    return fleet_of(machines, problems=(1, 2))


def thin_long_gaps(seed: int) -> Feed:
    """A fault whose steps are 20 to 40 s apart occurs twice on each of 60 quiet machines in an hour."""
    machines = idle(seed, 60, rate=0.005)
    steps = machines[0].fault_steps()
    for machine in machines:
        machine.fault(steps, np.sort(machine.random.uniform(ONSET, ONSET + HOUR, 2)), gaps=(20, 40))
    return fleet_of(machines, problems=(1,))


def rare_routine(seed: int) -> Feed:
    """Each of 100 quiet machines sends a report about every three hours, and thrice as often by day."""
    machines = idle(seed, 100, 2 * DAY, rate=0.0005)
    for machine in machines:
        moments = machine.poisson(0, 2 * DAY, 1.5 * HOUR)
        share = 2 / 3 - np.cos(2 * np.pi * moments / DAY) / 3
        machine.chain(("wake", "report", "sleep"), moments[machine.random.random(len(moments)) < share])
    return fleet_of(machines, problems=(0,))


FLEETS = (fleet_fault, fleet_update, late_starter, born_faulty, thinly_spread)
