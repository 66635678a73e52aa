"""The settings of an engine, with what is worked out from them once."""

from dataclasses import dataclass
from typing import Self

from pfse import Query
from pfse.plans import Dimension
from stream_app.engine.analysers.alerts.thresholds import AlertThresholds
from stream_app.engine.time.watermark import Timing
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
