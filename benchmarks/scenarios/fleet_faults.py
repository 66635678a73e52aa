"""Faults in a fleet that are easy to miss, to split or to mix up. Each fault should be one problem."""

import numpy as np

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.fleets import (
    LENGTH,
    flapping_fleet,
    fleet_of,
    idle,
    strike,
    thin_long_gaps,
    working,
)
from pfse.synthetic.scenarios.machines import ONSET
from pfse.synthetic.scenarios.parts import CYCLE, DAY, GAPS, HOUR, MINUTE, Machine


def creeping_fault(seed: int) -> Feed:
    """A fault reaches one more machine of ten every 70 minutes, and stays on each for half an hour."""
    machines = working(seed, 10, 18 * HOUR)
    steps = machines[0].fault_steps()
    for place, machine in enumerate(machines):
        strike(machine, steps, ONSET + place * 70 * MINUTE, 30 * MINUTE)
    return fleet_of(machines, problems=(1,))


def lockstep(seed: int) -> Feed:
    """Twenty machines share a clock: a heartbeat, a few commands and a fault come to all at one instant."""
    machines = idle(seed, 20, rate=0.005)
    clock = machines[0]
    steps, starts = clock.fault_steps(), clock.paced(ONSET, ONSET + HOUR, MINUTE)
    beats, commands = np.arange(0, LENGTH, MINUTE), clock.random.uniform(0, LENGTH, 8)
    for machine in machines:
        machine.add(["heartbeat"] * len(beats), beats)
        machine.add([f"command_{number}" for number in range(8)], commands)
        machine.fault(steps, starts, gaps=(1, 1))
    return fleet_of(machines, problems=(1,))


def two_faults(seed: int) -> Feed:
    """Two faults with the same first step strike twelve machines at once, and four have both."""
    machines = working(seed, 12)
    first, *others = machines[0].fault_steps(5)
    for machine in machines[:8]:
        strike(machine, (first, *others[:2]), ONSET)
    for machine in machines[4:]:
        strike(machine, (first, *others[2:]), ONSET)
    return fleet_of(machines, problems=(2,))


def two_endings(seed: int) -> Feed:
    """Two faults that differ only in their last step strike five machines each, at once."""
    machines = working(seed, 10)
    steps = machines[0].fault_steps(4)
    for place, machine in enumerate(machines):
        strike(machine, (*steps[:2], steps[2 + place % 2]), ONSET)
    return fleet_of(machines, problems=(2,))


def faint_chain(seed: int) -> Feed:
    """A fault of five steps, with probabilities from 0.5 up, strikes 16 machines, each at its own pace."""
    machines = working(seed, 16)
    steps = machines[0].fault_steps(5)
    for machine in machines:
        starts = machine.poisson(ONSET, ONSET + HOUR, machine.random.uniform(1, 10) * MINUTE)
        machine.fault(steps, np.append(ONSET, starts), probability=(0.5, 1))
    return fleet_of(machines, problems=(1,))


def after_update(seed: int) -> Feed:
    """An update adds a step on five machines of eight. Later another one's cycle loses a step."""
    broken, *others = idle(seed, 8, 8 * HOUR)
    broken.cycle(0, 5 * HOUR)
    broken.fault((CYCLE[0], *CYCLE[2:]), broken.paced(5 * HOUR + MINUTE, 8 * HOUR, 90))
    for place, machine in enumerate(others):
        updated = ONSET if place < 5 else 8 * HOUR
        machine.cycle(0, updated)
        if place < 5:
            machine.fault((*CYCLE, "measure"), machine.paced(updated + MINUTE, 8 * HOUR, 90))
    return fleet_of([broken, *others], problems=(2,))


def fleet_slowdown(seed: int) -> Feed:
    """On ten machines of twelve, each step of the cycle starts to take three times as long."""
    machines = idle(seed, 12)
    for place, machine in enumerate(machines):
        slowed = ONSET + machine.random.uniform(0, 30 * MINUTE) if place < 10 else LENGTH
        machine.cycle(0, slowed)
        if place < 10:
            machine.fault(CYCLE, machine.paced(slowed + MINUTE, LENGTH, 90), (3 * GAPS[0], 3 * GAPS[1]))
    return fleet_of(machines, problems=(1,))


def odd_of_three(seed: int) -> Feed:
    """One of only three machines has a fault from its first event."""
    machines = working(seed, 3)
    strike(machines[0], machines[0].fault_steps(), 0, LENGTH)
    return fleet_of(machines, problems=(1,))


def odd_newcomer(seed: int) -> Feed:
    """Six lathes and six washers are joined by a lathe that has a fault from its first event."""
    newcomer, machines = Machine(seed, 12), idle(seed, 12)
    for place, machine in enumerate(machines):
        machine.cycle(0, LENGTH, CYCLE if place % 2 else ("drain", "flush", "rinse", "dry"))
    newcomer.noise(2 * HOUR, LENGTH)
    newcomer.cycle(2 * HOUR, LENGTH)
    strike(newcomer, newcomer.fault_steps(), 2 * HOUR, 4 * HOUR)
    return fleet_of([*machines, newcomer], problems=(1,))


def odd_step(seed: int) -> Feed:
    """From its first event, one of twelve machines has a retry in its cycle."""
    odd, *siblings = idle(seed, 12)
    odd.fault((*CYCLE[:2], "retry", *CYCLE[2:]), odd.paced(0, LENGTH, 90))
    for machine in siblings:
        machine.cycle(0, LENGTH)
    return fleet_of([odd, *siblings], problems=(1,))


def thin_and_slow(seed: int) -> Feed:
    """Over twelve hours, a fault occurs once on each of 60 machines in a quiet fleet of 150."""
    machines = idle(seed, 150, DAY, rate=0.001)
    steps = machines[0].fault_steps()
    for machine in machines[:60]:
        machine.fault(steps, machine.random.uniform(6 * HOUR, 18 * HOUR, 1))
    return fleet_of(machines, problems=(1,))


def thin_and_tied(seed: int) -> Feed:
    """A fault occurs twice on each of 40 machines in an hour. Its steps mostly share a whole second."""
    machines = working(seed, 40)
    steps = machines[0].fault_steps()
    for machine in machines:
        machine.fault(steps, np.sort(machine.random.uniform(ONSET, ONSET + HOUR, 2)), gaps=(0.1, 0.4))
    return fleet_of(machines, problems=(1,), resolution=1)


FLEET_FAULTS = (
    creeping_fault,
    flapping_fleet,
    lockstep,
    two_faults,
    two_endings,
    faint_chain,
    after_update,
    fleet_slowdown,
    odd_of_three,
    odd_newcomer,
    odd_step,
    thin_and_slow,
    thin_and_tied,
    thin_long_gaps,
)
