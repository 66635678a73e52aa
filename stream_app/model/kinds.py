"""The records that a user asks for by name."""

from stream_app.errors import BadInput
from stream_app.model.records import KINDS, TOPICS


def kinds_named(name: str) -> list[str]:
    """The kinds of a topic (`alerts`), one kind (`alert.firing`), or those that start alike (`alert`)."""
    if kinds := [kind for kind, each in KINDS.items() if name in (each.topic, kind, kind.partition(".")[0])]:
        return kinds
    raise BadInput(f"unknown kind {name!r}; give one of {', '.join([*TOPICS, *KINDS])}")
