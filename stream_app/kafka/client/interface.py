"""What a partition's task needs from Kafka. `cluster` provides it, as does the tests' in-memory broker."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

#: The header on what `send` writes. Those records are read as plain events, whatever the field mapping.
PLAIN = ("pfse_format", b"plain")


class TopicPartition(NamedTuple):
    topic: str
    partition: int


class Message(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


Messages = Mapping[TopicPartition, Sequence[Message]]


class Interrupted(Exception):
    """The producer was fenced, or a transaction's outcome is unknown. Memory can no longer be trusted."""


@dataclass(frozen=True, slots=True)
class Fetch:
    """The broker's answer for a partition, still packed.

    `offset` is where `data` starts. It is past `asked` when the records between have expired. Up to `stable`
    no transaction is open, and at `end` the log ends. `aborted` pairs producers with the first offsets of
    their aborted transactions. All this was true at the times `wall` and `steady` (monotonic), in
    nanoseconds. `after_outage` says that the broker failed to answer for a while before.
    """

    place: TopicPartition
    asked: int
    offset: int
    data: bytes
    aborted: list[tuple[int, int]]
    stable: int
    end: int
    wall: int
    steady: int
    after_outage: bool


class Reader(Protocol):
    """Reads one partition, `read_committed`. Each call waits for the broker however long it takes."""

    async def first_offset(self) -> int: ...

    async def end_offset(self) -> int:
        """The true end, which counts transactions that are still open."""

    async def fetch(self, asked: int, wait: float) -> Fetch:
        """The records from offset `asked` on. If there are none, waits up to `wait` seconds for some."""

    async def delete_before(self, offset: int) -> None:
        """Ask the broker to drop the records before `offset`. One try: a later call covers them too."""


class Writer(Protocol):
    """Writes the transactions of one input partition."""

    async def commit(self, messages: Messages, offsets: Mapping[TopicPartition, int]) -> None:
        """Publish all of `messages` and move the group's `offsets`, or neither. May raise `Interrupted`."""


class Broker(Protocol):
    def reader(self, place: TopicPartition) -> AbstractAsyncContextManager[Reader]: ...

    def take_over(self, place: TopicPartition) -> AbstractAsyncContextManager[Writer]:
        """Fence the last owner of an input partition, and settle the transaction that it left open."""
