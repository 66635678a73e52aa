"""Keeps a partition's input waiting while the schema registry is down, so that no record is lost to that."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from stream_app.ingest.decoders.formats import RegistryDown
from stream_app.kafka.client.interface import Fetch

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


class RegistryWait:
    """Holds the fetch that could not be decoded. Nothing more is fetched until that one is through."""

    def __init__(self, partition: int) -> None:
        self._partition = partition
        self._held: Fetch | None = None
        self._retry_at, self._cause = 0.0, ""

    @property
    def waiting(self) -> bool:
        return self._held is not None

    def due(self) -> Fetch | None:
        """The fetch that is held, if it is time to try it again."""
        return self._held if time.monotonic() >= self._retry_at else None

    @contextmanager
    def trying(self, fetch: Fetch) -> Iterator[None]:
        """Holds `fetch` if the block raises `RegistryDown`, and lets go of it otherwise."""
        try:
            yield
        except RegistryDown as error:
            if str(error) != self._cause:
                log.error("Partition %d is paused, and keeps trying: %s.", self._partition, error)
            self._held, self._cause = fetch, str(error)
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        else:
            if self.waiting:
                log.info("Partition %d goes on: the schema registry answers again.", self._partition)
            self._held, self._cause = None, ""
