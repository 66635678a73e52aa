"""The settings of an engine, with what is worked out from them once."""

import math
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from pfse.plans import Dimension
from stream_app.engine.analysers.alerts import detectors
from stream_app.engine.analysers.alerts.config import AlertConfig
from stream_app.engine.analysers.alerts.mutes import Mutes
from stream_app.engine.time.watermark import Timing
from stream_app.model.acceptances import Acceptance
from stream_app.model.records import make_id
from stream_app.model.severity import severities_of
from stream_app.model.summaries import Cadence
from stream_app.model.text import Descriptions
from stream_app.settings import Settings

#: For how many names of signals the limits are kept at hand.
_MOST_NAMES = 10_000

#: After a change of one of these, the same input gives other events.
_MEANING = (
    *("source_field", "source_from_key", "type_field", "value_field", "signal_fields", "events_field", "jq"),
    *("time_field", "time_from_record", "time_unit", "timezone", "filter_field", "filter_values"),
    *("probability_field", "default_probability", "probability_scale"),
    *("id_field", "debounce", "plan_field", "level"),
)


class EngineConfig:
    """What the sources of an engine share. A fleet with a section of its own has a config of its own.

    `saved` says that a changelog follows the engine.
    """

    def __init__(self, settings: Settings, dimension: Dimension | None = None) -> None:
        self.settings, self.dimension, self.saved = settings, dimension, False
        self._fleets = {name: EngineConfig(own, dimension) for name, own in settings.fleet_settings.items()}
        self._limits: dict[str, tuple[float, ...]] = {}
        self.timing, self.cadence = Timing.of(settings), Cadence.of(settings)
        self.query = settings.query(settings.window_budget)
        self.keep_for = settings.window // 2 if settings.keep_for is None else settings.keep_for
        self.descriptions: Descriptions = {} if dimension is None else dimension.descriptions()
        self.severities = severities_of(dimension, settings.level)
        self.alerts, self.mutes = AlertConfig.of(settings), Mutes(settings.ignore)
        self.signal_warm_up = self.alerts.warm_up
        #: A digest of the settings that decide which events the input gives.
        self.meaning = make_id(*(getattr(settings, name) for name in _MEANING))[:8]
        #: The class of each detector, with its parameters.
        self.detectors = [(kind, kind.parameters_for(settings)) for kind in map(_load, detectors.DETECTORS)]

    def of(self, fleet: str) -> "EngineConfig":
        """The config for the sources and the problems of one fleet."""
        return self._fleets.get(fleet, self)

    def limits_of(self, signal: str) -> tuple[float, ...]:
        """A signal's high limit, its negated low one and its noise, each NaN unless it is given."""
        if (limits := self._limits.get(signal)) is None:
            high, low, noise = (
                math.nan if each is None else each for each in self.settings.limits_of(signal)
            )
            if len(self._limits) >= _MOST_NAMES:
                self._limits.clear()
            limits = self._limits[signal] = high, -low, noise
        return limits

    def all(self) -> list["EngineConfig"]:
        return [self, *self._fleets.values()]

    def accept(self, acceptances: Sequence[Acceptance]) -> None:
        """Put these acceptances in force in every fleet, in place of all earlier ones."""
        for config in self.all():
            config.mutes.accept(acceptances)


def _load(entry: str) -> Any:
    module, _, name = entry.partition(":")
    return getattr(import_module(module, detectors.__name__), name)
