"""Settings of how files and payloads are read."""

from pydantic import Field

from stream_app.settings.values import Duration, Group, spelled


class InputSettings(Group):
    """Input"""

    id_field: str | None = Field(
        None, description="Events of a source with the same id and type within window are one event."
    )
    debounce: Duration = spelled(
        "0s", "Repeats of a type within this time of its first reading are one event."
    )
