"""The events of each source, from whatever a caller has them in."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pfse.columns import read_probabilities, read_times, read_types
from pfse.events import Events
from pfse.frames import Frame, is_frame, read_frame

EventSources = Events | Mapping[Any, Events] | Iterable[Events] | Frame

#: A frame's own name for each of `_ROLES`. None says that no column has that role.
ColumnNames = Mapping[str, str | None]

_REQUIRED = ("type", "time")
_ROLES = (*_REQUIRED, "probability", "source")


class GivenEvents(NamedTuple):
    """Events with no source are under the name None. `library` and `zone` are those of their data frame."""

    sources: Mapping[Any, Events]
    library: str | None = None
    zone: str | None = None


def read_sources(given: Any, columns: ColumnNames | None = None) -> GivenEvents:
    """Take one source's `Events`, several by name or in a list, or a data frame."""
    if is_frame(given):
        return _from_frame(given, columns or {})
    if columns:
        raise TypeError(f"columns names the columns of a data frame, but this is a {type(given).__name__}")
    several = isinstance(given, Iterable)
    sources = given if isinstance(given, Mapping) else dict(enumerate(given)) if several else {None: given}
    if not all(isinstance(events, Events) for events in sources.values()):
        raise TypeError(
            "events must be pfse.Events(types, times, probabilities), several of them or a data frame, "
            f"not this {type(given).__name__}"
        )
    return GivenEvents(sources)


def _from_frame(native: Frame, columns: ColumnNames) -> GivenEvents:
    """Each column is checked whole, so that an error gives the position of the row in the frame."""
    frame = read_frame(native, with_index=True)
    library = frame.implementation.value
    found = {role: frame.get_column(name) for role, name in _find_columns(frame.columns, columns).items()}
    if not len(frame):
        return GivenEvents({}, library)
    for column in found.values():
        if column.null_count():
            row = column.is_null().to_numpy().argmax()
            raise ValueError(f"the column {column.name!r} has no value in row {row}: drop or fill such rows")
    names, codes = read_types(found["type"].to_list())
    types, times = np.fromiter(names, object, len(names))[codes], read_times(found["time"].to_numpy())
    certain = "probability" not in found
    probabilities = np.ones(len(frame)) if certain else read_probabilities(found["probability"].to_numpy())
    sources, owners = [None], np.zeros(len(frame), np.int32)
    if "source" in found:
        sources, owners = read_types(found["source"].to_list(), "sources")
    groups = np.split(owners.argsort(kind="stable"), np.bincount(owners).cumsum()[:-1])
    events = (Events(types[rows], times[rows], probabilities[rows]) for rows in groups)
    zone = getattr(found["time"].dtype, "time_zone", None)
    return GivenEvents(dict(zip(sources, events, strict=True)), library, zone)


def _find_columns(present: list[str], columns: ColumnNames) -> dict[str, str]:
    """The column of each role that has one. Case is ignored, or `Probability` would be silently left out."""
    if unknown := [role for role in columns if role not in _ROLES]:
        raise ValueError(f"the keys of columns are {', '.join(_ROLES)}, and not {unknown[0]!r}")
    spellings = {str(name).casefold(): name for name in present} | {name: name for name in present}
    found = {}
    for role in _ROLES:
        if (name := columns.get(role, role)) in spellings:
            found[role] = spellings[name]
        elif role in _REQUIRED or columns.get(role) is not None:
            raise ValueError(
                f"the frame has no column {name!r}, only {', '.join(map(repr, present)) or 'an index'}: "
                f"say which holds the {role}, as in columns={{{role!r}: ...}}"
            )
    return found
