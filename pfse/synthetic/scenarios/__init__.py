"""Small feeds that each put one kind of plant life or fault to the alerts.

A scenario is a function from a seed to a feed, and its docstring describes it. Unless that says otherwise, a
machine has noise of 40 types at 0.05 events a second and a four-step cycle about every 90 s. A fault has
three steps, of types that the noise has too, and occurs about once a minute.
"""

from collections.abc import Callable

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.faults import FAULTS
from pfse.synthetic.scenarios.fleet_faults import FLEET_FAULTS
from pfse.synthetic.scenarios.fleet_life import FLEET_LIFE
from pfse.synthetic.scenarios.fleets import FLEETS
from pfse.synthetic.scenarios.normal import NORMAL
from pfse.synthetic.scenarios.site_faults import SITE_FAULTS
from pfse.synthetic.scenarios.site_life import SITE_LIFE

Scenario = Callable[[int], Feed]

#: Those of one source, which are judged by their alerts. A fleet is judged by its problems.
MACHINE_GROUPS: dict[str, tuple[Scenario, ...]] = {
    "Normal life of a machine": NORMAL,
    "Faults of a machine": FAULTS,
    "Normal life at other sites": SITE_LIFE,
    "Faults at other sites": SITE_FAULTS,
}
FLEET_GROUPS: dict[str, tuple[Scenario, ...]] = {
    "Fleets of like machines": FLEETS,
    "Normal life in other fleets": FLEET_LIFE,
    "Faults in other fleets": FLEET_FAULTS,
}


def name_of(scenario: Scenario) -> str:
    return scenario.__name__.replace("_", "-")


SCENARIOS = {name_of(each): each for group in (MACHINE_GROUPS | FLEET_GROUPS).values() for each in group}
