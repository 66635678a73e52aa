"""Small feeds that each show one kind of plant life or fault. The benchmarks have many more.

A scenario is a function from a seed to a feed, and its docstring describes it. Unless that says otherwise, a
machine has noise of 40 types at 0.05 events a second and a four-step cycle about every 90 s. A fault has
three steps, of types that the noise has too, and occurs about once a minute.
"""

from collections.abc import Callable

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios import fleets, machines

Scenario = Callable[[int], Feed]


def name_of(scenario: Scenario) -> str:
    return scenario.__name__.replace("_", "-")


SCENARIOS = {
    name_of(each): each
    for each in (
        *(machines.shifts, machines.tied_steps, machines.reversed_cycle, *fleets.FLEETS),
        *(fleets.flapping_fleet, fleets.thin_long_gaps, fleets.rare_routine),
    )
}
