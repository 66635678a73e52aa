"""Looks at an event that could not be read, to say which setting would read it."""

import difflib
from collections.abc import Iterator, Mapping
from functools import lru_cache

import msgspec

from stream_app.ingest.fields import Role, folded, is_usual, listed_names, remedy
from stream_app.ingest.unreadable import shown

#: How JSON starts, as it is and in base64.
_JSON_STARTS = ('{"', "{ ", "{\n", "[{", "eyJ", "W3si")

_DEEPEST = 4


def on_missing(missing: Mapping[Role, str], event: bytes) -> str:
    """Why an event was not read that lacks the fields `missing`, which are given by role."""
    fault = f"field {' and '.join(map(repr, missing.values()))}: missing or empty"
    values = dict(leaves(event))
    for path, value in values.items() if "type" in missing else ():
        first = value[0] if isinstance(value, list) and value else None
        if (isinstance(value, str) and value.startswith(_JSON_STARTS)) or (
            isinstance(first, str) and "|" in first
        ):
            return f"{fault}; the event seems to be inside a string, at {shown(path)}: unpack it with jq"
        if isinstance(first, dict):
            return f"{fault}; {remedy(missing)}, or events_field if the events are the array {shown(path)}"
    return f"{fault}; {remedy(missing)}" + (f". The event has {listed_names(list(values))}" if values else "")


def stand_in(role: Role, name: str, event: bytes) -> str | None:
    """A field of `event` that was probably meant by `name`, which the event lacks."""
    return _closest(role, name, tuple(path for path, value in leaves(event) if value is not None))


@lru_cache(256)
def _closest(role: Role, name: str, paths: tuple[str, ...]) -> str | None:
    last = {folded(path.rpartition(".")[2]): path for path in paths if path != name}
    close = difflib.get_close_matches(folded(name.rpartition(".")[2]), last, n=1, cutoff=0.8)
    return next((last[key] for key in last if key in close or is_usual(role, key)), None)


def leaves(event: bytes) -> Iterator[tuple[str, object]]:
    """The dotted path and the value of each field of a JSON object."""
    try:
        yield from _below("", msgspec.json.decode(event), _DEEPEST)
    except ValueError:
        return


def _below(path: str, value: object, depth: int) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and depth:
        for key, inner in value.items():
            yield from _below(f"{path}.{key}" if path else key, inner, depth - 1)
    elif path:
        yield path, value
