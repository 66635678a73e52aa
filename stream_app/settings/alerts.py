"""Settings of what alerts."""

from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveInt

from stream_app.settings.values import Duration, Group, PositiveDuration


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str) else value


class AlertSettings(Group):
    """Alerts"""

    alert_count: PositiveInt = Field(
        5, description="How often a chain must probably have occurred before it can alert."
    )
    warm_up: Duration | None = Field(
        None, description="What is found this soon after a source's first event is routine. Default: window."
    )
    remember_for: PositiveDuration | None = Field(
        None,
        description="How long a routine or an incident that has stopped is remembered, not counting "
        "the time that its source is silent. A type is remembered ten times as long. Default: five times "
        "forget_after.",
    )
    ignore: Annotated[tuple[str, ...], BeforeValidator(_listed)] = Field(
        (),
        description="Types, and chains written as A -> B, that never alert. A name may have the wildcards "
        "* and ?. A list, or split by commas.",
    )
