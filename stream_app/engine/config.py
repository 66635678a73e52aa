"""The settings of an engine, with what is worked out from them once."""

from dataclasses import dataclass, field
from typing import Self

from pfse import Query
from pfse.plans import Dimension
from stream_app.engine.analysers.alerts.thresholds import AlertThresholds
from stream_app.engine.time.watermark import Timing
from stream_app.model.acceptances import AcceptedChains
from stream_app.model.summaries import Cadence
from stream_app.model.text import Descriptions
from stream_app.settings import Settings


@dataclass(slots=True)
class EngineConfig:
    """What all the sources of an engine share. `saved` says that a changelog follows it."""

    settings: Settings
    timing: Timing
    query: Query
    dimension: Dimension | None
    descriptions: Descriptions
    alerts: AlertThresholds
    saved: bool = False
    accepted: AcceptedChains = field(default_factory=AcceptedChains)
    cadence: Cadence = field(init=False)

    def __post_init__(self) -> None:
        self.cadence = Cadence.of(self.settings)

    @classmethod
    def of(cls, settings: Settings, dimension: Dimension | None) -> Self:
        described = {} if dimension is None else dimension.descriptions()
        return cls(
            settings,
            Timing.of(settings),
            settings.query(settings.window_budget),
            dimension,
            described,
            AlertThresholds.of(settings),
        )
