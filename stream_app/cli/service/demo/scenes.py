"""What the demo plays: endless feeds, each with an engine of its own."""

from collections.abc import Iterator

from pfse.episodes.results import Episode
from pfse.plans import Dimension
from pfse.synthetic import planbase, plant
from pfse.synthetic.fans import fans
from pfse.synthetic.feed import Fault, Feed
from stream_app.engine.engine import Engine
from stream_app.engine.playback import catch_up
from stream_app.engine.result import StepResult
from stream_app.fleet.stage import FleetStage
from stream_app.model.batch import Batch, concatenate
from stream_app.settings import Settings


class Scene:
    """`cycle` is a normal chain of the feed that is worth showing when it emerges.

    `spreads` says that its faults reach many sources. `begun` holds those that began in the last `advance`.
    """

    def __init__(
        self, engine: Engine, hours: Iterator[Feed], cycle: Episode = (), spreads: bool = False
    ) -> None:
        self.engine = engine
        self.fleet = FleetStage(engine.config)
        self.cycle, self.spreads = cycle, spreads
        self.begun: list[Fault] = []
        self._hours = hours
        self._events = Batch.empty()
        self._faults: list[Fault] = []

    def advance(self, now: int) -> StepResult:
        """Give the engine the events before `now`. Blocks while it mines."""
        while not len(self._events) or self._events.time[-1] < now:
            hour = next(self._hours)
            more = Batch.of(hour)
            self._events = concatenate([self._events, more])
            self._faults += hour.faults
        self.begun = [fault for fault in self._faults if fault.start < now]
        self._faults = [fault for fault in self._faults if fault.start >= now]
        due = int(self._events.time.searchsorted(now))
        batch, self._events = self._events.take(slice(due)), self._events.take(slice(due, None))
        step = self.fleet.follow(catch_up(self.engine, self.engine.step(batch, batch.time, now), now))
        self.fleet.start_paging(lambda source: True)
        return step


def scenes(seed: int, start: int) -> list[Scene]:
    """The plant, a robot cell that is mined by kind of station and for plans, and a fleet of fans."""
    # Half the usual number of windows, so that a small machine keeps up with the speed.
    usual = {"every": "2m"}
    by_kind = Settings.model_validate(usual | {"dimension": "built-in", "level": "kind", "plans": True})
    return [
        Scene(Engine(Settings.model_validate(usual)), plant.endless(seed, sources=5, start=start)),
        Scene(
            Engine(by_kind, Dimension(planbase.STATIONS)),
            planbase.workshop(seed, start),
            cycle=("load", "weld", "unload"),
        ),
        Scene(Engine(Settings.model_validate(usual)), fans(seed, start), spreads=True),
    ]
