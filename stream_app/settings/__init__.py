"""Every setting, in groups. One name serves as a flag, an environment variable and a TOML key."""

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
