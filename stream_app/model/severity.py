"""How much a problem matters. The `severity` column of the dimension table says so for each type."""

from collections.abc import Iterable, Mapping

from pfse.plans import Dimension
from stream_app.errors import BadInput

#: From the lowest to the highest.
SEVERITIES = ("info", "warning", "critical")
DEFAULT_SEVERITY = "warning"


def severities_of(dimension: Dimension | None, level: str | None) -> dict[str, str]:
    """The severity of each type that has one. With `level`, a class has the highest of its types.

    A misspelt severity would page the wrong people, so it is refused. A column that is the `level` is mined,
    and may have any values.
    """
    if dimension is None:
        return {}
    written = dimension.filled("severity")
    own = {name: value.casefold() for name, value in written.items() if value.casefold() in SEVERITIES}
    if len(own) < len(written) and (level or "").casefold() != "severity":
        wrong = next(name for name in written if name not in own)
        raise BadInput(
            f"the dimension table gives {wrong!r} the severity {written[wrong]!r}, which must be "
            f"{', '.join(SEVERITIES)} or empty. If the column means something else, give it another name"
        )
    classes: dict[str, list[str]] = {}
    for name, value in dimension.filled(level).items() if level else ():
        classes.setdefault(value, []).append(name)
    return own | {value: highest(names, own) for value, names in classes.items()}


def highest(types: Iterable[str], severities: Mapping[str, str]) -> str:
    found = (severities.get(name, DEFAULT_SEVERITY) for name in types)
    return max(found, key=SEVERITIES.index, default=DEFAULT_SEVERITY)
