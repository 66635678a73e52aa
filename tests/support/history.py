"""A fleet of quiet machines with a night job, a weekly job and some past faults. Times are in seconds."""

import numpy as np

from pfse.synthetic.scenarios.parts import DAY, HOUR, MINUTE, Machine, feed_of

NIGHTLY, WEEKLY, REPORT = ("backup", "verify", "rotate"), ("drain", "flush"), ("wake", "report")
FAULT = ("leak", "trip", "vent")


def fleet_events(sources, days, noise=10, live=HOUR):
    """`days` of history and then a `live` stretch, in which both jobs run and machine-2 has `FAULT` again.

    Each machine has about `noise` other events a day, and `REPORT` once in each night's first half hour.
    """
    end = days * DAY + live
    machines = [Machine(7, index) for index in range(sources)]
    for machine in machines:
        machine.noise(0, end, noise / DAY)
        for day in range(days + 1):
            start = day * DAY + machine.random.uniform(5, 25) * MINUTE
            machine.chain(NIGHTLY, machine.paced(start, start + 8 * MINUTE, MINUTE))
            machine.chain(REPORT, day * DAY + machine.random.uniform(0, 30 * MINUTE, 1))
            if (days - day) % 7 == 0:
                machine.chain(WEEKLY, machine.paced(start + 10 * MINUTE, start + 20 * MINUTE, MINUTE))
    for start in (days // 2 * DAY + 9 * HOUR, days * DAY + 10 * MINUTE):
        machines[1].fault(FAULT, machines[1].paced(start, start + 30 * MINUTE, MINUTE))
    feed = feed_of(*machines)
    names = np.array(feed.sources)[feed.source].tolist(), np.array(feed.types)[feed.type].tolist()
    rows = zip(*names, (feed.time / 1e9).round(3).tolist(), feed.probability.tolist(), strict=True)
    return [dict(zip(("source", "type", "time", "probability"), row, strict=True)) for row in rows]
