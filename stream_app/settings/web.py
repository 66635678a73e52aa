"""Settings of the page, the metrics and the health checks."""

from pydantic import Field

from stream_app.settings.values import Group, PositiveDuration, spelled


class WebSettings(Group):
    """Web"""

    web_host: str = Field("127.0.0.1", description="The address that the page and the metrics listen on.")
    web_port: int = Field(6066, ge=0, le=65535, description="The port of the page and the metrics.")
    stall_after: PositiveDuration = spelled(
        "2m", "The health check fails when the worker has made no progress for this long."
    )
    max_listed_problems: int = Field(
        100, ge=0, description="The most open problems that a worker lists in its metrics."
    )
    max_listed_incidents: int = Field(
        100, ge=0, description="The most firing incidents that a worker lists in its metrics."
    )
