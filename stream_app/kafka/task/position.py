"""Where a partition stands in its topics. It is stored in the head record, under that record's version."""

from typing import NamedTuple

import msgspec

from stream_app.errors import BadInput
from stream_app.kafka.client.interface import LogVersion
from stream_app.kafka.fleet.exchange import Peers
from stream_app.kafka.repartition.progress import MARKS_FOR, UpstreamMarks
from stream_app.kafka.topics import Topics


class Offsets(NamedTuple):
    """The next offset to read in the input topic and in the forward topic."""

    input: int
    forward: int


class Position(msgspec.Struct):
    topic: str
    offsets: Offsets
    progress: UpstreamMarks = msgspec.field(name="lanes")
    arrival: int = 0
    last_timestamp: int = 0
    #: For each topic, the version of the log that its offset belongs to.
    versions: dict[str, LogVersion] = {}
    #: The arrival time at which the last outage ended.
    resumed: int = 0
    peers: Peers = msgspec.field(default_factory=Peers)
    #: How many partitions are homes of sources. They are those that the input had at first.
    homes: int = 0

    def __post_init__(self) -> None:
        self.homes = self.homes or len(self.progress.marks)

    @classmethod
    def read(cls, stored: bytes) -> "Position":
        return msgspec.msgpack.decode(stored, type=cls)

    def fit(self, topics: Topics, previous_topic: str | None, first_offset: int, wall: int) -> None:
        """Carry on with the input as it is now: with more partitions, or in place of `previous_topic`."""
        names, marks = topics.names, self.progress.marks
        if self.topic not in (names.input, previous_topic):
            raise BadInput(
                f"the state in {names.state} is of topic {self.topic}, not of {names.input}. If the events "
                f"have moved there, set previous_input_topic to {self.topic}. That keeps what was learned"
            )
        if topics.partitions < self.homes:
            raise BadInput(
                f"topic {names.input} has fewer partitions than the {self.homes} that the sources in "
                f"{names.state} are spread over. Give it at least as many"
            )
        if self.topic != names.input:
            self.versions.pop(self.topic, None)
            self.topic, self.offsets = names.input, self.offsets._replace(input=first_offset)
        if len(marks) != topics.partitions:
            # Events may wait in the new partitions, so nothing is mined until each has sent a mark.
            self.progress.marks = (marks + [0] * topics.partitions)[: topics.partitions]
            # They send none unless they are asked, and it is this partition's next mark that asks.
            self.progress.marks[self.progress.own] = 0
            self.progress.request(wall + MARKS_FOR)
