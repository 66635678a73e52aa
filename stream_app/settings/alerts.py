"""Settings of what alerts."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from stream_app.settings.values import Duration, Group


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str) else value


class AlertSettings(Group):
    """Alerts"""

    warm_up: Duration | None = Field(
        None, description="What is found this soon after a source's first event is routine. Default: window."
    )
    ignore: Annotated[tuple[str, ...], BeforeValidator(_listed)] = Field(
        (),
        description="Types, and episodes written as A -> B, that never alert. A list, or split by commas.",
    )
