"""Ordinary life in a fleet, which should open one problem at most, and only when something is new."""

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.fleets import LENGTH, fleet_of, idle, rare_routine, working
from pfse.synthetic.scenarios.machines import ONSET
from pfse.synthetic.scenarios.parts import CYCLE, DAY, HOUR, MINUTE, Machine

_CLEANING = ("drain", "flush", "rinse", "dry")


def slow_rollout(seed: int) -> Feed:
    """An update that adds a step reaches one machine of six every three hours."""
    machines = idle(seed, 6, DAY)
    for place, machine in enumerate(machines):
        updated = ONSET + place * 3 * HOUR
        machine.cycle(0, updated)
        machine.cycle(updated + MINUTE, DAY, (*CYCLE[:2], "measure", *CYCLE[2:]))
    return fleet_of(machines, problems=(0, 1))


def renamed_step(seed: int) -> Feed:
    """An update renames a step of the cycle on ten machines, over two hours."""
    machines = idle(seed, 10, 8 * HOUR)
    for machine in machines:
        updated = ONSET + machine.random.uniform(0, 2 * HOUR)
        machine.cycle(0, updated)
        machine.cycle(updated + MINUTE, 8 * HOUR, (CYCLE[0], "grip", *CYCLE[2:]))
    return fleet_of(machines, problems=(0, 1))


def fleet_shifts(seed: int) -> Feed:
    """For three days, about two thirds of nine machines run a cleaning cycle each night.

    The warm-up has not seen that cycle, so it pages on the first two nights, and its problem then stays open.
    """
    machines = idle(seed, 9, 3 * DAY, rate=0.01)
    for machine in machines:
        for day in range(0, 3 * DAY, DAY):
            evening = day + 12 * HOUR + machine.random.uniform(0, 20 * MINUTE)
            machine.cycle(day, evening, period=180)
            if machine.random.random() < 2 / 3:
                machine.cycle(evening, evening + 6 * HOUR, _CLEANING, period=180)
    return fleet_of(machines, problems=(2,))


def shared_recipes(seed: int) -> Feed:
    """Every two hours, each of ten machines changes to one of four recipes that some sibling has run."""
    machines = idle(seed, 10, 8 * HOUR)
    for place, machine in enumerate(machines):
        for turn in range(4):
            recipe = machine.random.integers(4) if turn else (0, 0, 0, 0, 0, 0, 1, 1, 2, 3)[place]
            steps = ("fill", f"dose_{recipe}", f"heat_{recipe}", "empty")
            machine.cycle(2 * turn * HOUR, 2 * (turn + 1) * HOUR, steps)
    return fleet_of(machines, problems=(0,))


def unlike_machines(seed: int) -> Feed:
    """One fleet has eight lathes, three washers, and four machines that are each the only one of its kind."""
    machines = idle(seed, 15)
    for place, machine in enumerate(machines):
        own = [f"m{place}_{step}" for step in ("start", "run", "stop")]
        machine.cycle(0, LENGTH, CYCLE if place < 8 else _CLEANING if place < 11 else own)
    return fleet_of(machines, problems=(0,))


def own_options(seed: int) -> Feed:
    """Twelve machines share a cycle, and two in three also have a routine that no other has."""
    machines = working(seed, 12)
    for place, machine in enumerate(machines):
        if place % 3:
            machine.cycle(0, LENGTH, (f"option_{place}_on", f"option_{place}_off"), 120)
    return fleet_of(machines, problems=(0,))


def slow_starter(seed: int) -> Feed:
    """One of ten machines runs its cycle seldom at first, and then as often as its siblings."""
    slow, *siblings = idle(seed, 10)
    slow.cycle(0, ONSET, period=8 * MINUTE)
    slow.cycle(ONSET, LENGTH)
    for machine in siblings:
        machine.cycle(0, LENGTH)
    return fleet_of([slow, *siblings], problems=(0,))


def growing_fleet(seed: int) -> Feed:
    """Five machines are joined by 35 more. All have the cycle, and a self-test about once an hour."""
    machines = [Machine(seed, index) for index in range(40)]
    for place, machine in enumerate(machines):
        start = 0 if place < 5 else ONSET + machine.random.uniform(0, 20 * MINUTE)
        machine.noise(start, LENGTH)
        machine.cycle(start, LENGTH)
        machine.chain(("test_start", "test_passed"), machine.poisson(start, LENGTH, HOUR))
    return fleet_of(machines, problems=(0,))


def power_dip(seed: int) -> Feed:
    """For two minutes, the noise of 40 quiet machines is a hundred times as dense."""
    machines = idle(seed, 40, rate=0.005)
    for machine in machines:
        machine.noise(ONSET, ONSET + 2 * MINUTE, 0.5)
    return fleet_of(machines, problems=(0,))


FLEET_LIFE = (
    slow_rollout,
    renamed_step,
    fleet_shifts,
    shared_recipes,
    unlike_machines,
    own_options,
    slow_starter,
    growing_fleet,
    power_dip,
    rare_routine,
)
