"""Forecasts from the saved rules."""

from stream_app.engine.analysers.forecasts.analyser import Forecasts

__all__ = ["Forecasts"]
