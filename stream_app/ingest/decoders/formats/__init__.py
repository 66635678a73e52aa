"""Ways to turn a payload into JSON. To add one, write a `Format` and list it in `formats_of`."""

from typing import Protocol

from stream_app.ingest.decoders.formats.jq import JqProgram
from stream_app.ingest.decoders.formats.registry import RegistryDown, SchemaRegistry
from stream_app.settings import Settings

__all__ = ["Format", "RegistryDown", "SchemaRegistry", "formats_of"]


class Format(Protocol):
    """One step from a payload towards JSON events. Threads may share it."""

    def to_json(self, payload: bytes) -> bytes:
        """Raises `Unreadable` if the payload is at fault, which then costs no other payload anything."""


def formats_of(settings: Settings, registry: SchemaRegistry | None) -> list[Format]:
    """The steps that every payload goes through, in order. Plain JSON needs none."""
    steps = [registry, JqProgram(settings.jq) if settings.jq else None]
    return [step for step in steps if step is not None]
