"""The settings of an engine, with what is worked out from them once."""

from importlib import import_module
from typing import Any

from pfse.plans import Dimension
from stream_app.engine.analysers.alerts import detectors
from stream_app.engine.analysers.alerts.config import AlertConfig
from stream_app.engine.analysers.alerts.mutes import Mutes
from stream_app.engine.time.watermark import Timing
from stream_app.model.severity import severities_of
from stream_app.model.summaries import Cadence
from stream_app.model.text import Descriptions
from stream_app.settings import Settings


class EngineConfig:
    """What all the sources of an engine share. `saved` says that a changelog follows it."""

    def __init__(self, settings: Settings, dimension: Dimension | None = None) -> None:
        self.settings, self.dimension, self.saved = settings, dimension, False
        self.timing, self.cadence = Timing.of(settings), Cadence.of(settings)
        self.query = settings.query(settings.window_budget)
        self.keep_for = settings.window // 2 if settings.keep_for is None else settings.keep_for
        self.descriptions: Descriptions = {} if dimension is None else dimension.descriptions()
        self.severities = severities_of(dimension, settings.level)
        self.alerts, self.mutes = AlertConfig.of(settings), Mutes(settings.ignore)
        #: The class of each detector, with its parameters.
        self.detectors = [(kind, kind.parameters_for(settings)) for kind in map(_load, detectors.DETECTORS)]


def _load(entry: str) -> Any:
    module, _, name = entry.partition(":")
    return getattr(import_module(module, detectors.__name__), name)
