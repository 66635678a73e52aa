"""Settings of how files and payloads are read."""

import io
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from stream_app.settings.values import Duration, Group, spelled


def parse_zone(name: str) -> tzinfo:
    """The zone called `name`, or a fixed offset such as +01:00. Never the host's."""
    if name.upper() == "UTC":
        return UTC
    if match := re.fullmatch(r"([+-])([01]\d|2[0-3]):([0-5]\d)", name):
        return timezone(int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3])))
    try:
        if name != "localtime":
            return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        pass
    raise ValueError(f"{name!r} is not a zone such as UTC, Europe/Berlin or +01:00")


def _zone(name: str) -> str:
    parse_zone(name)
    return name


def _time_format(pattern: str) -> str:
    if "%Z" in pattern:
        raise ValueError("%Z depends on the host's zone; use %z for an offset, or set timezone")
    try:
        datetime.strptime(datetime(2026, 3, 1, tzinfo=UTC).strftime(pattern), pattern)  # noqa: DTZ007
        if "%" in pattern:
            return pattern
    except (ValueError, re.error):
        pass
    raise ValueError(f"{pattern!r} is not a format such as '%d/%m/%Y %H:%M:%S'")


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding such as utf-8, cp1252 or utf-16") from None
    return name


def _texts(value: object) -> tuple[object, ...]:
    """One value or several, with TOML's numbers and booleans spelled as JSON spells them."""
    values = value if isinstance(value, list | tuple) else [value]
    return tuple(str(each).lower() if isinstance(each, int | float) else each for each in values)


#: The name of a column, or a dotted path into JSON.
FieldName = Annotated[str, StringConstraints(min_length=1, max_length=256)]


class InputSettings(Group):
    """Input"""

    source_field: FieldName | None = Field(
        None, description="The column or dotted path of the source. Default: source, if there is one."
    )
    type_field: FieldName | None = Field(
        None, description="The column or dotted path of the type. Default: type, or a usual other name."
    )
    time_field: FieldName | None = Field(
        None, description="The column or dotted path of the time. Default: time, or a usual other name."
    )
    probability_field: FieldName | None = Field(
        None,
        description="The column or dotted path of the probability. "
        "Default: probability, or a usual other name.",
    )
    id_field: FieldName | None = Field(
        None, description="Events of a source with the same id and type within window are one event."
    )
    fleet_field: FieldName | None = Field(
        None,
        description="The field that says which fleet a source belongs to, such as its site or model. "
        "Unset, all sources are in the fleet default.",
    )
    events_field: FieldName | None = Field(
        None, description="The dotted path of an array of events inside a JSON payload."
    )
    filter_field: FieldName | None = Field(
        None, description="Keep only the events in which this field has one of filter_values."
    )
    filter_values: Annotated[tuple[str, ...], BeforeValidator(_texts)] = Field(
        (), description="The values of filter_field to keep. Repeat the flag for each."
    )
    source_from_key: bool = Field(False, description="On Kafka, the record's key is the source.")
    time_from_record: bool = Field(False, description="On Kafka, the record's timestamp is the time.")
    default_probability: float | None = Field(
        None, ge=0, le=1, description="The probability of events without one. Unset, they are an error."
    )
    probability_scale: float = Field(
        1, gt=0, allow_inf_nan=False, description="The value that means certain: 100 for percentages."
    )
    time_unit: Literal["auto", "s", "ms", "us", "ns"] = Field(
        "auto", description="The unit of times that are numbers; auto goes by their size."
    )
    time_format: Annotated[str, AfterValidator(_time_format)] | None = Field(
        None, description="How times are spelled, in strptime codes such as '%d/%m/%Y %H:%M:%S'."
    )
    timezone: Annotated[str, AfterValidator(_zone)] = Field(
        "UTC", description="The zone of times without an offset, such as Europe/Berlin or +01:00."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] = Field(
        "utf-8", description="The encoding of CSV and TSV files. JSON is always UTF-8."
    )
    debounce: Duration = spelled(
        "0s", "Repeats of a type within this time of its first reading are one event."
    )

    @model_validator(mode="after")
    def _filter_is_whole(self) -> Self:
        if bool(self.filter_field) != bool(self.filter_values):
            raise ValueError("filter_field and filter_values go together: set both or neither")
        return self
