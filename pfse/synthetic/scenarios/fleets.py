"""Fleets of like machines. What counts is how many problems open, however many incidents there are."""

from dataclasses import replace

import numpy as np

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.faults import ONSET
from pfse.synthetic.scenarios.machine import CYCLE, HOUR, MINUTE, Machine, feed_of

_LENGTH = 6 * HOUR


def _idle(seed: int, count: int) -> list[Machine]:
    machines = [Machine(seed, index) for index in range(count)]
    for machine in machines:
        machine.noise(0, _LENGTH)
    return machines


def _working(seed: int, count: int) -> list[Machine]:
    machines = _idle(seed, count)
    for machine in machines:
        machine.cycle(machine.random.uniform(0, 90), _LENGTH)
    return machines


def fleet_fault(seed: int) -> Feed:
    """One fault hits 50 machines at once. It is one problem."""
    machines = _working(seed, 50)
    steps = machines[0].fault_steps()
    for machine in machines:
        start = ONSET + machine.random.uniform(0, MINUTE)
        machine.fault(steps, machine.paced(start, start + HOUR, MINUTE))
    return replace(feed_of(*machines), problems=range(1, 2))


def fleet_update(seed: int) -> Feed:
    """An update adds a step to the cycle of ten machines, over an hour. It is at most one problem."""
    machines = _idle(seed, 10)
    for machine in machines:
        updated = ONSET + machine.random.uniform(0, HOUR)
        machine.cycle(0, updated)
        machine.cycle(updated + MINUTE, _LENGTH, (*CYCLE[:3], "measure", CYCLE[3]))
    return replace(feed_of(*machines, allowed=10), problems=range(2))


def late_starter(seed: int) -> Feed:
    """A machine starts late on the cycle that its 20 siblings run. It is no problem."""
    late, *siblings = _idle(seed, 21)
    late.cycle(ONSET, _LENGTH)
    for machine in siblings:
        machine.cycle(0, _LENGTH)
    return replace(feed_of(late, *siblings, allowed=1), problems=range(1))


def born_faulty(seed: int) -> Feed:
    """One of 20 siblings has a fault from its first event, and learns it as routine. It is one problem."""
    machines = _working(seed, 20)
    faulty = machines[seed % len(machines)]
    faulty.fault(faulty.fault_steps(), faulty.paced(0, _LENGTH, MINUTE))
    return replace(feed_of(*machines), problems=range(1, 2))


def thinly_spread(seed: int) -> Feed:
    """A fault occurs twice on each of 200 machines within an hour, too seldom to alert. It is one problem."""
    machines = _working(seed, 200)
    steps = machines[0].fault_steps()
    for machine in machines:
        machine.fault(steps, np.sort(machine.random.uniform(ONSET, ONSET + HOUR, 2)))
    return replace(feed_of(*machines), problems=range(1, 2))


FLEETS = (fleet_fault, fleet_update, late_starter, born_faulty, thinly_spread)
