"""All that a partition has done since its last commit: what to write, and what to report afterwards."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

import msgspec

from stream_app.engine.result import StepResult
from stream_app.kafka.client.interface import Fetch, Gap, Message, TopicPartition
from stream_app.kafka.repartition.messages import LocatedEvents
from stream_app.kafka.repartition.placement import home
from stream_app.kafka.task import dead_letters
from stream_app.kafka.topics import Topics
from stream_app.model.records import AlertRecord, ProblemRecord, Record
from stream_app.model.rejections import Rejection

_encode = msgspec.json.Encoder().encode
_URGENT = AlertRecord, ProblemRecord


class Outbox:
    """`step` is the engine's steps as one, with the dead letters and the decoder's rejections added."""

    def __init__(self, name: str, topics: Topics, partition: int) -> None:
        self.messages: defaultdict[TopicPartition, list[Message]] = defaultdict(list)
        self.step = StepResult()
        self.seconds = 0.0
        self.forwarded = 0
        self.bytes = 0
        self.gaps: list[Gap] = []
        self.alerts = False
        self._topics, self._partition = topics, partition
        self._envelope = [
            ("content-type", b"application/json"),
            ("ce_specversion", b"1.0"),
            ("ce_source", f"/{name}".encode()),
        ]

    def write(self, topic: str, partition: int, key: bytes | None, value: bytes | None) -> None:
        self.messages[TopicPartition(topic, partition)].append(Message(key, value, []))
        self.bytes += len(value or b"")

    def add_step(self, step: StepResult, seconds: float) -> None:
        self._publish(step.records)
        self.alerts = self.alerts or any(issubclass(kind, _URGENT) for kind in set(map(type, step.records)))
        self.step.extend(replace(step, records=[]))
        self.seconds += seconds

    def add_bad(self, bad: Iterable[tuple[int, Rejection]]) -> None:
        """Count what the decoder could not read, and dead-letter what held anything."""
        place = TopicPartition(self._topics.names.input, self._partition)
        for offset, each in bad:
            self.step.counts.rejected[each.reason] += each.count
            if not each.harmless:
                self._publish([dead_letters.of_item(place, offset, each)])

    def add_rejections(
        self, events: LocatedEvents, rejections: Sequence[Rejection], fetch: Fetch | None
    ) -> None:
        """Dead-letter rows of `events`. `fetch` is what they were read from, unless they were forwarded."""
        self._publish(list(dead_letters.of_events(self._topics.names.input, events, rejections, fetch)))

    def add_gaps(self, fetch: Fetch, gaps: Sequence[Gap]) -> None:
        """Report what could not be read at all."""
        self._publish(list(dead_letters.of_gaps(fetch, gaps)))
        self.gaps += gaps

    def _publish(self, published: list[Record]) -> None:
        """Each record goes out keyed by its source, as a CloudEvent in binary mode."""
        self.step.records += published
        for (kind, source), records in groupby(published, lambda record: (type(record), record.key)):
            topic = self._topics.names.outputs[kind.topic]
            count, key = self._topics.counts[topic], None if source is None else source.encode()
            place = TopicPartition(topic, self._partition % count if source is None else home(source, count))
            shared = [*self._envelope, ("ce_type", str(kind.__struct_config__.tag).encode())]
            if key is not None:
                shared.append(("ce_subject", key))
            messages = self.messages[place]
            for record in records:
                value, headers = _encode(record), [*shared, ("ce_id", record.id.encode())]
                if window_end := getattr(record, "window_end", None):
                    headers.append(_time_header(window_end))
                messages.append(Message(key, value, headers))
                self.bytes += len(value)


@lru_cache(maxsize=4096)
def _time_header(time: str) -> tuple[str, bytes]:
    return "ce_time", time.encode()
