"""Faults at other kinds of site, from a few events a day to a few a second.

A model wrote these without sight of the alerting code.
"""

import numpy as np

from benchmarks.scenarios.site_life import alarm_types
from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.parts import CERTAIN, DAY, HOUR, MINUTE, SURE, Machine, feed_of


def turbine_evening(seed: int) -> Feed:
    """A turbine logs a dozen or so events a day, in whole minutes.

    One evening it trips and restarts 12 to 24 times, with codes that it has seldom used.
    """
    machine = Machine(seed)
    names = alarm_types(80)
    machine.add(["power_on"], [0], CERTAIN)
    machine.scatter(names, machine.poisson(0, 14 * DAY, machine.random.uniform(1, 3) * HOUR))
    onset = int(machine.random.integers(4, 13)) * DAY + machine.random.uniform(16, 20) * HOUR
    starts = onset + machine.random.uniform(5, 12, machine.random.integers(12, 25)).cumsum() * MINUTE
    machine.fault(machine.pick(names[8:], 4), starts, (5, 50), CERTAIN)
    return feed_of(machine, resolution=MINUTE)


def jam_after_step(seed: int) -> Feed:
    """For three hours, one step of a wrapper's cycle sets off a jam and a reset in about one cycle in four.

    The cycle itself goes on, whole and at its usual pace.
    """
    machine = Machine(seed)
    machine.noise(0, 14 * HOUR, machine.random.uniform(0.01, 0.1))
    steps = ("feed", "fold", "wrap", "crimp", "eject")
    machine.cycle(0, 14 * HOUR, steps, machine.random.uniform(25, 50))
    step, onset = machine.pick(list(steps), 1)[0], machine.random.uniform(4, 9) * HOUR
    types, seconds = np.array(machine.types), np.array(machine.seconds)
    during = (types == step) & (seconds >= onset) & (seconds < onset + 3 * HOUR)
    starts = seconds[during & (machine.random.random(len(types)) < 0.25)]
    machine.fault(("film_jam", "drive_reset"), starts + machine.random.uniform(0.2, 0.5, len(starts)), (1, 3))
    return feed_of(machine)


def pair_in_torrent(seed: int) -> Feed:
    """A core router logs about two events a second, of 300 types.

    For an hour, one uncommon type is followed by another within a fifth of a second, a few times a minute.
    """
    machine = Machine(seed)
    names = alarm_types(300)
    machine.scatter(names, machine.poisson(0, 4 * HOUR, machine.random.uniform(0.4, 0.6)))
    onset = machine.random.uniform(2.1, 2.8) * HOUR
    starts = machine.paced(onset, onset + HOUR, machine.random.uniform(15, 40))
    machine.fault(machine.pick(names[20:], 2), starts, (0.02, 0.2), CERTAIN)
    return feed_of(machine)


