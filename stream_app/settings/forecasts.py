"""The `forecasts` setting, and the file of rules that it names."""

from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec
from pydantic import Field

from pfse.steps import Steps
from stream_app.errors import BadInput
from stream_app.settings.values import Group, parse_duration

#: Each rule is a label in the metrics, and is matched on every source.
MOST_RULES = 500
_MOST_BYTES = 2**22
_Name = Annotated[str, msgspec.Meta(min_length=1)]


class SavedRule(msgspec.Struct, frozen=True, kw_only=True):
    """What a forecast needs of a line that `pfse precursors` wrote. Lengths are seconds, or as in `2d`."""

    episode: Annotated[tuple[_Name, ...], msgspec.Meta(min_length=1, max_length=5)]
    together: tuple[tuple[str, ...], ...] = ()
    target: _Name
    target_types: tuple[str, ...] = ()
    within: float | str
    max_gap: float | str | None = None
    precision: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1.0
    lead_time: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None
    scored_from: str | None = None
    level: str | None = None
    hits: Annotated[int, msgspec.Meta(ge=0)] | None = None
    misses: Annotated[int, msgspec.Meta(ge=0)] = 0
    late: Annotated[int, msgspec.Meta(ge=0)] = 0

    @property
    def likelihood(self) -> float:
        """How likely its next forecast is to be right. By Laplace's rule, 3 hits of 3 give 80%, not 100%."""
        if self.hits is None:
            return self.precision
        closed = self.hits + self.misses + self.late
        return (self.precision * closed + 1) / (closed + 2)

    @property
    def steps(self) -> Steps:
        return Steps.of(self.episode, self.together)

    def __post_init__(self) -> None:
        if not parse_duration(self.within):
            raise ValueError("within must be longer than 0")
        if self.max_gap is not None:
            parse_duration(self.max_gap)
        if self.scored_from is not None:
            datetime.fromisoformat(self.scored_from)
        if stray := {name for group in self.together for name in group}.difference(self.episode):
            raise ValueError(f"together names {min(stray)!r}, which is not in the episode")


class ForecastSettings(Group):
    """Forecasts"""

    forecasts: Path | None = Field(None, description="A file of rules from `pfse precursors --save`.")

    @cached_property
    def forecast_rules(self) -> tuple[SavedRule, ...]:
        """Read once, so that all of a worker's partitions watch the same rules."""
        return () if self.forecasts is None else _read_rules(self.forecasts, getattr(self, "level", None))


def _read_rules(path: Path, level: str | None) -> tuple[SavedRule, ...]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise BadInput(f"{path} is over {_MOST_BYTES >> 20} MiB, so it is no file of rules")
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise BadInput(
            f"cannot read the forecasts file {path}: {getattr(error, 'strerror', error)}"
        ) from None
    rules = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            rule = msgspec.json.decode(line, type=SavedRule)
        except (ValueError, RecursionError) as error:
            raise BadInput(
                f"{path}, line {number}, is not a rule as `pfse precursors --save` writes them, "
                f"one JSON object a line: {error}"
            ) from None
        # At another level the events have other names, so the rule would silently never match.
        if rule.scored_from and rule.level != level:
            found, now = (f"level {name}" if name else "no level" for name in (rule.level, level))
            raise BadInput(
                f"{path}, line {number}: the rule was found with {found}, and the settings have {now}"
            )
        rules.append(rule)
    if len(rules) > MOST_RULES:
        raise BadInput(f"{path} has {len(rules):,} rules, and the limit is {MOST_RULES}")
    return tuple(rules)
