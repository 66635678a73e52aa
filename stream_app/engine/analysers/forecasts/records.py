"""The two records of a forecast."""

from stream_app.engine.analysers.forecasts.rules import WatchedRule
from stream_app.engine.analysers.forecasts.state import Forecast
from stream_app.engine.analysers.window import Window
from stream_app.engine.config import EngineConfig
from stream_app.model.records import ForecastClosed, ForecastRaised, nanoseconds, timestamp
from stream_app.model.text import Descriptions, chain_text, duration_text, name_text, type_text
from stream_app.settings.values import SECOND


def raised_record(
    window: Window, rule: WatchedRule, time: int, probability: float, described: Descriptions
) -> ForecastRaised:
    saved = rule.saved
    usually = "" if saved.lead_time is None else f", usually after {duration_text(saved.lead_time * SECOND)}"
    return window.record(
        ForecastRaised,
        (rule.key, time),
        forecast=window.id("forecast", (rule.key, time)),
        episode=saved.episode,
        together=saved.together,
        target=saved.target,
        raised_at=timestamp(time),
        due=timestamp(time + rule.within),
        rule=rule.key,
        probability=saved.likelihood * probability,
        precursor_probability=probability,
        summary=f"{name_text(window.source)}: "
        f"{chain_text(saved.steps, described)} has occurred. "
        f"{type_text(saved.target, described)} follows within {duration_text(rule.within)} "
        f"with probability {saved.likelihood * probability:.0%}{usually}.",
    )


def closed_record(
    window: Window, forecast: Forecast, hit: bool, credit: float, config: EngineConfig
) -> ForecastClosed:
    """A forecast is published `lateness` after the end of its window. A target before then makes it late."""
    raised, described = forecast.record, config.descriptions
    is_late = hit and forecast.closes < nanoseconds(raised.window_end) + config.timing.lateness
    after = duration_text(forecast.closes - forecast.time)
    came = f"came {after} after" if hit else f"did not come within {after} of"
    text = f"{type_text(raised.target, described)} {came} {chain_text(raised.steps, described)}"
    text += ", before it could be forecast" if is_late else ""
    return _closed(
        window, forecast, "late" if is_late else "hit" if hit else "miss", forecast.closes, credit, text
    )


def withdrawn_record(window: Window, forecast: Forecast) -> ForecastClosed:
    text = f"the forecast of {name_text(forecast.record.target)} is withdrawn, as its source is forgotten"
    return _closed(window, forecast, "withdrawn", window.end, 0.0, text)


def _closed(
    window: Window, forecast: Forecast, outcome: str, time: int, credit: float, text: str
) -> ForecastClosed:
    raised = forecast.record
    shared = ("forecast", "episode", "together", "target", "raised_at", "due", "probability")
    return window.record(
        ForecastClosed,
        raised.forecast,
        **{name: getattr(raised, name) for name in shared},
        precursor_probability=raised.precursor_probability,
        rule=forecast.rule,
        outcome=outcome,
        closed_at=timestamp(time),
        target_probability=credit,
        summary=f"{name_text(window.source)}: {text}.",
    )
