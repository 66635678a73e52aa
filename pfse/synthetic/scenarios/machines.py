"""Scenarios of one machine. What counts is how many alerts fire."""

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.parts import CYCLE, DAY, GAPS, HOUR, MINUTE, Bounds, Machine, Types, feed_of

#: When a fault starts, unless its scenario says otherwise.
ONSET = 3 * HOUR


def working_machine(seed: int, length: float) -> Machine:
    machine = Machine(seed)
    machine.noise(0, length)
    machine.cycle(0, length)
    return machine


def changed_cycle(seed: int, steps: Types, gaps: Bounds = GAPS) -> Feed:
    machine = Machine(seed)
    machine.noise(0, 8 * HOUR)
    machine.cycle(0, ONSET)
    machine.fault(steps, machine.paced(ONSET + MINUTE, 8 * HOUR, 90), gaps)
    return feed_of(machine)


def shifts(seed: int) -> Feed:
    """Five days on which the night shift runs another cycle than the day shift."""
    machine = Machine(seed)
    machine.noise(0, 5 * DAY)
    for day in range(0, 5 * DAY, DAY):
        machine.cycle(day, day + 12 * HOUR)
        machine.cycle(day + 12 * HOUR, day + DAY, ("drain", "flush", "rinse", "dry"))
    return feed_of(machine, allowed=1)


def tied_steps(seed: int) -> Feed:
    """A fault's steps are 30 ms apart, and the log has whole seconds."""
    machine = working_machine(seed, 7 * HOUR)
    machine.fault(machine.fault_steps(), machine.paced(ONSET, ONSET + HOUR, MINUTE), gaps=(0.02, 0.04))
    return feed_of(machine, resolution=1)


def reversed_cycle(seed: int) -> Feed:
    """The cycle runs backwards."""
    return changed_cycle(seed, CYCLE[::-1])
