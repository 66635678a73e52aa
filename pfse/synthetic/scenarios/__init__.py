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

SCENARIOS: dict[str, Callable[[int], Feed]] = {
    scenario.__name__.replace("_", "-"): scenario for scenario in (*NORMAL, *FAULTS, *FLEETS)
}
