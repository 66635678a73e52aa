"""Every setting, in groups. One name serves as a flag, an environment variable and a TOML key."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Self

from pydantic import ValidationError

from stream_app.errors import BadInput
from stream_app.settings.alerts import AlertSettings
from stream_app.settings.forecasts import ForecastSettings
from stream_app.settings.input import InputSettings
from stream_app.settings.kafka import KafkaSettings
from stream_app.settings.mining import MiningSettings
from stream_app.settings.notify import NotifySettings
from stream_app.settings.plans import PlanFileSettings, PlanSettings
from stream_app.settings.registry import RegistrySettings
from stream_app.settings.web import WebSettings
from stream_app.settings.windows import WindowSettings

__all__ = [
    "AlertSettings",
    "ForecastSettings",
    "InputSettings",
    "KafkaSettings",
    "MiningSettings",
    "NotifySettings",
    "PlanSettings",
    "RegistrySettings",
    "Settings",
    "WebSettings",
    "WindowSettings",
]


class Settings(
    MiningSettings,
    WindowSettings,
    AlertSettings,
    ForecastSettings,
    InputSettings,
    PlanSettings,
    PlanFileSettings,
    KafkaSettings,
    RegistrySettings,
    WebSettings,
    NotifySettings,
):
    """All groups as one frozen object. Durations are given as text or seconds and held as nanoseconds."""

    @classmethod
    def of(cls, values: Mapping[str, object]) -> Self:
        """The settings with these values. Raises `BadInput`, which names each that is wrong."""
        cls.check_names(values)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = [
                ": ".join([*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")])
                for problem in error.errors()
            ]
            raise BadInput(f"bad setting: {'; '.join(problems)}") from None

    @classmethod
    def check_names(cls, names: Iterable[str], prefix: str = "") -> None:
        for name in names:
            if name not in cls.model_fields:
                close = difflib.get_close_matches(name, cls.model_fields, n=1)
                hint = f"; did you mean {close[0]}?" if close else ""
                raise BadInput(f"{prefix}unknown setting {name!r}{hint}")