def beside_chatter(seed: int) -> Feed:
    """A level switch chatters between high and normal in spells, from the start, and makes most of the log.

    A pump fault that comes every few minutes is buried in it.
    """
    machine = Machine(seed)
    names = alarm_types(25)
    machine.scatter(names, machine.poisson(0, 16 * HOUR, 90))
    for start in machine.paced(0, 16 * HOUR, 25 * MINUTE):
        flips = start + machine.random.uniform(0.5, 3, 2 * machine.random.integers(60, 160)).cumsum()
        machine.add(["level_high", "level_normal"] * (len(flips) // 2), flips, CERTAIN)
    onset = machine.random.uniform(4, 11) * HOUR
    starts = machine.paced(onset, onset + 3 * HOUR, machine.random.uniform(3, 6) * MINUTE)
    machine.fault(machine.pick(names, 3), starts, (2, 7), CERTAIN)
    return feed_of(machine, resolution=1)


def ragged_cascade(seed: int) -> Feed:
    """A compressor fault has three steady steps, and two side alarms that each come only half of the time.

    The side alarms come in either order. It is one fault, however it is spelled.
    """
    machine = Machine(seed)
    machine.noise(0, 20 * HOUR, machine.random.uniform(0.01, 0.06))
    machine.cycle(0, 20 * HOUR)
    steps, onset = machine.fault_steps(5), machine.random.uniform(3, 12) * HOUR
    starts = machine.paced(onset, onset + 5 * HOUR, machine.random.uniform(1.5, 4) * MINUTE)
    machine.fault(steps[:3], starts, (0.5, 6))
    for side in steps[3:]:
        seen = starts[machine.random.random(len(starts)) < 0.5]
        machine.add([side] * len(seen), seen + machine.random.uniform(0.2, 9, len(seen)), SURE)
    return feed_of(machine)


def nuisance_turns_bad(seed: int) -> Feed:
    """A link has always dropped and recovered a few times a day. After a week it does so every minute or two.

    The steps are the same, and only the rate is news. The warm-up sees the chain just once, so it may also
    alert once while it is rare.
    """
    machine = Machine(seed)
    machine.scatter(alarm_types(40), machine.poisson(0, 11 * DAY, machine.random.uniform(3, 10) * MINUTE))
    steps, onset = ("signal_lost", "link_down", "link_up"), machine.random.uniform(7, 10) * DAY
    usual = machine.paced(10 * MINUTE, onset, machine.random.uniform(5, 8) * HOUR)
    machine.chain(steps, usual, (1, 6), CERTAIN)
    starts = machine.paced(onset, onset + 2 * HOUR, machine.random.uniform(1, 2) * MINUTE)
    machine.fault(steps, starts, (1, 6), CERTAIN)
    return feed_of(machine, allowed=1, resolution=1)


def two_at_once(seed: int) -> Feed:
    """While a loud, fast fault goes on, a slower and fainter one begins on other types. Both count."""
    machine = Machine(seed)
    machine.noise(0, 14 * HOUR, machine.random.uniform(0.02, 0.08))
    machine.cycle(0, 14 * HOUR)
    steps, onset = machine.fault_steps(7), machine.random.uniform(3, 7) * HOUR
    loud = machine.poisson(onset, onset + 5 * HOUR, machine.random.uniform(20, 45))
    machine.fault(steps[:4], loud, (0.1, 0.6), CERTAIN)
    later = onset + machine.random.uniform(20, 90) * MINUTE
    machine.fault(steps[4:], machine.poisson(later, later + 3 * HOUR, 2 * MINUTE), (2, 5), (0.7, 0.9))
    return feed_of(machine)


def inside_flood(seed: int) -> Feed:
    """A substation's log jumps to two or three unrelated alarms a second for half an hour.

    A breaker keeps tripping and reclosing in the middle of the flood, and only then.
    """
    machine = Machine(seed)
    names, onset = alarm_types(150), machine.random.uniform(5, 20) * HOUR
    machine.scatter(names, machine.poisson(0, DAY, MINUTE))
    machine.scatter(names, machine.poisson(onset, onset + 30 * MINUTE, machine.random.uniform(0.33, 0.5)))
    starts = machine.paced(onset + 4 * MINUTE, onset + 26 * MINUTE, machine.random.uniform(25, 50))
    machine.fault(machine.pick(names[30:], 3), starts, (0.05, 0.5), CERTAIN)
    return feed_of(machine)


def crossed_routines(seed: int) -> Feed:
    """A filler and a capper each keep to their own cycle. Then a wiring fault also fires a chain across them.

    Every type in the fault belongs to a routine, but no two of its steps have followed each other before.
    """
    machine = Machine(seed)
    machine.noise(0, 16 * HOUR, 0.02)
    filler, capper = ["index", "nozzle_down", "dose", "nozzle_up"], ["pick", "place", "torque", "release"]
    machine.cycle(0, 16 * HOUR, filler, machine.random.uniform(50, 80))
    machine.cycle(0, 16 * HOUR, capper, machine.random.uniform(90, 130))
    early, late = np.sort(machine.random.choice(4, 2, replace=False))
    steps, onset = (filler[late], *machine.pick(capper, 1), filler[early]), machine.random.uniform(4, 11)
    machine.fault(steps, machine.poisson(onset * HOUR, (onset + 3) * HOUR, machine.random.uniform(50, 100)))
    return feed_of(machine)


def every_dawn(seed: int) -> Feed:
    """From the third day or so, dew trips a solar inverter for an hour each dawn, in a cascade of seven.

    The log has whole seconds, so some steps tie. It returns within a day, so it is one incident all week.
    """
    machine = Machine(seed)
    names = alarm_types(60)
    machine.scatter(names, machine.poisson(0, 11 * DAY, machine.random.uniform(4, 15) * MINUTE))
    first, period = int(machine.random.integers(2, 5)), machine.random.uniform(3, 5) * MINUTE
    dawns = (first + np.arange(7)) * DAY + 6 * HOUR + machine.random.uniform(-15, 15, 7) * MINUTE
    starts = np.concatenate([machine.paced(dawn, dawn + HOUR, period) for dawn in dawns])
    machine.fault(machine.pick(names, 7), starts, (0.1, 2.5), CERTAIN)
    return feed_of(machine, resolution=1)


SITE_FAULTS = (
    turbine_evening,
    jam_after_step,
    pair_in_torrent,
    beside_chatter,
    ragged_cascade,
    nuisance_turns_bad,
    two_at_once,
    inside_flood,
    crossed_routines,
    every_dawn,
)
