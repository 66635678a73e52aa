"""Ordinary life on one machine, which should raise few alerts or none."""

import numpy as np

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.machines import shifts
from pfse.synthetic.scenarios.parts import DAY, HOUR, Machine, feed_of


def late_start(seed: int) -> Feed:
    """The machine is idle while it is first watched, and then works eight hours a day."""
    machine = Machine(seed)
    machine.noise(0, 5 * DAY)
    for day in range(0, 5 * DAY, DAY):
        machine.cycle(day + 2 * HOUR, day + 10 * HOUR)
    return feed_of(machine, allowed=1)


def recipes(seed: int) -> Feed:
    """A change of recipe every three hours, among five that begin and end alike."""
    machine = Machine(seed)
    machine.noise(0, 60 * HOUR)
    for turn in range(20):
        steps = ("fill", f"dose_{turn % 5}", f"heat_{turn % 5}", "empty")
        machine.cycle(3 * turn * HOUR, 3 * (turn + 1) * HOUR, steps)
    return feed_of(machine, allowed=4)


def branching_jobs(seed: int) -> Feed:
    """Jobs pass through eight states. From each they go on by one, two or three, at 70, 25 and 5%."""
    machine = Machine(seed)
    machine.noise(0, DAY)
    for start in machine.paced(0, DAY, 90):
        states = [0]
        while states[-1] < 7:
            states.append(min(states[-1] + int(machine.random.choice([1, 2, 3], p=[0.7, 0.25, 0.05])), 7))
        machine.chain([f"state_{state}" for state in states], np.array([start]))
    return feed_of(machine)


def drifting_timers(seed: int) -> Feed:
    """Ten tags are each polled every 30 s, by clocks that are up to 0.1% off."""
    machine = Machine(seed)
    machine.noise(0, 12 * HOUR)
    machine.cycle(0, 12 * HOUR)
    for tag in range(10):
        period, jitter = 30 * machine.random.uniform(0.999, 1.001), machine.random.uniform(0, 0.1)
        ticks = np.arange(machine.random.uniform(0, 30), 12 * HOUR, period)
        machine.add([f"tag_{tag}"] * len(ticks), ticks + machine.random.uniform(0, jitter, len(ticks)))
    return feed_of(machine)


def weekend(seed: int) -> Feed:
    """A day's work, two days with nothing but noise, and another day's work."""
    machine = Machine(seed)
    machine.noise(0, 4 * DAY)
    machine.cycle(0, DAY)
    machine.cycle(3 * DAY, 4 * DAY)
    return feed_of(machine)


def holiday(seed: int) -> Feed:
    """The machine is switched off for two weeks."""
    machine = Machine(seed)
    for start in (0, 15 * DAY):
        machine.noise(start, start + 8 * HOUR)
        machine.cycle(start, start + 8 * HOUR)
    return feed_of(machine)


def self_exciting(seed: int) -> Feed:
    """Noise comes in clusters: each event sets off 0.7 more on average, a few seconds later."""
    machine = Machine(seed)
    machine.cycle(0, DAY)
    generation = machine.poisson(0, DAY, 50)
    while len(generation):
        machine.noise_at(generation)
        parents = np.repeat(generation, machine.random.poisson(0.7, len(generation)))
        generation = parents + machine.random.exponential(3, len(parents))
    return feed_of(machine)


NORMAL = (shifts, late_start, recipes, branching_jobs, drifting_timers, weekend, holiday, self_exciting)
