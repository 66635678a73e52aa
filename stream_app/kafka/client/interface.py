"""What a worker needs from Kafka. `cluster` provides it, as does the tests' in-memory broker."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, Self

import msgspec

from stream_app.errors import Failure

#: A request to Kafka that has got nowhere for this many seconds is reported.
BLOCKED_SECONDS = 10

#: The header on what `send` writes. Those records are read as plain events, whatever the field mapping.
PLAIN = ("pfse_format", b"plain")


class TopicPartition(NamedTuple):
    topic: str
    partition: int


class Message(msgspec.Struct, gc=False):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


Messages = Mapping[TopicPartition, Sequence[Message]]


class Interrupted(Exception):
    """The producer was fenced, or a transaction's outcome is unknown. Memory can no longer be trusted."""


class LoginRefused(Failure):
    """The broker is there, but it and this client do not accept each other. Waiting will not help."""


class LogVersion(NamedTuple):
    """Which log an offset belongs to: its topic's id and its leader's epoch. The defaults mean unknown."""

    topic_id: bytes = b""
    epoch: int = -1


class Gap(NamedTuple):
    """The offsets from `start` up to `stop`, whose records cannot be read. Reading goes on at `resume`."""

    reason: Literal["expired", "unreadable", "truncated", "recreated"]
    start: int
    stop: int
    resume: int
    detail: str

    @property
    def is_reset(self) -> bool:
        """Whether the log itself changed. How many unread records went with it cannot be known."""
        return self.reason in ("truncated", "recreated")

    @classmethod
    def expired(cls, start: int, stop: int) -> Self:
        detail = f"offsets {start} to {stop - 1} were deleted before they were read"
        return cls("expired", start, stop, stop, detail)

    @classmethod
    def unreadable(cls, start: int, stop: int, batch: str) -> Self:
        return cls("unreadable", start, stop, stop, f"offsets {start} to {stop - 1} are in a batch {batch}")

    @classmethod
    def truncated(cls, resume: int, reached: int) -> Self:
        detail = (
            f"the broker cut the log back, as after an unclean leader election, when it had been read up to "
            f"offset {reached}. Any records that followed are lost. Reading goes on at offset {resume}"
        )
        return cls("truncated", min(resume, reached), reached, resume, detail)

    @classmethod
    def recreated(cls, resume: int, reached: int) -> Self:
        detail = (
            f"the topic was deleted and created again when it had been read up to offset {reached}. "
            f"Any records that followed are lost. The new topic is read from offset {resume}"
        )
        return cls("recreated", reached, reached, resume, detail)


@dataclass(frozen=True, slots=True)
class Fetch:
    """The broker's answer for a partition, still packed.

    `offset` is where `data` starts. That is the offset that was asked for, unless there is a `gap`. Up to
    `stable` no transaction is open, and at `end` the log ends. `aborted` pairs producers with the first
    offsets of their aborted transactions. All this was true at the times `wall` and `steady` (monotonic),
    in nanoseconds. `after_outage` says that the broker failed to answer for a while before.
    """

    place: TopicPartition
    version: LogVersion
    gap: Gap | None
    offset: int
    data: bytes
    aborted: list[tuple[int, int]]
    stable: int
    end: int
    wall: int
    steady: int
    after_outage: bool


class Reader(Protocol):
    """Reads one partition, `read_committed`. Each call waits for the broker however long it takes.

    `version` is that of the log which the offsets asked for come from. Each fetch moves it on. To go on from
    a stored offset, set it to the version that was stored with that. `fetch_bytes` is about the most that
    one fetch brings.
    """

    version: LogVersion
    fetch_bytes: int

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


class Member(Protocol):
    """A worker's place in the consumer group. `assigned` has its partitions of the input topic."""

    assigned: set[int]

    async def run(self) -> None:
        """Join, and stay a member until cancelled."""

    async def leave(self) -> None: ...


class Broker(Protocol):
    def reader(self, place: TopicPartition) -> AbstractAsyncContextManager[Reader]: ...

    def take_over(self, place: TopicPartition) -> AbstractAsyncContextManager[Writer]:
        """Fence the last owner of an input partition, and settle the transaction that it left open."""

    def join(self, topic: str, stable: asyncio.Event) -> Member:
        """A member that shares `topic` once it runs. It keeps `stable` set between rebalances."""

    async def probe(self) -> None:
        """Return if a broker lets this client in. Otherwise raise a `Failure` that says why not."""
