"""Settings of the dimension table and of plans in the stream."""

from pathlib import Path

from pydantic import Field

from stream_app.settings.values import Group


class PlanSettings(Group):
    """Taxonomy and plans"""

    dimension: Path | None = Field(None, description="A table whose first column is the type.")
    level: str | None = Field(None, description="Mine episodes of this column of dimension, not of types.")
    plans: bool = Field(False, description="Also cut each source's events into plans and mine those.")
    plan_field: str | None = Field(None, description="The field that says which plan an event belongs to.")
