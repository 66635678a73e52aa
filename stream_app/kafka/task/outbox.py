"""All that a partition has done since its last commit: what to write, and what to report afterwards."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from stream_app.engine.result import StepResult
from stream_app.ingest.decoders import encode
from stream_app.kafka.client.chunk import Chunk, Gap
from stream_app.kafka.client.interface import Message, TopicPartition
from stream_app.kafka.repartition.messages import LocatedEvents
from stream_app.kafka.repartition.placement import home
from stream_app.kafka.topics import Topics
from stream_app.model.records import AlertRecord, Record
from stream_app.model.rejections import Rejection

_encode = msgspec.json.Encoder().encode


class Outbox:
    """`step` is the engine's steps as one, with the dead letters and the decoder's rejections added."""

    def __init__(self, name: str, topics: Topics, partition: int) -> None:
        self.messages: defaultdict[TopicPartition, list[Message]] = defaultdict(list)
        self.step = StepResult()
        self.seconds = 0.0
        self.forwarded = 0
        self.expired = 0
        self.alerts = False
        self._topics, self._partition = topics, partition
        self._envelope = [
            ("content-type", b"application/json"),
            ("ce_specversion", b"1.0"),
            ("ce_source", f"/{name}".encode()),
        ]

    def write(self, topic: str, partition: int, key: bytes | None, value: bytes | None) -> None:
        self.messages[TopicPartition(topic, partition)].append(Message(key, value, []))

    def add_step(self, step: StepResult, seconds: float) -> None:
        self._publish(step.records)
        self.alerts = self.alerts or any(isinstance(record, AlertRecord) for record in step.records)
        self.step.counts.add(step.counts)
        self.step.views.update(step.views)
        self.seconds += seconds

    def add_bad(self, bad: Iterable[tuple[int, Rejection]]) -> None:
        """Count what the decoder could not read, and dead-letter what held anything."""
        for offset, each in bad:
            self.step.counts.rejected[each.reason] += each.count
            if not each.harmless:
                origin = self._origin(self._partition, offset, item=each.item)
                self._publish([each.dead_letter(**origin)])

    def add_rejections(
        self, events: LocatedEvents, rejections: Sequence[Rejection], chunk: Chunk | None
    ) -> None:
        """Dead-letter rows of `events`. `chunk` is what they were read from, unless they were forwarded."""
        refused = events.take(np.array([each.position for each in rejections]))
        originals = encode(refused.batch)
        if chunk is not None:
            # An event that had its record to itself keeps its bytes. A whole array for each would multiply.
            sharing = np.searchsorted(events.offset, refused.offset, "right")
            sharing -= np.searchsorted(events.offset, refused.offset)
            positions = np.searchsorted(chunk.offsets, refused.offset)
            for row in np.flatnonzero(sharing == 1).tolist():
                originals[row] = chunk.values[positions[row]] or b""
        columns = (rejections, originals, refused.offset.tolist(), refused.item.tolist())
        for each, original, offset, item in zip(*columns, strict=True):
            origin = self._origin(events.upstream, offset, item=item)
            self._publish([each._replace(original=original).dead_letter(**origin)])

    def add_gap(self, gap: Gap) -> None:
        """Report input that could not be read at all."""
        detail = f"offsets {gap.start} to {gap.stop - 1} {gap.detail}"
        origin = self._origin(self._partition, gap.start, records=gap.stop - gap.start)
        self._publish([Rejection(0, 0, gap.reason, detail).dead_letter(**origin)])
        self.expired += gap.stop - gap.start

    def _origin(self, partition: int, offset: int, **more: int) -> dict[str, object]:
        return {"topic": self._topics.names.input, "partition": partition, "offset": offset, **more}

    def _publish(self, published: list[Record]) -> None:
        """Each record goes out keyed by its source, as a CloudEvent in binary mode."""
        self.step.records += published
        for record in published:
            topic = self._topics.names.outputs[record.topic]
            count, source = self._topics.counts[topic], record.key
            headers = [
                *self._envelope,
                ("ce_id", record.id.encode()),
                ("ce_type", record.kind.encode()),
            ]
            if window_end := getattr(record, "window_end", None):
                headers.append(("ce_time", window_end.encode()))
            key, partition = None, self._partition % count
            if source is not None:
                key, partition = source.encode(), home(source, count)
                headers.append(("ce_subject", key))
            self.messages[TopicPartition(topic, partition)].append(Message(key, _encode(record), headers))
