"""The scenarios on which alerts and problems are tuned and scored. `pfse.synthetic.scenarios` describes them.

`python -m benchmarks.scenarios NAME` writes one as a file, and takes the options of `pfse generate`.
"""

from benchmarks.scenarios.faults import FAULTS
from benchmarks.scenarios.fleet_faults import FLEET_FAULTS
from benchmarks.scenarios.fleet_life import FLEET_LIFE
from benchmarks.scenarios.normal import NORMAL
from benchmarks.scenarios.site_faults import SITE_FAULTS
from benchmarks.scenarios.site_life import SITE_LIFE
from benchmarks.scenarios.unusual import UNUSUAL_FAULTS, UNUSUAL_LIFE
from pfse.synthetic.scenarios import name_of
from pfse.synthetic.scenarios.fleets import FLEETS

#: Those of one source, which are judged by their alerts. A fleet is judged by its problems.
MACHINE_GROUPS = {
    "Normal life of a machine": NORMAL,
    "Faults of a machine": FAULTS,
    "Normal life at other sites": SITE_LIFE,
    "Faults at other sites": SITE_FAULTS,
}
FLEET_GROUPS = {
    "Fleets of like machines": FLEETS,
    "Normal life in other fleets": FLEET_LIFE,
    "Faults in other fleets": FLEET_FAULTS,
    "Rare types, floods and stops": UNUSUAL_FAULTS,
    "Normal life that looks like those": UNUSUAL_LIFE,
}


SCENARIOS = {name_of(each): each for group in (MACHINE_GROUPS | FLEET_GROUPS).values() for each in group}
