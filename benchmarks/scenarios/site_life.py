"""Ordinary life at other kinds of site: radio masts, offices, gates and boilers.

A model wrote these without sight of the alerting code.
"""

import numpy as np

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.parts import CERTAIN, DAY, HOUR, MINUTE, Machine, feed_of


def alarm_types(count: int) -> list[str]:
    return [f"alarm_{rank:03d}" for rank in range(count)]


def raise_and_clear(seed: int) -> Feed:
    """A radio site has a dozen or so nuisance alarms from the start, each several times an hour.

    Each clears by itself, most often within seconds and now and then after minutes.
    """
    machine = Machine(seed)
    for name in alarm_types(int(machine.random.integers(10, 16))):
        rest, hold = machine.random.uniform(2, 6) * MINUTE, machine.random.uniform(2, 25)
        now = machine.random.uniform(0, rest)
        while now < 2 * DAY:
            cleared = now + hold * machine.random.lognormal(0, 1)
            machine.add([f"{name}_raised", f"{name}_cleared"], [now, cleared], CERTAIN)
            now = cleared + 1 + machine.random.exponential(rest)
    return feed_of(machine, resolution=1)


def office_week(seed: int) -> Feed:
    """A building's 500 points report unrelated events, far more often by day than at night or at weekends.

    Watching begins at midnight, so the warm-up sees few of the types.
    """
    machine = Machine(seed)
    moments = machine.poisson(0, 9 * DAY, machine.random.uniform(6, 10))
    weekday = (moments // DAY + machine.random.integers(7)) % 7 < 5
    daylight = np.clip(np.sin((moments % DAY - 6 * HOUR) * np.pi / (13 * HOUR)), 0, 1)
    load = 0.02 + 0.98 * daylight * np.where(weekday, 1, 0.1)
    machine.scatter(alarm_types(500), moments[machine.random.random(len(moments)) < load])
    return feed_of(machine, resolution=1)


def nightly_self_test(seed: int) -> Feed:
    """A pump station logs a few events a day. Each night it tests its three to six pumps, one by one."""
    machine = Machine(seed)
    machine.scatter(alarm_types(12), machine.poisson(0, 15 * DAY, machine.random.uniform(2, 6) * HOUR))
    machine.add(["power_on"], [0], CERTAIN)
    hour, pumps = machine.random.uniform(2, 5) * HOUR, int(machine.random.integers(3, 7))
    for day in range(15):
        starts = (
            day * DAY + hour + machine.random.uniform(0, 10 * MINUTE) + np.arange(float(pumps)) * 4 * MINUTE
        )
        machine.chain(("test_begun", "valve_open", "flow_seen", "test_passed"), starts, (2, 8), CERTAIN)
    return feed_of(machine, allowed=1, resolution=1)


def storm_floods(seed: int) -> Feed:
    """About twice a day a storm brings hundreds of the usual alarms within minutes, in no order."""
    machine = Machine(seed)
    names = alarm_types(int(machine.random.integers(60, 200)))
    machine.scatter(names, machine.poisson(0, 5 * DAY, machine.random.uniform(40, 120)))
    for start in machine.paced(machine.random.uniform(3, 9) * HOUR, 5 * DAY - HOUR, 12 * HOUR):
        count, decay = int(machine.random.integers(200, 900)), machine.random.uniform(1, 4) * MINUTE
        machine.scatter(names, start + machine.random.exponential(decay, count))
    return feed_of(machine, resolution=1)


def crowded_conveyor(seed: int) -> Feed:
    """Several cartons are on a packing line at once, so their steps interleave, and some get a leaflet.

    Orders move the number of cartons up and down by a third, but the belt keeps its speed.
    """
    machine = Machine(seed)
    machine.noise(0, 10 * HOUR, 0.02)
    period, share = machine.random.uniform(8, 14), machine.random.uniform(0.2, 0.5)
    for hour in range(0, 10 * HOUR, HOUR):
        starts = machine.poisson(hour, hour + HOUR, period / machine.random.uniform(2 / 3, 4 / 3))
        stations = ("erect", "fill", "leaflet", "seal", "weigh", "label")
        for place, station in enumerate(stations):
            seen = starts[machine.random.random(len(starts)) < (share if station == "leaflet" else 0.99)]
            machine.add([station] * len(seen), seen + 4 * place + machine.random.uniform(0, 0.5, len(seen)))
    return feed_of(machine)


def lone_chatterers(seed: int) -> Feed:
    """Every few hours another loose contact repeats its one alarm, seconds apart, for up to twenty minutes.

    No alarm leads to any other.
    """
    machine = Machine(seed)
    names = alarm_types(int(machine.random.integers(30, 120)))
    machine.scatter(names, machine.poisson(0, 4 * DAY, machine.random.uniform(30, 90)))
    for start in machine.paced(2.5 * HOUR, 4 * DAY - HOUR, 3 * HOUR):
        stop = start + machine.random.uniform(3, 20) * MINUTE
        repeats = machine.paced(start, stop, machine.random.uniform(1.5, 8))
        machine.add(machine.pick(names, 1) * len(repeats), repeats, CERTAIN)
    return feed_of(machine, resolution=1)


def gate_camera(seed: int) -> Feed:
    """A camera sees cars pass a gate, faintly, and misses one step in seven. It has five types in all.

    Watching begins at noon, and traffic falls to a tenth each night.
    """
    machine = Machine(seed)
    moments = machine.poisson(0, 6 * DAY, machine.random.uniform(45, 90))
    cars = moments[machine.random.random(len(moments)) < 0.55 + 0.45 * np.cos(2 * np.pi * moments / DAY)]
    for step in ("car_arrives", "plate_read", "barrier_up", "car_leaves"):
        seen = cars[machine.random.random(len(cars)) < 6 / 7]
        machine.add([step] * len(seen), seen, (0.45, 0.9))
        cars = cars + 2 * machine.random.lognormal(0, 0.4, len(cars))
    shadows = machine.poisson(0, 6 * DAY, 2 * MINUTE)
    machine.add(["motion"] * len(shadows), shadows, (0.05, 0.5))
    return feed_of(machine)


def store_and_forward(seed: int) -> Feed:
    """An outstation's unrelated events are stamped when it is polled, so they arrive in tied batches.

    Now and then the line is down for an hour or two, and the whole backlog gets one timestamp.
    """
    machine = Machine(seed)
    poll = int(machine.random.choice([1, 2, 5])) * MINUTE
    moments = machine.poisson(0, 7 * DAY, machine.random.uniform(25, 60))
    for down in machine.paced(machine.random.uniform(5, 20) * HOUR, 7 * DAY - 3 * HOUR, 20 * HOUR):
        back = down + machine.random.uniform(1, 2) * HOUR
        moments[(moments >= down) & (moments < back)] = back
    machine.scatter(alarm_types(int(machine.random.integers(20, 80))), moments)
    return feed_of(machine, resolution=poll)


def boiler_and_weather(seed: int) -> Feed:
    """A boiler lights two to six times an hour as the weather asks, and burns for longer when it is cold.

    Its way of lighting and its way of stopping are too rare for the warm-up, so each may alert once.
    """
    machine = Machine(seed)
    machine.scatter(alarm_types(15), machine.poisson(0, 14 * DAY, 40 * MINUTE))
    now, phase, spell = 0.0, machine.random.uniform(0, 2 * np.pi), machine.random.uniform(5, 9) * DAY
    while now < 14 * DAY:
        cold = 0.5 + 0.3 * np.sin(2 * np.pi * now / spell + phase) + 0.2 * np.cos(2 * np.pi * now / DAY)
        burn = (4 + 2 * cold) * MINUTE * machine.random.uniform(0.7, 1.3)
        machine.chain(("heat_call", "fan_on", "spark", "flame_on"), np.array([now]), (3, 8), CERTAIN)
        machine.chain(("heat_met", "flame_off", "fan_off"), np.array([now + burn]), (2, 6), CERTAIN)
        now += HOUR / (2 + 4 * cold) * machine.random.uniform(0.9, 1.2)
    return feed_of(machine, allowed=2, resolution=1)


def changing_mix(seed: int) -> Feed:
    """Every few hours other alarms become the common ones, as work moves round a site with 250 points.

    They rise and fall together, but none follows another, and the site's cycle goes on.
    """
    machine = Machine(seed)
    machine.cycle(0, 3 * DAY, period=machine.random.uniform(100, 240))
    start, names = 0.0, alarm_types(250)
    while start < 3 * DAY:
        stop = min(start + machine.random.uniform(2, 8) * HOUR, 3 * DAY)
        moments = machine.poisson(start, stop, machine.random.uniform(8, 30))
        machine.scatter(machine.pick(names, 30), moments)
        start = stop
    return feed_of(machine)


SITE_LIFE = (
    raise_and_clear,
    office_week,
    nightly_self_test,
    storm_floods,
    crowded_conveyor,
    lone_chatterers,
    gate_camera,
    store_and_forward,
    boiler_and_weather,
    changing_mix,
)
