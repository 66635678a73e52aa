"""Settings of the dimension table, of plan mining, and of plans in files and in the stream."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from pfse.plans import read_scale
from stream_app.settings.values import Group, PositiveDuration, spelled


def parse_cut(text: str) -> tuple[str, list[str]]:
    """The attribute and the scale in `seats=S,100,L`."""
    attribute, equals, scale = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not a cut such as seats=S,100,M,5000,L")
    read_scale(parts := scale.split(","))
    return attribute.strip(), parts


def _cut(text: str) -> str:
    parse_cut(text)
    return text


#: An environment variable holds one text, with semicolons between several values.
_Several = BeforeValidator(lambda value: value.split(";") if isinstance(value, str) else value)


class DimensionSettings(Group):
    """Dimension table"""

    dimension: Path | None = Field(
        None,
        description="A table whose first column is the type or item, and whose others are attributes. "
        "A column called description is shown beside each type, and one called severity gives that of "
        "its problems.",
    )
    cut: Annotated[tuple[Annotated[str, AfterValidator(_cut)], ...], _Several] = Field(
        (), description="Cut a numeric attribute into classes, as in seats=S,100,M,5000,L. Repeatable."
    )


class TaxonomySettings(DimensionSettings):
    """Taxonomy"""

    level: str | None = Field(None, description="Mine episodes of this column of dimension, not of types.")

    @model_validator(mode="after")
    def _level_has_a_table(self) -> Self:
        if self.level is not None and self.dimension is None:
            raise ValueError("level names a column of the dimension table, so it needs dimension")
        return self


class PatternSettings(Group):
    """Plan patterns and rules"""

    plan_field: str | None = Field(
        None,
        description="The field that says which plan a row or event belongs to. Unset, a table of plans "
        "has the column plan, and a stream is cut at plan_gap. Set, the moves within each plan can alert.",
    )
    attribute: Annotated[tuple[str, ...], _Several] = Field(
        (),
        description="Find patterns of this attribute, or of a combination such as size&region. Repeatable. "
        "Default: those with at most max_values values.",
    )
    max_values: int = Field(
        8, ge=2, description="Attributes with more distinct values than this are not tried."
    )
    min_support: float = Field(0.08, gt=0, le=1, description="The share of plans that a shape must reach.")
    min_gain: float = Field(
        0.02, ge=0, le=1, description="The share of a pattern's plans that each [X] and each + must add."
    )
    min_confidence: float = Field(
        0.5, gt=0, le=1, description="The share of a segment's moves in which a rule must hold."
    )
    min_margin: float = Field(
        0.1,
        ge=0,
        le=1,
        description="By how much a rule's confidence must beat that in all other moves. 0 does not compare.",
    )


class PlanSettings(TaxonomySettings, PatternSettings):
    """Taxonomy and plans"""

    plans: bool = Field(False, description="Also cut each source's events into plans and mine those.")
    plan_gap: PositiveDuration = spelled(
        "30s",
        "A silence this long ends a plan. With plan_field, the least wait before a plan counts as over.",
    )
    min_plans: PositiveInt = Field(
        10, description="The fewest whole plans in a window that a published pattern or rule rests on."
    )


class PlanFileSettings(Group):
    """Files of plans"""

    layout: Literal["table", "lines"] = Field(
        "table", description="A table has a header and a step or a leg in each row. Lines hold a plan each."
    )
    step_field: str = Field(
        "step", description="The column whose numbers or times put a plan's rows in order."
    )
    item_field: str = Field("item", description="The column that names a step's item.")
    from_field: str = Field("from", description="The column that names where a leg starts.")
    to_field: str = Field("to", description="The column that names where a leg ends.")
    depth: int = Field(
        1, ge=1, le=4, description="2 or more mines each pattern's plans again, on another attribute."
    )
