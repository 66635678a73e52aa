"""Faults on one machine that are hard to see, or easy to report twice. Each should alert exactly once."""

import numpy as np

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.machines import (
    ONSET,
    changed_cycle,
    reversed_cycle,
    tied_steps,
    working_machine,
)
from pfse.synthetic.scenarios.parts import CYCLE, DAY, GAPS, HOUR, MINUTE, Machine, feed_of


def five_times(seed: int) -> Feed:
    """A fault occurs just five times, within an hour, with certain events."""
    machine = working_machine(seed, 7 * HOUR)
    starts = ONSET + (np.arange(5) + machine.random.random(5)) * 11 * MINUTE
    machine.fault(machine.fault_steps(), starts, probability=(1, 1))
    return feed_of(machine)


def four_an_hour(seed: int) -> Feed:
    """A fault occurs every quarter of an hour for twelve hours, so no window holds five."""
    machine = working_machine(seed, 18 * HOUR)
    machine.fault(machine.fault_steps(), ONSET + np.arange(48.0) * 15 * MINUTE)
    return feed_of(machine)


def short_burst(seed: int) -> Feed:
    """A fault occurs thirty times within two minutes."""
    machine = working_machine(seed, 6 * HOUR)
    machine.fault(machine.fault_steps(), machine.paced(ONSET, ONSET + 2 * MINUTE, 4))
    return feed_of(machine)


def slow_steps(seed: int) -> Feed:
    """A fault's steps are one to five minutes apart. It occurs three times an hour, for eight hours."""
    machine = working_machine(seed, 14 * HOUR)
    starts = machine.paced(ONSET, ONSET + 8 * HOUR, 20 * MINUTE)
    machine.fault(machine.fault_steps(), starts, gaps=(MINUTE, 5 * MINUTE))
    return feed_of(machine)


def _only_activity(seed: int, start: float) -> Feed:
    machine = Machine(seed)
    machine.add(["power_on"], [0])
    machine.fault(machine.fault_steps(), machine.paced(start, start + 20 * MINUTE, MINUTE))
    return feed_of(machine)


def quiet_source(seed: int) -> Feed:
    """A source that has said nothing since it was switched on has a fault."""
    return _only_activity(seed, ONSET)


def after_silence(seed: int) -> Feed:
    """The same, after nine days of silence."""
    return _only_activity(seed, 9 * DAY)


def beside_scanner(seed: int) -> Feed:
    """A fault beside a controller that reports 40 tags, in order, every 10 s."""
    machine = working_machine(seed, 5 * HOUR)
    machine.chain([f"tag_{tag}" for tag in range(40)], np.arange(0.0, 5 * HOUR, 10), gaps=(0.04, 0.06))
    machine.fault(machine.fault_steps(), machine.paced(ONSET, ONSET + HOUR, MINUTE))
    return feed_of(machine)


def intermittent(seed: int) -> Feed:
    """A fault comes eight times, for twenty minutes each, with two hours in between."""
    machine = working_machine(seed, DAY)
    spells = [ONSET + turn * 140 * MINUTE for turn in range(8)]
    starts = np.concatenate([machine.paced(spell, spell + 20 * MINUTE, MINUTE) for spell in spells])
    machine.fault(machine.fault_steps(), starts)
    return feed_of(machine)


def creeping(seed: int) -> Feed:
    """A fault occurs once in two hours at first, and twice as often every 14 hours."""
    machine = working_machine(seed, 3 * DAY)
    growth = 14 * HOUR / np.log(2)
    starts = ONSET + growth * np.log1p(machine.random.exponential(2 * HOUR, 500).cumsum() / growth)
    machine.fault(machine.fault_steps(), starts[starts < 3 * DAY])
    return feed_of(machine)


def faint_steps(seed: int) -> Feed:
    """The detector gives a fault's steps a probability of only 0.5 to 0.6."""
    machine = working_machine(seed, 8 * HOUR)
    starts = machine.paced(ONSET, ONSET + 2 * HOUR, MINUTE)
    machine.fault(machine.fault_steps(), starts, probability=(0.5, 0.6))
    return feed_of(machine)


def lost_step(seed: int) -> Feed:
    """The cycle goes on without one of its steps."""
    return changed_cycle(seed, [step for step in CYCLE if step != CYCLE[seed % len(CYCLE)]])


def slow_cycle(seed: int) -> Feed:
    """Each step of the cycle takes 2.5 times as long as it did."""
    return changed_cycle(seed, CYCLE, (2.5 * GAPS[0], 2.5 * GAPS[1]))


def returning_fault(seed: int) -> Feed:
    """A fault lasts an hour and comes back three days later. Both times count."""
    machine = working_machine(seed, 3 * DAY + 7 * HOUR)
    steps = machine.fault_steps()
    for start in (ONSET, ONSET + 3 * DAY):
        machine.fault(steps, machine.paced(start, start + HOUR, MINUTE))
    return feed_of(machine)


FAULTS = (
    five_times,
    four_an_hour,
    short_burst,
    tied_steps,
    slow_steps,
    quiet_source,
    after_silence,
    beside_scanner,
    intermittent,
    creeping,
    faint_steps,
    lost_step,
    slow_cycle,
    reversed_cycle,
    returning_fault,
)
