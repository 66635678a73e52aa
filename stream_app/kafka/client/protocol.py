"""The requests that aiokafka lacks for noticing that a log was truncated (KIP-320) or recreated (KIP-516).

The layouts are those of Kafka's protocol guide.
"""

# mypy: disable-error-code="misc"

from io import BytesIO
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import (
    Array,
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    String,
    TaggedFields,
)

from stream_app.kafka.client.interface import LogVersion, TopicPartition

_NO_ID = bytes(16)
_CONSUMER = -1
_READ_COMMITTED = 1
_TEXT, _TAGS = CompactString(), ("tags", TaggedFields)


class _Uuid:
    encode = bytes

    @staticmethod
    def decode(data: BytesIO) -> bytes:
        return data.read(len(_NO_ID))


class _MetadataResponse10(Response):
    API_KEY, API_VERSION = 3, 10
    _PARTITIONS = CompactArray(
        ("error_code", Int16),
        ("partition", Int32),
        ("leader", Int32),
        ("leader_epoch", Int32),
        ("replicas", CompactArray(Int32)),
        ("isr", CompactArray(Int32)),
        ("offline_replicas", CompactArray(Int32)),
        _TAGS,
    )
    _TOPICS = CompactArray(
        ("error_code", Int16),
        ("topic", _TEXT),
        ("topic_id", _Uuid),
        ("is_internal", Boolean),
        ("partitions", _PARTITIONS),
        ("authorized_operations", Int32),
        _TAGS,
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", CompactArray(("id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS)),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("authorized_operations", Int32),
        _TAGS,
    )


class _MetadataRequest10(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE, FLEXIBLE_VERSION = 3, 10, _MetadataResponse10, True
    SCHEMA = Schema(
        ("topics", CompactArray(("topic_id", _Uuid), ("topic", _TEXT), _TAGS)),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_operations", Boolean),
        ("include_topic_operations", Boolean),
        _TAGS,
    )


class LeaderRequest(Request[MetadataRequest_v4 | _MetadataRequest10]):
    """Who leads a partition, and which version of its log. A broker before Kafka 2.8 tells only who."""

    API_KEY = 3

    def __init__(self, place: TopicPartition) -> None:
        self._place = place

    def build(self, struct: Any) -> Any:
        if struct is MetadataRequest_v4:
            return struct([self._place.topic], False)
        return struct([(_NO_ID, self._place.topic, {})], False, False, False, {})

    def read(self, response: Any) -> tuple[int, int, LogVersion]:
        """The topic's error code, the leader or -1, and the version."""
        (topic,) = response.to_object()["topics"]
        topic_id = topic.get("topic_id", _NO_ID)
        for each in topic["partitions"]:
            if each["partition"] == self._place.partition:
                version = LogVersion(b"" if topic_id == _NO_ID else topic_id, each.get("leader_epoch", -1))
                return topic["error_code"], each["leader"], version
        return topic["error_code"], -1, LogVersion()


class _EpochEndResponse3(Response):
    API_KEY, API_VERSION = 23, 3
    _PARTITIONS = Array(("error_code", Int16), ("partition", Int32), ("epoch", Int32), ("end_offset", Int64))
    SCHEMA = Schema(
        ("throttle_time_ms", Int32), ("topics", Array(("topic", String()), ("partitions", _PARTITIONS)))
    )


class _EpochEndRequest3(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 23, 3, _EpochEndResponse3
    _PARTITIONS = Array(("partition", Int32), ("current_epoch", Int32), ("epoch", Int32))
    SCHEMA = Schema(
        ("replica_id", Int32), ("topics", Array(("topic", String()), ("partitions", _PARTITIONS)))
    )


class EpochEndRequest(Request[_EpochEndRequest3]):
    """OffsetForLeaderEpoch: asks the leader of epoch `current` where epoch `earlier` ends in its log."""

    API_KEY = 23

    def __init__(self, place: TopicPartition, current: int, earlier: int) -> None:
        self._topics = [(place.topic, [(place.partition, current, earlier)])]

    def build(self, struct: Any) -> Any:
        return struct(_CONSUMER, self._topics)


class FencedFetchRequest(FetchRequest):
    """A `read_committed` fetch that only the leader of `epoch` answers. `wait` is in seconds."""

    def __init__(self, place: TopicPartition, epoch: int, offset: int, size: int, wait: float) -> None:
        wanted = [(place.topic, [(place.partition, offset, size)])]
        super().__init__(int(wait * 1000), 1, size, _READ_COMMITTED, wanted)
        self._epoch = epoch

    def build(self, struct: Any) -> Any:
        request = super().build(struct)
        if struct.API_VERSION >= 9:
            ((topic, ((partition, _, *rest),)),) = request.topics
            request.topics = [(topic, [(partition, self._epoch, *rest)])]
        return request
