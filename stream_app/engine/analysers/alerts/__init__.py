"""Which of a source's frequent episodes a person should see. See tracker.py."""

from stream_app.engine.analysers.alerts.tracker import Alerts, SavedAlerts

__all__ = ["Alerts", "SavedAlerts"]
