"""Settings of what alerts."""

from pydantic import Field

from stream_app.settings.values import Duration, Group


class AlertSettings(Group):
    """Alerts"""

    warm_up: Duration | None = Field(
        None, description="What is found this soon after a source's first event is routine. Default: window."
    )
