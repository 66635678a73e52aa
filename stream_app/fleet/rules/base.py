"""What all the rules work with."""

from dataclasses import dataclass

from pfse.steps import Steps
from stream_app.engine.config import EngineConfig
from stream_app.fleet.evidence.activity import FleetRarity, Pulses
from stream_app.fleet.evidence.history import FleetHistory
from stream_app.fleet.evidence.siblings import Siblings
from stream_app.fleet.problems.damping import goes_on
from stream_app.fleet.problems.index import Problems
from stream_app.fleet.problems.problem import Problem


@dataclass
class FleetRule:
    """The rules of one stage share its problems, and what it knows of its fleets."""

    config: EngineConfig
    problems: Problems
    siblings: Siblings
    history: FleetHistory
    rarity: FleetRarity
    pulses: Pulses

    @property
    def window(self) -> int:
        return self.config.settings.window

    def open_problem(self, fleet: str, steps: Steps, time: int) -> Problem | None:
        """The newest problem of this chain that was open at `time`."""
        same = reversed(self.problems.matching(fleet, steps))
        return next((each for each in same if goes_on(each, time, self.config)), None)
