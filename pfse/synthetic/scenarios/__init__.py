"""Small feeds that each put one kind of plant life or fault to the alerts.

A scenario is a function from a seed to a feed, and its docstring describes it. Unless that says otherwise, a
machine has noise of 40 types at 0.05 events a second and a four-step cycle about every 90 s. A fault has
three steps, of types that the noise has too, and occurs about once a minute.
"""

from collections.abc import Callable

from pfse.synthetic.feed import Feed
from pfse.synthetic.scenarios.faults import FAULTS
from pfse.synthetic.scenarios.fleets import FLEETS
from pfse.synthetic.scenarios.normal import NORMAL

Scenario = Callable[[int], Feed]


def _by_name(*scenarios: Scenario) -> dict[str, Scenario]:
    return {scenario.__name__.replace("_", "-"): scenario for scenario in scenarios}


#: Those of one machine, which are judged by their alerts. A fleet is judged by its problems.
MACHINE_SCENARIOS = _by_name(*NORMAL, *FAULTS)
SCENARIOS = MACHINE_SCENARIOS | _by_name(*FLEETS)
