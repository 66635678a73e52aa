"""What an engine stores of its sources: which have changed since the last save, and how saves add up."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import msgspec

from stream_app.engine.held import HeldEvent
from stream_app.engine.source import SavedSource, Source


class SavedEngine(msgspec.Struct):
    """What changed. The sources named in `evicted` were forgotten before `sources` were saved.

    The `held` events came after `sources` were saved. A saved source has taken those of all earlier saves.
    """

    evicted: list[str]
    sources: list[SavedSource]
    fingerprints: bytes
    held: list[HeldEvent] = []


class SourceChanges:
    """The sources that have changed or gone since the last save."""

    def __init__(self) -> None:
        self._changed: set[str] = set()
        self._evicted: list[str] = []
        self._moved: set[str] = set()

    def change(self, name: str) -> None:
        self._changed.add(name)

    def evict(self, name: str) -> None:
        self._changed.discard(name)
        self._evicted.append(name)

    def move(self, name: str) -> None:
        """The source has moved to a fleet with other settings, so its next save replaces the earlier ones."""
        if name not in self._moved:
            self._evicted.append(name)
            self._moved.add(name)

    def save(self, sources: Mapping[str, Source], whole: bool) -> tuple[list[str], list[SavedSource]]:
        """The `evicted` and the `sources` of a `SavedEngine`."""
        names, evicted = (sources, []) if whole else (sorted(self._changed), self._evicted)
        saved = [sources[name].save(whole or name in self._moved) for name in names]
        self._changed, self._evicted, self._moved = set(), [], set()
        return evicted, saved


class Stored(NamedTuple):
    """What still counts of a run of saves: each source's parts and held events, and the fingerprints."""

    parts: dict[str, list[SavedSource]]
    held: dict[str, list[HeldEvent]]
    fingerprints: list[bytes]

    @classmethod
    def of(cls, saves: Iterable[SavedEngine]) -> Self:
        stored = cls(defaultdict(list), defaultdict(list), [])
        for saved in saves:
            for name in saved.evicted:
                stored.parts.pop(name, None)
                stored.held.pop(name, None)
            for part in saved.sources:
                stored.parts[part.name].append(part)
                stored.held.pop(part.name, None)
            for event in saved.held:
                stored.held[event.source].append(event)
            stored.fingerprints.append(saved.fingerprints)
        return stored
