"""The topics: their names, the settings they are created with, and what an existing one must be like."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from aiokafka import AIOKafkaClient, errors
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.errors import BadInput, Failure
from stream_app.kafka.connection import client_options, open_client
from stream_app.model.records import TOPICS
from stream_app.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

#: No batch that the service writes is larger than this.
LARGEST_BATCH = 1_000_000

_MIB = 2**20
_INPUT = {"cleanup.policy": "delete", "message.timestamp.type": "LogAppendTime"}
_OUTPUT = {**_INPUT, "max.message.bytes": str(_MIB + 12)}
# Its reader deletes what it has committed, so nothing has to expire unread.
_FORWARD = {**_OUTPUT, "retention.ms": "-1", "retention.bytes": "-1", "segment.bytes": str(32 * _MIB)}
# Only closed segments are compacted, so they close early. Tombstones need only outlast a restore.
_STATE = {
    **_OUTPUT,
    "cleanup.policy": "compact",
    "segment.bytes": str(32 * _MIB),
    "segment.ms": str(10 * 60_000),
    "min.cleanable.dirty.ratio": "0.3",
    "delete.retention.ms": str(60 * 60_000),
}


@dataclass(frozen=True, slots=True)
class Names:
    """`outputs` maps the last part of an output topic's name to the whole."""

    input: str
    state: str
    forward: str
    outputs: Mapping[str, str]

    @classmethod
    def of(cls, settings: KafkaSettings) -> "Names":
        name = settings.name
        outputs = {suffix: f"{name}.{suffix}" for suffix in TOPICS.values()}
        names = cls(settings.input_topic or f"{name}.events", f"{name}.state", f"{name}.forward", outputs)
        if names.input in names.written:
            raise BadInput(f"input_topic {names.input} is one of the topics that the service writes")
        return names

    @property
    def written(self) -> list[str]:
        return [self.state, self.forward, *self.outputs.values()]


class Topics(NamedTuple):
    """The topics as they exist. `counts` has each one's number of partitions."""

    names: Names
    counts: Mapping[str, int]

    @property
    def partitions(self) -> int:
        return self.counts[self.names.input]


async def prepare_input(settings: KafkaSettings) -> int:
    """Create the input topic if it is missing. Returns its number of partitions."""
    topic = Names.of(settings).input
    async with open_client(client_options(settings)) as client:
        return (await _ensure(client, settings, {topic: _INPUT}, settings.partitions))[topic]


async def prepare(settings: KafkaSettings) -> Topics:
    """Create the topics that are missing, and refuse those that exist and would lose data."""
    names = Names.of(settings)
    partitions = await prepare_input(settings)
    wanted = {names.state: _STATE, names.forward: _FORWARD} | dict.fromkeys(names.outputs.values(), _OUTPUT)
    async with open_client(client_options(settings)) as client:
        existing = await count_partitions(client, list(wanted))
        check_partitions(names, {names.input: partitions, **existing})
        configs = await _configs(client, [names.input, *existing])
        for topic in existing.keys() & configs.keys():
            _check_config(topic, configs[topic], wanted[topic]["cleanup.policy"])
        counts = {names.input: partitions, **await _ensure(client, settings, wanted, partitions)}
    check_partitions(names, counts)
    if "compact" in configs.get(names.input, {}).get("cleanup.policy", ""):
        log.warning("Topic %s is compacted, so events that share a key can vanish unread.", names.input)
    return Topics(names, counts)


def check_partitions(names: Names, counts: Mapping[str, int]) -> None:
    for topic in (names.state, names.forward):
        if counts.get(topic, counts[names.input]) != counts[names.input]:
            raise BadInput(
                f"topic {names.input} has {counts[names.input]} partitions but {topic} has {counts[topic]}, "
                "and a source's state must be in the partition of its events. To start again from the input, "
                f"use a new name with input_topic {names.input}, or delete {names.state} and {names.forward}"
            )


