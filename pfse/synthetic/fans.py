"""A small fleet for the demo: like machines, through which one fault after another spreads."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from pfse.synthetic.feed import SECOND, START, Fault, Feed
from pfse.synthetic.scenarios.parts import HOUR, MINUTE, Machine, feed_of

_FANS, _FAULTY = 12, 8
_CYCLE = ("damper_open", "speed_up", "damper_close")
_FAULTS = (
    ("supply_voltage_dip", "drive_overcurrent", "rotor_stall"),
    ("belt_slip", "airflow_low", "duct_pressure_low"),
    ("firmware_watchdog", "link_down", "setpoint_reset"),
)

# In seconds. A round begins with a quiet stretch, which the first time is the warm-up.
_ROUND, _ONSET, _SPREAD, _LASTS = 5 * HOUR, 80 * MINUTE, 5 * MINUTE, 75 * MINUTE


def fans(seed: int, start: int) -> Iterator[Feed]:
    """An endless feed, a round at a time. In each round a fault reaches a further fan every five minutes."""
    for number, steps in zip(itertools.count(), itertools.cycle(_FAULTS)):
        machines = [Machine(seed, number * _FANS + index) for index in range(_FANS)]
        for index, machine in enumerate(machines):
            machine.name = f"fan-{index + 1}"
            machine.noise(0, _ROUND, rate=0.01)
            machine.cycle(machine.random.uniform(0, 90), _ROUND - 10, _CYCLE)
            if (turn := (index + number * _FAULTY) % _FANS) < _FAULTY:
                onset = _ONSET + turn * _SPREAD
                machine.chain(steps, machine.paced(onset, onset + _LASTS, MINUTE))
        feed, began = feed_of(*machines), start + number * _ROUND * SECOND
        end = _ONSET + _FAULTY * _SPREAD + _LASTS
        fault = Fault(f"{_FAULTY} fans", steps, began + _ONSET * SECOND, began + end * SECOND)
        yield replace(feed, time=feed.time - START + began, faults=(fault,))