async def count_partitions(client: AIOKafkaClient, topics: Sequence[str]) -> dict[str, int]:
    """The number of partitions of each of `topics` that exists. Asking does not create them."""
    request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
    counts = {}
    for code, topic, _, partitions, *_ in (await _ask(client, request)).topics:
        if errors.for_code(code) is errors.TopicAuthorizationFailedError:
            raise Failure(f"the broker does not let this client use topic {topic}. Check its ACLs")
        if partitions:
            counts[topic] = len(partitions)
    return counts


async def _ensure(
    client: AIOKafkaClient, settings: KafkaSettings, wanted: Mapping[str, Mapping[str, str]], partitions: int
) -> dict[str, int]:
    counts = await count_partitions(client, list(wanted))
    if missing := {topic: config for topic, config in wanted.items() if topic not in counts}:
        await _create(client, missing, partitions, settings.replication_factor)
        # Brokers learn of a new topic a moment after the controller.
        for _ in range(300):
            if len(counts := await count_partitions(client, list(wanted))) == len(wanted):
                break
            await asyncio.sleep(0.1)
        else:
            raise Failure(f"the broker created {', '.join(missing)} but does not list them all")
        if not settings.replication_factor:
            await _warn_of_one_copy(client, next(iter(missing)))
    return counts


async def _create(
    client: AIOKafkaClient, configs: Mapping[str, Mapping[str, str]], partitions: int, copies: int | None
) -> None:
    topics: list[tuple[object, ...]] = [
        (topic, partitions, copies or -1, [], list(config.items())) for topic, config in configs.items()
    ]
    controller = client.cluster.controller
    response = await _ask(
        client, CreateTopicsRequest(topics, 30_000, False), controller and controller.nodeId
    )
    created = []
    for topic, code, message in response.topic_errors:
        if not code:
            created.append(topic)
        elif errors.for_code(code) is not errors.TopicAlreadyExistsError:
            raise Failure(f"cannot create topic {topic}: {message or errors.for_code(code).__name__}")
    if created:
        log.info("Created %s, with %d partitions.", ", ".join(created), partitions)


async def _warn_of_one_copy(client: AIOKafkaClient, topic: str) -> None:
    metadata = await _ask(client, MetadataRequest([topic], allow_auto_topic_creation=False))
    copies = {len(partition[3]) for described in metadata.topics for partition in described[3]}
    if len(metadata.brokers) > 1 and copies == {1}:
        log.warning(
            "The broker's default gave the new topics one copy each, so losing one broker loses data. "
            "Delete them and set replication_factor."
        )


async def _configs(client: AIOKafkaClient, topics: Sequence[str]) -> dict[str, dict[str, str]]:
    keys = ["cleanup.policy", "max.message.bytes"]
    request = DescribeConfigsRequest([(ConfigResourceType.TOPIC, topic, keys) for topic in topics], False)
    configs = {}
    for code, _, _, topic, entries in (await _ask(client, request)).resources:
        if not code:
            configs[topic] = {key: value for key, value, *_ in entries}
        elif errors.for_code(code) is errors.TopicAuthorizationFailedError:
            log.warning("This client may not read the settings of topic %s, so they go unchecked.", topic)
    return configs


def _check_config(topic: str, config: Mapping[str, str], policy: str) -> None:
    if config.get("cleanup.policy", policy) != policy:
        raise BadInput(
            f"topic {topic} has cleanup.policy={config['cleanup.policy']}, which would lose records. "
            f"Set it to {policy}, or use another name"
        )
    if int(config.get("max.message.bytes", LARGEST_BATCH)) < LARGEST_BATCH:
        raise BadInput(
            f"topic {topic} has max.message.bytes={config['max.message.bytes']}. "
            f"Raise it to {LARGEST_BATCH} or more, or use another name"
        )


async def _ask(client: AIOKafkaClient, request: object, node: int | None = None) -> Any:
    node = client.get_random_node() if node is None else node
    if not await client.ready(node):
        broker = client.cluster.broker_metadata(node)
        raise Failure(
            f"the broker says that it is at {broker.host}:{broker.port}, which cannot be reached from here. "
            "Check its advertised.listeners"
        )
    return await client.send(node, request)
